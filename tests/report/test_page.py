import html
import re
from itertools import groupby
from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

import lvqfro
from lvqfro.outputs.profile import read_profile
from lvqfro.records.manifest import ClassCount
from lvqfro.records.profile import ColumnProfile, Histogram
from lvqfro.report import plots
from lvqfro.report.cards import class_cards
from lvqfro.report.page import render_report
from lvqfro.report.units import column_units
from lvqfro.versions import verify
from lvqfro.wording import percent, printable
from tests.evaluation.tables import event
from tests.report.tables import (
    HOSTILE_COLUMN,
    HOSTILE_LABEL,
    LONELY_CITY,
    changed,
    off_screen,
    publish,
    with_evidence,
)

ARABIC = "العمر"


def sections(page):
    return dict(re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.DOTALL))


def text_of(markup):
    return " ".join(html.unescape(re.sub("<.*?>", " ", markup)).split())


def cards(page):
    found = re.findall(
        r"<figure>\s*<figcaption><b>(.*?)</b>(.*?)</figure>", sections(page)["shapes"], re.DOTALL
    )
    return {text_of(name): text_of(body) for name, body in found}


@pytest.fixture(scope="module")
def patients(tmp_path_factory):
    """A table and its version. The ill are old, and come mostly from towns that are small."""
    rng, ill = np.random.default_rng(0), np.arange(1_200) % 10 == 0
    towns = np.where(ill, rng.integers(36, 41, 1_200), rng.integers(0, 30, 1_200))
    table = pd.DataFrame(
        {
            ARABIC: rng.normal(50 + 25 * ill, 6).round(1),
            "town": [f"town {n}" for n in np.where(rng.random(1_200) < 0.5, towns % 30, towns)],
            "pregnant": np.where(
                (np.arange(1_200) == 0) | ~ill & (rng.random(1_200) < 0.2), "t", "f"
            ),
            "seldom": np.where(ill & (np.arange(1_200) > 20), np.nan, rng.normal(size=1_200)),
            "y": np.where(ill, "ill", "well"),
        }
    )
    return table, publish(tmp_path_factory.mktemp("patients"), table, method="joint")


def test_a_browser_shows_names_as_text_and_requests_nothing(mixed, browser, tmp_path):
    file = tmp_path / "report.html"
    file.write_text(render_report(with_evidence(mixed)), encoding="utf-8")
    requests, complaints = [], []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(file.as_uri())
        assert (requests, complaints) == ([file.as_uri()], [])
        assert page.locator("script, img, iframe").count() == 0
        for link in page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))"):
            assert link == "../index.html" or page.locator(link).count() == 1
        for place in ("#shapes", "#terms", "#rules", "#columns"):
            assert printable(HOSTILE_COLUMN) in page.text_content(place)
        for place in ("#evidence", "#balance", "#shapes", "#terms", "#rules"):
            assert printable(HOSTILE_LABEL) in page.text_content(place)
        assert "<b>Rome</b>" in page.text_content("#shapes")
        assert off_screen(page, 1200) == off_screen(page, 390) == []

        colours = "getComputedStyle(document.querySelector('svg rect')).fill"
        light = page.evaluate(colours)
        page.emulate_media(color_scheme="dark")
        assert light == "rgb(255, 255, 255)" != page.evaluate(colours)
        # The policy holds even if markup were to slip through.
        page.evaluate(
            "document.body.append(Object.assign(document.createElement('script'),"
            " {text: 'window.ran = true'}))"
        )
        assert page.evaluate("window.ran") is None


def test_the_top_says_what_to_do_and_what_changed(mixed):
    page = render_report(with_evidence(changed(mixed, split=None)))
    top = text_of(sections(page)["next"])
    assert list(sections(page)) == [
        "next",
        "evidence",
        "how",
        "rules",
        "balance",
        "shapes",
        "details",
    ]
    assert page.count("Train on the balanced rows.") == 1
    for expected in (
        "Train on the balanced",
        "Never test",
        f"{mixed.folder}/data",
        "Drift in drifting",
    ):
        assert expected in top
    assert "passed" not in text_of(page[: page.index('id="evidence"')])


