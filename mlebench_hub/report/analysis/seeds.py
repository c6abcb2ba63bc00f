"""Which run is which seed, and which seeds a subset's figures rest on."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.report.inputs.runs import GradedRun
from mlebench_hub.report.model import MEASURES, Notice, Refusal

RunsByTask = Mapping[str, Mapping[int, GradedRun]]  # by the task's id, then by seed


@dataclass(frozen=True)
class SeedPolicy:
    """What to do where tasks have different seeds."""

    pad_missing: bool = True
    max_seeds: int | None = None


@dataclass(frozen=True)
class Grid:
    """Tasks by seeds. A cell without a run is a failure."""

    tasks: Sequence[str]
    seeds: Sequence[int]
    source: RunsByTask

    @property
    def runs(self) -> list[tuple[str, GradedRun]]:
        return [(self.tasks[row], run) for row, _, run in self._filled_cells()]

    @property
    def size(self) -> int:
        return len(self.tasks) * len(self.seeds)

    @property
    def padded(self) -> int:
        return self.size - len(self.runs)

    @property
    def unverified(self) -> int:
        return sum(run.unverified_data for _, run in self.runs)

    @property
    def not_isolated(self) -> int:
        return sum(run.isolated is False for _, run in self.runs)

    def judged_by(self, grader: Callable[[str, GradedRun], GradedRun | None]) -> "Grid":
        """With another grader's verdicts, where it has them, and without the first's snapshots."""
        source = {
            task: {
                seed: (grader(task, run) or run).model_copy(update={"snapshots": None})
                for seed, run in self.source.get(task, {}).items()
            }
            for task in self.tasks
        }
        return replace(self, source=source)

    @property
    def flags(self) -> NDArray[np.bool_]:
        """Of shape (measures, tasks, seeds)."""
        flags = np.zeros((len(MEASURES), len(self.tasks), len(self.seeds)), dtype=bool)
        for row, column, run in self._filled_cells():
            flags[:, row, column] = run.flags
        return flags

    def _filled_cells(self) -> list[tuple[int, int, GradedRun]]:
        columns = {seed: column for column, seed in enumerate(self.seeds)}
        return [
            (row, columns[seed], run)
            for row, task in enumerate(self.tasks)
            for seed, run in self.source.get(task, {}).items()
            if seed in columns
        ]


def assign_seeds(runs: Sequence[GradedRun]) -> tuple[RunsByTask, list[Notice]]:
    """A recorded seed stands, and its last attempt counts. Other runs take free seeds in order."""
    by_task: defaultdict[str, dict[int, GradedRun]] = defaultdict(dict)
    replaced = []
    seeded = [(run.seed, run) for run in sorted(runs, key=_age) if run.seed is not None]
    for seed, run in seeded:
        if seed in by_task[run.competition_id]:
            replaced.append(f"{run.competition_id} seed {seed}")
        by_task[run.competition_id][seed] = run

    recorded = sorted({seed for seed, _ in seeded})
    unseeded = defaultdict(list)
    for run in runs:
        if run.seed is None:
            unseeded[run.competition_id].append(run)
    for task, waiting in unseeded.items():
        free = [seed for seed in recorded if seed not in by_task[task]]
        further = count(max(recorded, default=0) + 1)
        by_task[task].update(zip(chain(free, further), waiting, strict=False))

    warnings = []
    if replaced:
        message = f"A rerun replaced {pluralize(len(replaced), 'earlier run')}: {quoted(replaced)}."
        warnings.append(Notice(kind="replaced", message=message))
    if seeded and unseeded:
        message = (
            f"Some runs record their seed and some do not ({quoted(unseeded)}). "
            "Those without took each task's free seeds, in the order of the files."
        )
        warnings.append(Notice(kind="mixed_seeding", message=message))
    return {task: dict(sorted(seeds.items())) for task, seeds in by_task.items()}, warnings


def lay_out(tasks: Sequence[str], runs: RunsByTask, rule: SeedPolicy) -> Grid | Refusal:
    """With padding, every seed that some task has. Without, those that all tasks have."""
    missing = [task for task in tasks if task not in runs]
    if missing and not rule.pad_missing:
        message = f"{len(missing)} of its {pluralize(len(tasks), 'task')} had no run."
        return Refusal(reason="missing_tasks", message=message)
    if len(missing) == len(tasks):
        return Refusal(reason="no_reports", message="None of its tasks had a run.")
    seed_sets = [set(runs.get(task, ())) for task in tasks]
    seeds = set.union(*seed_sets) if rule.pad_missing else set.intersection(*seed_sets)
    if not seeds:
        return Refusal(reason="no_common_seed", message="No seed was run on all of its tasks.")
    return Grid(tasks, sorted(seeds)[: rule.max_seeds], runs)


def _age(run: GradedRun) -> tuple[int, str]:
    return run.attempt or 0, run.created_at or ""
