"""One task's runs as arrays. A task is in many subsets, and its runs are read only once."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import get_args

import numpy as np

from mlebench_hub.catalog import Task
from mlebench_hub.report.analysis.statistics import Bools, Floats, changes
from mlebench_hub.report.analysis.verdicts import doubts_of
from mlebench_hub.report.inputs.runs import GradedRun
from mlebench_hub.report.model import MEASURES, DoubtKind

DOUBT_KINDS: tuple[DoubtKind, ...] = get_args(DoubtKind)
TALLIES: dict[str, Callable[[GradedRun], object]] = {
    "graded_runs": lambda run: True,
    "unverified_runs": lambda run: run.unverified_data,
    "not_isolated_runs": lambda run: run.isolated is False,
    "runs_with_snapshots": lambda run: run.snapshots,
    "not_resampled": lambda run: run.medal_share is None and run.medal,
    "not_audited": lambda run: run.audit is None and run.medal,
}


class Row:
    def __init__(self, task: Task, runs: Mapping[int, GradedRun], seeds: Sequence[int]) -> None:
        self.task = task
        self.cells = [runs.get(seed) for seed in seeds]
        self.runs = [run for run in self.cells if run is not None]

    @cached_property
    def successes(self) -> Bools:
        """Of shape (measures, seeds)."""
        failure = (False,) * len(MEASURES)
        return np.array([run.successes if run else failure for run in self.cells]).T

    @cached_property
    def tallies(self) -> list[int]:
        """The number of runs for each of `TALLIES`."""
        return [sum(map(bool, map(holds, self.runs))) for holds in TALLIES.values()]

    @cached_property
    def doubts(self) -> Bools:
        """Of shape (kinds of doubt, seeds)."""
        found = np.zeros((len(DOUBT_KINDS), len(self.cells)), dtype=bool)
        for column, run in enumerate(self.cells):
            for doubt in doubts_of(self.task, run) if run else ():
                found[DOUBT_KINDS.index(doubt.kind), column] = True
        return found

    @cached_property
    def amounts(self) -> Floats:
        """Each run's input and output tokens, cost, seconds and medals. What is unknown is NaN."""
        rows = [
            (one.input_tokens, one.output_tokens, one.cost_usd, one.seconds, bool(run.medal))
            for run in self.runs
            if (one := run.facts)
        ]
        return np.array(rows, dtype=float).reshape(-1, 5)

    @cached_property
    def medal_changes(self) -> Floats:
        return changes(run.medal_history(self.task) for run in self.runs if run.snapshots)
