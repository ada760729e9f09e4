import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import lvqfro
from lvqfro.cli import main
from lvqfro.cli.terminal import say_table
from lvqfro.errors import TransientError
from lvqfro.tasks import chain, ingest
from lvqfro.versions import Store, prune, rollback
from tests.tables import HYPOTHYROID, ROOT, base


class Shell:
    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments, status=0):
        found = main([str(argument) for argument in arguments])
        out, err = self.capsys.readouterr()
        assert found == status, err
        return err if status else out

    def run(self, *options, source="table.csv", target="y", status=0):
        fixed = "--target", target, "--output", "out", "--direct", "--no-evaluate"
        if "--method" not in options:  # the default one spends its time on a teacher
            options = (*options, "--method", "joint")
        return self("run", source, *fixed, *options, status=status)

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))


@pytest.fixture
def table():
    X, y = base(160, 40, colour=["red", "blue"] * 100)
    return X.assign(y=y)


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys, table):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    table.to_csv("table.csv", index=False)
    return Shell(capsys)


def test_a_run_and_what_can_be_asked_of_it(shell):
    summary = shell.run(
        "--method",
        "auto",
        "--ratio",
        "0.5",
        "--holdout",
        "0.2",
        source=HYPOTHYROID,
        target="Diagnosis",
    )
    folder = shell("path", "out").removesuffix("\n")
    assert "Published version 1" in summary
    assert f"{folder}/data" in summary
    data, held = lvqfro.read("out"), lvqfro.read("out", part="holdout")
    assert list(data.columns) == list(held.columns) == list(pd.read_csv(HYPOTHYROID).columns)
    assert data.diagnosis.value_counts().tolist() == [2410, 1205]
    assert len(held) + (~lvqfro.read("out", part="lineage").synthetic).sum() == 3163
    assert pd.read_parquet(f"{folder}/data").shape == data.shape
    assert "THEN diagnosis is hypothyroid" in shell("rules", "out")
    assert shell("rules", "out", "--limit", "3", "--all-columns").count("THEN") == 3
    assert "sound" in shell("verify", "out")
    assert [entry["folder"] for entry in shell.json("versions", "out")] == [folder]


def test_the_same_seed_gives_the_same_table_however_the_source_is_cut(shell, small_pool):
    X, y = base(95_000, 5_000, z=np.random.default_rng(5).random(100_000))
    frame = X.assign(y=y).sample(frac=1, random_state=0, ignore_index=True)
    frame.to_parquet("one.parquet")
    frame.to_parquet("many.parquet", row_group_size=999)
    shell.run("--method", "auto", "--n-jobs", "1", source="one.parquet")
    shell.run("--method", "auto", "--n-jobs", "3", source="many.parquet")
    shell.run("--method", "auto", "--seed", "1", source="one.parquet")
    assert lvqfro.read("out", 1).equals(lvqfro.read("out", 2))
    assert not lvqfro.read("out", 1).equals(lvqfro.read("out", 3))


def test_unchanged_data_and_settings_publish_nothing(shell, table):
    shell.run()
    table.to_csv("table.csv", index=False, sep=";")
    assert "Unchanged" in shell.run("--n-jobs", "1")
    assert "version 2" in shell.run("--force")
    assert "version 3" in shell.run("--seed", "1")
    assert json.loads(shell.run("--seed", "1", "--json"))["status"] == "unchanged"


def test_a_version_that_lost_a_file_is_published_again(shell, tmp_path):
    shell.run()
    (tmp_path / "out/latest/rules.parquet").unlink()
    assert "rules.parquet is missing" in shell("verify", "out", status=1)
    assert "Published version 2" in shell.run()


def test_a_rollback_outlasts_the_next_run_on_unchanged_data(shell, table):
    shell.run()
    table[10:].to_csv("table.csv", index=False)
    shell.run()
    shell("rollback", "out")
    assert "Unchanged" in shell.run()
    assert shell("path", "out") == shell("path", "out", "--version", "1")


def test_drift_is_reported(shell, table):
    shell.run()
    table.assign(x=table.x + 2, extra=1).to_csv("table.csv", index=False)
    assert "drift" in shell.run().lower()
    changes = shell.json("diff", "out")
    assert [d["column"] for d in changes["drift"] if d["drifted"]] == ["x"]
    assert "New column: extra" in shell("diff", "out", 1, 2)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda t: t.drop(columns="colour"), "lost the column 'colour'"),
        (lambda t: t.assign(y=t.y * 2), "lost the class '1'"),
        (lambda t: t[::3], "under half"),
    ],
)
def test_a_broken_source_waits_to_be_accepted(shell, table, damage, message):
    shell.run()
    damage(table).to_csv("table.csv", index=False)
    assert message in shell.run("--force", status=1)
    assert "Published version 2" in shell.run("--accept-source-change")


