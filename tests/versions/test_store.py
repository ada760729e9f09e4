import errno
import math
import os
import pickle
import threading
import time

import pyarrow as pa
import pytest

import lvqfro
from lvqfro.errors import CheckFailed, InputError, LvqfroError, TransientError
from lvqfro.outputs import leases
from lvqfro.outputs.announcements import expect_announcement, mark_announced, unannounced
from lvqfro.versions import Store, prune, rollback, verify
from tests.versions.publishing import FILES, fill, leftovers, publish, served

MANIFEST = "/versions/0"


def test_commits_take_the_next_number(store):
    assert store.latest() is None
    last = publish(store, "a", "b")
    assert [version.number for version in store.versions()] == [1, 2]
    assert store.get() == store.latest() == store.get(2) == last
    assert (served(store), verify(last), leftovers(store)) == ("b", [], [])
    assert leases.lease_folder(store).names() == []


def test_a_run_can_be_pickled_and_commits_once(store):
    with store.start_run() as run:
        manifest = fill(pickle.loads(pickle.dumps(run)))
        assert run.commit(manifest) == run.commit(manifest)
    assert store.numbers() == [1]


def test_a_manifest_with_undefined_numbers_reads_back(local):
    with local.start_run() as run:
        run.commit(fill(run).model_copy(update={"spread": math.nan}))
    assert math.isnan(local.get().manifest.spread)


def test_an_interrupted_run_leaves_nothing(store):
    publish(store, "a")
    with pytest.raises(KeyboardInterrupt), store.start_run() as run:
        fill(run, "b")
        raise KeyboardInterrupt
    assert (served(store), leftovers(store)) == ("a", [])


def test_an_altered_folder_is_not_committed(store):
    with pytest.raises(CheckFailed, match="is missing"), store.start_run() as run:
        manifest = fill(run)
        (run.folder / FILES[0]).delete()
        run.commit(manifest)
    assert (store.versions(), leftovers(store)) == ([], [])


@pytest.mark.parametrize("name", ["file", "file/below"])
def test_a_file_is_no_output(tmp_path, name):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(InputError, match="a file is in the way"):
        publish(Store(tmp_path / name), "a")
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize(
    ("code", "error"), [(errno.EACCES, InputError), (errno.ENOSPC, TransientError)]
)
def test_an_unwritable_output_fails_at_the_start(local, interrupt, code, error):
    def refuse(_):
        raise OSError(code, os.strerror(code))

    interrupt(local, "write_if_absent", "", refuse)
    with pytest.raises(error, match=os.strerror(code)), local.start_run():
        pytest.fail("the run started")


def test_a_server_that_overwrites_is_refused(s3, monkeypatch):
    store = Store(s3)
    monkeypatch.setattr(type(store.root), "write_if_absent", lambda *_: True)
    with pytest.raises(InputError, match="conditional writes"):
        publish(store, "a")


def test_a_users_readme_and_latest_stay(local, caplog):
    for name in ("README.md", "latest", "versions/7.json", "runs/mine/notes"):
        (local.root / name).write_bytes(b"mine")
    publish(local, "a", "b")
    prune(local, 1)
    for name in ("README.md", "latest", "versions/7.json", "runs/mine/notes"):
        assert (local.root / name).read_bytes() == b"mine"
    assert "does not lead to the latest version" in caplog.text


def test_the_link_is_relative_and_repaired_by_the_next_run(local):
    first, second = publish(local, "a"), publish(local, "b")
    link = local.root.path / "latest"
    assert os.readlink(link) == second.manifest.folder
    link.unlink()
    link.symlink_to(first.manifest.folder)
    with local.start_run():
        assert os.readlink(link) == second.manifest.folder


def test_everything_is_flushed_before_the_manifest_exists(local, monkeypatch):
    flushed, fsync = [], os.fsync

    def record(descriptor):
        flushed.append((os.fstat(descriptor).st_ino, local.highest()))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", record)
    folder = publish(local, "a").folder.path
    manifests = local.manifests.path
    for path in (*folder.rglob("*"), folder, *folder.parents[:3], manifests / "000001.json"):
        assert (path.stat().st_ino, 0) in flushed
    assert (manifests.stat().st_ino, 1) in flushed


