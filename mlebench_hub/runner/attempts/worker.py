"""Running a group's runs in this process, with threads, retries and signals."""

import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from mlebench_hub.common.locks import exclusive
from mlebench_hub.common.quantities import format_duration
from mlebench_hub.errors import explain
from mlebench_hub.groups.folder import RunFolder, RunGroup, update_metadata
from mlebench_hub.groups.logs import CONSOLE_LOG
from mlebench_hub.groups.plan import Plan
from mlebench_hub.groups.records import FAULTS, RunRecord
from mlebench_hub.runner.attempts.attempt import Attempt
from mlebench_hub.runner.attempts.history import begin_next_attempt, recover_killed_run
from mlebench_hub.runner.attempts.launcher import Launcher, Node

log = logging.getLogger(__name__)

RETRY_DELAYS = (1, 10)  # seconds before the second and the third try

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_all(
    group: RunGroup, plan: Plan, runs: Sequence[RunFolder], node: Node, workers: int
) -> bool:
    """Returns False if a signal stopped it. Either way, no sandbox is left."""
    with stop_on_signals() as stop, ThreadPoolExecutor(workers) as pool:
        worker = _Worker(group, plan, node, stop)
        list(pool.map(worker.run_with_retries, runs))
    return not stop.is_set()


class _Worker:
    def __init__(self, group: RunGroup, plan: Plan, node: Node, stop: threading.Event) -> None:
        self._group = group
        self._plan = plan
        self._launcher = Launcher(plan, node)
        self._stop = stop

    def run_with_retries(self, run: RunFolder) -> None:
        """Whatever goes wrong with one run, the others go on."""
        try:
            for pause in (0, *RETRY_DELAYS):
                record = None if self._stop.wait(pause) else self._try_once(run)
                if record is None or record.status != "engine_fault":
                    return
        except Exception as error:
            log.error("%s: %s", run.id, explain(error))

    def _try_once(self, run: RunFolder) -> RunRecord | None:
        if run.cancel_request.exists():
            return None
        with self._launcher.node.lease_gpus(self._stop) as gpus, exclusive(run.lock):
            record = recover_killed_run(run, run.read_record())
            if gpus is None or record.has_result or run.cancel_request.exists():
                return None
            record = begin_next_attempt(run, record)
            log.info("%s: started%s.", _name(record), f" on GPU {','.join(gpus)}" if gpus else "")
            record = Attempt(self._launcher, run, record, self._stop).run(gpus)
        _log_ending(run, record)
        update_metadata(self._group, self._plan, {run.id: record.is_success})
        return record


def _name(record: RunRecord) -> str:
    attempt = f", attempt {record.attempt}" if record.attempt > 1 else ""
    return f"{record.task}, seed {record.seed}{attempt}"


def _log_ending(run: RunFolder, record: RunRecord) -> None:
    message = f"{_name(record)}: {record.status.replace('_', ' ')}"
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