def test_retention(shell):
    for seed in "123":
        shell.run("--seed", seed, "--keep-versions", "2")
    assert [entry["version"] for entry in shell.json("versions", "out")] == [2, 3]
    assert shell.json("prune", "out", "--keep", "1")["pruned"] == [2]


def test_roles_by_name(shell):
    shell.run("--roles", "colour=drop", "--roles", "X=empty")
    data = lvqfro.read("out")
    assert list(data.columns) == ["x", "y"]
    assert data.x.isna().tolist() == [False] * 200 + [True] * 120


@pytest.mark.parametrize("target", [(), ("--target", "y")])
def test_inspect(shell, target):
    roles = {c["name"]: c["role"] for c in shell.json("inspect", "table.csv", *target)["columns"]}
    assert roles == {"x": "drawn", "colour": "category"} | ({} if target else {"y": "category"})


def corrupt_pages(table):
    table.to_parquet("bad.parquet")
    start = pq.read_metadata("bad.parquet").row_group(0).column(0).data_page_offset
    with open("bad.parquet", "r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 40)


def csv_of(change):
    return lambda table: change(table).to_csv("bad.csv", index=False)


@pytest.mark.parametrize(
    ("source", "prepare", "message"),
    [
        ("none.csv", None, "none.csv"),
        ("bad.parquet", corrupt_pages, "bad.parquet is damaged"),
        ("bad.csv", csv_of(lambda t: t.assign(x=t.x.where(t.index != 3, np.inf))), "infinite"),
        ("bad.csv", csv_of(lambda t: t[:0]), "no rows"),
        ("bad.csv", csv_of(lambda t: t.assign(y=1)), "two classes"),
        ("bad.csv", csv_of(lambda t: t.assign(y=t.x)), "measurement"),
        ("bad.csv", csv_of(lambda t: t.assign(y=["Yes", "yes", "no", "no"] * 50)), "'Yes', 'yes'"),
        ("bad.csv", csv_of(lambda t: t.rename(columns={"y": "yy"})), "nearest names are 'yy'"),
    ],
)
def test_bad_input_gets_one_message_and_harms_nothing(shell, table, source, prepare, message):
    shell.run()
    if prepare:
        prepare(table)
    assert message in shell.run(source=source, status=2)
    assert len(shell.json("versions", "out")) == 1
    assert "sound" in shell("verify", "out")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run table.csv --target y --output table.csv/out --direct", "Cannot write"),
        ("run table.csv --target y --output out --ratio 2", "ratio"),
        ("run table.csv --target y --output out --direct --max-growth 1.1", "max_growth"),
        ("run table.csv --target y --output out --direct --max-columns 2", "max_columns"),
        ("run table.csv --target y --output out --direct --model Oracle", "Oracle"),
        ("run a postgresql://me:hunter2@127.0.0.1/db --target y --output out", "me@"),
        ("run table.csv --target y", "Give --target and --output"),
        ("path nowhere", "no versions"),
        ("prune nowhere --keep 0", "keep"),
        ("rebalance", "rebalance"),
    ],
)
def test_mistakes_in_a_command(shell, arguments, message):
    error = shell(*arguments.split(), status=2)
    assert message in error
    assert "hunter2" not in error


def test_transient_errors_are_retried(shell, monkeypatch):
    errors, real = [TransientError("The disk hiccupped.")] * 2, ingest.FoundSource

    def flaky(*arguments):
        if errors:
            raise errors.pop()
        return real(*arguments)

    monkeypatch.setattr(ingest, "FoundSource", flaky)
    monkeypatch.setattr(chain, "RETRY_SECONDS", (0, 0))
    assert "Published" in shell.run()


def test_users_text_cannot_steer_the_terminal(shell, table):
    table.rename(columns={"x": "\x1b[2Jx"}).to_parquet("odd.parquet")
    assert "\x1b" not in shell("inspect", "odd.parquet")


@pytest.mark.parametrize("arguments", [["--help"], ["path", "out"]])
def test_quick_commands_load_nothing_heavy(shell, arguments):
    shell.run()
    heavy = "{'numpy', 'pyarrow', 'prefect'} & {*sys.modules}"
    code = f"import sys; from lvqfro.cli import main; main({arguments}); print({heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


def test_a_huge_cell_is_refused(shell, table):
    table.assign(note="x" * 200).to_parquet("notes.parquet")
    assert "max_cell_bytes" in shell.run("--max-cell-bytes", "99", source="notes.parquet", status=2)


