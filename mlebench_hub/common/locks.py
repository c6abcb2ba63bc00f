"""Locks that are leases in files, because shared disks often lack `flock`."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import SoftFileLease, Timeout

log = logging.getLogger(__name__)

LEASE_SECONDS = 120


@contextmanager
def exclusive(lock_file: Path) -> Iterator[None]:
    """Hold a lock that needs no `flock`, which shared disks often lack or only pretend to have.

    A dead holder's lock is taken at once on the same host, and after the lease on another.
    """
    lease = file_lease(lock_file)
    if not _acquire_within(1, lease):
        log.info("Waiting for another process, which holds %s.", lock_file)
        while not _acquire_within(5, lease):
            pass
    try:
        yield
    finally:
        lease.release()


def file_lease(lock_file: Path) -> SoftFileLease:
    return SoftFileLease(lock_file, lease_duration=LEASE_SECONDS, poll_interval=0.1)


def _acquire_within(seconds: float, lease: SoftFileLease) -> bool:
    try:
        lease.acquire(timeout=seconds)
    except Timeout:
        _spoil_if_abandoned(lease)
        return False
    return True


def _spoil_if_abandoned(lease: SoftFileLease) -> None:
    """Have filelock reclaim the two kinds of dead lock that it takes for live ones.

    One is the empty file of a process that was killed before it could sign; the other names a
    killed process that nobody has reaped. A malformed record is reclaimed within seconds.
    """
    with (
        suppress(FileNotFoundError, PermissionError, ProcessLookupError),
        open(os.open(lease.lock_file, os.O_WRONLY | os.O_APPEND), "wb") as record,
    ):
        if os.fstat(record.fileno()).st_size == 0:
            record.write(b"\n")  # harmless, should the owner be alive and sign after all
        elif (owner := lease.owner) and _is_zombie(owner.pid, owner.hostname):
            record.write(b"abandoned\n")


def _is_zombie(pid: int, host: str) -> bool:
    is_here = host.partition("?pidns")[0] == socket.gethostname()
    return is_here and "State:\tZ" in Path(f"/proc/{pid}/status").read_text(errors="replace")


def is_locked(lock_file: Path) -> bool:
    """Whether a lock's holder lives. Of one on another host, only its heartbeat can tell."""
    try:
        owner, beat = SoftFileLease(lock_file).owner, lock_file.stat().st_mtime
        if owner is None or owner.hostname.partition("?pidns")[0] != socket.gethostname():
            return time.time() - beat < LEASE_SECONDS
        process = psutil.Process(owner.pid)
        is_the_same = process.create_time() < beat + LEASE_SECONDS  # ids are used again
        return is_the_same and process.status() != psutil.STATUS_ZOMBIE
    except (PermissionError, psutil.AccessDenied):
        return True
    except (FileNotFoundError, psutil.NoSuchProcess):
        return False
