import itertools
import os
import signal
import socket
import sys
import threading

import pytest

from mlebench_hub.common import locks
from mlebench_hub.datadir import staging
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.errors import DataError
from support.installs import (
    die,
    die_before_change,
    exit_code_of,
    files_of,
    in_child,
    install,
    lay_out,
)
from support.preparing import contents_of, make_read_only, names_in, put, small_disk

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def folder(data_dir):
    return TaskDir(data_dir, "task")


@pytest.mark.parametrize("sides", [("public", "private"), ("private",), ("public",)], ids="+".join)
@pytest.mark.parametrize("earlier", ["none", "folder", "link"])
def test_a_kill_at_any_step_leaves_the_old_tree_or_the_new(sides, earlier, tmp_path):
    old = {} if earlier == "none" else {**files_of(b"old"), "notes.txt": b"the user's"}
    new = old | files_of(b"new", sides)

    def tree_in(folder):
        root = folder.prepared.root
        return {name: (root / name).read_bytes() for name in new if (root / name).exists()}

    seen = []
    for step in itertools.count():
        folder = TaskDir(tmp_path / str(step), "task")
        lay_out(folder.data_dir / "linked" if earlier == "link" else folder.prepared.root, old)
        if earlier == "link":
            folder.root.mkdir()
            folder.prepared.root.symlink_to("../linked")

        def doomed(folder=folder, step=step):
            die_before_change(step)
            install(folder, files_of(b"new", sides))

        code = exit_code_of(in_child(doomed))
        assert code in (0, -signal.SIGKILL)
        assert tree_in(folder) in (old, new) or not folder.prepared.root.exists()
        with staging.locked(folder):
            seen.append(tree_in(folder))
        assert set(names_in(folder.root)) <= {"prepared"}
        if earlier == "link":
            assert contents_of(folder.data_dir / "linked") == old
        if code == 0:
            break

    assert [tree for tree, _ in itertools.groupby(seen)] == [old, new]


def test_a_new_side_drops_the_old_sides_files(folder):
    install(folder, {**files_of(b"old"), "public.packed/shard": b"old"})

    install(folder, files_of(b"new", ["public"]))

    assert contents_of(folder.prepared.root) == files_of(b"old") | files_of(b"new", ["public"])


def hold_and_die(folder):
    with staging.locked(folder):
        die()


def is_free_within(seconds, folder):
    """Whether the lock can be had long before its lease is over."""

    def take():
        with staging.locked(folder):
            pass

    taker = threading.Thread(target=take, daemon=True)
    taker.start()
    taker.join(seconds)
    return not taker.is_alive()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_lock_of_a_killed_process_that_nobody_reaped_is_taken(folder):
    pid = in_child(lambda: hold_and_die(folder))
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)

    assert not locks.is_locked(folder.root / ".lock")
    assert is_free_within(locks.LEASE_SECONDS / 2, folder)
    assert exit_code_of(pid) == -signal.SIGKILL


def test_a_lock_counts_as_held_until_it_is_released(folder):
    with staging.locked(folder):
        assert locks.is_locked(folder.root / ".lock")
    assert not locks.is_locked(folder.root / ".lock")


def test_a_lock_that_its_maker_never_signed_is_taken(folder):
    put(folder.root / ".lock", b"")

    assert is_free_within(locks.LEASE_SECONDS / 2, folder)


def test_a_lock_from_another_host_is_taken_after_its_lease(folder, monkeypatch, caplog):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.5)
    caplog.set_level("INFO", "mlebench_hub")
    exit_code_of(in_child(lambda: hold_and_die(folder)))
    lock = folder.root / ".lock"
    lock.write_text(lock.read_text().replace(f"host={socket.gethostname()}", "host=elsewhere"))

    assert is_free_within(60, folder)
    assert "Waiting for another process" in caplog.text


def test_a_holder_that_lost_its_lease_does_not_install(folder, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.5)

    def stall():
        with staging.locked(folder), staging.scratch_in(folder) as scratch:
            os.kill(os.getpid(), signal.SIGSTOP)
            with pytest.raises(DataError, match="took over"):
                staging.install(lay_out(scratch / "tree", files_of(b"late")), folder)

    pid = in_child(stall)
    os.waitpid(pid, os.WUNTRACED)
    try:
        install(folder, files_of(b"new"))
    finally:
        os.kill(pid, signal.SIGCONT)

    assert exit_code_of(pid) == 0
    assert contents_of(folder.root) == {f"prepared/{name}": b"new" for name in files_of(b"")}


def test_tidying_leaves_a_live_holders_work(folder):
    with staging.locked(folder), staging.scratch_in(folder) as scratch:
        assert exit_code_of(in_child(lambda: staging.clean_up(folder))) == 0

        assert scratch.exists()
        assert scratch.stat().st_mode & 0o077 == 0


def test_a_read_only_tree_is_refused_before_anything_moves(folder):
    install(folder, files_of(b"old"))
    with small_disk(folder.prepared.side("public"), "size=1m") as side:
        make_read_only(side)
        with pytest.raises(DataError, match="read-only"):
            install(folder, files_of(b"new", ["private"]))

    assert names_in(folder.root) == ["prepared"]
    assert contents_of(folder.prepared.root) == files_of(b"old")
