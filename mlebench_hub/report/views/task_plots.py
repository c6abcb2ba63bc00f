"""Plots with a row for each task: its medals by seed, and its scores against the thresholds."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mlebench_hub.catalog import Thresholds
from mlebench_hub.report.model import Report, TaskResult
from mlebench_hub.report.views import drawing
from mlebench_hub.report.views.document import outcome
from mlebench_hub.report.views.drawing import FAINT, INK, MEDAL_COLOURS, MUTED, ROW, Plot, label

TIERS = {"low": "Lite", "medium": "Medium", "high": "High", None: "Other"}
MAX_TASKS, MAX_SEEDS = 40, 40  # in one plot, so that it fits a page
CHAR_WIDTH = 0.07  # inches

# A cell's sign and colour, by outcome.
CELLS = {
    "gold": ("G", MEDAL_COLOURS["gold"]),
    "silver": ("S", MEDAL_COLOURS["silver"]),
    "bronze": ("B", MEDAL_COLOURS["bronze"]),
    "above median": ("+", "#dcebf5"),
    "no medal": ("·", "#f3f5f7"),
    "invalid": ("x", "#f7dcd9"),
    "no submission": ("o", "#f7dcd9"),
}
LEGEND = (
    "(G) gold, (S) silver, (B) bronze, (+) above the median, (·) valid, (x) invalid, "
    "(o) no submission, blank: no run"
)
FLAGGED_LEGEND = ", outlined: flagged by the audit"
MARKS = ("Median", "Bronze", "Silver", "Gold", "Top")  # at 0, 1, 2, 3 and 4
MARGIN_BELOW, MARGIN_ABOVE = 1.6, 0.5


def task_plots(report: Report) -> Iterator[Plot]:
    attempted = [task for task in report.tasks if task.runs]
    seeds = sorted({run.seed for task in attempted for run in task.runs})
    caption = (
        "Each seed's result, and its score on a scale that puts the task's thresholds at even "
        "steps. Better is to the right."
    )
    if len(seeds) > MAX_SEEDS:
        caption += f" The grid shows the first {MAX_SEEDS} of {len(seeds):,} seeds."
    for part, tasks in _parts(attempted).items():
        name = "-".join(["tasks", *part.lower().split()])
        title = f"Medals and scores: {part}" if part else "Medals and scores"
        yield Plot(name, title, caption, partial(_draw, tasks, seeds[:MAX_SEEDS]))


def position(
    score: float, thresholds: Thresholds, top: float | None, lower_is_better: bool
) -> float:
    """A score's place among `MARKS`. Of several marks that coincide, it reaches the last."""
    sign = -1 if lower_is_better else 1
    marks = [thresholds.median, thresholds.bronze, thresholds.silver, thresholds.gold]
    rising = np.minimum.accumulate([sign * mark for mark in reversed(marks)])[::-1].tolist()
    if top is not None:
        rising.append(max(sign * top, rising[-1]))
    value, unit = sign * score, rising[-1] - rising[0] or abs(rising[0]) or 1

    def squeezed(excess: float) -> float:
        return math.atan2(excess, unit) / (math.pi / 2)

    if value < rising[0]:
        return -MARGIN_BELOW * squeezed(rising[0] - value)
    step = sum(value >= mark for mark in rising) - 1
    if step == len(rising) - 1:
        return step + MARGIN_ABOVE * squeezed(value - rising[step])
    return step + float((value - rising[step]) / (rising[step + 1] - rising[step]))


def _parts(tasks: list[TaskResult]) -> dict[str, list[TaskResult]]:
    """All tasks in one plot if they fit, else by tier and by page."""
    if len(tasks) <= MAX_TASKS:
        return {"": tasks} if tasks else {}
    parts = {}
    for tier, name in TIERS.items():
        members = [task for task in tasks if task.tier == tier]
        for page, start in enumerate(range(0, len(members), MAX_TASKS), start=1):
            parts[f"{name} {page}" if page > 1 else name] = members[start : start + MAX_TASKS]
    return parts