def test_large_table_shortcuts_are_recorded(shell):
    X, y = base(30_000, 5_000)
    X.assign(y=y).to_parquet("large.parquet")
    result = json.loads(shell.run("--json", "--method", "joint", source="large.parquet"))
    shortcuts = " ".join(result["manifest"]["shortcuts"])
    assert [word in shortcuts for word in ("terms", "neighbours", "weights")] == [True] * 3


def test_a_stored_pandas_index_is_no_feature_and_may_vanish(shell, table):
    table.sample(frac=0.9, random_state=0).to_parquet("table.parquet")
    shell.run(source="table.parquet")
    assert set(lvqfro.read("out", part="rules").column) == {"x", "colour"}
    assert lvqfro.read("out").index.equals(lvqfro.read("out", part="lineage").index)
    table.to_parquet("table.parquet")
    assert "Published version 2" in shell.run(source="table.parquet")


def test_categoricals_that_differ_between_files(shell, table, tmp_path):
    (tmp_path / "parts").mkdir()
    for part in range(6):
        shops = pd.Categorical([f"shop {part}.{row % 40}" for row in range(200)])
        table.assign(shop=shops).to_parquet(f"parts/{part}.parquet")
    shell.run(source="parts")
    assert lvqfro.read("out").shop.nunique() == 240


def test_a_holdout_that_lacks_a_class_says_so(shell, table):
    table.assign(t=-table.index).to_csv("table.csv", index=False)
    assert "no rows of '1'" in shell.run("--time-column", "t", "--holdout", "0.2")


def test_another_target_is_named_as_the_change(shell):
    shell.run()
    error = shell.run(target="colour", status=1)
    assert "the target is 'colour'" in error
    assert "Its target was 'y'" in error
    assert "broken" not in error


def test_stopped_runs_are_listed_beside_the_versions(shell, table):
    shell.run(target="wrong", status=2)
    assert "in ingest: There is no column 'wrong'" in shell("versions", "out")
    shell.run()
    table[::3].to_csv("table.csv", index=False)
    shell.run(status=1)
    header, version, _, stop = shell("versions", "out").splitlines()
    assert version.split()[0] == "1"
    assert version.index("not measured") == header.index("evidence")
    assert stop.startswith("Stopped 20")
    assert "under half" in stop
    records = shell.json("versions", "out", "--stopped")
    assert [(r["error"], r["stage"], r["latest_version"]) for r in records] == [
        ("InputError", "ingest", None),
        ("CheckFailed", "compare", 1),
    ]


def test_versions_show_their_scores(shell):
    released = ROOT / "tests/released/format-1/output"
    evidence = json.loads((released / "versions/000002.json").read_text())["evidence"]
    means = {t["name"]: t["metrics"][evidence["metric"]]["mean"] for t in evidence["trials"]}
    before, after = means["untouched table"], means[evidence["chosen"]]
    assert f"{before:.1f} -> {after:.1f}" in shell("versions", released).splitlines()[2]
    assert shell.json("versions", released)[1]["scores"]["balanced"] == after


def test_no_label_forges_a_line_or_breaks_a_latin_1_terminal(shell, table, monkeypatch):
    forged = "\nForged [bold]Москва"
    odd = table.assign(y=table.y.map({0: "Zürich", 1: f"yes{forged}"}))
    odd.rename(columns={"x": f"x{forged}"}).to_parquet("odd.parquet")
    terminal = io.TextIOWrapper(io.BytesIO(), "latin-1")
    monkeypatch.setattr(sys, "stdout", terminal)
    monkeypatch.setattr(sys, "stderr", terminal)
    shell.run(source="odd.parquet")
    odd.to_parquet("odd.parquet")
    shell.run(source="odd.parquet", status=1)
    shell.run(source=f"none{forged}.csv", status=2)
    shell.run("--accept-source-change", source="odd.parquet")
    shell("inspect", "odd.parquet", "--target", "y")
    for command in ("versions", "rules", "diff"):
        shell(command, "out")
    shell("path", Path("out").rename("Москва"))
    terminal.flush()
    assert "/Москва/runs/".encode() in terminal.buffer.getvalue()
    shown = terminal.buffer.getvalue().decode("latin-1")
    assert "Zürich" in shown
    assert r"yes\nForged [bold]\u041c" in shown
    assert "\nForged" not in shown


def test_table_columns_line_up_under_wide_characters_and_markup(capsys):
    say_table(["name", "n"], [("東京", 1), ("[red]x", 22)])
    assert capsys.readouterr().out == "name    n\n東京    1\n[red]x  22\n"


