import html
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression

from lvqfro.records.manifest import ClassCount
from lvqfro.report import plots
from lvqfro.report.page import render_report
from lvqfro.wording import printable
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
            assert link == "../../index.html" or page.locator(link).count() == 1
        for place in ("#shapes", "#terms", "#rules", "#columns"):
            assert printable(HOSTILE_COLUMN) in page.text_content(place)
        for place in ("#verdict", "#balance", "#shapes", "#terms", "#rules"):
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
    page = render_report(with_evidence(mixed))
    top = text_of(sections(page)["next"])
    assert list(sections(page)) == ["next", "evidence", "rules", "balance", "shapes", "details"]
    assert page.count("Train on the balanced rows.") == 1
    for expected in (
        "Train on the balanced",
        "Never test",
        f"{mixed.folder}/data",
        "Drift in drifting",
    ):
        assert expected in top
    assert "passed" not in text_of(page[: page.index('id="evidence"')])


def test_the_printed_code_runs(tmp_path):
    rng, rare = np.random.default_rng(0), np.arange(600) % 10 == 0
    version = publish(tmp_path, {"x": rng.normal(2 * rare), "y": rare}, holdout=0.3, method="joint")
    code = html.unescape(re.search("<pre>(.*?)</pre>", render_report(version), re.DOTALL)[1])
    reading, correcting = code.split("\n\n#", 1)
    names = {}
    exec(reading, names)
    assert names["y"].mean() == 0.5 and names["test"].y.mean() == pytest.approx(0.1, abs=0.04)
    names |= {
        "model": LogisticRegression().fit(names["X"], names["y"]),
        "X_new": names["test"][["x"]],
    }
    exec(f"#{correcting}", names)
    assert names["probabilities"][:, 1].mean() == pytest.approx(0.1, abs=0.03)


def test_the_evidence_is_named_plainly_and_adds_up(mixed):
    page = sections(render_report(with_evidence(mixed)))
    text = text_of(page["evidence"])
    # The gain is 4.04, and the scores 70.04 and 74.08.
    assert all(part in text for part in ("70.0 ± 1.5", "74.1 ± 1.5", "+4.1 ± 0.8", "Precision"))
    assert "joint, steps cut to 25% (this version)" in text and "steps cut: new rows stay" in text
    assert "Method: joint, steps cut to 25%." in text_of(page["next"])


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
    columns = {f"{'long name ' * 50}{n}{' end' * 50}": rng.normal(size=100) for n in range(300)}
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
