"""Telling Prefect how a run ended: by its log, tags, events and artifact."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prefect import get_client, get_run_logger, runtime
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId

from lvqfro.errors import LvqfroError
from lvqfro.flows import artifacts
from lvqfro.flows.events import emit_published, emit_stopped
from lvqfro.flows.names import resource_name, table_name
from lvqfro.flows.parameters import redact
from lvqfro.flows.serve.pages import share_pages
from lvqfro.outputs.announcements import mark_announced, unannounced
from lvqfro.outputs.catalog import Version
from lvqfro.outputs.store import Store
from lvqfro.report import summary
from lvqfro.storage import locate
from lvqfro.tasks.state import Progress, RebalanceResult, Request

# A run's tags
PUBLISHED = "published"
UNCHANGED = "unchanged"
STOPPED = "stopped"
TRIAL = "trial"


def announce(result: RebalanceResult, request: Request, progress: Progress) -> str:
    """Record a finished run in Prefect, and return the message for its final state."""
    version = Version(result.manifest, locate(result.folder, request.secrets))
    # A retry finds nothing new, but the version is still this run's own.
    made_by_this_run = result.manifest.prefect_run_id == str(runtime.flow_run.id)
    status = PUBLISHED if made_by_this_run and not result.manifest.rollback_of else result.status
    if status == PUBLISHED:
        headline = summary.headline(result.manifest)
    else:
        headline = f"Nothing has changed, so version {result.version} still stands"
    get_run_logger().info(f"{headline}: {result.data}")
    get_run_logger().info(summary.verdict(result.manifest))

    with _optional("its tags", progress):
        _tag(status, f"version {result.version}")
    with _optional("its event", progress):
        _emit_owed_events(Store(request.output, request.secrets))
    with _optional("its artifact", progress):
        pages = _pages(result.output, request)
        parts = [artifacts.summary(_marked(headline), version, result.output, pages)]
        for title, write in artifacts.SECTIONS.items():
            with _optional(f"the section {title!r} of its artifact", progress):
                parts.append(f"## {title}\n\n{write(version)}")
        _show(headline, "\n\n".join(parts))
    return headline


def announce_stop(error: Exception, request: Request | None, progress: Progress) -> None:
    """Record a stopped run in Prefect. There is no request if its parameters were refused."""
    output = redact(runtime.flow_run.parameters)["output"]
    # Only our own messages are known to hold no secret.
    reason = str(error) if isinstance(error, LvqfroError) else "An unexpected error. See the log."
    pages = ""
    standing = None  # the version that readers still get
    if request:
        with suppress(Exception):  # the output may be what stopped the run
            store = Store(request.output, request.secrets)
            output = str(store.root)
            _emit_owed_events(store)
            pages = _pages(output, request) if store.history.is_file() else ""
            standing = store.latest()
    elif output and "://" not in output:  # a bucket's keys are named by the refused settings
        with suppress(Exception):
            standing = Store(output).latest()
    with _optional("its tags", progress):
        _tag(STOPPED)
    with _optional("its event", progress):
        emit_stopped(output, resource_name(), type(error).__name__, reason)
    with _optional("its artifact", progress):
        _show("Stopped", artifacts.stopped(_marked("Stopped"), reason, pages, standing))


def _marked(headline: str) -> str:
    return f"Trial in another output: {headline}" if table_name().is_trial else headline


def _show(description: str, markdown: str) -> None:
    """Make this the run's only artifact. That of an earlier attempt would tell another outcome."""
    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[runtime.flow_run.id]))
    with get_client(sync_client=True) as client:
        for earlier in client.read_artifacts(flow_run_filter=this_run):
            client.delete_artifact(earlier.id)
    create_markdown_artifact(markdown, table_name().key, description)


def _emit_owed_events(store: Store) -> None:
    """Emit this run's event, and those of runs that were killed between their commit and event."""
    for version in unannounced(store):
        emit_published(RebalanceResult.of("published", store, version), resource_name())
        mark_announced(store, version)


def _pages(output: str, request: Request) -> str:
    # A trial inherits the setting from its deployment, where it names the real table's pages.
    pages_url = request.settings.pages_url
    if pages_url == table_name().real_pages_url:
        pages_url = ""
    return share_pages(output, pages_url, request.settings.secret_block)


def _tag(*tags: str) -> None:
    """Show the outcome in the list of runs. A renamed state would rename the run's events too."""
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(runtime.flow_run.id)
        # A run that was retried in the UI has the tags of its last attempt.
        ours = f"{PUBLISHED}|{UNCHANGED}|{STOPPED}|{TRIAL}|version [0-9]+"
        kept = [tag for tag in run.tags if not re.fullmatch(ours, tag)]
        trial = [TRIAL] if table_name().is_trial else []
        client.update_flow_run(run.id, tags=[*kept, *tags, *trial])


@contextmanager
def _optional(what: str, progress: Progress) -> Iterator[None]:
    """What a run did stands, even if Prefect cannot be told of it."""
    try:
        yield
    except Exception as error:
        progress.warning(f"The run could not record {what}: {error}")
