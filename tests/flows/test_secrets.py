"""A password appears in no output, log, manifest or Prefect record."""

import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from threading import Barrier

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from prefect import flow
from prefect.blocks.system import Secret

import lvqfro
from lvqfro.errors import InputError, LvqfroError
from lvqfro.flows import rebalance
from lvqfro.storage import locate
from lvqfro.tasks import as_prefect, chain
from lvqfro.versions import Store
from tests.flows.helpers import PATIENCE, QUICK, all_records, ask, replace_stage
from tests.postgres import PASSWORD, execute
from tests.s3 import KEYS


@pytest.fixture
def orders(postgres):
    name = f"orders_{uuid.uuid4().hex[:8]}"
    rows = "select n * 1.5::float8 as amount, n % 4 = 0 as fraud from generate_series(1, 80) n"
    execute(postgres, f"create table {name} as {rows}")
    return name


@pytest.mark.tasks
def test_four_writers_race_from_postgres_to_s3(
    prefect_api, postgres, orders, s3, monkeypatch, capfd
):
    Secret(value=KEYS | {"ORDERS_URL": postgres}).save("orders", overwrite=True)
    for name in KEYS:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "not-the-blocks")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-blocks")
    real, together = chain.STAGES[-1], Barrier(4, timeout=PATIENCE)

    def publish(state):
        together.wait()
        return real(state)

    def write(seed):
        settings = QUICK | {"table": orders, "seed": seed, "secret_block": "orders"}
        try:
            return rebalance("env:ORDERS_URL" if seed % 2 else postgres, "fraud", s3, settings)
        except Exception:
            together.abort()
            raise

    replace_stage(monkeypatch, publish)
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(copy_context().run, write, seed) for seed in range(4)]
    results = [run.result() for run in runs]
    for name, value in KEYS.items():  # to read it back
        monkeypatch.setenv(name, value)

    assert sorted(result.version for result in results) == [1, 2, 3, 4]
    for seed, result in enumerate(results):
        assert Store(s3).get(result.version).manifest.seed == seed
        assert lvqfro.read(s3, result.version)["fraud"].value_counts().tolist() == [60, 60]
    bucket, records = locate(s3), all_records()
    published = b"".join((bucket / file.path).read_bytes() for file in bucket.files())
    assert orders.encode() in records
    for secret in (PASSWORD, KEYS["AWS_SECRET_ACCESS_KEY"]):
        assert secret.encode() not in records + published + "".join(capfd.readouterr()).encode()


@pytest.mark.tasks
def test_no_mistake_gives_a_password_away(
    prefect_api, postgres, orders, tmp_path, monkeypatch, capfd, caplog
):
    monkeypatch.setattr(as_prefect, "RETRY_SECONDS", (0.01,))
    secret = uuid.uuid4().hex
    wrong, out = postgres.replace(PASSWORD, secret), tmp_path / "out"
    settings = QUICK | {"table": orders}
    sources = [
        wrong,
        wrong.replace("postgresql:", "postgresql+psycopg2:"),
        wrong.replace("postgresql:", "postgressql:"),
        wrong.replace("://", ":/"),
        wrong.replace(secret, f"%zz/{secret}"),
        wrong.removeprefix("postgresql://"),
        f"{postgres.replace(':' + PASSWORD, '')}?password={secret}",
        f"env:{wrong}",
        [wrong],
    ]
    calls = [(source, "fraud", out, settings) for source in sources] + [
        (wrong, "fraud", out, {"ratio": 7}),
        (wrong, "fraud", out, {"password": secret}),
        (wrong, "fraud", out, {"seed": wrong}),
        (wrong, None, out),
        ("table.csv", "fraud", f"s3://key:{secret}@bucket/out"),
        (wrong, "fraud"),
    ]
    told = []

    def call(flow, *arguments, **options):
        with pytest.raises((LvqfroError, TypeError)) as caught:
            flow(*arguments, **options)
        told.extend(traceback.format_exception(caught.value))

    @flow
    def host():
        for arguments in calls:
            call(rebalance, *arguments)
        call(rebalance.with_options(name="renamed"), wrong, "fraud", out, settings)
        call(rebalance, wrong, "fraud", out, seed=1)

    host()
    assert secret not in "".join([*told, *capfd.readouterr(), caplog.text])
    records = all_records()
    assert b"postgresql+psycopg2://postgres@127.0.0.1" in records
    assert secret.encode() not in records


def test_a_missing_or_misshapen_block_is_named(prefect_api, table, tmp_path):
    secret = uuid.uuid4().hex
    Secret(value=secret).save("bare", overwrite=True)
    for block, message in [("bare", "must hold a JSON object"), ("absent", "no Prefect Secret")]:
        with pytest.raises(InputError, match=message):
            rebalance(table, "label", tmp_path / "out", {"secret_block": block})
    assert secret.encode() not in all_records()


@pytest.mark.tasks
def test_a_table_in_memory_leaves_no_cell_in_the_records(prefect_api, tmp_path):
    cells = [uuid.uuid4().hex for _ in range(60)]
    columns = {"note": cells, "x": [n * 1.5 for n in range(60)], "y": [0, 0, 1] * 20}
    frames = [convert(columns) for convert in (pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table)]
    frames.append(duckdb.connect().from_arrow(frames[-1]))

    @flow
    def host():
        for frame in frames:
            if type(frame).__name__ in ("DataFrame", "Table"):
                with pytest.raises(InputError, match="no column 'z'"):
                    rebalance(frame, "z", tmp_path / "frames", QUICK)
            rebalance(frame, "y", tmp_path / "frames", QUICK)
            assert lvqfro.read(tmp_path / "frames")["note"][:60].tolist() == cells

    host()
    runs = ask(
        prefect_api,
        "flow_runs",
        flow_runs={"name": {"any_": [f"frames to {tmp_path.name}/frames"]}},
    )
    assert {run["parameters"]["source"] for run in runs} == {
        f"<{type(f).__name__}>" for f in frames
    }
    records = all_records()
    assert not any(cell.encode() in records for cell in cells)
