"""The code of docs/numeric.md runs, and does what the page says."""

import shlex
import shutil

from lvqfro.cli import main
from tests.evaluation.tables import quicken
from tests.tables import ROOT
from tests.test_docs import code_blocks


def test_the_page(tmp_path, monkeypatch, capsys, quick_teacher):
    quicken(monkeypatch, folds=2)
    (tmp_path / "examples").mkdir()
    shutil.copy(ROOT / "examples" / "delays.csv", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in code_blocks("numeric.md"):
        if language == "sh":
            assert main(shlex.split(text.replace("\\\n", ""))[1:]) == 0
            assert "> 58" in capsys.readouterr().out
        else:
            exec(text, names)
    ratio, raw, corrected, true = map(float, capsys.readouterr().out.split())
    assert ratio < 0.9
    assert raw > true + 15 and abs(corrected - true) < 4
