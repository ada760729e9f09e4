"""Real processes that race, and that are killed. LVQFRO_KILLS=50 gives the long form."""

import os
import random
import time
from contextlib import ExitStack, suppress

import pytest

from lvqfro.outputs import leases
from lvqfro.storage import LocalLocation
from lvqfro.versions import prune, verify
from tests.processes import processes
from tests.versions.publishing import leftovers, publish, served
from tests.versions.writer import write

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("LVQFRO_KILLS", 4))


@pytest.fixture
def start(output):
    """Start a writer for each list of arguments, and let them all go at once."""
    with ExitStack() as stack:

        def start_writers(*argument_lists):
            writers = []
            for name, arguments in enumerate(argument_lists):
                ours, theirs = processes.Pipe()
                given = theirs, dict(os.environ), str(output), name, *arguments
                (process := processes.Process(target=write, args=given)).start()
                stack.callback(process.kill)
                theirs.close()
                writers.append((process, ours))
            assert [pipe.recv() for _, pipe in writers] == ["ready"] * len(writers)
            for _, pipe in writers:
                pipe.send("go")
            return writers

        yield start_writers


def commits(writers):
    reported = []
    for process, pipe in writers:
        with suppress(EOFError):
            while True:
                reported.append(pipe.recv())
        process.join()
        assert process.exitcode == 0
    return sorted(reported)


def is_local(store):
    return isinstance(store.root, LocalLocation)


def assert_sound(store):
    assert [fault for version in store.versions() for fault in verify(version)] == []
    assert served(store) == store.get().manifest.run_key


def assert_linked(store):
    if is_local(store):
        assert os.readlink(store.root.path / "latest") == store.get().manifest.folder


def test_racing_runs_lose_no_commit(store, start):
    writers, times = (8, 10) if is_local(store) else (4, 3)
    reported = commits(start(*[[times]] * writers))
    assert [number for number, _ in reported] == list(range(1, writers * times + 1))
    assert [(v.number, v.manifest.run_key) for v in store.versions()] == reported
    assert_sound(store)
    assert_linked(store)
    assert leftovers(store) == []


def test_runs_rollbacks_and_pruning_race(store, start):
    times = 20 if is_local(store) else 2
    reported = commits(start(*[[times, "rollback"], [times, "prune"]] * 2))
    assert [number for number, _ in reported] == list(range(1, len(reported) + 1))
    assert store.get().number == len(reported)
    assert_sound(store)
    assert_linked(store)
    prune(store, 1)
    assert leftovers(store) == []


def test_kills_at_random_moments_leave_whole_versions(store, start, monkeypatch):
    generator = random.Random(0)
    publish(store, "first")
    for _ in range(KILLS):
        ((writer, pipe),) = start([1_000_000, "rollback", "prune"])
        began = time.monotonic()
        number = pipe.recv()[0]
        # Spread the kills over a few turns, however fast this machine is.
        time.sleep(generator.uniform(0, 4 * (time.monotonic() - began)))
        assert writer.is_alive()
        writer.kill()
        writer.join()
        assert store.highest() >= number
        assert_sound(store)

    claimed = tuple(claim.folder for claim in leases.claims(store))
    monkeypatch.setattr(leases, "DEAD_AFTER_SECONDS", -60)
    publish(store, "last")
    prune(store, 1)
    assert_sound(store)
    assert_linked(store)
    assert leases.lease_folder(store).names() == []
    # A bucket keeps the folder of a run that was killed in the middle of its commit.
    spared = () if is_local(store) else claimed
    assert [path for path in leftovers(store) if not path.startswith(spared)] == []
