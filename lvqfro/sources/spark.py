"""Keeping the output readable by Spark."""

import json
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from lvqfro.errors import quoted

# Spark trusts this entry of a Parquet footer over the file's real schema.
FOOTER_KEY = b"org.apache.spark.sql.parquet.row.metadata"
KEY_TYPES = {pa.int64(): "long", pa.date32(): "date", pa.bool_(): "boolean", pa.string(): "string"}


def with_true_footer(schema: pa.Schema) -> pa.Schema:
    """The schema with Spark's copy of it brought up to date, or dropped if that cannot be done.

    Spark leaves partition columns out of its copy. The copy is worth keeping, because it alone
    tells Spark which timestamps have a time zone.
    """
    metadata = dict(schema.metadata or {})
    if (stored := metadata.pop(FOOTER_KEY, None)) is None:
        return schema
    with suppress(ValueError, KeyError, TypeError):
        known = {field["name"]: field for field in json.loads(stored)["fields"]}
        fields = [
            known.get(field.name)
            or {"name": field.name, "type": KEY_TYPES[field.type], "nullable": True, "metadata": {}}
            for field in schema
        ]
        metadata[FOOTER_KEY] = json.dumps({"type": "struct", "fields": fields}).encode()
    return schema.with_metadata(metadata)


def spark_notes(schema: pa.Schema) -> list[str]:
    """What to tell the user of the columns whose types Spark lacks."""
    columns: dict[str, list[str]] = {}
    for field in schema:
        for lacking in dict.fromkeys(_lacking(field.type)):
            columns.setdefault(lacking, []).append(field.name)
    return [
        f"Spark cannot read {lacking}, as in {quoted(names[:5])}. If Spark is to read the output, "
        "cast such columns in the source, or give them the role 'drop'."
        for lacking, names in columns.items()
    ]


def _lacking(kind: pa.DataType) -> Iterator[str]:
    if pa.types.is_time(kind):
        yield "times of day"
    elif pa.types.is_timestamp(kind) and kind.unit == "ns":
        yield "timestamps in nanoseconds"
    elif pa.types.is_decimal(kind) and kind.precision > 38:
        yield "decimals of more than 38 digits"
    elif kind in (pa.float16(), pa.uuid()):
        yield "UUIDs" if kind == pa.uuid() else "16-bit floats"
    for position in range(kind.num_fields):
        yield from _lacking(kind.field(position).type)
