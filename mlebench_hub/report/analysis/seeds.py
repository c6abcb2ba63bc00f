"""Giving each run a seed, and choosing the seeds that count for a subset."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from mlebench_hub.catalog import Task
from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.errors import UsageError
from mlebench_hub.report.analysis.rows import TALLIES, Row
from mlebench_hub.report.analysis.scope import Scope
from mlebench_hub.report.inputs.runs import GradedRun, Ungraded
from mlebench_hub.report.model import Notice, Refusal

RunsByTask = Mapping[str, Mapping[int, GradedRun]]  # by the task's id, then by seed
LostByTask = Mapping[str, Mapping[int, Ungraded]]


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
    """Tasks by seeds. A cell without a run is a failure, unless its run was lost."""

    tasks: Sequence[Task]
    seeds: list[int]
    source: RunsByTask  # it may also hold other tasks and seeds
    lost: LostByTask  # likewise
    lost_tasks: Sequence[str] = ()  # left out of `tasks`, because none of their runs counts
    # Shared by the grids of one system, which also keeps their sources alive.
    known_rows: dict[object, Row] = field(default_factory=dict)

    @cached_property
    def rows(self) -> list[Row]:
        rows, seeds = [], tuple(self.seeds)
        for task in self.tasks:
            if (key := (id(self.source), task.id, seeds)) not in self.known_rows:
                self.known_rows[key] = Row(task, self.source.get(task.id, {}), seeds)
            rows.append(self.known_rows[key])
        return rows

    @cached_property
    def runs(self) -> list[tuple[Task, GradedRun]]:
        return [(row.task, run) for row in self.rows for run in row.runs]

    @cached_property
    def tallies(self) -> dict[str, int]:
        totals = map(sum, zip(*(row.tallies for row in self.rows), strict=True))
        return dict(zip(TALLIES, totals, strict=True))

    @cached_property
    def counted(self) -> NDArray[np.bool_]:
        """An array of shape (tasks, seeds), which is false where the run was lost."""
        lost = (self.lost.get(task.id, ()) for task in self.tasks)
        return np.array([[seed not in seeds for seed in self.seeds] for seeds in lost])

    @property
    def size(self) -> int:
        return int(self.counted.sum())

    @cached_property
    def counts(self) -> dict[str, int]:
        """The numbers of runs that weaken the figures, under their keys in the JSON."""
        ids = [*(task.id for task in self.tasks), *self.lost_tasks]
        return {
            "padded_runs": self.size - self.tallies["graded_runs"],
            "unverified_runs": self.tallies["unverified_runs"],
            "not_isolated_runs": self.tallies["not_isolated_runs"],
            "lost_runs": sum(len(self.lost.get(task, ())) for task in ids),
        }

    @cached_property
    def successes(self) -> NDArray[np.bool_]:
        """An array of shape (measures, tasks, seeds)."""
        return np.stack([row.successes for row in self.rows], axis=1)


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


def in_order_of_grading(runs: Sequence[GradedRun]) -> list[GradedRun]:
    """An order that does not depend on the files. Ties go by a hash, which favours no score."""

    def key(run: GradedRun) -> tuple[str, str, int]:
        result = repr((run.competition_id, run.score, run.successes)).encode()
        return run.created_at or "", run.submission_path or "", crc32(result)

    return sorted(runs, key=key)


def lost_seeds(ungraded: Sequence[Ungraded], runs: RunsByTask, scope: Scope) -> LostByTask:
    """The lost runs that no graded run has replaced. One without a seed takes its task's gap."""
    recorded = sorted({seed for seeds in runs.values() for seed in seeds})
    lost: defaultdict[str, dict[int, Ungraded]] = defaultdict(dict)
    for one in ungraded:
        if one.is_lost and one.task:
            graded = runs.get(task := scope.task(one.task).id, {})
            every = chain(recorded, count(max(recorded, default=0) + 1))
            free = (seed for seed in every if seed not in graded and seed not in lost[task])
            if (seed := next(free) if one.seed is None else one.seed) not in graded:
                lost[task][seed] = one
    return dict(lost)


def make_grid(
    tasks: Sequence[Task], runs: RunsByTask, lost: LostByTask, policy: SeedPolicy
) -> Grid | Refusal:
    """With padding, every seed of any task counts. Without it, only the seeds of all tasks do."""
    started = [{*runs.get(task.id, ()), *lost.get(task.id, ())} for task in tasks]
    if (missing := started.count(set())) and not policy.pad_missing:
        message = f"{missing} of its {pluralize(len(tasks), 'task')} had no run."
        return Refusal(reason="missing_tasks", message=message)
    if missing == len(tasks):
        return Refusal(reason="no_reports", message="None of its tasks had a run.")
    graded = {seed for task in tasks for seed in runs.get(task.id, ())}
    if not graded:
        return Refusal(reason="lost", message="Every run of its tasks was lost to the environment.")
    common = graded if policy.pad_missing else graded.intersection(*started)
    if not (seeds := sorted(common)[: policy.max_seeds]):
        return Refusal(reason="no_common_seed", message="No seed was run on all of its tasks.")
    lost_tasks = [
        task.id for task in tasks if task.id in lost and not runs.get(task.id, {}).keys() & seeds
    ]
    return Grid(
        [task for task in tasks if task.id not in lost_tasks], seeds, runs, lost, lost_tasks
    )
