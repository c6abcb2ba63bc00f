"""Running one step on many tasks, so that a failure stops only its own task."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from mlebench_hub.catalog import Task
from mlebench_hub.errors import explain

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """The result of preparing, verifying, pushing or pulling one task.

    Attributes:
        task: The task's id.
        status: "done"; "skipped" if there was nothing to do; "planned" in a dry run; "submitted"
            if a Slurm job will do the work; or "failed".
        message: What happened. After a failure, it gives the cause and what to do next.
        warnings: Problems that did not stop the work.
        files: The number of files concerned, if it is known.
        size: Their size in bytes, if it is known.
        download_size: The bytes that a pull fetched, or in a dry run would fetch.
        needed_space: The bytes of disk space that a pull would need at its peak, in a dry run.
        free_space: The bytes that are free on that disk, if it tells.
    """

    task: str
    status: Literal["done", "skipped", "planned", "submitted", "failed"]
    message: str
    warnings: tuple[str, ...] = ()
    files: int | None = None
    size: int | None = None
    download_size: int | None = None
    needed_space: int | None = None
    free_space: int | None = None

    @property
    def ok(self) -> bool:
        """Whether the status is anything but "failed"."""
        return self.status != "failed"


def for_each_task(step: Callable[[Task], Outcome], tasks: Iterable[Task]) -> list[Outcome]:
    """Run a step on each task, and log each outcome as soon as it is known."""
    outcomes = []
    for task in tasks:
        try:
            outcome = step(task)
        except Exception as error:
            outcome = Outcome(task.id, "failed", str(explain(error)))
        for warning in outcome.warnings:
            log.warning("%s: %s", task.id, warning)
        level = logging.INFO if outcome.ok else logging.ERROR
        log.log(level, "%s: %s", task.id, outcome.message)
        outcomes.append(outcome)
    return outcomes
