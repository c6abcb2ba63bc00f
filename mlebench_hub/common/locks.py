"""Locks that are leases in files, because `flock` is often missing or fake on shared disks."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import psutil
from filelock import SoftFileLease, Timeout

log = logging.getLogger(__name__)

LEASE_SECONDS = 120


@contextmanager
def exclusive(lock_file: Path) -> Iterator[None]:
    """Hold a lock, waiting for it as long as necessary.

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
        _mark_if_abandoned(Path(lease.lock_file))
        return False
    return True


def _mark_if_abandoned(lock_file: Path) -> None:
    """Have filelock reclaim the two kinds of dead lock that it mistakes for live ones.

    One is the empty file of a process that was killed before it wrote its id. The other names a
    killed process that nobody has reaped. filelock reclaims a malformed record within seconds.
    """
    with (
        suppress(FileNotFoundError, PermissionError),
        open(os.open(lock_file, os.O_WRONLY | os.O_APPEND), "wb") as record,
    ):
        if os.fstat(record.fileno()).st_size == 0:
            record.write(b"\n")  # harmless if the holder is alive and writes its id after all
        elif _holder_state(lock_file) == "zombie":
            # Not for "gone", which a live holder can seem from another PID namespace or clock.
            record.write(b"abandoned\n")


def is_locked(lock_file: Path) -> bool:
    return _holder_state(lock_file) == "alive"


def _holder_state(lock_file: Path) -> Literal["alive", "zombie", "gone"]:
    """A holder on another host can only be judged by its heartbeat."""
    try:
        owner, heartbeat = SoftFileLease(lock_file).owner, lock_file.stat().st_mtime
        if owner is None or owner.hostname.partition("?pidns")[0] != socket.gethostname():
            return "alive" if time.time() - heartbeat < LEASE_SECONDS else "gone"
        process = psutil.Process(owner.pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return "zombie"
        # Process ids are reused, so a much younger process is not the holder.
        return "alive" if process.create_time() < heartbeat + LEASE_SECONDS else "gone"
    except (PermissionError, psutil.AccessDenied):
        return "alive"
    except (FileNotFoundError, psutil.NoSuchProcess):
        return "gone"
