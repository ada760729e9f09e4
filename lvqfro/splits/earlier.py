"""What the last version set aside, and by which columns, so that rows keep their side."""

import numpy as np
import pyarrow as pa

from lvqfro.columns.roles import Column, Role, feature_columns
from lvqfro.errors import find_column, quoted
from lvqfro.planning import key_column
from lvqfro.records.evidence import SetAside, Split
from lvqfro.records.manifest import Manifest
from lvqfro.settings import Settings
from lvqfro.splits.row_keys import RowKeys, find_id_column, join_keys, read_keys
from lvqfro.splits.sides import Earlier, Side
from lvqfro.table.blocks import Mapper
from lvqfro.table.classes import Classes
from lvqfro.table.parquet import parquet_table
from lvqfro.table.survey import Survey
from lvqfro.versions import Version

# A change in the first of these draws the sides anew. So does one in the second, if it changes
# the group or time column.
_DRAWS = ("seed", "holdout", "cutoff")
_CHOOSES = ("group_column", "time_column", "find_group", "find_time")


def columns_to_go_by(
    survey: Survey, roles: list[Column], split: Split, settings: Settings, previous: Version | None
) -> tuple[SetAside, Version | None, list[str]]:
    """The columns that decide the sides, the version whose sides are kept, and notes."""
    schema, time = survey.sample.schema, split.time_column
    # One who names a time column expects the latest rows, which a found group would change.
    by_time_alone = (settings.time_column or settings.cutoff) and not settings.group_column
    group = None if by_time_alone else split.group_column
    weight = find_column(settings.weight_column, schema.names) if settings.weight_column else None
    by = SetAside(
        group_column=group,
        time_column=time,
        id_column=key_column(settings.id_column, "ID", schema)
        or find_id_column(survey, roles, {group, time, weight}),
        key_columns=[c.name for c in feature_columns(roles, survey.sample, {group, time, weight})],
    )
    if not previous or not (previous.files("holdout") or previous.files("validation")):
        return by, None, []
    manifest = previous.manifest
    before, present = _went_by(manifest), {c.name for c in roles}
    columns = {"group_column": before.group_column, "time_column": before.time_column}
    changed = (before.group_column, before.time_column) != (group, time)
    if (
        manifest.target != survey.classes.target
        or not _same(manifest, settings, _DRAWS)
        or (changed and not _same(manifest, settings, _CHOOSES))
        or not present.issuperset(filter(None, columns.values()))
    ):
        note = f"Rows were set aside anew, so models of version {manifest.version} have seen some."
        return by, None, [note]

    notes = []
    if ignored := [name for name in (group, time) if name and name not in columns.values()]:
        notes.append(
            f"Rows keep their side from version {manifest.version}, which did not split by "
            f"{quoted(ignored)}, so scores on them are too good. To split by it, name it as "
            "group_column or time_column."
        )
    stored = {c.name for c in manifest.source.profile if c.role != Role.DROP}
    keys = [name for name in before.key_columns if name in present and name in stored]
    kept_id = before.id_column if before.id_column in present and not settings.id_column else None
    update = {
        **columns,
        "key_columns": keys or by.key_columns,
        "id_column": kept_id or by.id_column,
    }
    return by.model_copy(update=update), previous if keys or by.id_column or group else None, notes


def read_earlier(
    version: Version,
    by: SetAside,
    schema: pa.Schema,
    classes: Classes,
    settings: Settings,
    mapper: Mapper,
) -> Earlier | None:
    """A row that had no label was neither trained nor tested on, so it is free to take any side."""
    manifest, found, sides = version.manifest, [], []
    parts = {"data": Side.TRAINING, "validation": Side.VALIDATION, "holdout": Side.HOLDOUT}
    for part, side in parts.items():
        if not (files := version.files(part)):
            continue
        try:
            table = parquet_table(files)
            table = table.cut(manifest.real_rows)[0] if part == "data" else table
            shared = [name for name in by.key_columns if name in table.schema.names]
            keys = read_keys(
                table, by.model_copy(update={"key_columns": shared}), schema, classes, mapper
            )
        except (FileNotFoundError, pa.ArrowInvalid):
            return None  # running again is how a damaged version is replaced, so this must not stop
        # Where all rows had a label, an unknown one is a class that has been renamed since.
        labelled = (keys.labels < len(classes.labels)) | (not manifest.source.unlabelled_rows)
        found.append(RowKeys._make(array[labelled] if len(array) else array for array in keys))
        sides.append(np.full(labelled.sum(), side, np.int8))
    same_validation = _same(manifest, settings, ("validation_share",))
    return Earlier(join_keys(found), np.concatenate(sides), same_validation)


def _went_by(manifest: Manifest) -> SetAside:
    if manifest.split and manifest.split.set_aside:
        return manifest.split.set_aside
    # The first release went by the named columns, or else by those that a model uses.
    profile = manifest.source.profile
    group, time = (manifest.settings.get(f"{use}_column") for use in ("group", "time"))
    names = [column.name for column in profile]
    return SetAside(
        group_column=find_column(group, names) if group else None,
        time_column=find_column(time, names) if time else None,
        key_columns=[c.name for c in profile if c.role in (Role.DRAWN, Role.CATEGORY)],
    )


def _same(manifest: Manifest, settings: Settings, names: tuple[str, ...]) -> bool:
    defaults = Settings.model_fields
    return all(manifest.settings.get(n, defaults[n].default) == getattr(settings, n) for n in names)