def _draw(tasks: Sequence[TaskResult], seeds: Sequence[int]) -> Figure:
    grid_width = 0.24 * len(seeds)
    height = 0.7 + ROW * len(tasks) + CHAR_WIDTH * max(len(label(str(seed))) for seed in seeds)
    figure = Figure(figsize=(max(drawing.WIDTH, grid_width + 7), height))
    labels = [label(task.id) for task in tasks]
    scale_width = figure.get_figwidth() - grid_width - CHAR_WIDTH * max(map(len, labels))
    grid, scale = figure.subplots(1, 2, sharey=True, width_ratios=[grid_width, scale_width])
    grid.set_yticks(range(len(tasks)), labels)
    grid.set_ylim(len(tasks) - 0.5, -0.5)
    for axes in (grid, scale):
        axes.xaxis.tick_top()
        axes.xaxis.set_label_position("top")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    _draw_grid(grid, tasks, seeds)
    _draw_scores(scale, tasks)
    has_flags = any(run.is_flagged for task in tasks for run in task.runs)
    figure.supxlabel(LEGEND + FLAGGED_LEGEND * has_flags, x=0.99, ha="right", size=7.5, color=MUTED)
    return figure


def _draw_grid(axes: Axes, tasks: Sequence[TaskResult], seeds: Sequence[int]) -> None:
    cells = [
        (seeds.index(run.seed), row, *CELLS[outcome(run)], INK if run.is_flagged else "none")
        for row, task in enumerate(tasks)
        for run in task.runs
        if run.seed in seeds
    ]
    boxes = [Rectangle((column - 0.45, row - 0.44), 0.9, 0.88) for column, row, *_ in cells]
    fills, outlines = [fill for *_, fill, _ in cells], [outline for *_, outline in cells]
    axes.add_collection(PatchCollection(boxes, facecolors=fills, edgecolors=outlines))
    for column, row, sign, *_ in cells:
        axes.text(column, row, sign, ha="center", va="center_baseline", size=7.5, in_layout=False)
    names = [label(str(seed)) for seed in seeds]
    axes.set_xticks(range(len(seeds)), names, rotation=90 if max(map(len, names)) > 2 else 0)
    axes.set(xlim=(-0.5, len(seeds) - 0.5), xlabel="Seed")


def _draw_scores(axes: Axes, tasks: Sequence[TaskResult]) -> None:
    marks = MARKS if any(task.top_score is not None for task in tasks) else MARKS[:-1]
    left, right = -MARGIN_BELOW - 0.1, len(marks) - 1 + MARGIN_ABOVE + 0.1
    for start, end, medal in ((1, 2, "bronze"), (2, 3, "silver"), (3, right, "gold")):
        axes.axvspan(start, end, color=CELLS[medal][1], alpha=0.28, linewidth=0)
    axes.hlines(range(len(tasks)), left, right, color=FAINT, linewidth=0.5)
    axes.vlines(range(len(marks)), -0.5, len(tasks) - 0.5, color=MUTED, linewidth=0.5)
    places, heights = [], []
    for row, task in enumerate(tasks):
        if (thresholds := task.thresholds) is None:
            axes.text(left, row, "no medals defined", color=MUTED, size=7.5, va="center")
            continue
        scores = [run.score for run in task.runs if run.score is not None]
        own = [position(one, thresholds, task.top_score, task.lower_is_better) for one in scores]
        if own:
            axes.plot([min(own), max(own)], [row, row], color=MUTED, linewidth=0.9)
        places += own
        # Spread over the row, so that equal scores can be counted.
        heights += np.linspace(row - 0.3, row + 0.3, len(scores) + 2)[1:-1].tolist()
    axes.plot(places, heights, "o", color=INK, markersize=4, mec="white", mew=0.4)
    axes.set_xticks(range(len(marks)), marks)
    axes.set_xlim(left, right)
