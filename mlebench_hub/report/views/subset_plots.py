"""Matplotlib figures with a bar, a line or a point for each subset or system."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from mlebench_hub.report.views.drawing import INK, MEDAL_COLOURS, MUTED, ROW, WIDTH, label
from mlebench_hub.report.views.plots import MEDAL_RATE, Bars, Costs, Curves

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


def draw_costs(chart: Costs) -> Figure:
    """Each point has a number, as the names of systems with similar results would overlap."""
    figure = Figure(figsize=(WIDTH, max(3, 0.6 + ROW * len(chart.points))))
    axes = figure.subplots()
    for number, (point, cost) in enumerate(zip(chart.points, chart.costs, strict=True), start=1):
        axes.vlines(cost, *point.interval, color=MUTED, linewidth=0.6)
        name = f"{number}  {label(point.label)}"
        axes.plot(cost, point.value, "o", color=INK, clip_on=False, label=name)
        axes.annotate(str(number), (cost, point.value), (5, 3), textcoords="offset points")
    if chart.is_logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.set_xlim(0, 1.1 * max(chart.costs) or 1)
    axes.set(ylim=(0, 100), xlabel=chart.x_label, ylabel=MEDAL_RATE)
    axes.grid(axis="y")
    figure.legend(loc="outside right upper", handlelength=0, markerscale=0)
    return figure


def draw_bars(chart: Bars) -> Figure:
    """A dot and a line in each row, and the dot's value in the right margin."""
    figure = Figure(figsize=(WIDTH, 1 + 1.15 * ROW * len(chart.rows)))
    axes, rows = figure.subplots(), range(len(chart.rows))
    axes.set_yticks(rows, [label(row.label) for row in chart.rows])
    axes.set(xlim=chart.limits, ylim=(len(rows) - 0.4, -0.6), xlabel=chart.x_label)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    left = np.zeros(len(rows))
    for medal in chart.rows[0].medals:
        widths = [row.medals[medal] for row in chart.rows]
        style: dict[str, Any] = {"color": MEDAL_COLOURS[medal], "hatch": HATCHES[medal], "lw": 0.5}
        axes.barh(rows, widths, 0.66, left, label=medal.capitalize(), edgecolor=MUTED, **style)
        left += widths
    values, (lows, highs) = (
        [row.value for row in chart.rows],
        np.transpose([row.interval for row in chart.rows]),
    )
    axes.hlines(rows, lows, highs, color=INK, linewidth=1, label="95% interval")
    axes.plot(values, rows, "o", color=INK, markersize=3.5, clip_on=False)
    margin = axes.get_yaxis_transform()
    for row, value in enumerate(values):
        axes.text(1.06, row, format(value, chart.digits), transform=margin, ha="right", va="center")
    if chart.rows[0].medals:
        figure.legend(loc="outside upper right", ncols=4)
    else:
        axes.axvline(0, color=MUTED, linewidth=0.8)
    return figure


def draw_curves(chart: Curves) -> Figure:
    figure = Figure(figsize=(WIDTH, 2.4))
    axes = figure.subplots()
    axes.set(ylim=(0, 100), xlabel=chart.x_label, ylabel=MEDAL_RATE)
    axes.grid(axis="y")
    style: dict[str, Any] = (
        {"drawstyle": "steps-post", "markevery": [-1]} if chart.is_stepped else {}
    )
    for (_, line), (colour, pattern) in zip(chart.lines, LINES.items(), strict=False):
        axes.plot(*zip(*line, strict=True), pattern, color=colour, clip_on=False, **style)
    if chart.is_stepped:
        axes.set_xlim(left=0)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(axes.lines, [label(name) for name, _ in chart.lines], loc="outside right upper")
    return figure
