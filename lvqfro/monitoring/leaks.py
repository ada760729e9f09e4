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
from lvqfro.table.arrays import Flags, Floats, Ints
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
    group = find_column(settings.group_column, names) if settings.group_column else None
    weight = find_column(settings.weight_column, names) if settings.weight_column else None
    kept = [column.name for column in roles if column.role is not Role.DROP]
    columns = [name for name in kept if name != weight]
    aucs = _column_aucs(survey, columns, group)
    # A column that only says who a row is about looks like a leak, until rows are split by it.
    if not group and max(aucs.values(), default=0) >= ORDINARY:
        by_group = settings.model_copy(update={"find_time": False, "cutoff": "", "gap": 0})
        if group := choose_columns(survey, roles, by_group, previous).group_column:
            return _column_aucs(survey, columns, group)
    return aucs


def _column_aucs(survey: Survey, columns: list[str], group: str | None) -> dict[str, float]:
    majority = survey.target.largest
    counts = survey.target.tally(survey.labels)[:-1]
    classes = np.arange(len(counts))
    minorities = np.flatnonzero((counts >= LEAST_ROWS) & (classes != majority))
    if not len(minorities):
        return {}

    # A leak gives most classes away, so the largest few are enough to show it.
    by_size = np.argsort(-counts[minorities], kind="stable")
    minorities = minorities[by_size[:MOST_CLASSES]]
    is_used = np.isin(classes, [*minorities, majority])
    sizes = np.where(is_used, np.minimum(counts, ROWS_PER_CLASS), 0)
    rows, _ = subsample(survey.labels, sizes, 0)

    # From here on, arrays have an entry for each of `rows`, and their classes are numbered anew.
    present, labels = np.unique(survey.labels[rows], return_inverse=True)
    scored = np.searchsorted(present, minorities)
    # The rows of a group stay in the same half.
    units = hash_rows(survey.sample, [group])[rows] if group else rows
    in_first_half = scramble(units, 0) % 2 == 0
    aucs = {}
    for name in columns:
        if name != group:
            bins = _bins(take(survey.sample[name], rows), labels)
            aucs[name] = _auc(bins, labels, in_first_half, scored)
    return dict(sorted(aucs.items(), key=lambda item: -item[1]))


def with_findings(split: Split, aucs: dict[str, float]) -> Split:
    findings = {
        "best_column_auc": max(aucs.values(), default=None),
        "leak_warning": _warning(_leaking_columns(aucs), aucs),
    }
    return split.model_copy(update=findings)


def _leaking_columns(aucs: dict[str, float]) -> list[str]:
    suspects = [name for name, auc in aucs.items() if auc >= SUSPECT]
    others_are_ordinary = all(auc >= SUSPECT or auc < ORDINARY for auc in aucs.values())
    if len(suspects) == 1 and others_are_ordinary:
        return suspects
    # Several strong columns are more likely a table that is easy, unless they are perfect.
    return [name for name in suspects if aucs[name] >= PERFECT]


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
    profile = previous.source.profile
    best_column = previous.split.best_column_auc if previous.split else None
    model = _model_auc(previous.evidence)
    earlier_aucs = [auc for auc in (best_column, model) if auc is not None]
    if not earlier_aucs:
        # Without a figure from then, the columns that were there already must stand in for one.
        old_names = {column.name for column in profile}
        earlier_aucs = [auc for name, auc in aucs.items() if name in old_names]
    before = max(earlier_aucs, default=100.0)

    # Neither figure covers the group column, and the model's covers no IDs either.
    unmeasured = {previous.split.group_column if previous.split else None}
    if best_column is None:
        unmeasured |= {column.name for column in profile if column.role == Role.PARENT}
    measured = [name for name in aucs if name not in unmeasured]
    jumped = [name for name in measured if _jumped(before, aucs[name], target)]
    leaking = [name for name in jumped if not is_ignored(ignored, name, "leak")]
    if leaking:
        finding = f"{_alone(leaking, aucs)} The best before was {before:.1f}."
        raise _leak(finding, previous)


def refuse_model_leak(
    evidence: Evidence, split: Split, aucs: dict[str, float], previous: Manifest, target: Target
) -> None:
    """Stop if the model now predicts far better. That shows a leak that takes several columns."""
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
    old_names = {column.name for column in previous.source.profile}
    added = [name for name in aucs if name not in old_names]
    heading = "New columns" if added else "The strongest columns"
    blamed = added or list(aucs)
    raise _leak(
        f"the model's ROC AUC has jumped from {before:.1f} to {after:.1f}. "
        f"{heading}: {quoted(blamed[:MOST_NAMED])}.",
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
    subject = "each of the columns" if len(names) > 1 else "the column"
    shown = names[:MOST_NAMED]
    auc = aucs[shown[-1]]
    return f"{subject} {quoted(shown)} predicts the label alone, with a ROC AUC of {auc:.1f}."


def _bins(cells: pa.ChunkedArray, labels: Ints) -> Ints:
    """Bin numbers by each class's quantiles, text by its value, and all else by being null."""
    if not is_scalar(cells.type):
        return np.asarray(cells.is_null(), np.int64)
    if not is_ordered(cells.type):
        codes, _ = as_codes(cells)
        return codes + 1

    numbers = as_numbers(cells)
    known = ~np.isnan(numbers)
    edges = _class_quantiles(numbers[known], labels[known])
    # A value between two edges gets an even bin, and a value at an edge the odd one in between.
    bins = np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, "right")
    is_at_edge = bins % 2 == 1
    # It keeps that bin only if it is common, as a special code would be.
    is_uncommon = np.bincount(bins)[bins] < COMMON_ROWS
    bins[is_at_edge & is_uncommon] -= 1
    return np.where(known, bins + 1, 0)


def _class_quantiles(numbers: Floats, labels: Ints) -> Floats:
    """The distinct quantiles of all classes together, in rising order."""
    by_class = numbers[np.lexsort((numbers, labels))]
    counts = np.bincount(labels)
    class_starts = np.cumsum(counts) - counts
    # (classes, BINS + 1): each quantile's rank in its class, and then its place in `by_class`.
    ranks = np.outer(counts - 1, np.linspace(0, 1, BINS + 1)).astype(int)
    places = ranks + class_starts[:, None]
    return np.unique(by_class[places[counts > 0]])


def _auc(bins: Ints, labels: Ints, in_first_half: Flags, scored: Ints) -> float:
    """The mean ROC AUC of the `scored` classes. Each half of the rows ranks bins for the other."""
    # Each half becomes a table of row counts: (bins, classes).
    shape = (bins.max() + 1, labels.max() + 1)
    cells = np.ravel_multi_index((bins, labels), shape)
    first = np.bincount(cells[in_first_half], minlength=np.prod(shape)).reshape(shape)
    second = np.bincount(cells[~in_first_half], minlength=np.prod(shape)).reshape(shape)

    aucs = []
    for train, test in ((first, second), (second, first)):
        for label in scored:
            # One more row at the class's overall share gives an empty bin a rate too.
            share = np.mean(labels == label)
            rates = (train[:, label] + share) / (train.sum(axis=1) + 1)
            rare = test[:, label]
            others = test.sum(axis=1) - rare
            if rare.any() and others.any():
                aucs.append(roc_auc(rates, rare, others))
    return 100 * float(np.mean(aucs or [0.5]))
