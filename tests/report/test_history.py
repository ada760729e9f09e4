import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from lvqfro.errors import CheckFailed, InputError
from lvqfro.outputs.profile import read_profile
from lvqfro.report.history import write_history
from lvqfro.versions import Store
from tests.report.tables import HOSTILE_COLUMN, off_screen, publish

RELEASED = Path(__file__).parents[1] / "released" / "format-1" / "output"


def test_the_history_lists_versions_and_stops_and_links_both_ways(tmp_path, browser):
    rng, rare = np.random.default_rng(0), np.arange(400) % 5 == 0
    columns = {HOSTILE_COLUMN: rng.normal(size=400), "x": rng.normal(rare), "y": rare}
    publish(tmp_path, columns, method="joint")
    second = publish(tmp_path, columns | {"x": columns["x"] + 0.8}, method="joint", seed=7)
    with pytest.raises(CheckFailed):
        publish(tmp_path, {"x": columns["x"], "y": rare}, method="joint")

    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto((tmp_path / "out" / "index.html").as_uri())
        stopped, later, first = (row.inner_text() for row in page.locator("tbody tr").all())
        assert "stopped" in stopped and "<script>alert(1)" in stopped
        assert page.locator("script").count() == 0
        assert "Readers still get version 2" in page.inner_text("header")
        assert later.split("\t")[-2].strip() == "x" and "seed from 0 to 7" in later
        assert all(
            text in first for text in ("Version 1", "400 real", "240 synthetic", "not measured")
        )
        assert off_screen(page, 390) == []

        page.click("text=Version 2 >> nth=-1")
        assert page.url == Path(f"{second.folder}/report.html").as_uri()
        page.click("text=All versions")
        page.wait_for_url("**/out/index.html")
        page.goto(page.url.replace("index.html", "latest/report.html"))
        page.click("text=All versions")
        page.wait_for_url("**/out/index.html")


def test_it_is_rebuilt_for_a_released_output_with_its_scores(tmp_path):
    store = Store(shutil.copytree(RELEASED, tmp_path / "out", symlinks=True))
    write_history(store)
    page = store.history.read_bytes().decode()
    for number in (1, 2):
        evidence = json.loads((RELEASED / f"versions/00000{number}.json").read_bytes())["evidence"]
        scores = {trial["name"]: trial["metrics"]["score"]["mean"] for trial in evidence["trials"]}
        assert f"{scores[evidence['chosen']]:.1f}, against {scores['untouched table']:.1f}" in page
    assert page.count("<circle") == 4


def test_a_users_own_page_is_left_alone(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not lvqfro's page"):
        write_history(Store(tmp_path))
    assert (tmp_path / "index.html").read_text() == "mine"


def test_the_bulk_of_a_profile_is_beside_the_manifest(mixed):
    brief = mixed.manifest.source.profile
    assert not any(column.histogram or column.terms for column in brief)
    released = Store(RELEASED).get()
    for version, label in ((mixed, "late"), (released, "late")):
        columns = read_profile(version.folder, version.manifest.source.profile)
        drawn = [column for column in columns if column.role == "drawn"]
        assert drawn
        for column in drawn:
            assert column.terms[label]
            assert sum(column.histogram.new[label]) == pytest.approx(1, abs=1e-4)


def test_a_manifest_does_not_grow_with_columns_times_classes(tmp_path):
    rng, labels = np.random.default_rng(0), np.minimum(np.arange(140) // 10, 10)
    columns = {f"x{n}": rng.normal(size=140) for n in range(50)}
    publish(tmp_path, columns | {"y": labels}, method="joint")
    # A hundredth of 500 columns and 100 classes, so a hundredth of 5 MB.
    assert (tmp_path / "out" / "versions" / "000001.json").stat().st_size < 50_000
