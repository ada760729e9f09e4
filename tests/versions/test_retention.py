import shutil

import pytest

from lvqfro.errors import InputError
from lvqfro.outputs import leases
from lvqfro.versions import Store, prune, rollback, verify
from tests.versions.publishing import fill, leftovers, publish, served


def test_pruning_keeps_the_newest(store):
    publish(store, "a", "b", "c")
    before = store.root.files()
    assert prune(store, 2, dry_run=True) == [1]
    assert prune(store, 9) == []
    assert store.root.files() == before
    assert prune(store, 2) == [1]
    assert (store.numbers(), leftovers(store)) == ([2, 3], [])
    assert len({*(store.root / "runs").names()} - {"index.html"}) == 2
    with pytest.raises(InputError, match="at least 1"):
        prune(store, 0)


def test_pruning_a_mistyped_output_creates_nothing(local):
    with pytest.raises(InputError, match="no versions"):
        prune(local, 1)
    assert not local.root.path.exists()


def test_pruning_spares_users_files_and_runs_in_progress(store):
    notes = publish(store, "a").folder / "data/notes.txt"
    notes.write_bytes(b"mine")
    publish(store, "b")
    with store.start_run() as run:
        manifest = fill(run, "c")
        assert prune(store, 1) == [1]
        assert verify(run.commit(manifest)) == []
        assert prune(store, 1) == [2]
    assert [str(store.root / path) for path in leftovers(store)] == [str(notes)]


def test_an_interrupted_pruning_is_finished_by_the_next_run(store, interrupt):
    def stop(_):
        raise KeyboardInterrupt

    publish(store, "a", "b")
    interrupt(store, "delete", "part-1", stop)
    with pytest.raises(KeyboardInterrupt):
        prune(store, 1)
    assert store.numbers() == [2]
    assert leftovers(store) != []
    publish(store, "c")
    assert leftovers(store) == []


def test_a_slow_commit_does_not_reuse_a_pruned_number(store, interrupt):
    def overtake(write):
        publish(store, "b", "c")
        prune(store, 1)
        return write()

    publish(store, "a")
    interrupt(store, "write_if_absent", "/versions/", overtake)
    assert publish(store, "slow").number == 4
    assert served(store) == "slow"


def test_pruning_spares_the_folder_of_a_rollback_under_way(store, interrupt):
    publish(store, "a", "b")
    interrupt(store, "write_if_absent", "/versions/", lambda go: prune(store, 1) and go())
    assert verify(rollback(store)) == []
    assert prune(store, 1) == [2]
    assert (served(store), leftovers(store)) == ("a", [])


def test_a_rollback_that_pruning_beat_fails(store, interrupt):
    publish(store, "a", "b")
    interrupt(store, "write_if_absent", ".claim", lambda go: prune(store, 1) and go())
    with pytest.raises(InputError, match="no version 1"):
        rollback(store)
    assert store.numbers() == [2]


def test_a_folder_whose_manifest_was_deleted_stays(store, monkeypatch):
    monkeypatch.setattr(leases, "DEAD_AFTER_SECONDS", -60)
    first = publish(store, "a")
    publish(store, "b", "c")
    (store.manifests / "000001.json").delete()
    publish(store, "d")
    prune(store, 1)
    assert verify(first) == []


def as_if_killed(store, copy):
    """A copy of an output with a run in progress is what a kill at that moment leaves."""
    shutil.copytree(store.root.path, copy, symlinks=True)
    return Store(copy)


def test_a_dead_runs_remains_go_and_a_living_runs_stay(local, tmp_path):
    with local.start_run() as run:
        fill(run)
        remains = leftovers(local)
        killed = as_if_killed(local, tmp_path / "killed")
        publish(local, "a")
        assert leftovers(local) == leftovers(killed) == remains != []
    publish(killed, "a")
    assert leftovers(killed) == leases.lease_folder(killed).names() == []


def test_a_run_killed_after_its_commit_keeps_its_folder_without_a_manifest(local, tmp_path):
    with local.start_run() as run:
        version = run.commit(fill(run))
        killed = as_if_killed(local, tmp_path / "killed")
    (killed.manifests / "000001.json").delete()
    publish(killed, "a")
    kept = [f"{version.manifest.folder}/{name}" for name in version.manifest.files]
    assert leftovers(killed) == kept


@pytest.mark.parametrize("damaged", [False, True])
def test_a_run_killed_within_its_commit_keeps_its_folder(local, tmp_path, interrupt, damaged):
    killed = Store(tmp_path / "killed")
    interrupt(
        local,
        "write_if_absent",
        "/versions/",
        lambda go: go() and as_if_killed(local, killed.root.path),
    )
    version = publish(local, "a")
    if damaged:
        (killed.manifests / "000002.json").write_bytes(
            version.manifest.model_copy(update={"version": 2, "folder": "runs/other"})
            .model_dump_json()
            .encode()
        )
        (killed.manifests / "000001.json").write_bytes(b"{")
    publish(killed, "b")
    assert len((killed.root / version.manifest.folder).files()) == len(version.manifest.files)


def test_old_drafts_of_manifests_go(local, monkeypatch):
    draft = local.manifests / f".{'0' * 32}.draft"
    draft.write_bytes(b"{")
    publish(local, "a")
    assert draft.is_file()
    monkeypatch.setattr(leases, "DEAD_AFTER_SECONDS", -60)
    publish(local, "b")
    assert local.manifests.names() == ["000001.json", "000002.json"]
