"""Critical-difference diagrams (Demšar 2006)."""

import io
from typing import TYPE_CHECKING

from lvqfro.errors import import_extra
from lvqfro.study.metrics import METRICS, OVERALL
from lvqfro.study.ranking import ALPHA, Ranking
from lvqfro.study.results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# At import, so that a missing extra shows before the study runs and not after it.
Figure = import_extra("matplotlib.figure", "study").Figure

INK = "#222222"
BAR = "#1f6fb2"
WARNING = "#b3261e"
BAR_SPACING = 0.45  # in lines of text


def critical_differences(results: Results) -> bytes:
    """A PNG with a diagram for each overall metric."""
    figure = Figure(figsize=(8, 2.7 * len(OVERALL) + 0.6), dpi=130)
    figure.set_layout_engine("constrained", h_pad=0.1)
    figure.suptitle(
        f"Mean ranks on {len(results.tables)} tables, {results.settings.classifier.upper()}, "
        f"{results.protocol}",
        color=WARNING if results.settings.leaky else INK,
        fontweight="bold",
    )
    figure.supxlabel(
        f"1 is best. A bar joins samplers that do not differ at the {ALPHA:.0%} level.",
        fontsize="medium",
    )
    for axes, metric in zip(figure.subplots(len(OVERALL)), OVERALL, strict=True):
        _draw(axes, results.rankings[metric], METRICS[metric])
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def _draw(axes: "Axes", ranking: Ranking, title: str) -> None:
    ranks = ranking.ranks.sort_values(kind="stable")
    groups = ranking.groups()
    count = len(ranks)
    on_left = (count + 1) // 2
    first_label = 1 + BAR_SPACING * len(groups)  # how far below the axis, in lines of text
    axes.set(xlim=(-1.6, count + 2.6), ylim=(first_label + on_left, 0), yticks=[])
    axes.set_xticks(range(1, count + 1))
    axes.xaxis.tick_top()
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.spines["top"].set_bounds(1, count)
    axes.set_title(
        f"{title}: Friedman p = {ranking.p_value:.2g}, "
        f"critical difference {ranking.critical_difference:.2f}",
        fontsize="medium",
    )

    # A line leads from each sampler's rank to its label. The better half stand on the left.
    for place, (name, rank) in enumerate(ranks.items()):
        if place < on_left:
            depth = first_label + place
            end = 0.8
            label = f"{name} {rank:.2f} "
            alignment = "right"
        else:
            depth = first_label + (count - 1 - place)
            end = count + 0.2
            label = f" {rank:.2f} {name}"
            alignment = "left"
        axes.plot([rank, rank, end], [0, depth, depth], color=INK, linewidth=0.9)
        axes.text(end, depth, label, ha=alignment, va="center", color=INK)

    # A bar joins each group of samplers that do not differ.
    for number, group in enumerate(groups, 1):
        ends = [ranks[group[0]] - 0.04, ranks[group[-1]] + 0.04]
        depth = BAR_SPACING * number
        axes.plot(ends, [depth, depth], color=BAR, linewidth=3.5)