def test_with_a_leak_the_advice_is_to_drop_the_column(tmp_path):
    table = event(800, strength=1).to_pandas()
    version = publish(tmp_path, table.assign(**{"paid back": table.y * 50.0 + table.x1}))
    page = text_of(render_report(with_evidence(version)))
    assert "--roles 'paid back=drop'" in page and "First drop the leaking column" in page
    assert "Train on the balanced rows." not in page
    assert "possible leak" in (tmp_path / "out" / "index.html").read_text()
    with pytest.warns(UserWarning, match="Possible leak"):
        lvqfro.train(tmp_path / "out")


def test_the_evidence_is_named_plainly_and_adds_up(mixed):
    page = sections(render_report(with_evidence(mixed)))
    text = text_of(page["evidence"])
    # The gain is 4.04, and the scores 70.04 and 74.08.
    assert all(part in text for part in ("70.0 ± 1.5", "74.1 ± 1.5", "+4.1 ± 0.8", "Precision"))
    assert "joint, spread 0.25 (advised, published)" in text and "spread: below 1" in text
    assert "by the method “joint, spread 0.25”." in text_of(page["next"])


@pytest.mark.parametrize(("train_on", "marked"), [("balanced", "joint"), ("real", "untouched")])
def test_the_advised_option_is_highlighted(mixed, train_on, marked):
    page = render_report(with_evidence(mixed, train_on))
    [row] = re.findall(r'<tr class="marked">(.*?)</td>', page, re.DOTALL)
    assert text_of(row).startswith(marked) and "advised" in row


def test_the_stored_page_shows_its_number(mixed):
    page = (mixed.folder / "report.html").read_bytes().decode()
    assert mixed.number == 2 and "report · version 2 ·" in page


def test_the_page_gets_the_next_number_if_another_run_takes_its_own(tmp_path, monkeypatch):
    table = {"x": np.linspace(0, 1, 50), "y": [0] * 40 + [1] * 10}

    def render_while_another_publishes(version):
        monkeypatch.undo()
        publish(tmp_path, table, method="joint", seed=1)
        return render_report(version)

    monkeypatch.setattr("lvqfro.tasks.publish.render_report", render_while_another_publishes)
    version = publish(tmp_path, table, method="joint")
    assert (version.number, version.manifest.seed, verify(version)) == (2, 0, [])
    assert "report · version 2 ·" in (version.folder / "report.html").read_bytes().decode()


def test_cards_show_nulls_and_count_them_in_the_overlap(mixed):
    data = lvqfro.read(str(mixed.folder).rsplit("/", 2)[0])
    real = data[: mixed.manifest.real_rows].query("y == 'late'").gaps.isna().mean()
    column = next(
        c for c in read_profile(mixed.folder, mixed.manifest.source.profile) if c.name == "gaps"
    )
    assert column.histogram.real_nulls["late"] == pytest.approx(real)
    new = data[mixed.manifest.real_rows :].query("y == 'late'").gaps.isna().mean()
    assert column.histogram.new_nulls["late"] == pytest.approx(new, abs=0.05)
    assert f"Empty cells {percent(real)}" in text_of(sections(render_report(mixed))["shapes"])

    alike = {"new": column.histogram.real, "new_nulls": {"late": real + 0.2}}
    column = column.model_copy(update={"histogram": column.histogram.model_copy(update=alike)})
    late = [count for count in mixed.manifest.classes if count.label == "late"]
    [found] = class_cards(late, [column], column_units(pa.schema({"gaps": pa.float32()}), {}))
    assert found.shapes[0].overlap == pytest.approx(0.8, abs=1e-3)


@given(st.lists(st.sampled_from([0, 0, 1, 2, 4, 5, 40]), min_size=3, max_size=12))
def test_no_step_of_a_histogram_stands_for_under_five_rows(counts):
    rows = sum(counts)
    assume(rows >= 5)
    shares = [count / rows for count in counts]
    edges, by_class = list(range(len(counts) + 1)), {"a": shares}
    bins = Histogram(edges=edges, source=shares, real=by_class, new=by_class, real_rows={"a": rows})
    column = ColumnProfile(
        name="x", type="double", role="drawn", reason="", empty_share=0, histogram=bins
    )
    units = column_units(pa.schema({"x": pa.float64()}), {})
    with patch("lvqfro.report.column_plots.histogram", return_value="") as drawn:
        class_cards([ClassCount(label="a", before=rows, after=rows + 1)], [column], units)
    _, source, real, new, _ = drawn.call_args.args
    for steps in (source, real):
        for height, run in groupby(steps):
            assert height == 0 or height * rows * len(list(run)) > 4.99
        assert all(s == share for s, share, n in zip(steps, shares, counts, strict=True) if n >= 5)
    assert all(n == r for n, r in zip(new, real, strict=True) if r)


