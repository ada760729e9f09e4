"""The jobs file of `lvqfro serve` and `lvqfro run`. Only checking a schedule imports Prefect."""

import asyncio
import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError

from lvqfro.errors import InputError, quoted
from lvqfro.flows.parameters import STORED_PASSWORD, Parameters, holds_password
from lvqfro.settings import Section, parse
from lvqfro.sources.address import is_postgres, is_sqlite, sqlite_path

SUITES = ("source_suite", "output_suite")


def _deployment_name(name: str) -> str:
    if not name.strip() or set(name) & set("/%&<>"):
        raise ValueError("a table's name must not be empty, or hold any of / % & < >")
    return name


class Table(Parameters):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    cron: str = ""  # empty: it runs only on demand
    timezone: str = "UTC"

    @field_validator("source")
    @classmethod
    def _no_password(cls, source: str) -> str:
        if holds_password(source):
            raise ValueError(STORED_PASSWORD.removesuffix("."))
        return source

    @field_validator("settings", mode="before")
    @classmethod
    def _empty_is_default(cls, settings: Any) -> Any:
        return {} if settings is None else settings

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone not in available_timezones():
            raise ValueError(f"{zone!r} is no time zone, such as UTC or Europe/Zurich")
        return zone

    def relative_to(self, folder: Path) -> Self:
        """A copy in which every relative path is taken from the folder."""
        settings = self.settings
        suites = {}
        for suite in SUITES:
            if path := getattr(settings, suite):
                suites[suite] = _absolute(path, folder)
        return self.model_copy(
            update={
                "source": _absolute_source(self.source, folder),
                "output": _absolute(self.output, folder),
                "settings": settings.model_copy(update=suites),
            }
        )

    def missing(self) -> Iterator[str]:
        """What a run would not find now. It may arrive later, so it is only worth a warning."""
        if self.source.startswith("env:"):
            name = self.source.removeprefix("env:")
            if not os.environ.get(name) and not self.settings.secret_block:
                yield f"source: the environment variable {name} is not set"
        paths = {"source": sqlite_path(self.source)}
        paths |= {f"settings.{suite}": getattr(self.settings, suite) for suite in SUITES}
        for field, path in paths.items():
            if os.path.isabs(path) and not (os.path.exists(path) or glob.has_magic(path)):
                yield f"{field}: {path} does not exist"


class Jobs(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    tables: dict[Annotated[str, AfterValidator(_deployment_name)], Table] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _has_tables(cls, content: Any) -> Any:
        return content if isinstance(content, dict) else {}


def read_jobs(path: Path) -> dict[str, Table]:
    """The tables by name, with absolute paths, known models and sound schedules."""
    from prefect.server.schemas.schedules import CronSchedule

    tables = _read_tables(path)
    for name, table in tables.items():
        try:
            table.settings.check_models()
        except InputError as error:
            raise InputError(f"{path}: tables.{name}.settings: {error}") from None
        try:
            if table.cron:
                # One that never comes due, such as 30 February, would trip the scheduler.
                asyncio.run(CronSchedule(cron=table.cron).get_dates(1))
        except ValueError:
            raise InputError(
                f"{path}: tables.{name}.cron: {table.cron!r} is no cron schedule, "
                "such as '0 2 * * *'."
            ) from None
    return tables


def read_job(path: Path, name: str) -> Table:
    """One table, to run now. A file with only one needs no name."""
    tables = _read_tables(path)
    if not name and len(tables) == 1:
        (name,) = tables
    if name not in tables:
        raise InputError(f"After {path}, name one of its tables: {quoted(tables)}.")
    return tables[name]


def _read_tables(path: Path) -> dict[str, Table]:
    content = _read_yaml(path)
    try:
        given = parse(Jobs, content).tables
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    folder = path.absolute().parent.resolve()
    tables = {name: table.relative_to(folder) for name, table in given.items()}
    name_by_output: dict[str, str] = {}
    for name, table in tables.items():
        output = table.output.rstrip("/")
        if output in name_by_output:
            raise InputError(
                f"{path}: tables.{name}.output is also the output of {name_by_output[output]}. "
                "Give each table its own."
            )
        name_by_output[output] = name
    return tables


def _read_yaml(path: Path) -> Any:
    """Unlike PyYAML, this parser refuses a repeated key, and does not take `no` for false."""
    try:
        return YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the jobs file {path}: {error.strerror}.") from None
    except (YAMLError, ValueError) as error:
        # The parser's message quotes the file, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else str(path)
        if isinstance(error, DuplicateKeyError):
            raise InputError(f"{where}: this name is given twice. Keep one.") from None
        raise InputError(
            f"{where}: this is not valid YAML. Save it as UTF-8, indent with spaces, and put "
            'quotes around a value that starts with *, as in cron: "*/5 * * * *".'
        ) from None


def _absolute_source(source: str, folder: Path) -> str:
    if source.startswith("env:") or is_postgres(source):
        return source
    if is_sqlite(source) and sqlite_path(source) != source:
        return f"sqlite:///{_absolute(sqlite_path(source), folder)}"
    return _absolute(source, folder)


def _absolute(address: str, folder: Path) -> str:
    return address if "://" in address else os.path.normpath(folder / os.path.expanduser(address))
