"""The records of runs that stopped without publishing, in `stopped/` of their output."""

import re
from contextlib import suppress
from datetime import datetime

from pydantic import ValidationError

from lvqfro.storage import Location
from lvqfro.versions.record import Record

KEPT_RECORDS = 100  # a job that fails every minute must not fill the output


class StoppedRun(Record):
    created: datetime
    stage: str
    error: str  # the exception's class, such as CheckFailed, InputError or TransientError
    reason: str  # the message that the user got
    source: str  # without credentials
    target: str
    latest_version: int | None = None  # the version that readers still get
    prefect_run_id: str | None = None


class StoppedRuns:
    def __init__(self, folder: Location) -> None:
        self.folder = folder

    def add(self, record: StoppedRun) -> None:
        file = self.folder / f"{record.created:%Y%m%dT%H%M%S.%f}Z.json"
        file.write_bytes(record.model_dump_json(indent=1).encode())
        for name in self._names()[:-KEPT_RECORDS]:
            (self.folder / name).delete()

    def read(self) -> list[StoppedRun]:
        """Oldest first. A damaged record is left out, since no version depends on it."""
        records = []
        for name in self._names():
            with suppress(FileNotFoundError, ValidationError):
                records.append(StoppedRun.model_validate_json((self.folder / name).read_bytes()))
        return records

    def _names(self) -> list[str]:
        return [name for name in self.folder.names() if re.fullmatch(r"\d{8}T[\d.]+Z\.json", name)]
