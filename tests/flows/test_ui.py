import json

from playwright.sync_api import expect

import lvqfro
from lvqfro.flows import rebalance
from tests.flows.helpers import (
    LVQFRO,
    PATIENCE,
    QUICK,
    ended,
    of_run,
    running,
    wait_for,
    write_table,
)

COLUMN = "[x](http://a.invalid) a|b \\| `c` {braces}"
TARGET = "<script>window.ran=1</script>"
LABELS = ("**www.a.invalid** &amp; ann@a.invalid", "![i](//a.invalid/i) <img src=x> $x$ ~~y~~")
NAME = "<img src=x onerror=ran=1> {braces}"


def submit(page):
    """The server's answer, unless its SQLite database was busy: the form does not try again."""
    with page.expect_response("**/create_flow_run") as answer:
        page.get_by_role("button", name="Submit").click()
    return answer.value if answer.value.status != 503 else None


def test_the_form_starts_a_run_whose_artifacts_show_names_as_text(prefect_api, browser, tmp_path):
    source = write_table(tmp_path / f"{NAME}.csv", [COLUMN], TARGET, LABELS)
    rebalance(source, TARGET, tmp_path / "out", QUICK)  # for the next run to compare with
    table = {"source": source.name, "target": "to be typed", "output": "out"}
    (tmp_path / "jobs.yaml").write_text(json.dumps({"tables": {"form": table}}))
    ui = str(prefect_api.api_url).removesuffix("/api/")
    page, outside = browser.new_page(viewport={"width": 1400, "height": 1000}), []
    page.set_default_timeout(PATIENCE * 1000)
    expect.set_options(timeout=60_000)
    page.route(lambda url: not url.startswith(ui), lambda r: (outside.append(r.request), r.abort()))

    with running([LVQFRO, "serve", "jobs.yaml"], tmp_path) as serve:
        wait_for(lambda: f"Prefect UI: {ui}" in serve.output(), serve)
        deployment = prefect_api.read_deployment_by_name("rebalance/form")
        page.goto(f"{ui}/v2/deployments/deployment/{deployment.id}/run")
        expect(page.get_by_text("The column that holds each row's class.")).to_be_visible()
        page.get_by_role("textbox", name="target", exact=True).fill(TARGET)
        page.get_by_role("spinbutton", name="Ratio").fill("0.5")
        page.get_by_role("switch", name="Allow Worse").click()
        created = wait_for(lambda: submit(page), serve)
        assert created.ok, created.text()
        run_id = created.json()["id"]
        assert wait_for(lambda: ended(prefect_api, run_id), serve)["state_type"] == "COMPLETED"
    assert len(lvqfro.read(tmp_path / "out")) == 90 + 45

    page.goto(f"{ui}/v2/runs/flow-run/{run_id}?tab=Artifacts")
    expect(page.get_by_role("navigation", name="breadcrumb")).to_contain_text(NAME)
    expect(page.get_by_role("main")).to_contain_text("Completed")
    assert page.evaluate("window.ran") is None
    shown = {
        "classes": ([TARGET, *LABELS], 1),
        "evidence": (["untouched table"], 1),
        "rules": ([COLUMN, TARGET, LABELS[1]], 0),
        "checks": (["real rows are unchanged"], 0),
        "drift": ([COLUMN], 0),
    }
    assert len(of_run(prefect_api, "artifacts", run_id)) == len(shown)
    for name, (texts, plots) in shown.items():
        page.get_by_role("heading", name=f"braces-{name}").click()
        artifact = page.get_by_test_id("markdown-display").filter(has=page.get_by_role("table"))
        expect(artifact.locator("img")).to_have_count(plots)
        text = artifact.inner_text().replace("\N{WORD JOINER}", "")
        assert [wanted for wanted in texts if wanted not in text] == []
        assert artifact.locator("a, script, strong, code, del").count() == 0
        for image in artifact.locator("img").all():
            image.evaluate("image => image.decode()")
        page.go_back()
    assert (outside, page.evaluate("window.ran")) == ([], None)
