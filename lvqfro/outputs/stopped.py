"""The records of runs that stopped without publishing, in `stopped/` of their output."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import ValidationError

from lvqfro.records.stopped import StoppedRun
from lvqfro.storage import Location

KEPT_RECORDS = 100  # a job that fails every minute must not fill the output


class StoppedRuns:
    def __init__(self, folder: Location) -> None:
        self.folder = folder

    def add(self, record: StoppedRun) -> None:
        file = self.folder / f"{record.created:%Y%m%dT%H%M%S.%f}Z.json"
        file.write_bytes(record.model_dump_json(indent=1).encode())
        for name in self._names()[:-KEPT_RECORDS]:
            (self.folder / name).delete()

    def mark_passed(self) -> None:
        """Note on the last stop that a later run passed, although it had nothing to publish."""
        records = self.read()
        if records and not records[-1].passed:
            # The file is named by the record's creation time, so this overwrites it.
            self.add(records[-1].model_copy(update={"passed": datetime.now(UTC)}))

    def delete_before(self, moment: datetime) -> None:
        for name in self._names():
            if name < f"{moment.astimezone(UTC):%Y%m%dT%H%M%S.%f}":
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
