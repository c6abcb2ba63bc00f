"""What a run's page says of one attempt: how it ended, and its score over time."""

import math
from typing import NamedTuple

from mlebench_hub.common.quantities import format_dollars, format_duration
from mlebench_hub.common.wording import pluralize
from mlebench_hub.graders.records import Grade, Snapshot
from mlebench_hub.groups.plan import Setup
from mlebench_hub.groups.records import LOST, RunRecord, Status, Usage
from mlebench_hub.report.views.document import number

MAX_POINTS = 200
PLOT_HEIGHT, LABEL_HEIGHT = 180, 13  # pixels

ENDINGS: dict[Status, str] = {
    "finished": "The agent ended by itself.",
    "timed_out": "The agent was stopped at the time limit.",
    "out_of_memory": "The agent ran out of memory.",
    "out_of_disk": "The agent was stopped because it wrote more than it may.",
    "over_budget": "The agent was stopped because it had used its budget for the model.",
    "crashed": "The agent ended with an error.",
    "cancelled": "The run was cancelled, so it has no result.",
    **dict.fromkeys(LOST, "It was lost to the environment, which is not the agent's failure."),
}


class Point(NamedTuple):
    x: float  # in percent of the width, so that the text keeps its size on any screen
    y: float
    label: str


class ScorePlot(NamedTuple):
    points: list[Point]
    ticks: list[Point]
    thresholds: list[Point]  # those that are too close to another have no label
    duration: str
    height: int = PLOT_HEIGHT


def outcome(record: RunRecord, grade: Grade | None) -> str:
    status = record.status.replace("_", " ")
    if grade is None:
        return f"lost: {status}" if record.status in LOST else status
    if not grade.valid_submission:
        return "invalid" if grade.submission_exists else "no submission"
    return grade.medal or ("above median" if grade.above_median else "no medal")


def facts(setup: Setup, record: RunRecord, grade: Grade | None) -> dict[str, str]:
    limit, elapsed = format_duration(setup.limits.time_limit_seconds), record.elapsed_seconds
    conditions = record.conditions
    isolation = ", not isolated from the labels" if conditions and not conditions.isolated else ""
    found = {
        "Exit code": record.exit_code,
        "Time": None if elapsed is None else f"{format_duration(elapsed)} of {limit}",
        "Started": record.started_at and f"{record.started_at:%Y-%m-%d %H:%M:%S %Z}",
        "Submission": grade and (grade.error or grade.note),
        "Edition": grade and grade.edition,
        "Name": setup.name,
        "Agent": setup.agent_id,
        "Model": ", ".join(map(str, setup.models)) or None,
        "Usage": record.usage and _usage(record.usage),
        "Sandbox": conditions and conditions.sandbox + isolation,
        "Host": record.worker and record.worker.host,
        "Slurm job": record.worker and record.worker.slurm_job,
    }
    return {name: str(value) for name, value in found.items() if value is not None}


def thresholds(grade: Grade) -> dict[str, float]:
    names = ("gold", "silver", "bronze", "median")
    found = {name: getattr(grade, f"{name}_threshold") for name in names}
    return {name: score for name, score in found.items() if score is not None}


def snapshots(grade: Grade) -> list[Snapshot]:
    step = math.ceil(len(grade.snapshots) / MAX_POINTS) or 1
    return grade.snapshots[::-step][::-1]


def score_plot(record: RunRecord, grade: Grade) -> ScorePlot | None:
    scored = [
        (one.elapsed_seconds, one.score)
        for one in snapshots(grade)
        if one.score is not None and math.isfinite(one.score)
    ]
    if not scored:
        return None
    times, scores = zip(*scored, strict=True)
    # A distant threshold would press the curve flat.
    reach = max(scores) - min(scores) or math.inf
    limits = thresholds(grade).items()
    near = [(y, name) for name, y in limits if min(scores) - reach <= y <= max(scores) + reach]
    levels = [*scores, *(score for score, _ in near)]
    low, high, duration = min(levels), max(levels), max(*times, record.elapsed_seconds or 0) or 1

    def place(seconds: float, score: float, label: str) -> Point:
        share = (high - score) / (high - low) if high > low else 0.5
        return Point(round(100 * seconds / duration, 2), round(PLOT_HEIGHT * share, 1), label)

    lines: list[Point] = []
    for score, name in near:
        line = place(0, score, name)
        is_crowded = any(one.label and abs(one.y - line.y) < LABEL_HEIGHT for one in lines)
        lines.append(line._replace(label="") if is_crowded else line)
    points = [place(x, y, f"{number(y)} after {format_duration(x)}") for x, y in scored]
    ticks = [place(0, score, f"{score:.5g}") for score in sorted({low, (low + high) / 2, high})]
    return ScorePlot(points, ticks, lines, format_duration(duration))


def _usage(usage: Usage) -> str:
    failed = f" ({usage.failed_requests:,} failed)" if usage.failed_requests else ""
    cost = "an unknown cost" if usage.cost_usd is None else format_dollars(usage.cost_usd)
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    return f"{pluralize(usage.requests, 'request')}{failed}, {tokens}, {cost}"
