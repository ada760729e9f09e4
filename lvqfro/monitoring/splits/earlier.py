"""Whether earlier sides still hold, and by which columns they were drawn."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from lvqfro.errors import CheckFailed, find_column, quoted
from lvqfro.evaluation.split_columns import can_serve
from lvqfro.monitoring.splits.identity import Identities, choose_id_column
from lvqfro.monitoring.splits.ledger import Doubt, Draw, Ledger
from lvqfro.monitoring.splits.row_keys import KeyReader
from lvqfro.monitoring.splits.sides import Side
from lvqfro.outputs.catalog import Version
from lvqfro.outputs.errors import unless_damaged
from lvqfro.records.evidence import SetAside, Split
from lvqfro.records.manifest import Manifest
from lvqfro.settings import Settings
from lvqfro.table.columns.roles import Column, Role, feature_columns
from lvqfro.table.hashing import NULL
from lvqfro.table.mappers import Mapper
from lvqfro.table.survey import Survey

# A change in one of these draws the sides anew.
_DRAWING = ("seed", "holdout", "cutoff")
# So does a change in one of these, if it changes the group or time column.
_CHOOSING = ("group_column", "time_column", "find_group", "find_time")
_RECORDED = (*_DRAWING, *_CHOOSING, "validation_share")
_SIDES = {"data": Side.TRAINING, "validation": Side.VALIDATION, "holdout": Side.HOLDOUT}


def fresh_draw(survey: Survey, roles: list[Column], split: Split, settings: Settings) -> Draw:
    """What the sides would be drawn by if the output were empty."""
    time = split.time_column
    names = survey.sample.column_names
    # One who names a time column expects the latest rows, which a found group would change.
    by_time_alone = (settings.time_column or settings.cutoff) and not settings.group_column
    group = None if by_time_alone else split.group_column
    weight = find_column(settings.weight_column, names) if settings.weight_column else None
    possible_ids = [column for column in roles if column.name not in (group, time)]
    features = feature_columns(roles, {group, time, weight})
    by = SetAside(
        group_column=group,
        time_column=time,
        id_column=choose_id_column(survey, possible_ids, settings, None),
        key_columns=[column.name for column in features],
    )
    recorded = {name: getattr(settings, name) for name in _RECORDED}
    return Draw(target=survey.target.column, settings=recorded, by=by)


def draw_of(version: Version) -> Draw | None:
    """None if the version set no rows aside."""
    if not (version.files("holdout") or version.files("validation")):
        return None
    manifest = version.manifest
    fields = Settings.model_fields
    settings = {name: manifest.settings.get(name, fields[name].default) for name in _RECORDED}
    return Draw(target=manifest.target, settings=settings, by=_went_by(manifest))


def still_holds(earlier: Draw, fresh: Draw, names: list[str]) -> bool:
    """Whether rows can keep the sides of the earlier draw. `names` are tonight's columns."""

    def same(settings: tuple[str, ...]) -> bool:
        return all(earlier.settings.get(name) == fresh.settings[name] for name in settings)

    if earlier.target != fresh.target or not same(_DRAWING):
        return False
    columns = split_columns(earlier.by)
    if not same(_CHOOSING) and columns != split_columns(fresh.by):
        return False
    return all(name in names for name in columns if name)


def columns_still_serve(by: SetAside, sample: pa.Table, settings: Settings) -> bool:
    """One bad night must not cost the holdout, so sides are drawn anew only if that is accepted."""
    for use, name in (("group", by.group_column), ("time", by.time_column)):
        if name and not can_serve(use, sample[name], settings.date_format):
            if settings.accept_source_change:
                return False
            raise CheckFailed(
                f"Nothing was published, because {name!r} can no longer be read as the {use} "
                "column, by which rows were set aside. Mend it, or run once with "
                "accept_source_change to set rows aside anew."
            )
    return True


def carry_on(
    earlier: Draw, fresh: Draw, survey: Survey, roles: list[Column], settings: Settings
) -> tuple[Draw, list[str]]:
    """Tonight's draw by the earlier one's columns, and a note if others would now be better."""
    before = earlier.by
    flat = {field.name for field in survey.sample.schema if not field.type.num_fields}
    kept = [name for name in before.key_columns if name in flat]
    key_columns = kept or fresh.by.key_columns
    id_column = choose_id_column(survey, roles, settings, before.id_column or fresh.by.id_column)
    by = before.model_copy(update={"key_columns": key_columns, "id_column": id_column})

    notes = []
    used = split_columns(before)
    ignored = [name for name in split_columns(fresh.by) if name and name not in used]
    if ignored:
        notes.append(
            f"Rows keep their side from earlier versions, which did not split by "
            f"{quoted(ignored)}, so scores on them are too good. To split by it, name it as "
            "group_column or time_column."
        )
    return fresh.model_copy(update={"by": by}), notes


def split_columns(by: SetAside) -> tuple[str | None, str | None]:
    return by.group_column, by.time_column


def merge_ledgers(ledgers: list[Ledger], id_column: str | None, last_version: int) -> Ledger:
    merged = ledgers[0].with_id_column(id_column)
    for other in ledgers[1:]:
        merged = merged.merged_with(other.with_id_column(id_column), last_version)
    return merged


def rebuild_ledger(
    version: Version, draw: Draw, reader: KeyReader, mapper: Mapper
) -> Ledger | None:
    """Make a ledger from a version's files, as earlier releases kept none. None on damage."""
    # Times are not wanted, and their column may have had another type.
    reader = replace(reader, by=reader.by.model_copy(update={"time_column": None}))
    parts = {}
    with unless_damaged():
        parts = {part: reader.read(rows, mapper) for part, rows in version.real_rows().items()}
    if not parts:
        return None
    identities = Identities.join([keys.identities for keys in parts.values()])
    groups = np.concatenate([keys.groups for keys in parts.values()])
    part_sides = np.array([_SIDES[part] for part in parts], np.int8)
    part_sizes = [len(keys.labels) for keys in parts.values()]
    sides = np.repeat(part_sides, part_sizes)
    # Where all rows had a label, an unknown one is a class that has been renamed since.
    if version.manifest.source.unlabelled_rows:
        labels = np.concatenate([keys.labels for keys in parts.values()])
        sides[labels == reader.target.no_label] = Side.UNUSED
    if not len(groups):
        groups = np.full(len(sides), NULL)
    doubts = np.full(len(sides), Doubt.NONE, np.int8)
    return Ledger(draw, identities, groups, sides, doubts, len(sides))


def _went_by(manifest: Manifest) -> SetAside:
    if manifest.split and manifest.split.set_aside:
        return manifest.split.set_aside
    # The first release went by the named columns, or else by those that a model uses.
    profile = manifest.source.profile
    group = manifest.settings.get("group_column")
    time = manifest.settings.get("time_column")
    names = [column.name for column in profile]
    features = [column.name for column in profile if column.role in (Role.DRAWN, Role.CATEGORY)]
    return SetAside(
        group_column=find_column(group, names) if group else None,
        time_column=find_column(time, names) if time else None,
        key_columns=features,
    )
