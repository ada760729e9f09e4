import subprocess
import sys

import pytest

from lvqfro.report.summary import summary_lines, verdict
from lvqfro.versions.manifest import ClassCount
from tests.report.tables import changed, with_evidence


def test_the_summary_tells_the_run(mixed):
    text = " ".join(" ".join(summary_lines(mixed.manifest)).split())
    for expected in (
        "late 40 -> 459",
        "Method: joint, seed 0",
        "1 taken from the parent: id",
        "1 dropped: secret",
        "gross == net + tax",
        "Drifted: drifting.",
        "'lonely' has only 1 real row",
    ):
        assert expected in text


def test_control_characters_are_spelt_out(mixed):
    lines = summary_lines(changed(with_evidence(mixed), notes=["\x1b[2J\u202e\n"]).manifest)
    assert all(line.isprintable() for line in lines)
    assert lines[-1].endswith(r"\x1b[2J\u202e\n")


def test_many_classes_and_notes_stay_brief(mixed):
    classes = [ClassCount(label=f"{n}" * 200, before=n, after=100) for n in range(1, 101)]
    lines = summary_lines(changed(mixed, classes=classes, notes=["thin"] * 100).manifest)
    assert len(lines) <= 20 and max(map(len, lines)) < 120
    assert lines[6].strip() == "and 94 more classes: 4,935 -> 9,400"


def test_there_is_always_a_verdict(mixed):
    assert "not measured" in verdict(mixed.manifest)
    assert verdict(with_evidence(mixed).manifest).startswith("Rebalancing helps")
    level = changed(mixed, classes=[ClassCount(label=name, before=5, after=5) for name in "ab"])
    assert verdict(level.manifest).startswith("No rows were added")


@pytest.mark.parametrize(("module", "also"), [("summary", "pyarrow"), ("rules", "sklearn")])
def test_imports_stay_light(module, also):
    code = f"import sys, lvqfro.report.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "matplotlib", "numba", also} & set(loaded)
