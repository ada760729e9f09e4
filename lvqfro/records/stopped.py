"""The record of a run that stopped without publishing."""

from datetime import datetime

from lvqfro.records.record import Record


class StoppedRun(Record):
    created: datetime
    stage: str
    error: str  # the exception's class, such as CheckFailed, InputError or TransientError
    reason: str  # the message that the user got
    source: str  # without credentials
    target: str
    latest_version: int | None = None  # the version that readers still get
    prefect_run_id: str | None = None
    passed: datetime | None = None  # when a later run found the source sound and unchanged
