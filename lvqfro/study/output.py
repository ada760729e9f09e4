"""The study's output folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd

from lvqfro.errors import InputError
from lvqfro.storage import Location
from lvqfro.study.plot import critical_differences
from lvqfro.study.results import Results
from lvqfro.study.settings import StudySettings
from lvqfro.study.summary import summarize

SUMMARY = "summary.md"
PLOT = "critical-difference.png"
SHEETS = ("folds.csv", "scores.csv", "granularities.csv", "friedman.csv", "nemenyi.csv")
FILES = (*SHEETS, PLOT, SUMMARY)


@dataclass(frozen=True)
class Output:
    folder: Location
    settings: StudySettings

    def name(self, file: str) -> str:
        """A leaky file says so in its name, and never replaces an honest one."""
        return f"leaky-{file}" if self.settings.leaky else file

    def file(self, file: str) -> Location:
        return self.folder / self.name(file)

    def refuse_unless_usable(self) -> None:
        """Check the folder now, so that the minutes of work are not lost at the end."""
        with self._writing():
            taken = [file for file in FILES if self.file(file).is_file()]
            if taken and not self.settings.overwrite:
                raise InputError(
                    f"{self.file(taken[-1])} exists. Choose another folder, or set overwrite."
                )
            probe = self.folder / ".lvqfro-probe"
            probe.write_bytes(b"")
            probe.delete()

    def write(self, results: Results) -> None:
        contents = self._contents(results)
        with self._writing():
            for file in FILES:
                if file in contents:
                    self.file(file).write_bytes(contents[file])
                else:  # an earlier study's would pass for this one's
                    self.file(file).delete()

    def _contents(self, results: Results) -> dict[str, bytes]:
        """The bytes of each file that has something to show."""
        sheets = (
            results.folds,
            results.scores.reset_index(),
            results.granularities.reset_index(),
            pd.DataFrame(results.friedman),
            pd.DataFrame(results.nemenyi),
        )
        labels = {"classifier": self.settings.classifier, "protocol": results.protocol}
        contents = {
            file: sheet.assign(**labels).to_csv(index=False).encode()
            for file, sheet in zip(SHEETS, sheets, strict=True)
            if len(sheet)
        }
        if results.rankings:
            contents[PLOT] = critical_differences(results)
        contents[SUMMARY] = summarize(results, self.name(PLOT)).encode()
        return contents

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.folder}: {error.strerror or error}. Choose another folder."
            ) from None
