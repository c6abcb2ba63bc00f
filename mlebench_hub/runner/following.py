"""Reading what runs print, while they print it. It needs only the group's folder, on any host."""

import logging
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from mlebench_hub.common.locks import is_locked
from mlebench_hub.common.wording import pluralize
from mlebench_hub.errors import DataError, MLEBenchHubError
from mlebench_hub.groups.folder import ATTEMPTS, RunGroup, read_plan, resume_command
from mlebench_hub.groups.known_secrets import blanker_for
from mlebench_hub.groups.logs import ConsoleReader
from mlebench_hub.groups.plan import PlannedRun
from mlebench_hub.groups.records import RunRecord, now
from mlebench_hub.runner.attempts.history import is_being_run
from mlebench_hub.runner.attempts.worker import RETRY_DELAYS
from mlebench_hub.runner.control import select_runs
from mlebench_hub.runner.executors import live_jobs
from mlebench_hub.runner.status import state_of

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
QUEUE_POLL_SECONDS = 15
START_SECONDS = 10  # for which a pending run is awaited although nothing works on its group yet
RETRY_SECONDS = 2 * max(RETRY_DELAYS)


class Output(NamedTuple):
    run: str  # TASK:SEED
    content: bytes | None  # None at the end of an attempt, and empty while there is nothing new


class RunLogs:
    """The output of some runs of a group. Notes on how they ended go to the logger."""

    def __init__(self, group: RunGroup, selector: str | None) -> None:
        plan = read_plan(group)
        chosen = select_runs({group: plan}, [selector or "all"])
        self.runs = [planned for planned in plan.runs if planned.run_id in chosen]
        self._group = group
        self._blanker = blanker_for([group.folder])
        self._jobs: set[str | None] | None = set()  # None if the scheduler does not answer
        self._asked_at = -math.inf

    def read(self, follow: bool) -> Iterator[Output]:
        """With `follow`, it goes on until nothing will run any of them again."""
        if not self.runs:
            log.info("No run has that status.")
        readers = {planned: self._read_run(planned, follow) for planned in self.runs}
        while readers:
            started = time.thread_time()
            for planned, reader in list(readers.items()):
                try:
                    for output in reader:
                        yield output
                        if output.content == b"":
                            break
                    else:
                        del readers[planned]
                except (DataError, OSError) as error:
                    if len(self.runs) == 1:
                        raise
                    log.error("%s", error)
                    del readers[planned]
            if readers:  # thousands of runs must not keep a core busy
                time.sleep(min(max(POLL_SECONDS, 4 * (time.thread_time() - started)), 2))

    def _read_run(self, planned: PlannedRun, follow: bool) -> Iterator[Output]:
        run, name = self._group.run(planned.run_id), f"{planned.task}:{planned.seed}"
        record, began = run.read_record(), time.monotonic()
        attempt, reader = record.attempt, ConsoleReader()
        if earlier := len(record.earlier_attempts):
            attempts = pluralize(earlier, "earlier attempt")
            log.info("%s has %s, in %s.", name, attempts, run.folder / ATTEMPTS)
        if follow and record.status == "pending" and len(self.runs) == 1:
            log.info("%s has not started yet.", name)
        while True:
            goes_on = follow and self._may_go_on(record, time.monotonic() - began)
            for block in reader.read(run, attempt):
                yield Output(name, b"".join(self._blanker.blocks([block])))
            previous, record = record, run.read_record()
            if follow and previous.attempt > attempt and previous.status != "pending":
                yield Output(name, None)
                attempt, reader = attempt + 1, ConsoleReader()
                log.info("%s: attempt %d follows.", name, attempt)
            elif goes_on or (follow and record != previous):
                yield Output(name, b"")
            else:
                break
        yield Output(name, None)
        status, detail = state_of(run, record, None)
        if follow and status == "pending":
            command = resume_command([self._group.folder])
            detail = f"Nothing is going to start it. To go on: {command}"
        note = f"{name}: {status.replace('_', ' ')}. {detail or ''}"
        log.info("%s", self._blanker.message(note.strip()))

    def _may_go_on(self, record: RunRecord, waited: float) -> bool:
        run = self._group.run(record.run_id)
        if is_being_run(run, record):
            return True
        if record.has_result or run.cancel_request.exists():
            return False
        is_pending = record.status == "pending"
        since_end = (now() - record.ended_at).total_seconds() if record.ended_at else math.inf
        is_due = is_pending or (record.status == "engine_fault" and since_end < RETRY_SECONDS)
        # The lock comes first, because it is held until the jobs are submitted.
        if (is_due and is_locked(self._group.lock)) or (is_pending and waited < START_SECONDS):
            return True
        jobs = self._runs_with_jobs(record.run_id)
        return is_due if jobs is None else record.run_id in jobs

    def _runs_with_jobs(self, run_id: str) -> set[str | None] | None:
        """An earlier answer is reused, unless it would end the wait for a new job's run."""
        is_enough = self._jobs is None or run_id in self._jobs
        if time.monotonic() - self._asked_at > (QUEUE_POLL_SECONDS if is_enough else POLL_SECONDS):
            try:
                self._jobs = {job.run_id for job in live_jobs(self._group)}
            except MLEBenchHubError as error:
                if self._jobs is not None:
                    log.warning("Only the records are followed, not the queue. %s", error.message)
                self._jobs = None
            self._asked_at = time.monotonic()
        return self._jobs
