"""Links from a run to its report and history, and the routes of our server that answer them.

The server's process imports this, so it must load none of the numerical libraries.
"""

import base64
import hashlib
import hmac
import html
import re
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, FastAPI, Header
from fastapi.responses import HTMLResponse
from httpx import HTTPStatusError
from prefect import get_client, runtime
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

from lvqfro.errors import LvqfroError
from lvqfro.flows.secret_blocks import read_secrets
from lvqfro.storage import locate

# A run's labels tell the server where its pages are, so no address of a page names a path.
OUTPUT, SECRET_BLOCK = "lvqfro.output", "lvqfro.secret-block"
PROBE = "/lvqfro/pages"  # in the API of our server, and of no other
PAGE = re.compile(r"index\.html|runs/[\w-]+/report\.html")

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


def share_pages(output: str, pages_url: str, secret_block: str) -> str:
    """The address at which a browser finds this run's output, or an empty text."""
    if pages_url:
        return pages_url.rstrip("/")
    with get_client(sync_client=True) as client:
        try:
            client.request("GET", PROBE)  # type: ignore[arg-type]
        except HTTPStatusError:
            return ""
        labels = {OUTPUT: output, SECRET_BLOCK: secret_block}
        client.update_flow_run_labels(runtime.flow_run.id, dict(labels))
    return f"/pages/{runtime.flow_run.id}"  # no host, so it holds through a tunnel or a new port


def add_pages(app: FastAPI) -> None:
    router = APIRouter()
    router.get(f"/api{PROBE}")(lambda: True)
    router.get("/pages/{run}/{page:path}")(_serve_page)
    app.router.routes[:0] = router.routes  # before the UI, which answers every path


def _serve_page(
    run: UUID,
    page: str,
    authorization: Annotated[str, Header()] = "",
    ask: bool = False,
) -> HTMLResponse:
    if not _logged_in(authorization):
        challenge = {"WWW-Authenticate": 'Basic realm="lvqfro", charset="UTF-8"'} if ask else {}
        body = "This page needs the login." if ask else f"<script>{USE_STORED_LOGIN}</script>"
        return HTMLResponse(f"<!doctype html>{body}", 401, HEADERS | challenge)
    try:
        with get_client(sync_client=True) as client:
            labels = client.read_flow_run(run).labels or {}
        if PAGE.fullmatch(page) and OUTPUT in labels:
            output = locate(str(labels[OUTPUT]), read_secrets(str(labels[SECRET_BLOCK])))
            return HTMLResponse((output / page).read_bytes(), headers=HEADERS)
    except (FileNotFoundError, ObjectNotFound):
        pass
    except (LvqfroError, OSError) as error:
        return HTMLResponse(html.escape(f"Cannot read this page: {error}"), 502, HEADERS)
    return HTMLResponse("There is no such page. Its version may have been pruned.", 404, HEADERS)


def _logged_in(authorization: str) -> bool:
    login = get_current_settings().server.api.auth_string
    expected = login and b"Basic " + base64.b64encode(login.get_secret_value().encode())
    return bool(expected and hmac.compare_digest(authorization.encode(), expected))
