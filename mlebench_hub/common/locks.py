"""Locks that are leases in files, because `flock` is often missing or fake on shared disks."""

import logging
import os
import socket
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import psutil
from filelock import SoftFileLease, Timeout

from mlebench_hub.common.permissions import group_rights

log = logging.getLogger(__name__)

LEASE_SECONDS = 120
_FIRST_PID_NAMESPACE = 0xEFFFFFFC  # filelock names any other one after the host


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
    """Other users must be able to read who holds it, whatever the holder's umask is."""
    rights = group_rights(lock_file.parent) if lock_file.parent.is_dir() else 0
    mode = 0o644 | rights & stat.S_IWGRP
    return SoftFileLease(lock_file, lease_duration=LEASE_SECONDS, poll_interval=0.1, mode=mode)


def _acquire_within(seconds: float, lease: SoftFileLease) -> bool:
    try:
        lease.acquire(timeout=seconds)
    except Timeout:
        _mark_if_abandoned(Path(lease.lock_file))
        return False
    return True


def _mark_if_abandoned(lock_file: Path) -> None:
    """Have filelock reclaim the kinds of dead lock that it mistakes for live ones.

    One is the empty file of a process that was killed before it wrote its id. The other names a
    killed process that nobody has reaped. filelock reclaims a malformed record within seconds.
    """
    with suppress(FileNotFoundError, PermissionError):
        if not os.access(lock_file, os.R_OK) and _holder_state(lock_file) == "gone":
            lock_file.unlink()  # filelock waits for ever for a lock that it cannot read
        with open(os.open(lock_file, os.O_WRONLY | os.O_APPEND), "wb") as record:
            if os.fstat(record.fileno()).st_size == 0:
                record.write(b"\n")  # harmless if the holder is alive and writes its id after all
            elif _holder_state(lock_file) == "zombie":
                # Not for "gone", which a live holder can seem by another clock.
                record.write(b"abandoned\n")


def is_locked(lock_file: Path) -> bool:
    return _holder_state(lock_file) == "alive"


def _holder_state(lock_file: Path) -> Literal["alive", "zombie", "gone"]:
    """A holder whose process we cannot see, as on another host, is judged by its heartbeat."""
    try:
        heartbeat = lock_file.stat().st_mtime
        with suppress(PermissionError, psutil.AccessDenied):
            owner = SoftFileLease(lock_file).owner
            if owner and _shares_our_process_ids(owner.hostname):
                return _process_state(owner.pid, heartbeat)
    except PermissionError:
        return "alive"
    except (FileNotFoundError, NotADirectoryError):
        return "gone"
    return "alive" if time.time() - heartbeat < LEASE_SECONDS else "gone"


def _shares_our_process_ids(hostname: str) -> bool:
    host, _, namespace = hostname.partition("?pidns-")
    link = Path("/proc/self/ns/pid")
    ours = link.stat().st_ino if link.exists() else _FIRST_PID_NAMESPACE
    return (
        host == socket.gethostname() and (namespace or f"{_FIRST_PID_NAMESPACE:x}") == f"{ours:x}"
    )


def _process_state(pid: int, heartbeat: float) -> Literal["alive", "zombie", "gone"]:
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return "zombie"
        # Process ids are reused, so a much younger process is not the holder.
        return "alive" if process.create_time() < heartbeat + LEASE_SECONDS else "gone"
    except psutil.NoSuchProcess:
        with suppress(ProcessLookupError):
            os.kill(pid, 0)  # raises PermissionError if /proc only hides other users' processes
        return "gone"
