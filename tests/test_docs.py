"""The docs' code runs, and says what it prints."""

import re
import runpy
import shlex
import shutil

import numpy as np
from sklearn.model_selection import cross_val_score

import lvqfro
from lvqfro.cli import main
from tests.tables import ROOT, base

FULL_TEACHER = True
NUMBER = re.compile(r"\d[\d,]*\.?\d*")


def code_blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def matches(shown, printed):
    """Words and counts must be equal. Other processors move a model's figures a little."""
    if NUMBER.sub("#", shown).split() != NUMBER.sub("#", printed).split():
        return False
    for pair in zip(NUMBER.findall(shown), NUMBER.findall(printed), strict=True):
        first, second = (float(number.replace(",", "")) for number in pair)
        decimals = len(pair[0].partition(".")[2])  # a score has one, and a threshold more
        if abs(first - second) > {0: 0, 1: 1.2}.get(decimals, 0.05):
            return False
    return True


def test_only_small_differences_in_a_models_figures_match():
    assert matches("ranking 45.3, from 0.751", "ranking 45.9, from 0.738")
    assert not matches("13 of 13 passed", "12 of 13 passed")
    assert not matches("from 0.751", "from 0.62")
    assert not matches("ranking 45.3", "ranking 47.0")


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").mkdir()
    shutil.copy(ROOT / "examples" / "flights.csv", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names, printed = {}, []
    for language, text in code_blocks("tutorial.md"):
        if language == "text":
            for shown in text.splitlines():
                assert any(matches(shown, line) for line in printed), (shown, printed)
            continue
        if language == "sh":
            assert main(shlex.split(text.replace("\\\n", ""))[1:]) == 0
        else:
            exec(text, names)
        printed = capsys.readouterr().out.splitlines()
    rankings = names["rankings"]
    assert rankings["best"] > rankings["balanced"] > rankings["untouched"]


def test_the_recipe_for_weights_in_a_pipeline_uses_them():
    names = {}
    exec(next(text for _, text in code_blocks("samplers.md") if "WeightedModel" in text), names)
    X, y = base(300, 60, exposure=1.0)
    assert cross_val_score(names["pipeline"], X, y, scoring="roc_auc", cv=2).mean() > 0.55
    even = names["pipeline"].fit(X, y).predict_proba(X)[:, 1].mean()
    light = X.assign(exposure=np.where(y, 0.01, 1))
    assert names["pipeline"].fit(light, y).predict_proba(X)[:, 1].mean() < even / 2


def test_the_reference_is_current_and_whole():
    script = runpy.run_path(ROOT / "docs" / "make_api.py")
    assert sorted(script["NAMES"]) == sorted(lvqfro.__all__)
    assert script["page"]() == (ROOT / "docs" / "api.md").read_text()


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples" / "README.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            assert not anchor or anchor in slugs, (page.name, path, anchor)
