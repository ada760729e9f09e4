"""Putting a run's artifacts on the server, so that the UI shows the summary first."""

from typing import cast
from uuid import UUID

from prefect import get_client
from prefect.artifacts import create_markdown_artifact

from lvqfro.flows.names import artifact_key

MOST_TRIES = 50


class Panel:
    """The UI sorts artifacts by id, highest first, and the server draws those ids at random.

    So one whose id would misplace it is made again. The details keep to the lower two thirds of
    all ids, which leaves room for the summary above them: about two tries for each.
    """

    def __init__(self, table: str) -> None:
        self.table, self.highest = table, 0

    def add(self, kind: str, description: str, markdown: str) -> None:
        self._create(kind, description, markdown, range(2**129 // 3))

    def add_first(self, description: str, markdown: str) -> None:
        self._create("summary", description, markdown, range(self.highest, 2**128))

    def _create(self, kind: str, description: str, markdown: str, wanted: range) -> None:
        key = artifact_key(self.table, kind)
        for tries_left in reversed(range(MOST_TRIES)):
            created = cast(UUID, create_markdown_artifact(markdown, key, description))
            if created.int in wanted or not tries_left:
                break
            with get_client(sync_client=True) as client:
                client.delete_artifact(created)
        self.highest = max(self.highest, created.int)
