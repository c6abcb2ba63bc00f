"""Plots as SVG and PDF files, for a paper."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from mlebench_hub.report.views.drawing import MUTED, STYLE
from mlebench_hub.report.views.plots import Bars, Costs, Curves, Plot, TaskRows
from mlebench_hub.report.views.subset_plots import draw_bars, draw_costs, draw_curves
from mlebench_hub.report.views.task_plots import draw_tasks

DRAWERS: dict[type, Callable[[Any], Figure]] = {
    Bars: draw_bars,
    Costs: draw_costs,
    Curves: draw_curves,
    TaskRows: draw_tasks,
}
# Without a date, the same runs give the same bytes.
METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}


def as_figure(plot: Plot, suffix: str) -> bytes:
    style, stream = STYLE | {"svg.hashsalt": plot.name}, io.BytesIO()
    with matplotlib.style.context(style, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure = DRAWERS[type(plot.chart)](plot.chart)
        if plot.warning:
            figure.suptitle(plot.warning, x=0.01, ha="left", size=7.5, color=MUTED)
        figure.savefig(stream, format=suffix, metadata=METADATA[suffix])
    return stream.getvalue()
