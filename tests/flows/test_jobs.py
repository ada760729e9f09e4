import pytest

from lvqfro.errors import InputError
from lvqfro.flows.serve.jobs import read_jobs
from tests.flows.helpers import ROOT

GOOD = "tables:\n  churn:\n    source: a.csv\n    target: left\n    output: out\n"


def jobs(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "jobs.yaml"
    path.write_text(text, encoding=encoding)
    return read_jobs(path)


@pytest.mark.parametrize(
    ("source", "absolute"),
    [
        ("data/../a.csv", "{}/a.csv"),
        ("parts/*.parquet", "{}/parts/*.parquet"),
        ("/data/a.csv", "/data/a.csv"),
        ("~/a.csv", "/home/ann/a.csv"),
        ("shop.db", "{}/shop.db"),
        ("sqlite:///shop.db", "sqlite:///{}/shop.db"),
        ("sqlite:////data/shop.db", "sqlite:////data/shop.db"),
        ("s3://bucket/a.csv", "s3://bucket/a.csv"),
        ("postgresql://ann@db/shop", "postgresql://ann@db/shop"),
        ("env:SHOP_URL", "env:SHOP_URL"),
    ],
)
def test_paths_are_relative_to_the_file(tmp_path, monkeypatch, source, absolute):
    monkeypatch.setenv("HOME", "/home/ann")
    text = GOOD.replace("a.csv", source) + "    settings: {source_suite: suites/in.json}"
    table = jobs(tmp_path, text)["churn"]
    assert (table.source, table.output) == (absolute.format(tmp_path), f"{tmp_path}/out")
    assert table.settings.source_suite == f"{tmp_path}/suites/in.json"
    assert table.settings.output_suite == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    text = GOOD.replace("churn", "2024").replace("left", "no") + "    settings:\n"
    table = jobs(tmp_path, text.replace("\n", "\r\n"), encoding)["2024"]
    assert (table.target, table.cron, table.timezone) == ("no", "", "UTC")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "tables: Field required"),
        ("- churn", "tables: Field required"),
        ("tables: {}", "tables: .* at least 1"),
        (GOOD.replace("target", "traget"), "churn.target: Field required.*churn.traget"),
        (GOOD.replace("churn", "a/b"), "tables.a/b.*must not"),
        (GOOD + "    cron: 0 25 * * *", "tables.churn.cron: .*no cron schedule"),
        (GOOD + "    cron: 0 2 30 2 *", "tables.churn.cron: .*no cron schedule"),
        (GOOD + "    cron: */5 * * * *", "line 6: .*put quotes"),
        (GOOD + "    timezone: Zurich", "tables.churn.timezone: .*no time zone"),
        (GOOD + "    settings: {ratio: 7}", "tables.churn.settings.ratio"),
        (GOOD + "    settings: {model: Oracle}", "tables.churn.settings: .*Oracle"),
        (GOOD + GOOD.removeprefix("tables:\n"), "line 6: this name is given twice"),
        (GOOD + GOOD.removeprefix("tables:\n").replace("churn", "b"), "also the output of churn"),
        (GOOD.replace("a.csv", "postgresql://ann:hunter2@db"), "churn.source: .*env:NAME"),
        (GOOD.replace("a.csv", '"postgresql://ann:hunter2@db'), "not valid YAML"),
        (GOOD.replace(": out", ": s3://key:hunter2@bucket"), "churn.output: .*secret_block"),
    ],
)
def test_a_mistake_is_reported_by_field(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        jobs(tmp_path, text)
    assert "hunter2" not in str(caught.value)


def test_a_missing_jobs_file(tmp_path):
    with pytest.raises(InputError, match="Cannot read the jobs file"):
        read_jobs(tmp_path / "jobs.yaml")


def test_what_a_run_would_lack_is_listed(tmp_path):
    text = GOOD.replace("a.csv", "env:NOT_SET_HERE") + "    settings: {output_suite: s.json}"
    assert list(jobs(tmp_path, text)["churn"].missing()) == [
        "source: the environment variable NOT_SET_HERE is not set",
        f"settings.output_suite: {tmp_path}/s.json does not exist",
    ]
    assert not list(read_jobs(ROOT / "examples/jobs.yaml")["hypothyroid"].missing())
