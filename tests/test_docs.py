"""The docs' code runs, and says what it prints."""

import re
import runpy
import shlex
import shutil

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import lvqfro
from lvqfro.cli import main
from tests.tables import ROOT, base

FULL_TEACHER = True
NUMBER = re.compile(r"\d[\d,]*\.?\d*")


def code_blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def words_and_numbers(line):
    numbers = [float(number.replace(",", "")) for number in NUMBER.findall(line)]
    return NUMBER.sub("#", line).split(), numbers


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").mkdir()
    shutil.copy(ROOT / "examples" / "flights.csv", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names, printed = {}, []
    for language, text in code_blocks("tutorial.md"):
        if language == "text":
            # Other processors round differently, which moves a model's figures a little.
            for words, numbers in map(words_and_numbers, text.splitlines()):
                assert (words, pytest.approx(numbers, rel=0.15, abs=1.5)) in printed
            continue
        if language == "sh":
            assert main(shlex.split(text.replace("\\\n", ""))[1:]) == 0
        else:
            exec(text, names)
        printed = [words_and_numbers(line) for line in capsys.readouterr().out.splitlines()]
    assert names["test"](names["balanced"]) > names["test"](names["untouched"])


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
