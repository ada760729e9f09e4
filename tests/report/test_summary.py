import html
import shutil
import subprocess
import sys

from lvqfro.records.evidence import Split
from lvqfro.records.manifest import ClassCount
from lvqfro.records.new_rows import Closeness, NewRowsRecord
from lvqfro.report.page import render_report
from lvqfro.report.summary import first_steps, summary_lines, verdict
from tests.report.tables import changed, with_evidence
from tests.tables import ROOT


def test_the_summary_tells_the_run(mixed):
    text = " ".join(" ".join(summary_lines(mixed.manifest)).split())
    for expected in (
        "late 40 -> 459",
        "checks on the written rows passed",
        "drifted since version 1: drifting",
        "'lonely' has only 1 real row",
    ):
        assert expected in text


def test_control_characters_are_spelt_out(mixed):
    lines = summary_lines(changed(with_evidence(mixed), notes=["\x1b[2J\u202e\n"]).manifest)
    assert all(line.isprintable() for line in lines)
    assert lines[-1].endswith(r"\x1b[2J\u202e\n")


def test_many_classes_and_notes_stay_brief(mixed):
    classes = [ClassCount(label=f"{n}" * 200, before=n, after=100) for n in range(1, 101)]
    lines = summary_lines(
        changed(mixed, classes=classes, notes=["thin"] * 100, split=None).manifest
    )
    assert len(lines) <= 30 and max(map(len, lines)) < 200
    assert "and 94 more classes: 4,935 -> 9,400" in map(str.strip, lines)


def test_there_is_always_a_verdict(mixed):
    assert "not measured" in verdict(mixed.manifest)
    assert verdict(with_evidence(mixed).manifest).startswith("Rebalancing helps")
    level = changed(mixed, classes=[ClassCount(label=name, before=5, after=5) for name in "ab"])
    assert verdict(level.manifest).startswith("No rows were added")


def test_columns_outside_the_verdict_are_named(mixed):
    assert "not used" not in "".join(summary_lines(mixed.manifest))  # there is no verdict
    version = with_evidence(mixed)
    for text in ("".join(summary_lines(version.manifest)), render_report(version)):
        assert "not used to train or score: id." in text
    weighted = changed(version, settings=version.manifest.settings | {"weight_column": "ID"})
    assert "not used" not in "".join(summary_lines(weighted.manifest))


def test_new_rows_are_described_plainly(mixed):
    found = NewRowsRecord(
        other_class_share=0.62,
        copied_share=0.0,
        features=9,
        changed_cells=4.2,
        repeated_share=0.01,
        beside_other_class=Closeness(new=0.031, real=0.1),
        beside_any_row=Closeness(new=0.2, real=0.11),
        mean_shifts={"tax": 0.01, "net": -0.6},
        inherited_columns=["gaps"],
    )
    version = changed(
        mixed, new_rows=found, split=Split(leak_warning="'net' gives the label away.")
    )
    drawn = sum(c.role == "drawn" and c.name != "gaps" for c in mixed.manifest.source.profile)
    lines, page = summary_lines(version.manifest), html.unescape(render_report(version))
    assert "'net' gives the label away." in lines
    assert page.index("gives the label away") < page.index('id="verdict"')
    assert f"{drawn} of 11 get new numbers" in page
    for expected in (
        "4.2 of a row's 9 features differ",
        "For 62% of them, the parent is of another class",
        "of the synthetic rows lie very close to a row of another class. For comparison",
        "0% equal a real row, and 1% repeat another synthetic row",
        "means: net -0.6 (in standard deviations)",
    ):
        assert expected in page


def test_the_summary_is_short_and_cuts_no_warning(mixed):
    plain = changed(with_evidence(mixed), notes=[], comparison=None, split=None).manifest
    assert len(" ".join([*summary_lines(plain), *first_steps(plain)]).split()) < 120
    source = plain.source.model_copy(update={"holdout_rows": 0})
    assert "in the jobs file" in first_steps(plain.model_copy(update={"source": source}))[0]
    note = "A long warning. " * 50
    assert note in summary_lines(changed(mixed, notes=[note]).manifest)[-1]


def test_what_an_unchanged_night_shows_loads_no_array_library(tmp_path):
    output = shutil.copytree(ROOT / "tests/released/format-2/output", tmp_path / "output")
    (output / "index.html").unlink()
    code = """if True:
        import sys
        from lvqfro.report import rules, summary
        from lvqfro.versions.upkeep import Store, refresh_history
        store = Store(sys.argv[1])
        refresh_history(store)
        assert summary.summary_lines(store.get().manifest) and rules.main_rules(store.get())
        print(*sys.modules)
    """
    loaded = subprocess.check_output([sys.executable, "-c", code, output], text=True).split()
    assert (output / "index.html").is_file()
    assert not {"numpy", "pyarrow"} & set(loaded)  # which pandas, SciPy and Numba all need
