"""The one schema of a table that lies in several files."""

from collections.abc import Mapping

import pyarrow as pa

from lvqfro.errors import InputError, quoted


def common_schema(schemas: Mapping[str, pa.Schema], widen: bool = False) -> pa.Schema:
    """The first file's schema, given the schemas by file. The order of columns may differ."""
    (first, common), *others = schemas.items()
    for name, schema in others:
        if unshared := sorted(set(common.names) ^ set(schema.names)):
            raise InputError(
                f"{name} and {first} have different columns: only one has {quoted(unshared[:10])}. "
                "Read files of one table at a time."
            )
        try:
            # Either way, a column that is wholly empty in one file takes the others' type.
            promotion = "permissive" if widen else "default"
            common = pa.unify_schemas([common, schema], promote_options=promotion)
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise InputError(
                f"{name} and {first} have different types. Write all files with one schema. {error}"
            ) from None
    return common
