"""A study's results as Markdown."""

from importlib.metadata import version

import pandas as pd

from lvqfro.report import markdown
from lvqfro.study.metrics import METRICS, OVERALL
from lvqfro.study.ranking import ALPHA
from lvqfro.study.results import Results

CLASSIFIERS = {
    "sfm": "support function machine (our reading of its abstracts)",
    "svm": "SVM with an RBF kernel",
}
LEAK_WARNING = (
    "> **These figures are inflated on purpose.** Each table was sampled before it was split, so "
    "the test folds are balanced and hold relatives of the training rows. They do not estimate "
    "performance on new data."
)


def markdown_table(cells: pd.DataFrame) -> str:
    """A frame with its index, as plain text whatever its cells hold."""
    cells = cells.reset_index()
    rows = [
        [f"{cell:.2f}" if isinstance(cell, float) else cell for cell in row]
        for row in cells.itertuples(index=False)
    ]
    is_numeric = [dtype.kind in "fi" for dtype in cells.dtypes]
    return markdown.table(cells.columns, rows, is_numeric)


def summarize(results: Results, plot: str) -> str:
    """The whole summary. `plot` is the address of the critical-difference plot."""
    settings = results.settings
    sections = {
        "Mean over tables": _titled(results.means, "Sampler"),
        "LVQFRO by granularity": _titled(results.granularities, "Terms"),
        "Mean ranks": _ranks(results, plot),
    }
    for metric in OVERALL:
        title = f"{METRICS[metric]} by table, ± the folds' standard deviation"
        sections[title] = _by_table(results, metric)
    sections["Tables"] = _tables(results)

    parts = [f"# Sampler study, {results.protocol}"]
    if settings.leaky:
        parts.append(LEAK_WARNING)
    parts.append(
        f"Classifier: {CLASSIFIERS[settings.classifier]}, C = {settings.penalty:g}. "
        f"{settings.repeats} × {settings.folds} folds, seed {settings.seed}, "
        f"lvqfro {version('lvqfro')}. Metrics are in percent. ORI is the untouched table, and "
        "AUC is the paper's Eq. 16, which is balanced accuracy."
    )
    label = " (LEAKY)" if settings.leaky else ""
    parts += [f"## {title}{label}\n\n{body}" for title, body in sections.items()]
    return "\n\n".join(parts) + "\n"


def _titled(means: pd.DataFrame, index: str) -> str:
    return markdown_table(means.rename(columns=METRICS).rename_axis(index))


def _ranks(results: Results, plot: str) -> str:
    if not results.rankings:
        return "Friedman's test compares samplers across tables, so one table gets no ranks."
    by_metric = {METRICS[metric]: ranking.ranks for metric, ranking in results.rankings.items()}
    ranks = pd.DataFrame(by_metric).T
    ranks["Friedman p"] = [f"{ranking.p_value:.2g}" for ranking in results.rankings.values()]
    return (
        f"{markdown_table(ranks.rename_axis('Metric'))}\n\n"
        f"1 is best. Where p is below {ALPHA}, two samplers differ if their ranks are more than "
        f"{results.rankings['auc'].critical_difference:.2f} apart (Nemenyi's test).\n\n"
        f"![Critical differences, {results.protocol}]({plot})"
    )


def _by_table(results: Results, metric: str) -> str:
    folds = results.compared_folds.groupby(["table", "sampler"], sort=False)[metric]
    cells = folds.mean().map("{:.1f}".format) + folds.std().map(" ± {:.1f}".format)
    names = [table.name for table in results.tables]
    samplers = results.means.index
    grid = cells.unstack().loc[names, samplers]
    return markdown_table(grid.rename_axis("Table"))


def _tables(results: Results) -> str:
    rows = [
        {
            "Table": table.name,
            "Labelled rows": len(table.y),
            "Encoded columns": table.X.shape[1],
            "Positive class": table.positive,
            "Positive rows": table.y.sum(),
            "Imbalance ratio": (table.y == 0).sum() / table.y.sum(),  # Eq. 11
            "Columns left out": ", ".join(table.left_out),
        }
        for table in results.tables
    ]
    return markdown_table(pd.DataFrame(rows).set_index("Table"))