def test_category_shares_are_the_classes_own(patients):
    table, version = patients
    towns = table.town[table.y == "ill"].value_counts(normalize=True)
    shown = dict(re.findall(r"(town \d+) ([\d.]+)%", cards(render_report(version))["town"]))
    assert list(map(float, shown.values())) == (100 * towns[:5]).round(1).tolist()
    assert all(float(share) == round(100 * towns[town], 1) for town, share in shown.items())
    assert set(shown) - set(table.town.value_counts().index[:20])


def test_a_few_rows_of_a_class_are_never_singled_out(patients, mixed):
    assert set(cards(render_report(patients[1]))) == {f"{ARABIC}\u200e", "town"}
    page = (mixed.folder / "report.html").read_bytes().decode()
    assert LONELY_CITY not in page and "Oslo" in page
    for name in ("shapes", "rules"):
        assert "late" in sections(page)[name] and "lonely" not in sections(page)[name]


def test_the_page_prints_the_sources_counts_and_drift(patients, tmp_path):
    table = patients[0].drop(columns="town")
    later = table.assign(seldom=table.seldom + 0.7)
    publish(tmp_path, table, method="joint")
    page = render_report(publish(tmp_path, later, method="joint", accept_source_change=True))
    distance = float(
        re.search(r"seldom drifted .*?(\d\.\d\d) \D", text_of(page.split('id="drift"')[1]))[1]
    )
    truth = ks_2samp(table.seldom.dropna(), later.seldom.dropna()).statistic
    assert distance == pytest.approx(truth, abs=0.03)
    rule = rf"If {ARABIC}\u200e >= ([\d.]+) then y is ill (\d+) rows meet this, and (\d+) are"
    bound, rows, ill = map(float, re.search(rule, text_of(sections(page)["rules"])).groups())
    assert (rows, ill) == (sum(old := later[ARABIC] >= bound), sum(later.y[old] == "ill"))


@pytest.mark.parametrize(
    ("columns", "absent", "says"),
    [
        ({"x": np.linspace(0, 1, 50), "y": [0, 1] * 25}, "rules", "No rows were added"),
        ({"x": ["a", "b"] * 25, "y": [0] * 40 + [1] * 10}, "terms", "100% overlap"),
        ({"id": range(50), "y": [0] * 40 + [1] * 10}, "shapes", "No short rule"),
        ({"x": np.linspace(0, 1, 50), "y": [0] * 48 + [1] * 2}, "shapes", "No short rule"),
    ],
)
def test_bare_versions(tmp_path, columns, absent, says):
    page = render_report(publish(tmp_path, columns, method="joint"))
    assert says in page and f'id="{absent}"' not in page and 'id="evidence"' not in page


def test_a_wide_table_gives_a_small_page(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(100) < 20
    columns = {f"{'long name ' * 50}{n}{' end' * 50}": rng.normal(size=100) for n in range(100)}
    columns |= {"telling": labels * 9 + rng.random(100), "y": labels}
    page = render_report(publish(tmp_path, columns, method="joint"))
    assert len(page) < 250_000
    assert next(iter(cards(page))) == "telling" and len(cards(page)) == 36
    assert "telling</bdi>" in sections(page)["rules"]


def test_plots_are_standalone_svg_on_their_own_ground(mixed):
    classes = [ClassCount(label=f"{HOSTILE_LABEL}{n}", before=n, after=100) for n in range(1, 101)]
    manifest = changed(with_evidence(mixed), classes=classes).manifest
    for plot, says in ((plots.class_balance, "1 + 99 new"), (plots.evidence, "+4.1 ± 0.8")):
        root = ElementTree.fromstring(plot(manifest))
        ground = root.find("{http://www.w3.org/2000/svg}rect")
        assert "#fff" in ground.get("fill") and ground.get("width") == root.get("width")
        assert says in list(root.itertext()) and float(root.get("height")) < 550
    assert plots.evidence(mixed.manifest) == plots.precision_recall(mixed.manifest) == ""
