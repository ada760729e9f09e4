import re
from xml.etree import ElementTree

import numpy as np
import pytest

from lvqfro.report import plots
from lvqfro.report.page import render_report
from lvqfro.report.wording import printable
from lvqfro.versions.manifest import ClassCount
from tests.report.tables import (
    HOSTILE_COLUMN,
    HOSTILE_LABEL,
    LONELY_CITY,
    changed,
    publish,
    with_evidence,
)


def sections(html):
    return dict(re.findall(r'<section id="(\w+)">(.*?)</section>', html, re.DOTALL))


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
        assert page.locator("script, img, a, iframe").count() == 0
        for place in ("#shapes", "#terms", "#rules", "#columns"):
            assert "<script>alert(1)" in page.inner_text(place)
        assert printable(HOSTILE_COLUMN) in page.inner_text("#columns")
        for place in ("#verdict", "#balance", "#shapes", "#terms", "#rules"):
            assert printable(HOSTILE_LABEL) in page.text_content(place)
        assert "<b>Rome</b>" in page.text_content("#shapes")
        assert "12.5%" in page.inner_text("#evidence .chosen")
        for width in (1200, 400):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        # The policy holds even if markup were to slip through.
        page.evaluate(
            "document.body.append(Object.assign(document.createElement('script'),"
            " {text: 'window.ran = true'}))"
        )
        assert page.evaluate("window.ran") is None


def test_sections_come_in_order(mixed):
    html = render_report(with_evidence(mixed))
    order = "balance evidence shapes terms rules columns relations checks drift settings"
    assert list(sections(html)) == order.split()
    assert html.index('id="verdict"') < html.index("<section")
    assert "not anonymous" in html


def test_a_lone_row_is_not_spelt_out(mixed):
    html = (mixed.folder / "report.html").read_bytes().decode()
    assert LONELY_CITY not in html and "Oslo" in html
    for name in ("shapes", "terms", "rules"):
        assert "late" in sections(html)[name] and "lonely" not in sections(html)[name]


@pytest.mark.parametrize(
    ("columns", "absent", "says"),
    [
        ({"x": np.linspace(0, 1, 50), "y": [0, 1] * 25}, "shapes", "No rows were added"),
        ({"x": ["a", "b"] * 25, "y": [0] * 40 + [1] * 10}, "terms", "100% overlap"),
        ({"id": range(50), "y": [0] * 40 + [1] * 10}, "terms", "nothing to plot"),
        ({"x": np.linspace(0, 1, 50), "y": [0] * 48 + [1] * 2}, "terms", "No rule is shown"),
    ],
)
def test_bare_versions(tmp_path, columns, absent, says):
    html = render_report(publish(tmp_path, columns))
    assert says in html and not {absent, "evidence"} & set(sections(html))


def test_a_wide_table_gives_a_small_page(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(100) < 20
    columns = {f"{'long name ' * 100}{n}": rng.normal(size=100) for n in range(500)}
    version = publish(tmp_path, columns | {"telling": labels * 9 + rng.random(100), "y": labels})
    html = render_report(version)
    assert len(html) < 250_000
    assert all("telling</b>" in sections(html)[name] for name in ("shapes", "terms", "rules"))


def test_plots_are_standalone_svg_on_their_own_ground(mixed):
    classes = [ClassCount(label=f"{HOSTILE_LABEL}{n}", before=n, after=100) for n in range(1, 101)]
    manifest = changed(with_evidence(mixed), classes=classes).manifest
    for plot, says in ((plots.class_balance, "1 + 99 new"), (plots.evidence, "+4.0 ± 0.8")):
        root = ElementTree.fromstring(plot(manifest))
        ground = root.find("{http://www.w3.org/2000/svg}rect")
        assert (ground.get("fill"), ground.get("width")) == ("#ffffff", root.get("width"))
        assert says in list(root.itertext()) and float(root.get("height")) < 500
    assert plots.evidence(mixed.manifest) == ""
