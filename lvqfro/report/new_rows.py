"""What a reviewer asks about the synthetic rows, in sentences. Quick to import."""

import shlex

from lvqfro.records.manifest import Manifest
from lvqfro.records.new_rows import NewRowsRecord
from lvqfro.report.summary import count_new_rows
from lvqfro.wording import percent, short, short_names

MOST_FOREIGN = 8
MOST_SHIFTS = 3
NOTABLE_SHIFT = 0.2  # of a mean, in standard deviations


def new_row_lines(manifest: Manifest) -> list[str]:
    record = manifest.new_rows
    if not record or not count_new_rows(manifest):
        return []
    likeness = ", but looks much like a rare row" if record.other_class_share else ""
    lines = [
        "Each synthetic row starts from a real row, its parent. "
        f"For {percent(record.other_class_share)} of them, the parent is of another class"
        f"{likeness}."
    ]
    if record.changed_cells is not None:
        lines.append(
            f"On average, {record.changed_cells:.1f} of a row's {record.features:,} features "
            "differ from its parent's."
        )
    copies = f"Of the synthetic rows, {percent(record.copied_share)} equal a real row"
    if record.repeated_share:
        copies += f", and {percent(record.repeated_share)} repeat another synthetic row"
    lines.append(f"{copies}.")
    if closeness := record.beside_other_class:
        lines.append(
            f"{percent(closeness.new)} of the synthetic rows lie very close to a row of another "
            f"class. For comparison, {percent(closeness.real)} of their class's real rows do."
        )
    for stratum, ranges in record.value_ranges.items():
        lines.append(
            f"The synthetic {stratum} values run from {_range_text(ranges.new)}, "
            f"and the real ones from {_range_text(ranges.real)}."
        )
    return [*lines, *_foreign_values(record), *_mean_shifts(record)]


def _range_text(ends: tuple[float, float]) -> str:
    low, high = ends
    return f"{low:,.6g} to {high:,.6g}"


def _foreign_values(record: NewRowsRecord) -> list[str]:
    share_by_column = record.foreign_values
    if not share_by_column:
        return []
    names = short_names(share_by_column, 40)
    shares = [f"{names[name]} in {percent(share)}" for name, share in share_by_column.items()]
    more = f", and {len(shares) - MOST_FOREIGN} more" if len(shares) > MOST_FOREIGN else ""
    first = next(iter(share_by_column))
    option = shlex.quote(f"{short(first, 200)}=parent")
    return [
        "Some synthetic rows hold a category that no real row of their class has: "
        f"{', '.join(shares[:MOST_FOREIGN])}{more}. If such a column names people, a synthetic "
        f"row could give someone a label that they never had. To use only values that their "
        f"class has, add --roles {option}"
    ]


def _mean_shifts(record: NewRowsRecord) -> list[str]:
    names = short_names(record.mean_shifts, 40)
    largest = sorted(record.mean_shifts.items(), key=lambda entry: -abs(entry[1]))[:MOST_SHIFTS]
    shifts = [
        f"{names[name]} {shift:+.1f}" for name, shift in largest if abs(shift) >= NOTABLE_SHIFT
    ]
    if not shifts:
        return []
    return [
        f"The synthetic rows shift their class's means: {', '.join(shifts)} (in standard "
        "deviations)."
    ]
