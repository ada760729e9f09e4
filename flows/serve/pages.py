"""Links to reports and histories, and the routes of our server that answer them.

The server's process imports this, so it must load none of the numerical libraries.
"""

import base64
import hashlib
import hmac
import html
import re
from collections.abc import Callable
from typing import Annotated, NamedTuple
from urllib.parse import quote
from uuid import UUID

from fastapi import APIRouter, FastAPI, Header
from fastapi.responses import HTMLResponse, RedirectResponse
from httpx import HTTPStatusError
from prefect import get_client, runtime
from prefect.client.orchestration import SyncPrefectClient
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

from lvqfro.errors import LvqfroError
from lvqfro.flows.secret_blocks import read_secrets
from lvqfro.storage import locate

# A run's labels tell the server where its pages are, so no link names a path.
OUTPUT = "lvqfro.output"
SECRET_BLOCK = "lvqfro.secret-block"
PROBE = "/lvqfro/pages"  # in the API of our server, and of no other
PAGE = re.compile(r"index\.html|runs/[\w-]+/report\.html")
Login = Annotated[str, Header()]

# A link carries no login, as the UI keeps it in the browser's storage. This script fetches the
# page with that login or, if there is none, has the browser ask for it.
USE_STORED_LOGIN = """
const login = localStorage.getItem("prefect-password");
fetch(location.pathname, {headers: {Authorization: `Basic ${login}`}}).then(async (answer) => {
  if (answer.status === 401) return location.replace("?ask=true");
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  document.documentElement.replaceWith(page.documentElement);
});
"""
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(USE_STORED_LOGIN.encode()).digest()).decode()
HEADERS = {
    # Whoever can write to an output must not get to run a script beside the UI's login.
    "Content-Security-Policy": f"default-src 'none'; script-src 'sha256-{_SCRIPT_HASH}'; "
    "connect-src 'self'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}


class _Place(NamedTuple):
    """Where a table's pages are, and the block with the credentials to read them."""

    output: str
    secret_block: str


def share_pages(output: str, pages_url: str, secret_block: str) -> str:
    """The address at which a browser finds this run's output, or an empty text."""
    if pages_url:
        return pages_url.rstrip("/")
    if not serves_pages():
        return ""
    with get_client(sync_client=True) as client:
        client.update_flow_run_labels(
            runtime.flow_run.id, {OUTPUT: output, SECRET_BLOCK: secret_block}
        )
    return f"/pages/{runtime.flow_run.id}"  # no host, so it holds through a tunnel or a new port


def deployment_pages(name: str, pages_url: str) -> str:
    """As `share_pages`, for the output in a deployment's parameters."""
    if pages_url:
        return pages_url.rstrip("/")
    return f"/pages/tables/{quote(name, safe='')}" if serves_pages() else ""


def serves_pages() -> bool:
    with get_client(sync_client=True) as client:
        try:
            client.request("GET", PROBE)  # type: ignore[arg-type]
        except HTTPStatusError:
            return False
    return True


def add_pages(app: FastAPI) -> None:
    router = APIRouter()
    router.get(f"/api{PROBE}")(lambda: True)
    for start in ("/pages/tables/{name}", "/pages/{run}"):  # where a report's link leads
        router.get(f"{start}/runs/index.html")(lambda: RedirectResponse("../index.html"))
    router.get("/pages/tables/{name}/{page:path}")(_page_of_deployment)
    router.get("/pages/{run}/{page:path}")(_page_of_run)
    app.router.routes[:0] = router.routes  # before the UI, which answers every path


def _page_of_run(
    run: UUID, page: str, authorization: Login = "", ask: bool = False
) -> HTMLResponse:
    def look_up(client: SyncPrefectClient) -> _Place:
        labels = client.read_flow_run(run).labels or {}
        return _Place(str(labels.get(OUTPUT, "")), str(labels.get(SECRET_BLOCK, "")))

    return _serve_page(look_up, page, authorization, ask)


def _page_of_deployment(
    name: str, page: str, authorization: Login = "", ask: bool = False
) -> HTMLResponse:
    def look_up(client: SyncPrefectClient) -> _Place:
        parameters = client.read_deployment_by_name(f"rebalance/{name}").parameters
        settings = parameters.get("settings") or {}
        return _Place(parameters.get("output", ""), settings.get("secret_block", ""))

    return _serve_page(look_up, page, authorization, ask)


def _serve_page(
    look_up: Callable[[SyncPrefectClient], _Place], page: str, authorization: str, ask: bool
) -> HTMLResponse:
    """With `ask`, a browser that sent no valid login is told to ask its user for one."""
    if not _logged_in(authorization):
        challenge = {"WWW-Authenticate": 'Basic realm="lvqfro", charset="UTF-8"'} if ask else {}
        body = "This page needs the login." if ask else f"<script>{USE_STORED_LOGIN}</script>"
        return HTMLResponse(f"<!doctype html>{body}", 401, HEADERS | challenge)
    try:
        with get_client(sync_client=True) as client:
            place = look_up(client)
        if PAGE.fullmatch(page) and place.output:
            output = locate(place.output, read_secrets(place.secret_block))
            return HTMLResponse((output / page).read_bytes(), headers=HEADERS)
    except (FileNotFoundError, ObjectNotFound):
        pass
    except (LvqfroError, OSError) as error:
        return HTMLResponse(html.escape(f"Cannot read this page: {error}"), 502, HEADERS)
    return HTMLResponse(
        "There is no such page: no run has written it yet, or its version was pruned.", 404, HEADERS
    )


def _logged_in(authorization: str) -> bool:
    login = get_current_settings().server.api.auth_string
    if not login:
        return False
    expected = b"Basic " + base64.b64encode(login.get_secret_value().encode())
    return hmac.compare_digest(authorization.encode(), expected)
