"""Running a group's runs in this process, with retries and signals."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from mlebench_hub.common.locks import exclusive
from mlebench_hub.common.quantities import format_duration
from mlebench_hub.errors import explain
from mlebench_hub.groups.folder import RunFolder, RunGroup, update_metadata
from mlebench_hub.groups.logs import CONSOLE_LOG
from mlebench_hub.groups.plan import Plan
from mlebench_hub.groups.records import FAULTS, RunRecord, now
from mlebench_hub.runner.attempts.attempt import Attempt
from mlebench_hub.runner.attempts.history import begin_next_attempt, recover_killed_run
from mlebench_hub.runner.attempts.launcher import Launcher, Node
from mlebench_hub.runner.attempts.monitors import Ending

log = logging.getLogger(__name__)

RETRY_DELAYS = (1, 10)  # seconds before the second and the third try
TRUST_SECONDS = 5  # a model that has just come back is not asked again

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Worker:
    """Runs the runs of one group, in the threads that call it."""

    def __init__(
        self, group: RunGroup, plan: Plan, node: Node, stop: threading.Event, is_in_sweep: bool
    ) -> None:
        self.patience = plan.setup.model_patience
        self._group = group
        self._plan = plan
        self._launcher = Launcher(plan, node)
        self._stop = stop
        self._is_in_sweep = is_in_sweep
        self._trusted_until = 0.0

    def wait_for_models(self, is_stopped: Callable[[], bool]) -> Ending | None:
        """A job of a sweep does not wait, since it holds GPUs that the other groups can use."""
        gate, is_job = self._launcher.model_gate, self._launcher.node.job_id is not None
        try:
            fault = gate.check() if is_job and self._is_in_sweep else gate.wait(is_stopped)
        except Exception as error:
            return Ending("not_started", str(explain(error)))
        self._trusted_until = 0 if fault else time.monotonic() + TRUST_SECONDS
        return fault

    def give_up(self, run: RunFolder, fault: Ending) -> None:
        """Record why the run was not started. That needs no GPU."""
        try:
            with exclusive(run.lock):
                record = recover_killed_run(run, run.read_record())
                if record.has_result or run.cancel_request.exists():
                    return
                changes = asdict(fault) | {"started_at": now(), "ended_at": now()}
                run.write_record(
                    record := begin_next_attempt(run, record).model_copy(update=changes)
                )
            _log_ending(self._name(record), run, record)
        except Exception as error:
            log.error("%s: %s", run.id, explain(error))

    def run_with_retries(self, run: RunFolder) -> bool:
        """False if the run must first wait for a model. Whatever goes wrong, the others go on."""
        try:
            if not self._are_models_up():
                return False
            for pause in (0, *RETRY_DELAYS):
                record = None if self._stop.wait(pause) else self._try_once(run)
                if record is None or record.status != "engine_fault":
                    break
        except Exception as error:
            log.error("%s: %s", run.id, explain(error))
        return True

    def _are_models_up(self) -> bool:
        """In a sweep we ask before each run, so that GPUs go to the groups that can use them."""
        gate = self._launcher.model_gate
        if gate.is_open and self._is_in_sweep and time.monotonic() > self._trusted_until:
            gate.check()
        return gate.is_open

    def _try_once(self, run: RunFolder) -> RunRecord | None:
        if run.cancel_request.exists():
            return None
        with self._launcher.node.lease_gpus(self._stop) as gpus, exclusive(run.lock):
            record = recover_killed_run(run, run.read_record())
            if gpus is None or record.has_result or run.cancel_request.exists():
                return None
            record = begin_next_attempt(run, record)
            where = f" on GPU {','.join(gpus)}" if gpus else ""
            log.info("%s: started%s.", self._name(record), where)
            record = Attempt(self._launcher, run, record, self._stop).run(gpus)
        _log_ending(self._name(record), run, record)
        update_metadata(self._group, self._plan, {run.id: record.is_success})
        return record

    def _name(self, record: RunRecord) -> str:
        group = f"{self._group.label}, " if self._is_in_sweep else ""
        attempt = f", attempt {record.attempt}" if record.attempt > 1 else ""
        return f"{group}{record.task}, seed {record.seed}{attempt}"


def _log_ending(name: str, run: RunFolder, record: RunRecord) -> None:
    message = f"{name}: {record.status.replace('_', ' ')}"
    if record.elapsed_seconds is not None:
        message += f" after {format_duration(record.elapsed_seconds)}"
    if record.status == "crashed":
        message += f", with exit code {record.exit_code}; see {run.folder / CONSOLE_LOG}"
    is_fault = record.status in (*FAULTS, "not_started")
    log.log(
        logging.ERROR if is_fault else logging.INFO, f"{message}. {record.detail or ''}".strip()
    )


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """An event that each of those signals sets. A second one cannot interrupt the clean-up."""
    stop = threading.Event()
    received: list[bool] = []

    def request_stop(*_: object) -> None:
        if not received:  # a handler can interrupt a handler, which may hold the event's lock
            received.append(True)
            stop.set()

    is_main = threading.current_thread() is threading.main_thread()
    earlier = {
        number: signal.signal(number, request_stop)
        for number in (SIGNALS if is_main else ())
        if not (number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN)  # nohup
    }
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
