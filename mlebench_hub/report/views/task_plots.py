"""Matplotlib figures with a row for each task: its medals, and its scores against thresholds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mlebench_hub.report.model import RunResult, TaskResult
from mlebench_hub.report.views import drawing
from mlebench_hub.report.views.document import outcome
from mlebench_hub.report.views.drawing import FAINT, INK, MEDAL_COLOURS, MUTED, ROW, label
from mlebench_hub.report.views.plots import SIGNS, Plot, TaskRows, score_positions

TIERS = {"low": "Lite", "medium": "Medium", "high": "High", None: "Other"}
MAX_TASKS, MAX_SEEDS = 40, 40  # in one plot, so that it fits a page
CHAR_WIDTH = 0.07  # inches

COLOURS = {
    **{str(medal): colour for medal, colour in MEDAL_COLOURS.items()},
    "above median": "#dcebf5",
    "no medal": "#f3f5f7",
    "invalid": "#f7dcd9",
    "no submission": "#f7dcd9",
}
LEGEND = (
    "(G) gold, (S) silver, (B) bronze, (+) above the median, (·) valid, (x) invalid, "
    "(o) no submission, blank: no run"
)
FLAGGED_LEGEND = ", outlined: doubtful or flagged"


def in_pages(plot: Plot) -> Iterator[Plot]:
    """A plot of many tasks becomes several, so that each fits the page of a paper."""
    if not isinstance(plot.chart, TaskRows):
        yield plot
        return
    for part, tasks in _parts(plot.chart.tasks).items():
        name = "-".join([plot.name, *part.lower().split()])
        yield replace(plot, name=name, chart=TaskRows(tasks, plot.chart.seeds))


def _parts(tasks: Sequence[TaskResult]) -> dict[str, Sequence[TaskResult]]:
    """All tasks in one plot if they fit, else by tier and by page."""
    if len(tasks) <= MAX_TASKS:
        return {"": tasks} if tasks else {}
    parts: dict[str, Sequence[TaskResult]] = {}
    for tier, name in TIERS.items():
        members = [task for task in tasks if task.tier == tier]
        for page, start in enumerate(range(0, len(members), MAX_TASKS), start=1):
            parts[f"{name} {page}" if page > 1 else name] = members[start : start + MAX_TASKS]
    return parts


def draw_tasks(chart: TaskRows) -> Figure:
    tasks, seeds = chart.tasks, chart.seeds[:MAX_SEEDS]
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
    _draw_scores(scale, chart)
    has_flags = any(_is_outlined(run) for task in tasks for run in task.runs)
    legend = LEGEND + FLAGGED_LEGEND * has_flags
    if chart.seeds[MAX_SEEDS:]:
        legend += f". The grid shows the first {MAX_SEEDS} of {len(chart.seeds):,} seeds."
    figure.supxlabel(legend, x=0.99, ha="right", size=7.5, color=MUTED)
    return figure


def _is_outlined(run: RunResult) -> bool:
    return bool(run.doubts) or run.is_flagged


def _draw_grid(axes: Axes, tasks: Sequence[TaskResult], seeds: Sequence[int]) -> None:
    cells = [
        (seeds.index(run.seed), row, outcome(run), INK if _is_outlined(run) else "none")
        for row, task in enumerate(tasks)
        for run in task.runs
        if run.seed in seeds
    ]
    boxes = [Rectangle((column - 0.45, row - 0.44), 0.9, 0.88) for column, row, *_ in cells]
    fills, outlines = [COLOURS[one] for *_, one, _ in cells], [outline for *_, outline in cells]
    axes.add_collection(PatchCollection(boxes, facecolors=fills, edgecolors=outlines))
    for column, row, result, _ in cells:
        sign = SIGNS[result]
        axes.text(column, row, sign, ha="center", va="center_baseline", size=7.5, in_layout=False)
    names = [label(str(seed)) for seed in seeds]
    axes.set_xticks(range(len(seeds)), names, rotation=90 if max(map(len, names)) > 2 else 0)
    axes.set(xlim=(-0.5, len(seeds) - 0.5), xlabel="Seed")


def _draw_scores(axes: Axes, chart: TaskRows) -> None:
    tasks, marks, (left, right) = chart.tasks, chart.marks, chart.limits
    for start, end, medal in ((1, 2, "bronze"), (2, 3, "silver"), (3, right, "gold")):
        axes.axvspan(start, end, color=COLOURS[medal], alpha=0.28, linewidth=0)
    axes.hlines(range(len(tasks)), left, right, color=FAINT, linewidth=0.5)
    axes.vlines(range(len(marks)), -0.5, len(tasks) - 0.5, color=MUTED, linewidth=0.5)
    places, heights = [], []
    for row, task in enumerate(tasks):
        if task.thresholds is None:
            axes.text(left, row, "no medals defined", color=MUTED, size=7.5, va="center")
            continue
        own = score_positions(task)
        if own:
            axes.plot([min(own), max(own)], [row, row], color=MUTED, linewidth=0.9)
        places += own
        # Spread over the row, so that equal scores can be counted.
        heights += np.linspace(row - 0.3, row + 0.3, len(own) + 2)[1:-1].tolist()
    axes.plot(places, heights, "o", color=INK, markersize=4, mec="white", mew=0.4)
    axes.set_xticks(range(len(marks)), marks)
    axes.set_xlim(left, right)
