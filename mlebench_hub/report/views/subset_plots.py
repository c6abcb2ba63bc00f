"""Plots with a bar, a line or a point for each subset or system."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from mlebench_hub.catalog.medals import MEDALS
from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.model import Comparison, Figures, Interval, Report, SystemsReport
from mlebench_hub.report.views.drawing import INK, MEDAL_COLOURS, MUTED, ROW, WIDTH, Plot, label
from mlebench_hub.report.views.task_plots import task_plots

Series = Sequence[tuple[str, Figures]]

BARS = (
    "Each bar is Any Medal, split by medal. Its line is the 95% interval over tasks and seeds. "
    "In brackets, the number of tasks."
)
HATCHES = {"gold": "", "silver": "////", "bronze": "xxx"}
# Okabe and Ito's colours, each with a marker and a dash of its own.
LINES = {
    "#0072b2": "o-",
    "#d55e00": "s--",
    "#009e73": "^-.",
    INK: "D-",
    "#cc79a7": "v:",
    "#e69f00": "X--",
}


def report_plots(report: Report) -> Iterator[Plot]:
    """All plots of a report, in the order of its page."""
    if report.figures_by_title:
        yield Plot("subsets", "Subsets side by side", BARS, partial(_bars, report.figures_by_title))
    yield from task_plots(report)
    if leading := report.leading_figures:
        caption = "The percent of tasks with a medal in at least one of k seeds."
        yield Plot("pass-at-k", "pass@k", caption, partial(_pass_at_k, leading))
    if timed := [(title, figures) for title, figures in leading if figures.over_time]:
        caption = (
            "Any Medal, had each run stopped at that time with its latest snapshot. "
            "A run without snapshots counts as without a medal."
        )
        yield Plot("over-time", "Medals over time", caption, partial(_over_time, timed))


def comparison_plots(comparison: Comparison) -> Iterator[Plot]:
    if comparison.figures_by_title:
        caption = "Any Medal, with its 95% interval. To the right of zero, A is ahead."
        yield Plot("difference", "A against B", caption, partial(_differences, comparison))


def systems_plots(result: SystemsReport) -> Iterator[Plot]:
    if systems := [(one.name, one.figures) for one in result.ranking if one.figures]:
        yield Plot("systems", "Systems side by side", BARS, partial(_bars, systems))
    if priced := [(name, figures) for name, figures in systems if figures.cost_usd]:
        caption = "Any Medal, with its 95% interval, against the mean cost of the models for a run."
        if unknown := len(systems) - len(priced):
            caption += f" It leaves out {pluralize(unknown, 'system')} whose cost is not known."
        yield Plot("cost", "Medal rate against cost", caption, partial(_against_cost, priced))


def _against_cost(systems: Series) -> Figure:
    """Each point has a number, as the names of systems with similar results would overlap."""
    figure = Figure(figsize=(WIDTH, max(3, 0.6 + ROW * len(systems))))
    axes = figure.subplots()
    costs = [figures.cost_usd.per_run for _, figures in systems if figures.cost_usd]
    for number, ((name, figures), cost) in enumerate(zip(systems, costs, strict=True), start=1):
        rate = figures.rates["any_medal"]
        axes.vlines(cost, *rate.task_interval, color=MUTED, linewidth=0.6)
        axes.plot(cost, rate.mean, "o", color=INK, clip_on=False, label=f"{number}  {label(name)}")
        axes.annotate(str(number), (cost, rate.mean), (5, 3), textcoords="offset points")
    if 0 < 20 * min(costs) < max(costs):
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.set_xlim(0, 1.1 * max(costs) or 1)
    axes.set(ylim=(0, 100), xlabel="Cost per run (USD)", ylabel="Tasks with a medal (%)")
    axes.grid(axis="y")
    figure.legend(loc="outside right upper", handlelength=0, markerscale=0)
    return figure


def _bars(subsets: Series) -> Figure:
    figure, axes = _rows([f"{label(title)} ({one.task_count})" for title, one in subsets])
    rows, left = np.arange(len(subsets)), np.zeros(len(subsets))
    for medal in MEDALS:
        widths = [figures.rates[medal].mean for _, figures in subsets]
        style: dict[str, Any] = {"color": MEDAL_COLOURS[medal], "hatch": HATCHES[medal], "lw": 0.5}
        axes.barh(rows, widths, 0.66, left, label=medal.capitalize(), edgecolor=MUTED, **style)
        left += widths
    rates = [figures.rates["any_medal"] for _, figures in subsets]
    _intervals(axes, [rate.mean for rate in rates], [rate.task_interval for rate in rates], ".1f")
    axes.set(xlim=(0, 101), xlabel="Tasks with a medal (%)")
    figure.legend(loc="outside upper right", ncols=4)
    return figure


def _differences(comparison: Comparison) -> Figure:
    subsets = comparison.figures_by_title
    figure, axes = _rows([label(title) for title, _ in subsets])
    rates = [figures.rates["any_medal"] for _, figures in subsets]
    axes.axvline(0, color=MUTED, linewidth=0.8)
    _intervals(axes, [rate.difference for rate in rates], [rate.interval for rate in rates], "+.1f")
    reach = 1.05 * max(5, *(abs(end) for rate in rates for end in rate.interval))
    axes.set(xlim=(-reach, reach), xlabel="A - B (percentage points)")
    return figure


def _rows(labels: Sequence[str]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, 1 + 1.15 * ROW * len(labels)))
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure, axes


def _intervals(
    axes: Axes, points: Sequence[float], intervals: Sequence[Interval], digits: str
) -> None:
    """A dot and a line in each row, and the dot's value in the right margin."""
    rows, (lows, highs) = range(len(points)), zip(*intervals, strict=True)
    axes.hlines(rows, lows, highs, color=INK, linewidth=1, label="95% interval")
    axes.plot(points, rows, "o", color=INK, markersize=3.5, clip_on=False)
    margin = axes.get_yaxis_transform()
    for row, point in enumerate(points):
        axes.text(1.06, row, format(point, digits), transform=margin, ha="right", va="center")


