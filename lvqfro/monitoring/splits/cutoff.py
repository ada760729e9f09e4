"""The `cutoff` setting as a time on the column's clock."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.errors import InputError
from lvqfro.table.clocks import Clock
from lvqfro.table.values import as_numbers, is_number, is_time


def parse_cutoff(text: str, kind: pa.DataType, clock: Clock) -> float:
    """In the clock's units. A time with no zone is in the column's zone."""
    if is_number(kind):
        with suppress(ValueError):
            moment = clock.read(pa.array([float(text)]))[0]
            if not np.isnan(moment):
                return float(moment)
    if clock.seconds:
        with suppress(ValueError, pa.ArrowException):
            moment = pd.to_datetime(text, format="ISO8601")
            zone = getattr(kind, "tz", None)
            if zone and not moment.tz:
                moment = moment.tz_localize(zone)
            if is_time(kind):
                as_column = pa.array([moment]).cast(kind, safe=False)
                return float(as_numbers(as_column)[0])
            return float(moment.timestamp() / clock.seconds)
    example = "2024-10-01 or 2024-10-01T12:00" if clock.seconds else "a number"
    raise InputError(f"The time column holds {kind}, so write the cutoff {text!r} as {example}.")
