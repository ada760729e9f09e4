"""From an address to a source."""

import hashlib

import pyarrow.csv

from lvqfro.errors import InputError
from lvqfro.settings import Settings
from lvqfro.sources.address import resolve, without_password
from lvqfro.sources.source import Source
from lvqfro.storage import Location, Secrets, locate
from lvqfro.table.parquet import parquet_table, write_parquet


def open_source(
    address: str, target: str, settings: Settings, staging: Location, secrets: Secrets
) -> Source:
    address = resolve(address, secrets)
    file = locate(address, secrets)
    if not file.is_file():
        raise InputError(f"There is no file {without_password(address)}.")
    fingerprint = hashlib.sha256(file.read_bytes()).hexdigest()
    if not address.endswith(".parquet"):
        options = pyarrow.csv.ConvertOptions(null_values=[""], strings_can_be_null=True)
        table = pyarrow.csv.read_csv(file.open(), convert_options=options)
        file = staging / "source.parquet"
        write_parquet(file, table.schema, [table])
    return Source(parquet_table([file]), without_password(address), fingerprint, {})
