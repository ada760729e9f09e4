"""Keeping the output readable by Spark."""

import json
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from lvqfro.errors import quoted

# Spark trusts this entry of a Parquet footer over the file's real schema.
FOOTER_KEY = b"org.apache.spark.sql.parquet.row.metadata"
KEY_TYPES = {pa.int64(): "long", pa.date32(): "date", pa.bool_(): "boolean", pa.string(): "string"}
MOST_DECIMAL_DIGITS = 38
SHOWN_COLUMNS = 5


def with_true_footer(schema: pa.Schema) -> pa.Schema:
    """The schema with Spark's copy of it brought up to date, or dropped if that cannot be done.

    Spark leaves partition columns out of its copy. The copy is worth keeping, because it alone
    tells Spark which timestamps have a time zone.
    """
    metadata = dict(schema.metadata or {})
    stored = metadata.pop(FOOTER_KEY, None)
    if stored is None:
        return schema
    with suppress(ValueError, KeyError, TypeError):
        known = {field["name"]: field for field in json.loads(stored)["fields"]}
        fields = [known.get(field.name) or _partition_field(field) for field in schema]
        metadata[FOOTER_KEY] = json.dumps({"type": "struct", "fields": fields}).encode()
    return schema.with_metadata(metadata)


def _partition_field(field: pa.Field) -> dict[str, object]:
    """Raises KeyError for a type that no partition column has."""
    return {"name": field.name, "type": KEY_TYPES[field.type], "nullable": True, "metadata": {}}


def spark_notes(schema: pa.Schema) -> list[str]:
    """What to tell the user of the columns whose types Spark lacks."""
    columns: dict[str, list[str]] = {}
    for field in schema:
        for lacking in dict.fromkeys(_lacking(field.type)):
            columns.setdefault(lacking, []).append(field.name)
    return [
        f"Spark cannot read {lacking}, as in {quoted(names[:SHOWN_COLUMNS])}. "
        "If Spark is to read the output, cast such columns in the source, "
        "or give them the role 'drop'."
        for lacking, names in columns.items()
    ]


def _lacking(kind: pa.DataType) -> Iterator[str]:
    """What Spark cannot read in this type, or in the types nested in it."""
    if pa.types.is_time(kind):
        yield "times of day"
    elif pa.types.is_timestamp(kind) and kind.unit == "ns":
        yield "timestamps in nanoseconds"
    elif pa.types.is_decimal(kind) and kind.precision > MOST_DECIMAL_DIGITS:
        yield f"decimals of more than {MOST_DECIMAL_DIGITS} digits"
    elif kind == pa.float16():
        yield "16-bit floats"
    elif kind == pa.uuid():
        yield "UUIDs"
    for position in range(kind.num_fields):
        yield from _lacking(kind.field(position).type)
