"""Columns that give the label away, such as one that is filled in after the outcome is known."""

import shlex
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from lvqfro.errors import CheckFailed, find_column, quoted
from lvqfro.evaluation.split_columns import choose_columns
from lvqfro.monitoring.exemptions import is_ignored
from lvqfro.monitoring.judging import HOW_TO_ACCEPT
from lvqfro.records.evidence import UNTOUCHED, Evidence, Split
from lvqfro.records.manifest import Manifest
from lvqfro.settings import Settings
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.hashing import hash_rows
from lvqfro.table.numeric import rare_values
from lvqfro.table.picking import scramble, subsample
from lvqfro.table.roc import roc_auc
from lvqfro.table.survey import Survey
from lvqfro.table.target import Target
from lvqfro.table.values import as_codes, as_numbers, is_ordered, is_scalar, take

ROWS_PER_CLASS = 1_000  # gives a ROC AUC to about a point
LEAST_ROWS = 20  # of a class
BINS = 16  # per class
COMMON_ROWS = 5  # a value with so many rows gets a bin of its own
# In points of ROC AUC.
PERFECT = 99.0  # a column is suspect from here, whatever the others give
SUSPECT = 95.0  # and from here, if the others are ordinary
ORDINARY = 85.0
LEAST_JUMP = 2.0
ERROR_RATIO = 3.0  # a leak cuts the shortfall from 100 by more than this factor
MOST_CLASSES = 4
MOST_NAMED = 5


def column_aucs(
    survey: Survey, roles: list[Column], settings: Settings, previous: Manifest | None = None
) -> dict[str, float]:
    """The ROC AUC that each column gives alone, the highest first. Empty with too few rows."""
    names = survey.sample.column_names
    group, weight = (
        find_column(name, names) if name else None
        for name in (settings.group_column, settings.weight_column)
    )
    columns = [c.name for c in roles if c.role is not Role.DROP and c.name != weight]
    aucs = _column_aucs(survey, columns, group)
    # A column that only says who a row is about looks like a leak, until rows are split by it.
    if not group and max(aucs.values(), default=0) >= ORDINARY:
        by_group = settings.model_copy(update={"find_time": False, "cutoff": "", "gap": 0})
        if group := choose_columns(survey, roles, by_group, previous).group_column:
            return _column_aucs(survey, columns, group)
    return aucs


def _column_aucs(survey: Survey, columns: list[str], group: str | None) -> dict[str, float]:
    counts = survey.target.tally(survey.labels)[:-1]
    scored = np.flatnonzero(
        (counts >= LEAST_ROWS) & (np.arange(len(counts)) != survey.target.largest)
    )
    if not len(scored):
        return {}
    # A leak gives most classes away, so a few of them are enough to show it.
    scored = scored[np.argsort(-counts[scored], kind="stable")[:MOST_CLASSES]]
    used = np.isin(np.arange(len(counts)), [*scored, survey.target.largest])
    rows, _ = subsample(survey.labels, np.minimum(counts, ROWS_PER_CLASS) * used, 0)
    units = hash_rows(survey.sample, [group])[rows] if group else rows
    present, labels = np.unique(survey.labels[rows], return_inverse=True)
    scored = np.searchsorted(present, scored)
    half = scramble(units, 0) % 2 == 0
    aucs = {
        name: _auc(_bins(take(survey.sample[name], rows), labels), labels, half, scored)
        for name in columns
        if name != group
    }
    return dict(sorted(aucs.items(), key=lambda item: -item[1]))


def with_findings(split: Split, aucs: dict[str, float]) -> Split:
    best = max(aucs.values(), default=None)
    names = _leaking_columns(aucs)
    found = {
        "best_column_auc": best,
        "leak_warning": _warning(names, aucs),
    }
    return split.model_copy(update=found)


def _leaking_columns(aucs: dict[str, float]) -> list[str]:
    stands_out = all(auc >= SUSPECT or auc < ORDINARY for auc in aucs.values())
    high = [name for name, auc in aucs.items() if auc >= SUSPECT]
    # Several strong columns are more likely a table that is easy, unless they are perfect.
    return high if stands_out and len(high) == 1 else [n for n in high if aucs[n] >= PERFECT]


def _warning(names: list[str], aucs: dict[str, float]) -> str:
    if not names:
        return ""
    options = " ".join(f"--roles {shlex.quote(f'{name}=drop')}" for name in names[:MOST_NAMED])
    return (
        f"Possible leak: {_alone(names, aucs)} A column that is not known when you predict makes "
        f"every score too good. Give it the role drop: {options}"
    )


