import json
import subprocess
import sys

import pandas as pd
import pytest

from lvqfro import InputError
from lvqfro.cli import main
from lvqfro.study import run_study
from lvqfro.study.output import FILES, SHEETS
from lvqfro.study.protocol import COMPARED
from tests.flows.helpers import running

QUICK = ["--folds", "2", "--repeats", "1", "--granularities", "5", "--n-jobs", "1"]


def test_honest_and_leaky_studies_share_a_folder(customers, save, quick, tmp_path):
    sources, out = [save(customers), save(customers[5:], "<b>a|b.csv")], tmp_path / "out"
    results = run_study(out, sources, quick)
    run_study(out, sources, quick.model_copy(update={"leaky": True}))

    assert {path.name for path in out.iterdir()} == {*FILES, *(f"leaky-{f}" for f in FILES)}
    for sheet in SHEETS:
        assert pd.read_csv(out / f"leaky-{sheet}")["protocol"].str.startswith("LEAKY").all()
        assert "LEAKY" not in (out / sheet).read_text()
    headings = [h for h in (out / "leaky-summary.md").read_text().splitlines() if h[:1] == "#"]
    assert len(headings) == 8
    assert all("LEAKY" in heading for heading in headings)
    assert r"\<b\>a\|b\.csv" in (out / "summary.md").read_text()

    folds = pd.read_csv(out / "folds.csv")
    published = folds.query("sampler == 'LVQFRO'").groupby("granularity")["f1"].mean()
    assert len(folds) == 2 * 8 * 2
    assert results.granularities["f1"].to_dict() == pytest.approx(published.to_dict())
    assert results.means.loc["LVQFRO", "f1"] == pytest.approx(published[6])


def test_overwriting_is_asked_for_and_leaves_nothing_stale(customers, save, quick, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "friedman.csv").write_text("earlier")
    with pytest.raises(InputError, match="overwrite"):
        run_study(out, save(customers), quick)
    assert (out / "friedman.csv").read_text() == "earlier"

    run_study(out, save(customers), quick.model_copy(update={"overwrite": True}))
    assert not (out / "friedman.csv").exists()
    assert "one table gets no ranks" in (out / "summary.md").read_text()


def test_an_unusable_folder_is_refused_before_the_work(customers, save, quick):
    source = save(customers)
    with pytest.raises(InputError, match="Cannot write"):
        run_study(source, source, quick, score=lambda *_: pytest.fail("scored"))


def test_processes_do_not_change_the_figures(customers, save, quick, tmp_path):
    one = run_study(tmp_path / "one", save(customers), quick)
    # Forked workers, as fresh ones would spend their time on imports.
    code = f"""
import joblib, lvqfro.study as study
with joblib.parallel_config("multiprocessing"):
    settings = study.StudySettings(**{quick.model_dump() | {"n_jobs": 2}})
    study.run_study("two", {save(customers)!r}, settings).folds.to_pickle("folds")
"""
    with running(code, tmp_path) as child:
        child.finish()
    pd.testing.assert_frame_equal(one.folds, pd.read_pickle(tmp_path / "folds"))


def test_the_command(tmp_path, capsys):
    command = ["benchmark", "keel:glass5", "keel:ecoli3", "--output", str(tmp_path), *QUICK]
    assert main([*command, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [row["sampler"] for row in printed["means"]] == [system.sampler for system in COMPARED]
    assert (printed["leaky"], len(printed["friedman"])) == (False, 7)
    assert printed["summary"] == str(tmp_path / "summary.md")

    assert main([*command, "--leaky"]) == 0
    assert "LEAKY" in capsys.readouterr().out
    assert main(command) == 2
    assert "overwrite" in capsys.readouterr().err


def test_the_command_imports_nothing_heavy():
    code = "import sys, lvqfro.cli.benchmark; print({'numpy', 'prefect'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
