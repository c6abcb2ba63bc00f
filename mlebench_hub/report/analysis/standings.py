"""Where each run stands on its task: against the thresholds, and on the leaderboard."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.leaderboard import read_leaderboard
from mlebench_hub.catalog.medals import Medal
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.errors import MLEBenchHubError, explain
from mlebench_hub.report.analysis.rows import Row
from mlebench_hub.report.analysis.statistics import Floats, percentile
from mlebench_hub.report.analysis.verdicts import doubts_of
from mlebench_hub.report.inputs.runs import GradedRun, is_custom
from mlebench_hub.report.model import RunResult, TaskResult

NEXT_MEDAL: dict[Medal | None, Medal] = {None: "bronze", "bronze": "silver", "silver": "gold"}
DISTANCE_DECIMALS = 12  # more than any threshold has, but without a subtraction's rounding error


class Leaderboards:
    """The leaderboards of some tasks, each from the first data dir that has it."""

    def __init__(self, tasks: Iterable[Task], data_dirs: Sequence[Path]) -> None:
        self.scores: dict[str, Floats] = {}
        self.errors: dict[str, str] = {}
        self._percentiles: dict[tuple[str, float], float] = {}
        self._totals: dict[Row, float] = {}
        for task in tasks:
            paths = [TaskDir(folder, task.id).prepared.leaderboard for folder in data_dirs]
            if task.custom and task.custom.folder:
                paths = [task.custom.folder / "leaderboard.csv"]
            try:
                if path := next(filter(os.path.isfile, paths), None):
                    self.scores[task.id] = np.array(read_leaderboard(path))
            except (MLEBenchHubError, OSError) as error:
                self.errors[task.id] = f"{task.id} has no percentiles. {explain(error)}"

    def percentile(self, task: Task, score: float) -> float | None:
        if (scores := self.scores.get(task.id)) is None:
            return None
        if (key := (task.id, score)) not in self._percentiles:  # a run is in many subsets
            self._percentiles[key] = percentile(score, scores, task.lower_is_better)
        return self._percentiles[key]

    def total_percentile(self, row: Row) -> float:
        if row not in self._totals:
            scores = (run.score for run in row.runs if run.score is not None)
            self._totals[row] = sum(self.percentile(row.task, score) or 0 for score in scores)
        return self._totals[row]


def task_result(
    task: Task, runs: Mapping[int, GradedRun], leaderboards: Leaderboards | None = None
) -> TaskResult:
    # The recorded medals came from the runs' own thresholds, so those are the ones to show.
    recorded = (run.thresholds for run in runs.values() if run.thresholds)
    return TaskResult(
        id=task.id,
        custom=is_custom(task),
        tier=task.tier,
        metric=task.metric or None,
        lower_is_better=task.lower_is_better,
        thresholds=next(recorded, task.thresholds),
        top_score=task.top_score,
        leaderboard_size=task.teams,
        quirks=list(task.quirks),
        runs=[_run_result(task, seed, run, leaderboards) for seed, run in runs.items()],
    )


def _run_result(
    task: Task, seed: int, run: GradedRun, leaderboards: Leaderboards | None
) -> RunResult:
    next_medal = to_next_medal = to_top = rank = None
    if run.score is not None:
        if run.thresholds and (next_medal := NEXT_MEDAL.get(run.medal)):
            to_next_medal = _distance(run.score, getattr(run.thresholds, next_medal), task)
        if task.top_score is not None:
            to_top = _distance(run.score, task.top_score, task)
        if leaderboards:
            rank = leaderboards.percentile(task, run.score)
    reference, effect = run.by_reference(task), run.fault_effect(task)
    repaired = run.medal_for(run.repaired_score, task) if effect else run.medal
    doubts = doubts_of(task, run)
    derived = {
        "seed": seed,
        "submitted": run.submission_exists,
        "valid": run.valid_submission,
        "medal": run.medal,
        "next_medal": next_medal,
        "to_next_medal": to_next_medal,
        "to_top": to_top,
        "percentile": rank,
        "repair_status": run.repair_status or ("applied" if run.has_repair else None),
        "repaired_medal": repaired if run.has_repair and effect != "unknown" else None,
        "fault_effect": effect,
        "reference_score": reference.score if reference else None,
        "reference_medal": reference.medal if reference else None,
        "data_edition": run.edition_of_data(task),
        "verdict": ("doubtful" if doubts else "clean") if run.medal else None,
        "doubts": doubts,
    }
    return RunResult.model_validate(vars(run) | derived)  # other fields are copied by name


def _distance(score: float, target: float, task: Task) -> float:
    return round(score - target if task.lower_is_better else target - score, DISTANCE_DECIMALS)
