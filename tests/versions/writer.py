"""What a process does in the race tests."""

import os
from contextlib import suppress

from lvqfro.errors import InputError
from lvqfro.versions import Store, prune, rollback
from tests.versions.publishing import publish


def write(pipe, environment, output, name, times, *actions):
    """Says that it is ready, waits for a word, and then sends the number and key of each commit."""
    os.environ.clear()
    os.environ.update(environment)
    store = Store(output)
    pipe.send("ready")
    pipe.recv()
    for turn in range(times):
        version = publish(store, f"{name}-{turn}")
        pipe.send((version.number, version.manifest.run_key))
        if "rollback" in actions:
            with suppress(InputError):  # the earlier version was pruned
                version = rollback(store)
                pipe.send((version.number, version.manifest.run_key))
        if "prune" in actions:
            prune(store, 2)
