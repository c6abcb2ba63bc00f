"""One attempt at a run: stage the data, start the sandbox, watch the clock, and record it all."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlebench_hub.common.secrets import without_placeholders
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.staging import in_use
from mlebench_hub.errors import UsageError, explain
from mlebench_hub.groups.folder import RunFolder
from mlebench_hub.groups.known_secrets import blanker_for
from mlebench_hub.groups.records import RunRecord, Status, Worker, now
from mlebench_hub.runner.attempts.disk import (
    DiskMonitor,
    cut_outputs_to,
    is_disk_fault,
    release_room,
    reserve_room,
)
from mlebench_hub.runner.attempts.final_submission import (
    DeadlineCopy,
    choose_final_submission,
    set_aside_if_special,
)
from mlebench_hub.runner.attempts.kept_files import blank_kept_files
from mlebench_hub.runner.attempts.launcher import Launch, Launcher
from mlebench_hub.runner.attempts.monitors import Ending, Monitor
from mlebench_hub.runner.attempts.snapshots import Snapshots, Watcher
from mlebench_hub.runner.sandboxes import home
from mlebench_hub.runner.sandboxes.base import EngineFault, Exit, Sandbox

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
ROOM_POLLS = 20
GRACE_WHEN_STOPPED = 3  # Slurm kills a job 30 s after it says TERM
# Slurm and a shutdown signal every process, so the agent may end just before we hear of it.
SIGNAL_DELAY_SECONDS = 1


def grace_seconds(time_limit: float) -> float:
    """Between TERM and KILL."""
    return min(30, max(2, time_limit / 20))


class Attempt:
    """The caller holds the run's lock and its GPUs."""

    def __init__(
        self, launcher: Launcher, run: RunFolder, record: RunRecord, stop: threading.Event
    ) -> None:
        self._launcher = launcher
        self._run = run
        self._record = record
        self._stop = stop
        self._writing = threading.Lock()
        self._secrets: list[str] = []

    def run(self, gpus: Sequence[str]) -> RunRecord:
        name = f"mlebench-{self._run.id[-12:]}-{self._record.attempt}-{secrets.token_hex(2)}"
        scratch = self._scratch_root() / name
        worker = Worker(
            host=socket.gethostname(),
            pid=os.getpid(),
            slurm_job=self._launcher.node.job_id,
            sandbox_name=name,
            scratch=str(scratch),
        )
        self._update_record(status="running", started_at=now(), worker=worker)
        try:
            reserve_room(self._run)
            folder = TaskDir(self._launcher.setup.data_dir, self._record.task)
            with in_use(folder, self._run.id, self._is_stopped):
                ending = self._stopped() if self._is_stopped() else self._launch(scratch, gpus)
        except Exception as error:
            ending = self._failed(error)
        try:
            release_room(self._run)
            set_aside_if_special(self._run)
            blank_kept_files(self._run, self._record, self._secrets, self._retained(scratch))
            self._close_record(ending)
        finally:
            if not self._launcher.setup.retain:
                home.remove(scratch)
        return self._record

    def _retained(self, scratch: Path) -> list[Path]:
        return [scratch / "agent", scratch / "source"] if self._launcher.setup.retain else []

    def _scratch_root(self) -> Path:
        if chosen := self._launcher.placement.scratch_dir:
            return Path(os.path.expandvars(chosen)).expanduser().absolute()
        return self._launcher.node.scratch_root

    def _launch(self, scratch: Path, gpus: Sequence[str]) -> Ending:
        launch = self._launcher.stage_run(self._run, self._record, scratch, gpus, self._is_stopped)
        if launch is None:
            return self._stopped()
        self._update_record(conditions=launch.conditions)
        self._secrets = without_placeholders(launch.spec.secrets)
        return self._supervise(launch)

    def _supervise(self, launch: Launch) -> Ending:
        snapshots, limits = Snapshots(self._run, launch.completeness), launch.conditions.limits
        sandbox = self._launcher.engine.create(launch.spec)
        disk, time_limit = DiskMonitor(sandbox, limits.disk), limits.time_limit_seconds
        grace: float = GRACE_WHEN_STOPPED
        deadline_copy = None
        watcher = Watcher(snapshots, lambda: self._update_record(snapshots=snapshots.kept))
        if launch.models:
            launch.models.start(lambda usage: self._update_record(usage=usage))
        try:
            sandbox.start()
            watcher.start()
            with disk.watching():
                exit, ending = self._wait(sandbox, snapshots, time_limit, [disk, *launch.monitors])
            watcher.done.set()
            elapsed = snapshots.elapsed
            if ending and ending.status in ("out_of_disk", "disk_fault"):
                grace = 0  # it would go on filling the disk
            elif exit is None and ending and ending.is_result:
                deadline_copy = DeadlineCopy.capture(snapshots, min(elapsed, time_limit))
                grace = grace_seconds(time_limit)
        finally:
            watcher.done.set()
            self._stop_sandbox(sandbox, grace)
            watcher.finish()
            release_room(self._run)
            if launch.models:
                launch.models.close()
        self._record = self._record.model_copy(update={"elapsed_seconds": round(elapsed, 1)})
        if ending is None or (exit and self._is_signalled(exit)):
            return self._stopped()
        ending = launch.models.judge(ending, exit, elapsed) if launch.models else ending
        notes = [ending.detail]
        if ending.status == "out_of_disk" and limits.disk:
            notes.append(cut_outputs_to(limits.disk, self._run))
            deadline_copy = DeadlineCopy.capture(snapshots, elapsed)
        if ending.is_result:
            notes.append(self._choose_submission(snapshots, deadline_copy))
        return Ending(
            ending.status, " ".join(filter(None, notes)) or None, exit.code if exit else None
        )

    def _wait(
        self, sandbox: Sandbox, snapshots: Snapshots, time_limit: float, monitors: Sequence[Monitor]
    ) -> tuple[Exit | None, Ending | None]:
        """The exit is None if the agent still runs, and the ending is None if we must stop."""
        exit = None
        while not exit and (left := time_limit - snapshots.elapsed) > 0:
            if self._is_stopped():
                return None, None
            if ending := _first_ending(monitors, has_ended=False):
                return None, ending
            exit = sandbox.wait(min(left, POLL_SECONDS))
        return exit, _first_ending(monitors, has_ended=True) or Ending(_status_of(exit))

    def _stop_sandbox(self, sandbox: Sandbox, grace: float) -> None:
        """A failed clean-up must not cost the run its result."""
        try:
            sandbox.stop(grace)
        except EngineFault as fault:
            log.warning("%s was not cleaned up. %s", self._run.id, fault)

    def _choose_submission(
        self, snapshots: Snapshots, deadline_copy: DeadlineCopy | None
    ) -> str | None:
        try:
            return choose_final_submission(self._run, snapshots, deadline_copy)
        except OSError as error:
            if is_disk_fault(error):
                raise
            return f"Its submission stays as the agent left it. {explain(error).message}"
        finally:
            self._update_record(snapshots=snapshots.kept)

    def _is_signalled(self, exit: Exit) -> bool:
        if exit.code or self._launcher.node.allocation:
            self._stop.wait(SIGNAL_DELAY_SECONDS)
        return self._stop.is_set()

    def _is_stopped(self) -> bool:
        return self._stop.is_set() or self._run.cancel_request.exists()

    def _stopped(self) -> Ending:
        if self._run.cancel_request.exists():
            return Ending("cancelled")
        return Ending("interrupted", "It was stopped by a signal, such as Ctrl-C or preemption.")

    def _failed(self, error: Exception) -> Ending:
        if isinstance(error, EngineFault) and self._is_signalled(Exit(1)):
            return self._stopped()
        is_fault = isinstance(error, EngineFault) or self._record.conditions is not None
        is_fault &= not isinstance(error, UsageError)
        # An engine's error message may quote what it was given.
        message = blanker_for([self._run.folder]).message(str(explain(error)))
        if is_disk_fault(error):
            return Ending("disk_fault", message)
        return Ending("engine_fault" if is_fault else "not_started", message)

    def _close_record(self, ending: Ending) -> None:
        """On a full disk, wait until the run that fills it has been stopped and has made room."""
        for _ in range(ROOM_POLLS):
            with suppress(OSError):
                return self._update_record(**asdict(ending), ended_at=now())
            time.sleep(POLL_SECONDS)
        return self._update_record()

    def _update_record(self, **changes: Any) -> None:
        with self._writing:
            self._record = self._record.model_copy(update=changes)
            self._run.write_record(self._record)


def _first_ending(monitors: Sequence[Monitor], has_ended: bool) -> Ending | None:
    return next(filter(None, (monitor(has_ended) for monitor in monitors)), None)


def _status_of(exit: Exit | None) -> Status:
    if exit is None:
        return "timed_out"
    return "out_of_memory" if exit.out_of_memory else "crashed" if exit.code else "finished"