def _pass_at_k(subsets: Series) -> Figure:
    points = [[(one.k, one.any_medal) for one in figures.pass_at_k] for _, figures in subsets]
    figure, axes = _curves(subsets, points, "k (seeds)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def _over_time(subsets: Series) -> Figure:
    end = max(figures.over_time[-1].elapsed_seconds for _, figures in subsets)
    unit, seconds = ("hours", 3600) if end > 7200 else ("minutes", 60) if end > 120 else ("s", 1)
    points = []
    for _, figures in subsets:
        steps = [(one.elapsed_seconds / seconds, one.any_medal) for one in figures.over_time]
        points.append([(0, 0), *steps, (end / seconds, steps[-1][1])])
    x_label = f"Time since the start ({unit})"
    figure, axes = _curves(subsets, points, x_label, drawstyle="steps-post", markevery=[-1])
    axes.set_xlim(left=0)
    return figure


def _curves(
    subsets: Series, points: Sequence[Sequence[tuple[float, float]]], x_label: str, **style: Any
) -> tuple[Figure, Axes]:
    """Draw a line through each subset's points."""
    figure = Figure(figsize=(WIDTH, 2.4))
    axes = figure.subplots()
    axes.set(ylim=(0, 100), xlabel=x_label, ylabel="Tasks with a medal (%)")
    axes.grid(axis="y")
    for line, (colour, pattern) in zip(points, LINES.items(), strict=False):
        axes.plot(*zip(*line, strict=True), pattern, color=colour, clip_on=False, **style)
    figure.legend(axes.lines, [label(title) for title, _ in subsets], loc="outside right upper")
    return figure, axes
