"""Going from one attempt to the next without losing a file. The caller holds the run's lock."""

import logging
import os
import socket
import stat
import time
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import SoftFileLease

from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.files import write_atomically
from mlebench_hub.runner.attempts.kept_files import blank_left_files
from mlebench_hub.runner.groups.group import RECORD, Run
from mlebench_hub.runner.groups.records import EarlierAttempt, RunRecord
from mlebench_hub.runner.sandboxes import find_engine, home
from mlebench_hub.staging import LEASE_SECONDS

log = logging.getLogger(__name__)

ATTEMPTS = "attempts"
KILLED = "The process that watched over it was killed."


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


def is_being_run(run: Run, record: RunRecord) -> bool:
    return record.status == "running" and is_locked(run.lock)


def clear_up_after_kill(run: Run, record: RunRecord) -> RunRecord:
    """Close a record that says `running` though nobody runs it, and stop what still runs."""
    if record.status != "running":
        return record
    if record.worker and record.worker.host == socket.gethostname():
        if record.conditions:
            try:
                find_engine(record.conditions.sandbox).remove_leftovers(record.worker.sandbox_name)
            except MLEBenchHubError as error:
                log.warning("%s may still be running. %s", record.worker.sandbox_name, error)
        scratch = Path(record.worker.scratch)
        if scratch.name == record.worker.sandbox_name:
            home.remove(scratch)
    blank_left_files(run, record)
    record = record.model_copy(update={"status": "interrupted", "detail": KILLED})
    run.write_record(record)
    return record


def begin_next_attempt(run: Run, record: RunRecord) -> RunRecord:
    """A pending record in an empty folder. If we are killed halfway, it is safe to repeat."""
    if record.status != "pending":
        blank_left_files(run, record)  # whoever closed its record may not have known the secrets
        record = _supersede(run, record)
    if record.earlier_attempts:
        archive = run.folder / ATTEMPTS / str(record.earlier_attempts[-1].attempt)
        for entry in run.folder.iterdir():
            if entry.name not in (RECORD, ATTEMPTS) and not entry.name.startswith("."):
                _move(entry, archive)
    return record


def _supersede(run: Run, record: RunRecord) -> RunRecord:
    earlier = record.earlier_attempts
    if record.started_at:  # a run that was cancelled in the queue has used no attempt
        write_atomically(run.folder / ATTEMPTS / str(record.attempt) / RECORD, record.as_bytes())
        brief = EarlierAttempt(attempt=record.attempt, status=record.status, detail=record.detail)
        earlier = [*earlier, brief]
    following = RunRecord(
        run_id=record.run_id,
        task=record.task,
        seed=record.seed,
        attempt=record.attempt + bool(record.started_at),
        earlier_attempts=earlier,
    )
    run.write_record(following)
    return following


def _move(entry: Path, archive: Path) -> None:
    mode = entry.lstat().st_mode
    if stat.S_ISDIR(mode) and not mode & stat.S_IWUSR:
        with suppress(PermissionError):
            entry.chmod(mode | stat.S_IRWXU)  # or it could not be moved
    target = archive / entry.name
    while os.path.lexists(target):
        target = target.with_name(f"{target.name}.later")
    archive.mkdir(parents=True, exist_ok=True)
    entry.rename(target)
