"""The tables with a row for each task, run or quirk."""

import math
from collections.abc import Sequence
from dataclasses import astuple

from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.model import Report, RunResult, TaskResult
from mlebench_hub.report.views.document import DOUBTS, EMPTY, Table, number, outcome

MAX_SEED_COLUMNS = 5


def task_tables(report: Report) -> list[Table]:
    attempted = [task for task in report.tasks if task.runs]
    lost = {(run.task, run.seed) for run in report.lost}
    started = {task for task, _ in lost} | {task.id for task in attempted}
    return [
        _scores(attempted, lost, without_run=len(report.tasks) - len(started)),
        _thresholds(attempted),
        failures_table(attempted),
        lost_table(report),
        notes_table([(task.id, run) for task in attempted for run in task.runs]),
        quirks_table(attempted),
    ]


def _scores(tasks: Sequence[TaskResult], lost: set[tuple[str, int]], without_run: int) -> Table:
    ranked = any(run.percentile is not None for task in tasks for run in task.runs)
    columns = [f"To {_top(tasks)}", *(["Percentile"] if ranked else [])]
    caption = "Each seed's score and distance to the next medal, then the best seed's to the top."
    if ranked:
        rivals = "leaderboard entries" if any(task.custom for task in tasks) else "human teams"
        caption += f" Its percentile is the share of {rivals} that it equals or beats."
    seed_header, seed_rows = _seed_columns(tasks, lost)
    header = ["Task", "Metric", *seed_header, "To next medal (seed)", *columns]
    rows = [
        [task.id, task.metric or EMPTY, *seeds, _distances(task), *_standing(task)[: len(columns)]]
        for task, seeds in zip(tasks, seed_rows, strict=True)
    ]
    notes = [f"{pluralize(without_run, 'other task')} had no run."] if without_run else []
    return Table("scores", "Scores by task", caption, header, rows, columns, notes, is_detail=True)


def _seed_columns(
    tasks: Sequence[TaskResult], lost: set[tuple[str, int]]
) -> tuple[list[str], list[list[str]]]:
    """A column for each seed while they fit a page, else one column for all."""
    seeds = sorted({run.seed for task in tasks for run in task.runs})
    if len(seeds) > MAX_SEED_COLUMNS:
        return ["Scores (seed)"], [[scores_by_seed(task.runs)] for task in tasks]
    cells = dict.fromkeys(lost, "lost")
    cells |= {(task.id, run.seed): score_and_medal(run) for task in tasks for run in task.runs}
    rows = [[cells.get((task.id, seed), "no run") for seed in seeds] for task in tasks]
    return [f"Seed {seed}" for seed in seeds], rows


def _distances(task: TaskResult) -> str:
    short = (run for run in task.runs if run.next_medal)
    text = ", ".join(
        f"{number(one.to_next_medal)} to {one.next_medal} ({one.seed})" for one in short
    )
    return text or EMPTY


def _standing(task: TaskResult) -> list[str]:
    if (best := task.best) is None:
        return [EMPTY] * 2
    return [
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


def failures_table(tasks: Sequence[TaskResult]) -> Table:
    rows = [
        [task.id, str(run.seed), outcome(run), run.error or "The grading report gives no reason."]
        for task in tasks
        for run in task.runs
        if not run.valid
    ]
    caption = "Each counts as a failure."
    header = ["Task", "Seed", "Outcome", "Why"]
    return Table("failures", "Invalid runs", caption, header, rows, ["Seed"], is_detail=True)


def lost_table(report: Report) -> Table:
    rows = [[run.task, str(run.seed), run.status or "unknown"] for run in report.lost]
    title = "Runs lost to the environment"
    caption = "These are not the agent's failures, and no figure counts them."
    return Table("lost", title, caption, ["Task", "Seed", "Status"], rows, ["Seed"], is_detail=True)


def notes_table(runs: Sequence[tuple[str, RunResult]]) -> Table:
    rows = [[task, str(run.seed), run.note] for task, run in runs if run.note]
    caption = "What the grader said about how it made a score."
    header = ["Task", "Seed", "Note"]
    return Table("notes", "Notes on scores", caption, header, rows, ["Seed"], is_detail=True)


def quirks_table(tasks: Sequence[TaskResult]) -> Table:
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
        **{f"[{DOUBTS[one.kind]}]": True for one in run.doubts if one.kind != "audit"},
    }
    return " ".join(filter(None, [*words, *(mark for mark in marks if marks[mark])]))


def scores_by_seed(runs: Sequence[RunResult]) -> str:
    """As in `0.97 gold (1), invalid (2)`."""
    return ", ".join(f"{score_and_medal(run)} ({run.seed})" for run in runs) or "no run"
