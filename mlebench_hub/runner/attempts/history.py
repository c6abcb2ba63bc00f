"""Going from one attempt to the next without losing a file. The caller holds the run's lock."""

import logging
import os
import socket
import stat
from contextlib import suppress
from pathlib import Path

from mlebench_hub.common.files import write_atomically
from mlebench_hub.common.locks import is_locked
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.groups.folder import ATTEMPTS, RECORD, RUN_PAGE, RunFolder
from mlebench_hub.groups.model_log import latest_usage
from mlebench_hub.groups.records import EarlierAttempt, RunRecord
from mlebench_hub.runner.attempts.disk import release_room
from mlebench_hub.runner.attempts.kept_files import blank_left_files
from mlebench_hub.runner.sandboxes import find_engine, home

log = logging.getLogger(__name__)

KILLED = "The process that watched over it was killed."


def is_being_run(run: RunFolder, record: RunRecord) -> bool:
    return record.status == "running" and is_locked(run.lock)


def recover_killed_run(run: RunFolder, record: RunRecord) -> RunRecord:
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
    release_room(run)
    blank_left_files(run, record)
    usage = record.usage and latest_usage(run.folder, record.usage)
    record = record.model_copy(update={"status": "interrupted", "detail": KILLED, "usage": usage})
    run.write_record(record)
    return record


def begin_next_attempt(run: RunFolder, record: RunRecord) -> RunRecord:
    """A pending record in an empty folder. If we are killed halfway, it is safe to repeat."""
    (run.folder / RUN_PAGE).unlink(missing_ok=True)  # or it would pass for the new attempt's
    if record.status != "pending":
        blank_left_files(run, record)  # whoever closed its record may not have known the secrets
        record = _supersede(run, record)
    if record.earlier_attempts:
        archive = run.folder / ATTEMPTS / str(record.earlier_attempts[-1].attempt)
        for entry in run.folder.iterdir():
            if entry.name not in (RECORD, ATTEMPTS) and not entry.name.startswith("."):
                _move(entry, archive)
    return record


def _supersede(run: RunFolder, record: RunRecord) -> RunRecord:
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
