"""The Prefect UI in a browser."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler

import httpx
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect
from prefect.client.schemas.filters import DeploymentFilter

import lvqfro
from lvqfro.flows import rebalance
from lvqfro.flows.artifacts import SECTIONS
from lvqfro.settings import Settings
from tests.flows.helpers import (
    QUICK,
    execute,
    follow_links,
    in_thread,
    open_artifact,
    start,
    ui_of,
    wait_for,
    web_server,
    write_jobs,
    write_table,
)

COLUMN = "[x](http://a.invalid) a|b \\| `c` {braces}"
TARGET = "<script>window.ran=1</script>"
LABELS = ("**www.a.invalid** &amp; ann@a.invalid", "![i](//a.invalid/i) <img src=x> $x$ ~~y~~")
NAME = "<img src=x onerror=ran=1> {braces}"
# In one step, as the UI draws an artifact more than once.
TEXT_AND_MARKUP = """node => node.isConnected && [
  node.innerText,
  [...node.querySelectorAll("a, script, strong, :not(pre) > code, del")].map(n => n.textContent),
]"""


def submit(page):
    """The server's answer, or None if the click sent no run, as while the form is validating."""
    try:
        with page.expect_request("**/create_flow_run", timeout=20_000) as sent:
            page.get_by_role("button", name="Submit").click()
    except BrowserTimeout:
        return None
    return sent.value.response()


def test_runs_that_are_submitted_at_the_same_moment_are_all_created(prefect_api, tmp_path):
    table = {"source": write_table(tmp_path / "t.csv").name, "target": "y", "output": "out"}
    start(write_jobs(tmp_path, clicks=table))
    deployment = prefect_api.read_deployment_by_name("rebalance/clicks")
    address = f"{ui_of(prefect_api)}/api/deployments/{deployment.id}/create_flow_run"
    login = tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":"))

    # Not Prefect's client, which would try again by itself.
    def click(_):
        return httpx.post(address, json={}, auth=login, trust_env=False, timeout=60).status_code

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(click, range(10))) == [201] * 10
    wanted = DeploymentFilter(id={"any_": [deployment.id]})
    assert len(prefect_api.read_flow_runs(deployment_filter=wanted)) == 10


def test_the_form_starts_a_run_with_names_as_text_and_links_that_work(prefect_api, page, tmp_path):
    source = write_table(tmp_path / f"{NAME}.csv", [COLUMN], TARGET, LABELS)
    lvqfro.run(source, TARGET, tmp_path / "out", **QUICK)  # to compare the next run with
    table = {
        "source": source.name,
        "target": "to be typed",
        "output": "out",
        "settings": {"method": "joint"},
    }
    start(write_jobs(tmp_path, form=table))
    ui, deployment = ui_of(prefect_api), prefect_api.read_deployment_by_name("rebalance/form")

    page.goto(f"{ui}/v2/deployments/deployment/{deployment.id}/run")
    expect(page.get_by_text("becomes the latest version")).to_be_visible()
    expect(page.get_by_role("spinbutton").first).to_have_accessible_name("holdout (Optional)")
    address = page.get_by_role("textbox", name="source", exact=True)
    address.fill("postgresql://ann:hunter2@127.0.0.1/shop")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("An address without a password").first).to_be_visible()
    address.fill(str(source))
    page.get_by_role("textbox", name="target", exact=True).fill(TARGET)
    page.get_by_role("spinbutton", name="ratio").fill("0.5")
    page.get_by_role("switch", name="allow_worse").click()
    created = wait_for(lambda: submit(page))
    assert created.ok, created.text()
    run = execute(prefect_api, run_id := created.json()["id"])
    assert run.state_name == "Completed"
    assert len(lvqfro.read(tmp_path / "out")) == 90 + 45

    page.goto(f"{ui}/v2/runs/flow-run/{run_id}?tab=Artifacts")
    expect(page.get_by_role("main")).to_contain_text("version 2")
    first = page.get_by_role("link").filter(has_text="MARKDOWN").first
    expect(first.get_by_role("heading")).to_have_text("form-summary")
    open_artifact(page, prefect_api, run_id)
    artifact = page.get_by_test_id("markdown-display").filter(has=page.locator("table"))
    expect(artifact.locator("img")).to_have_count(2)
    text, markup = wait_for(partial(artifact.evaluate, TEXT_AND_MARKUP))
    shown = [
        ["Published version 2", str(tmp_path / "out")],
        [TARGET, *LABELS],
        ["untouched table"],
        [COLUMN, TARGET, LABELS[1]],
        ["real rows are unchanged"],
        [COLUMN],
    ]
    sections = re.split(
        "|".join(f"\n{re.escape(title)}\n" for title in SECTIONS),
        text.replace("\N{WORD JOINER}", ""),
    )
    for section, texts in zip(sections, shown, strict=True):
        assert [wanted for wanted in texts if wanted not in section] == []
    assert markup == ["Report", "History"]
    for image in artifact.locator("img").all():
        image.evaluate("image => image.decode()")
    assert page.evaluate("window.ran") is None

    report, _ = follow_links(page)
    # A colleague who is sent the link, and has not been to the UI, gets the browser's own prompt.
    username, password = os.environ["PREFECT_API_AUTH_STRING"].split(":")
    login = {"username": username, "password": password}
    colleague = page.context.browser.new_page(http_credentials=login)
    colleague.goto(report)
    expect(colleague).to_have_title(page.title())

    page.goto(f"{ui}/v2/deployments/deployment/{deployment.id}?tab=Description")
    page.get_by_role("link", name="History", exact=True).wait_for()
    page.get_by_role("link", name="History", exact=True).click()
    page.locator("a[href$='report.html']").first.click()
    expect(page).to_have_title(colleague.title())

    # With `pages_url`, the links go to another web server.
    table = write_table(tmp_path / "patients.csv")
    with web_server(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as files:
        settings = QUICK | {"pages_url": f"{files}/my tables (old)/"}
        result = in_thread(rebalance, table, "label", tmp_path / "my tables (old)", settings)
        open_artifact(page, prefect_api, result.manifest.prefect_run_id)
        links = follow_links(page)
    assert all(link.startswith(files) for link in links)


def test_the_form_has_every_setting_once_with_an_explanation():
    fields = rebalance.parameters.definitions["Settings"]["properties"]
    assert sorted(f["position"] for f in fields.values()) == [*range(len(Settings.model_fields))]
    assert all(name in field["title"] and field["description"] for name, field in fields.items())