def test_a_write_that_fails_in_the_early_flush_stops_the_commit(local, monkeypatch):
    failures, fsync = [OSError(errno.EIO, "Input/output error")], os.fsync

    def fail_once(descriptor):
        if failures and threading.current_thread() is not threading.main_thread():
            raise failures.pop()
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fail_once)
    with local.start_run() as run:
        manifest = fill(run)
        run.begin_flush()
        with pytest.raises(LvqfroError, match="Input/output error"):
            run.commit(manifest)
    assert local.latest() is None


def test_a_whole_run_flushes_every_file_before_its_manifest(local, monkeypatch):
    flushed, fsync = set(), os.fsync

    def record(descriptor):
        status = os.fstat(descriptor)
        flushed.add((status.st_ino, status.st_size, local.highest()))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", record)
    table = pa.table({"x": [n * 37 % 101 for n in range(200)], "y": [1] * 20 + [0] * 180})
    lvqfro.run(table, "y", str(local.root), evaluate=False, method="joint")
    paths = list(local.get().folder.path.rglob("*"))
    assert "report.html" in [path.name for path in paths]
    for path in paths:
        assert (path.stat().st_ino, path.stat().st_size, 0) in flushed, path


def test_a_conflict_takes_the_next_number(store, interrupt):
    interrupt(store, "write_if_absent", MANIFEST, lambda write: publish(store, "quick") and write())
    assert publish(store, "slow").number == 2
    assert [version.manifest.run_key for version in store.versions()] == ["quick", "slow"]


def test_a_conflict_with_our_own_resent_write_is_the_commit(store, interrupt):
    interrupt(store, "write_if_absent", MANIFEST, lambda write: write() and write())
    assert publish(store, "a").number == 1
    assert store.numbers() == [1]


def lose_the_answer(write):
    write()
    raise TransientError("no answer")


def test_an_uncertain_commit_keeps_its_folder(store, interrupt):
    interrupt(store, "write_if_absent", MANIFEST, lose_the_answer)
    with pytest.raises(TransientError):
        publish(store, "a")
    assert verify(store.get()) == []


def test_an_uncertain_commit_can_be_repeated(store, interrupt):
    interrupt(store, "write_if_absent", MANIFEST, lose_the_answer)
    with store.start_run() as run:
        manifest = fill(run)
        with pytest.raises(TransientError):
            run.commit(manifest)
        assert run.commit(manifest) == store.get()
    assert store.numbers() == [1]


def test_a_manifest_that_reaches_the_bucket_late_finds_its_folder(s3, interrupt):
    store, delayed = Store(s3), []

    def time_out(write):
        delayed.append(write)
        raise TransientError("no answer")

    interrupt(store, "write_if_absent", MANIFEST, time_out)
    with pytest.raises(TransientError):
        publish(store, "a")
    delayed[0]()
    assert verify(store.get()) == []


def test_a_disk_that_fills_at_the_commit_is_left_clean(local, interrupt):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    interrupt(local, "write_if_absent", MANIFEST, full)
    with pytest.raises(TransientError, match="No space"):
        publish(local, "a")
    assert (local.versions(), leftovers(local)) == ([], [])


def test_a_heartbeat_keeps_a_long_run_alive(s3, monkeypatch):
    monkeypatch.setattr(leases, "HEARTBEAT_SECONDS", 0.05)
    store = Store(s3)
    with store.start_run() as run:
        alive = leases.Lease(store, run.id).alive
        alive.delete()
        for _ in range(600):
            if alive.is_file():
                return
            time.sleep(0.05)
    pytest.fail("there was no heartbeat")


