"""Rolling back and pruning as users call them, with the output's history page kept current."""

import logging

from lvqfro.outputs.catalog import Catalog, Version
from lvqfro.outputs.errors import writing_to
from lvqfro.outputs.retention import remove_old_versions
from lvqfro.outputs.store import Store, publish_again

logger = logging.getLogger(__name__)


def rollback(store: Store, number: int | None = None) -> Version:
    """Make an earlier version the latest. By default it is the one before that being served."""
    version = publish_again(store, number)
    refresh_history(store)
    return version


def prune(store: Catalog, keep: int, dry_run: bool = False) -> list[int]:
    """Remove all but the newest `keep` versions, and give the numbers of the removed ones."""
    removed = remove_old_versions(store, keep, dry_run)
    if dry_run:
        return removed
    with writing_to(store.root):
        _erase_traces(store)
    if removed:
        refresh_history(store)
    return removed


def _erase_traces(store: Catalog) -> None:
    """Erase the traces of rows that only pruned versions or unpublished runs have had."""
    if store.sides.names():
        from lvqfro.monitoring.splits.ledger import forget_pruned_rows  # which loads pandas

        forget_pruned_rows(store)
    # A stop's message may quote a cell.
    store.stopped_runs.delete_before(store.summaries()[0].created)


def refresh_history(catalog: Catalog) -> None:
    """The page can always be rebuilt, so no error in it may fail a commit or a pruning."""
    try:
        from lvqfro.report.history import write_history  # which loads Jinja

        write_history(catalog)
    except Exception as error:
        logger.warning("%s is out of date: %s", catalog.history, error)
