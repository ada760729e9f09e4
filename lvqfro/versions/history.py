"""Keeping an output's index.html current."""

import logging

from lvqfro.versions.catalog import Catalog

logger = logging.getLogger(__name__)


def refresh_history(catalog: Catalog) -> None:
    """The page can always be rebuilt, so no error in it may fail a commit or a pruning."""
    try:
        # The one import from a higher layer: a rollback called from Python must update it too.
        from lvqfro.report.history import write_history

        write_history(catalog)
    except Exception as error:
        logger.warning("%s is out of date: %s", catalog.history, error)
