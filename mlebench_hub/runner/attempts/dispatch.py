"""One queue for the runs of several groups, in this process."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, NamedTuple

from mlebench_hub.groups.folder import RunFolder, RunGroup
from mlebench_hub.runner.attempts.launcher import Node
from mlebench_hub.runner.attempts.model_watch import MAX_RETRY_SECONDS
from mlebench_hub.runner.attempts.monitors import Ending
from mlebench_hub.runner.attempts.work import GroupWork, in_turns
from mlebench_hub.runner.attempts.worker import Worker, stop_on_signals

POLL_SECONDS = 0.5

Report = Callable[[RunGroup], object]


class Share(NamedTuple):
    """A group's part in the queue."""

    work: GroupWork
    node: Node
    workers: int  # the most runs that it allows at a time


def run_all(shares: Sequence[Share], report: Report, is_in_sweep: bool) -> bool:
    """Returns False if a signal stopped it. Either way, no sandbox is left."""
    with stop_on_signals() as stop:
        unreported = _Dispatcher(shares, report, is_in_sweep, stop).run()
    if stop.is_set():
        return False
    for group in unreported:  # here, Ctrl-C can interrupt the grading
        report(group)
    return True


class _Dispatcher:
    """Only the calling thread changes its state, in the callbacks of the jobs that have ended."""

    def __init__(
        self, shares: Sequence[Share], report: Report, is_in_sweep: bool, stop: threading.Event
    ) -> None:
        self._report = report
        self._stop = stop
        self._shares = {share.work.group: share for share in shares}
        self._workers = {
            group: Worker(group, share.work.plan, share.node, stop, is_in_sweep)
            for group, share in self._shares.items()
        }
        self._queues: dict[RunGroup, deque[RunFolder]] = {group: deque() for group in self._shares}
        self._turns: dict[RunFolder, int] = {}
        for turn, (group, run) in enumerate(in_turns([share.work for share in shares])):
            self._queues[group].append(run)
            self._turns[run] = turn
        self._limit = max(share.workers for share in shares)
        self._running: Counter[RunGroup] = Counter()
        self._held: set[RunGroup] = set()  # their models are down
        self._jobs: dict[Future[Any], Callable[[Any], object]] = {}
        self._threads = ThreadPoolExecutor(self._limit + len(shares))
        self._reporter = ThreadPoolExecutor(1)

    def run(self) -> list[RunGroup]:
        """Returns the groups that ended last, whose reports are still to be written."""
        unreported = list(self._shares)
        try:
            while not self._stop.is_set():
                self._start_runs()
                ended = list(filter(self._has_ended, unreported))
                for group in ended if ended != unreported else ():
                    unreported.remove(group)
                    job = self._reporter.submit(self._report, group)
                    self._jobs[job] = partial(self._after_report, group)
                if not self._jobs:
                    break
                for job in wait(self._jobs, POLL_SECONDS, FIRST_COMPLETED).done:
                    self._jobs.pop(job)(job.result())
        except BaseException:
            self._stop.set()
            raise
        finally:
            self._reporter.shutdown(cancel_futures=True)
            self._threads.shutdown()
        return unreported

    def _start_runs(self) -> None:
        for queue in self._queues.values():
            while queue and queue[0].cancel_request.exists():
                queue.popleft()
        while self._running.total() < self._limit and (ready := self._ready()):
            group = min(ready, key=lambda group: self._turns[self._queues[group][0]])
            run = self._queues[group].popleft()
            self._running[group] += 1
            job = self._threads.submit(self._workers[group].run_with_retries, run)
            self._jobs[job] = partial(self._after_run, group, run)

    def _waiting(self) -> list[RunGroup]:
        return [group for group, queue in self._queues.items() if queue and group not in self._held]

    def _ready(self) -> list[RunGroup]:
        return [one for one in self._waiting() if self._running[one] < self._shares[one].workers]

    def _has_ended(self, group: RunGroup) -> bool:
        return not (self._queues[group] or self._running[group] or group in self._held)

    def _after_run(self, group: RunGroup, run: RunFolder, was_tried: bool) -> None:
        self._running[group] -= 1
        if was_tried:
            return
        self._queues[group] = deque(
            sorted([run, *self._queues[group]], key=self._turns.__getitem__)
        )
        if group not in self._held:
            self._held.add(group)
            job = self._threads.submit(self._wait_for_models, group)
            self._jobs[job] = partial(self._after_waiting, group)

    def _wait_for_models(self, group: RunGroup) -> Ending | None:
        """Beyond its patience, a group keeps its runs for as long as other groups have a queue."""

        def is_stopped() -> bool:
            return self._stop.is_set() or not self._queues[group]

        worker = self._workers[group]
        while (fault := worker.wait_for_models(is_stopped)) and self._waiting():
            retry_at = time.monotonic() + min(MAX_RETRY_SECONDS, worker.patience)
            while time.monotonic() < retry_at and self._waiting():
                if self._stop.wait(POLL_SECONDS) or is_stopped():
                    return None
        return fault

    def _after_waiting(self, group: RunGroup, fault: Ending | None) -> None:
        self._held.remove(group)
        while fault and self._queues[group]:
            self._workers[group].give_up(self._queues[group].popleft(), fault)

    def _after_report(self, group: RunGroup, _: object) -> None:
        self._shares[group].work.unlock()