def refuse_column_leak(
    aucs: dict[str, float], previous: Manifest, target: Target, ignored: Sequence[str] = ()
) -> None:
    """Stop if columns alone now predict far better than anything did in the last version."""
    if previous.rare != rare_values(target):
        return  # other rare values may be easier to tell
    old = {column.name for column in previous.source.profile}
    best_column = previous.split.best_column_auc if previous.split else None
    known = [auc for auc in (best_column, _model_auc(previous.evidence)) if auc is not None]
    # Without a figure from then, the columns that were there already must stand in for one.
    before = max(known or [auc for name, auc in aucs.items() if name in old], default=100.0)
    # Neither figure covers the group column, and the model's covers no IDs either.
    unmeasured = {previous.split.group_column if previous.split else None}
    if best_column is None:
        unmeasured |= {c.name for c in previous.source.profile if c.role == Role.PARENT}
    names = [n for n, auc in aucs.items() if n not in unmeasured and _jumped(before, auc, target)]
    if names := [name for name in names if not is_ignored(ignored, name, "leak")]:
        finding = f"{_alone(names, aucs)} The best before was {before:.1f}."
        raise _leak(finding, previous)


def refuse_model_leak(
    evidence: Evidence, split: Split, aucs: dict[str, float], previous: Manifest, target: Target
) -> None:
    """The same for a leak that takes several columns, which only a model shows."""
    before = _model_auc(previous.evidence)
    after = _model_auc(evidence)
    if previous.rare != rare_values(target):
        return
    if before is None or after is None or not _jumped(before, after, target):
        return
    earlier = previous.split or Split()
    same_folds = (
        split.group_column == earlier.group_column and split.time_column == earlier.time_column
    )
    if not (same_folds and previous.evidence and previous.evidence.model == evidence.model):
        return  # another model or other folds may explain it
    old = {column.name for column in previous.source.profile}
    added = [name for name in aucs if name not in old]
    blamed = "New columns" if added else "The strongest columns"
    raise _leak(
        f"the model's ROC AUC has jumped from {before:.1f} to {after:.1f}. "
        f"{blamed}: {quoted((added or list(aucs))[:MOST_NAMED])}.",
        previous,
    )


def _leak(finding: str, previous: Manifest) -> CheckFailed:
    return CheckFailed(
        "Nothing was published, because the source seems to leak the label since version "
        f"{previous.version}: {finding} Remove the column, or give it the role drop. If it is "
        f"truly known when you predict, {HOW_TO_ACCEPT}"
    )


def _jumped(before: float, after: float, target: Target) -> bool:
    rare_rows = target.counts.sum() - target.counts.max()
    noise = 2 * np.sqrt(before * (100 - before) / rare_rows)  # about three standard errors
    return bool(
        after >= SUSPECT
        and after - before > max(LEAST_JUMP, noise)
        and 100 - before > ERROR_RATIO * (100 - after)
    )


def _model_auc(evidence: Evidence | None) -> float | None:
    trials = evidence.trials if evidence else []
    return next((trial.metrics["auc"].mean for trial in trials if trial.name == UNTOUCHED), None)


def _alone(names: list[str], aucs: dict[str, float]) -> str:
    subject = "each of the columns" if names[1:] else "the column"
    shown = names[:MOST_NAMED]
    auc = aucs[shown[-1]]
    return f"{subject} {quoted(shown)} predicts the label alone, with a ROC AUC of {auc:.1f}."


def _bins(cells: pa.ChunkedArray, labels: Ints) -> Ints:
    """Numbers by each class's quantiles, text by its value, and all else by whether it is null."""
    if not is_scalar(cells.type):
        return np.asarray(cells.is_null(), np.int64)
    if not is_ordered(cells.type):
        return as_codes(cells)[0] + 1
    numbers = as_numbers(cells)
    known = ~np.isnan(numbers)
    ordered = numbers[known][np.lexsort((numbers[known], labels[known]))]
    counts = np.bincount(labels[known])
    ranks = np.outer(counts - 1, np.linspace(0, 1, BINS + 1)).astype(int)
    edges = np.unique(ordered[(ranks + (np.cumsum(counts) - counts)[:, None])[counts > 0]])
    places = np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, "right")
    # A value at an edge gets a bin of its own only if it is common, as a special code would be.
    alone = np.bincount(places)[places] < COMMON_ROWS
    return np.where(known, 1 + places - (places % 2 & alone), 0)


def _auc(bins: Ints, labels: Ints, half: Flags, scored: Ints) -> float:
    """Each half of the rows ranks the bins for the other half."""
    shape = (bins.max() + 1, labels.max() + 1)
    aucs = []
    cells = np.ravel_multi_index((bins, labels), shape)
    halves = [np.bincount(cells[h], minlength=np.prod(shape)).reshape(shape) for h in (half, ~half)]
    for train, test in (halves, halves[::-1]):
        for label in scored:
            share = np.mean(labels == label)
            rates = (train[:, label] + share) / (train.sum(axis=1) + 1)
            rare = test[:, label]
            others = test.sum(axis=1) - rare
            if rare.any() and others.any():
                aucs.append(roc_auc(rates, rare, others))
    return 100 * float(np.mean(aucs or [0.5]))
