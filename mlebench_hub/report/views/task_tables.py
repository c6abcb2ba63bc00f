"""The tables with a row for each task, run or quirk."""

import math
from collections.abc import Sequence
from dataclasses import astuple

from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.model import RunResult, TaskResult
from mlebench_hub.report.views.document import EMPTY, Table, number, outcome

MAX_SEED_COLUMNS = 5


def task_tables(tasks: Sequence[TaskResult]) -> list[Table]:
    attempted = [task for task in tasks if task.runs]
    return [
        _scores(attempted, without_run=len(tasks) - len(attempted)),
        _thresholds(attempted),
        _failures(attempted),
        notes_table([(task.id, run) for task in attempted for run in task.runs]),
        _quirks(attempted),
    ]


def _scores(tasks: Sequence[TaskResult], without_run: int) -> Table:
    ranked = any(run.percentile is not None for task in tasks for run in task.runs)
    columns = ["To next medal", f"To {_top(tasks)}", *(["Percentile"] if ranked else [])]
    caption = "Each seed's score and medal, then what the best seed would have to gain."
    if ranked:
        rivals = "leaderboard entries" if any(task.custom for task in tasks) else "human teams"
        caption += f" Its percentile is the share of {rivals} that it equals or beats."
    seed_header, seed_rows = _seed_columns(tasks)
    header = ["Task", *seed_header, *columns]
    rows = [
        [task.id, *seeds, *_standing(task)[: len(columns)]]
        for task, seeds in zip(tasks, seed_rows, strict=True)
    ]
    notes = [f"{pluralize(without_run, 'other task')} had no run."] if without_run else []
    return Table("scores", "Scores by task", caption, header, rows, columns, notes, is_detail=True)


def _seed_columns(tasks: Sequence[TaskResult]) -> tuple[list[str], list[list[str]]]:
    """A column for each seed while they fit a page, else one column for all."""
    seeds = sorted({run.seed for task in tasks for run in task.runs})
    if len(seeds) > MAX_SEED_COLUMNS:
        return ["Scores (seed)"], [[scores_by_seed(task.runs)] for task in tasks]
    cells = [{run.seed: score_and_medal(run) for run in task.runs} for task in tasks]
    rows = [[by_seed.get(seed, "no run") for seed in seeds] for by_seed in cells]
    return [f"Seed {seed}" for seed in seeds], rows


def _standing(task: TaskResult) -> list[str]:
    if (best := task.best) is None:
        return [EMPTY] * 3
    return [
        f"{number(best.to_next_medal)} to {best.next_medal}" if best.next_medal else EMPTY,
        "ahead" if best.to_top is not None and best.to_top < 0 else number(best.to_top),
        # Rounded down, so that 100 means the top.
        EMPTY if best.percentile is None else f"{math.floor(10 * best.percentile) / 10:.1f}",
    ]


def _top(tasks: Sequence[TaskResult]) -> str:
    """A custom task's leaderboard need not be of people."""
    return "top score" if any(task.custom for task in tasks) else "top human"


def _thresholds(tasks: Sequence[TaskResult]) -> Table:
    columns = ["Gold", "Silver", "Bronze", "Median", _top(tasks).capitalize()]
    rows = []
    for task in tasks:
        scores = [*(astuple(task.thresholds) if task.thresholds else [None] * 4), task.top_score]
        rows.append([task.id, "lower" if task.lower_is_better else "higher", *map(number, scores)])
    caption = "A score that equals a medal's threshold earns it. The median must be beaten."
    header = ["Task", "Better", *columns]
    return Table("thresholds", "Thresholds", caption, header, rows, columns, is_detail=True)


def _failures(tasks: Sequence[TaskResult]) -> Table:
    rows = [
        [task.id, str(run.seed), outcome(run), run.error or "The grading report gives no reason."]
        for task in tasks
        for run in task.runs
        if not run.valid
    ]
    caption = "Each counts as a failure."
    header = ["Task", "Seed", "Outcome", "Why"]
    return Table("failures", "Invalid runs", caption, header, rows, ["Seed"], is_detail=True)


def notes_table(runs: Sequence[tuple[str, RunResult]]) -> Table:
    rows = [[task, str(run.seed), run.note] for task, run in runs if run.note]
    caption = "What the grader said about how it made a score."
    header = ["Task", "Seed", "Note"]
    return Table("notes", "Notes on scores", caption, header, rows, ["Seed"], is_detail=True)


def _quirks(tasks: Sequence[TaskResult]) -> Table:
    rows = [[task.id, quirk.kind, quirk.full_text] for task in tasks for quirk in task.quirks]
    caption = "The kinds leak and grader are the known faults."
    return Table("quirks", "Known quirks", caption, ["Task", "Kind", "Quirk"], rows, is_detail=True)


def score_and_medal(run: RunResult) -> str:
    score = "not a number" if run.score is None else number(run.score)
    words = [score, run.medal] if run.valid else [outcome(run)]
    marks = {
        "[flagged]": run.is_flagged,
        "[unverified data]": run.unverified_data,
        "[not isolated]": run.isolated is False,
        "[see note]": run.note,
    }
    return " ".join(filter(None, [*words, *(mark for mark in marks if marks[mark])]))


def scores_by_seed(runs: Sequence[RunResult]) -> str:
    """As in `0.97 gold (1), invalid (2)`."""
    return ", ".join(f"{score_and_medal(run)} ({run.seed})" for run in runs) or "no run"