@pytest.mark.parametrize(("rare", "options"), [(1, ()), (4, ("--max-classes", "40"))])
def test_forty_integer_classes_may_have_tiny_ones(shell, rare, options):
    y = np.repeat(np.arange(40), [2] * rare + [10] * (40 - rare))
    pd.DataFrame({"x": np.sin(np.arange(len(y))), "y": y}).to_csv("table.csv", index=False)
    if options:
        assert "set max_classes to 40" in shell.run(status=2)
    shell.run(*options)
    assert lvqfro.read("out").y.value_counts().tolist() == [10] * 40


def test_the_history_page_follows_every_change(shell, tmp_path):
    page = tmp_path / "out/index.html"

    def linked():
        return set(re.findall(r"(runs/[\w-]+)/report.html", page.read_text()))

    shell.run()
    shell.run("--seed", "1")
    store = Store("out")
    first, second = (summary.folder for summary in store.summaries())
    assert linked() == {first, second}
    shell.run(target="mistyped", status=2)
    assert "mistyped" in page.read_text()
    for change in (lambda: rollback(store), lambda: shell("history", "out")):
        page.unlink()
        change()
        assert linked() == {first, second}
    prune(store, 1)
    assert linked() == {first}


def test_a_history_page_that_cannot_be_written_fails_no_run(shell, tmp_path, caplog):
    (tmp_path / "out/index.html").mkdir(parents=True)
    assert "Published version 1" in shell.run()
    assert "index.html is out of date" in caplog.text


def test_a_dry_run_judges_as_a_run_does_and_writes_nothing(shell, table, tmp_path):
    def files():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/**/*")}

    options = "--target", "y", "--output", "out", "--method", "joint", "--keep-versions", "1"
    printed = shell("run", "table.csv", *options, "--dry-run")
    assert "  real rows are unchanged" in printed and "not measured" not in printed
    assert not (tmp_path / "out").exists()

    foreseen = json.loads(shell.run("--dry-run", "--json"))
    published = json.loads(shell.run("--json"))["manifest"]
    data = {name: file for name, file in published["files"].items() if name.startswith("data/")}
    assert foreseen["status"] == "would publish"
    assert data and data.items() <= foreseen["manifest"]["files"].items()
    before = files()
    assert "Unchanged" in shell.run("--dry-run")
    assert "would publish" in shell.run("--dry-run", "--force", "--keep-versions", "1")
    table[::3].to_csv("table.csv", index=False)
    assert "under half" in shell.run("--dry-run", status=1)
    pd.concat([table, table.assign(x=1000 * table.x)]).to_csv("table.csv", index=False)
    shell.run("--dry-run", status=1)  # a run would keep these rows, to know them again
    assert files() == before


def test_a_table_of_the_jobs_file_runs_with_its_settings_or_the_options(shell, tmp_path):
    settings = {"evaluate": False, "method": "joint", "ratio": 0.5, "seed": 3}
    job = {"source": "../table.csv", "target": "y", "cron": "0 2 * * *", "settings": settings}
    (tmp_path / "etc").mkdir()
    tables = {name: job | {"output": name} for name in ("churn", "fraud")}
    (tmp_path / "etc/jobs.yaml").write_text(json.dumps({"tables": tables}))
    assert "'churn', 'fraud'" in shell("run", "etc/jobs.yaml", "--direct", status=2)
    shell("run", "etc/jobs.yaml", "churn", "--direct")
    shell("run", "etc/jobs.yaml", "fraud", "--direct", "--output", "trial", "--ratio", "1")
    assert [len(lvqfro.read(output)) for output in ("etc/churn", "trial")] == [240, 320]
    assert Store("trial").get().manifest.seed == 3


def test_a_system_without_openmp_is_told_what_to_install(shell, table, tmp_path):
    pd.concat([table] * 5).assign(x=np.sin(np.arange(1000))).to_csv("table.csv", index=False)
    (tmp_path / "slim").mkdir()
    (tmp_path / "slim/lightgbm.py").write_text("import ctypes; ctypes.CDLL('libgomp.absent.so.1')")
    code = """
import sys, pandas, lvqfro, lvqfro.cli
sys.path.insert(0, "slim")
for options in ([], ["--no-evaluate"], ["--method", "joint"]):
    run = ["run", "table.csv", "--target", "y", "--output", "out", "--direct", *options]
    assert lvqfro.cli.main(run) == 2
X = pandas.read_csv("table.csv")
try:
    lvqfro.GuidedLVQFRO().fit_resample(X, X.pop("y"))
except lvqfro.InputError as error:
    print(error, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.count("apt-get install libgomp1") == 4, done.stderr
    assert "Traceback" not in done.stderr and "Cannot write" not in done.stderr
