"""Giving each run a seed, and choosing the seeds that count for a subset."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from mlebench_hub.catalog import Task
from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.errors import UsageError
from mlebench_hub.report.analysis.scope import Scope
from mlebench_hub.report.inputs.runs import GradedRun
from mlebench_hub.report.model import MEASURES, Notice, Refusal

RunsByTask = Mapping[str, Mapping[int, GradedRun]]  # by the task's id, then by seed


@dataclass(frozen=True)
class SeedPolicy:
    """What to do where tasks have different seeds."""

    pad_missing: bool = True
    max_seeds: int | None = None

    def __post_init__(self) -> None:
        if self.max_seeds is not None and self.max_seeds < 1:
            message = f"A report cannot be made from {self.max_seeds} seeds."
            raise UsageError(message, hint="Allow at least one.")


@dataclass(frozen=True)
class Grid:
    """Tasks by seeds. A cell without a run is a failure."""

    tasks: Sequence[Task]
    seeds: list[int]
    source: RunsByTask  # it may also hold other tasks and seeds

    @cached_property
    def runs(self) -> list[tuple[Task, GradedRun]]:
        return [(self.tasks[row], run) for row, _, run in self._filled_cells()]

    @property
    def size(self) -> int:
        return len(self.tasks) * len(self.seeds)

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of runs that weaken the figures, under their keys in the JSON."""
        return {
            "padded_runs": self.size - len(self.runs),
            "unverified_runs": sum(run.unverified_data for _, run in self.runs),
            "not_isolated_runs": sum(run.isolated is False for _, run in self.runs),
        }

    @property
    def successes(self) -> NDArray[np.bool_]:
        """An array of shape (measures, tasks, seeds)."""
        successes = np.zeros((len(MEASURES), len(self.tasks), len(self.seeds)), dtype=bool)
        for row, column, run in self._filled_cells():
            successes[:, row, column] = run.successes
        return successes

    def regraded(self, grader: Callable[[GradedRun, Task], GradedRun | None]) -> "Grid":
        """With another grader's verdicts where it has them. It did not score the snapshots."""
        source: defaultdict[str, dict[int, GradedRun]] = defaultdict(dict)
        for row, column, run in self._filled_cells():
            regraded = (grader(run, self.tasks[row]) or run).model_copy(update={"snapshots": None})
            source[self.tasks[row].id][self.seeds[column]] = regraded
        return replace(self, source=source)

    def _filled_cells(self) -> Iterator[tuple[int, int, GradedRun]]:
        columns = {seed: column for column, seed in enumerate(self.seeds)}
        for row, task in enumerate(self.tasks):
            for seed, run in self.source.get(task.id, {}).items():
                if seed in columns:
                    yield row, columns[seed], run


def assign_seeds(runs: Sequence[GradedRun], scope: Scope) -> tuple[RunsByTask, list[Notice]]:
    """A recorded seed is kept, and its last attempt counts. Other runs take free seeds in order."""
    by_task: defaultdict[str, dict[int, GradedRun]] = defaultdict(dict)
    replaced = []
    for run in sorted(runs, key=lambda run: (run.attempt or 0, run.created_at or "")):
        if run.seed is not None:
            if run.seed in by_task[task := scope.task(run.competition_id).id]:
                replaced.append(f"{task} seed {run.seed}")
            by_task[task][run.seed] = run

    recorded = sorted({run.seed for run in runs if run.seed is not None})
    unseeded = defaultdict(list)
    for run in runs:
        if run.seed is None:
            unseeded[scope.task(run.competition_id).id].append(run)
    for task, waiting in unseeded.items():
        free = [seed for seed in recorded if seed not in by_task[task]]
        further = count(max(recorded, default=0) + 1)
        by_task[task].update(zip(chain(free, further), waiting, strict=False))

    warnings = []
    if replaced:
        message = f"A rerun replaced {pluralize(len(replaced), 'earlier run')}: {quoted(replaced)}."
        warnings.append(Notice(kind="replaced", message=message))
    if recorded and unseeded:
        message = (
            f"Some runs record their seed and some do not ({quoted(unseeded)}). "
            "Those without took each task's free seeds, in the order of the files."
        )
        warnings.append(Notice(kind="mixed_seeding", message=message))
    return {task: dict(sorted(seeds.items())) for task, seeds in by_task.items()}, warnings


def make_grid(tasks: Sequence[Task], runs: RunsByTask, policy: SeedPolicy) -> Grid | Refusal:
    """With padding, every seed of any task counts. Without it, only the seeds of all tasks do."""
    seed_sets = [set(runs.get(task.id, ())) for task in tasks]
    if (missing := seed_sets.count(set())) and not policy.pad_missing:
        message = f"{missing} of its {pluralize(len(tasks), 'task')} had no run."
        return Refusal(reason="missing_tasks", message=message)
    if missing == len(tasks):
        return Refusal(reason="no_reports", message="None of its tasks had a run.")
    seeds = set.union(*seed_sets) if policy.pad_missing else set.intersection(*seed_sets)
    if not seeds:
        return Refusal(reason="no_common_seed", message="No seed was run on all of its tasks.")
    return Grid(tasks, sorted(seeds)[: policy.max_seeds], runs)