def test_a_run_that_was_taken_for_dead_cannot_commit(s3, monkeypatch):
    store = Store(s3)
    with pytest.raises(TransientError, match="for dead"), store.start_run() as run:
        fill(run, "slow")
        monkeypatch.setattr(leases, "DEAD_AFTER_SECONDS", -60)
        publish(store, "quick")
        assert run.folder.files() == []
        run.commit(fill(run, "slow"))
    assert (served(store), leftovers(store)) == ("quick", [])


def test_a_cleaner_spares_a_run_in_the_middle_of_its_commit(s3, monkeypatch, interrupt):
    store = Store(s3)
    monkeypatch.setattr(leases, "DEAD_AFTER_SECONDS", -60)
    interrupt(store, "write_if_absent", MANIFEST, lambda write: clean(store) or write())
    assert verify(publish(store, "a")) == []


def clean(store):
    with store.start_run():
        pass


def test_rollbacks_step_back_and_settle_the_last_run(store):
    publish(store, "a", "b", "c")
    assert rollback(store).manifest.rollback_of == 2
    assert (served(store), store.get().manifest.settled_keys) == ("b", {"b", "c"})
    assert rollback(store).number == 5
    with pytest.raises(InputError, match="no version before 1"):
        rollback(store)
    assert prune(store, 1) == [1, 2, 3, 4]
    assert (served(store), store.get().manifest.settled_keys) == ("a", {"a", "c"})
    assert (verify(store.get()), leftovers(store)) == ([], [])
    assert publish(store, "d").manifest.settled_keys == {"d"}


def test_a_rollback_can_be_undone_and_moves_the_link(local):
    publish(local, "a", "b")
    rollback(local)
    assert (local.root / "latest" / FILES[0]).read_bytes() == b"a"
    with pytest.raises(InputError, match="already"):
        rollback(local, 1)
    assert rollback(local, 2).manifest.settled_keys == {"b"}


def test_a_rollback_settles_a_run_that_got_in_before_it(store, interrupt):
    publish(store, "a", "b")
    interrupt(store, "write_if_absent", MANIFEST, lambda write: publish(store, "c") and write())
    assert rollback(store).manifest.settled_keys == {"a", "c"}


def test_a_damaged_version_is_not_rolled_back_to(store):
    (publish(store, "a").folder / FILES[0]).write_bytes(b"x")
    publish(store, "b")
    with pytest.raises(CheckFailed, match="has changed"):
        rollback(store)
    assert store.numbers() == [1, 2]


def test_the_number_of_a_deleted_manifest_is_never_used_again(store):
    publish(store, "a", "b")
    (store.manifests / "000002.json").delete()
    assert publish(store, "c").number == 3
    (store.manifests / "000001.json").delete()
    (store.manifests / "000003.json").delete()
    assert publish(store, "d").number == 4


def test_a_run_that_meets_a_damaged_manifest_remembers_its_number(local):
    publish(local, "a", "b")
    local.work.delete_tree()  # as in a copied output, or one of an earlier release
    (local.manifests / "000002.json").write_bytes(b"{")
    with pytest.raises(CheckFailed, match="delete it"):
        publish(local, "c")
    (local.manifests / "000002.json").delete()
    assert publish(local, "c").number == 3


def publish_owing_an_event(store, key):
    with store.start_run() as run:
        expect_announcement(store, run.id)
        assert run.id not in str(unannounced(store))  # and another run leaves our marker alone
        return run.commit(fill(run, key))


def test_a_version_owes_its_event_until_it_is_announced(store):
    publish(store, "without Prefect")
    lost, last = (publish_owing_an_event(store, key) for key in "ab")
    assert unannounced(store) == [lost, last]
    mark_announced(store, lost)
    assert unannounced(store) == [last]


def test_failed_pruned_and_rolled_back_versions_owe_no_event(local):
    with local.start_run() as failed:
        expect_announcement(local, failed.id)
    publish_owing_an_event(local, "pruned")
    publish(local, "kept")
    prune(local, 1)
    assert unannounced(local) == []
    publish_owing_an_event(local, "rolled back")
    rollback(local)
    assert unannounced(local) == (local.work / "unannounced").names() == []
