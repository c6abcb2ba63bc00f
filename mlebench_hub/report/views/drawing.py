"""What all plots share: one style, and the ways to save them."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from mlebench_hub.catalog.medals import Medal
from mlebench_hub.report.views.document import one_line

INK, MUTED, FAINT = "#1c2530", "#5d6875", "#dde2e8"
MEDAL_COLOURS: dict[Medal, str] = {"gold": "#efc04a", "silver": "#c3cad3", "bronze": "#c98a55"}
WIDTH, ROW = 9.0, 0.2  # a plot's width and a row's height, in inches
MAX_LABEL = 58  # characters

STYLE: dict[str, Any] = {
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,  # labels come from users' files
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "hatch.linewidth": 0.5,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
# Without a date, the same runs give the same bytes.
METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}


@dataclass(frozen=True)
class Plot:
    name: str  # of its files
    title: str
    caption: str
    draw: Callable[[], Figure]
    warning: str = ""  # drawn above it, so that every copy of the plot has it

    def as_file(self, suffix: str, svg_text: str = "path") -> bytes:
        style = STYLE | {"svg.hashsalt": self.name, "svg.fonttype": svg_text}
        stream = io.BytesIO()
        with matplotlib.style.context(style, after_reset=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = self.draw()
            if self.warning:
                figure.suptitle(self.warning, x=0.01, ha="left", size=7.5, color=MUTED)
            figure.savefig(stream, format=suffix, metadata=METADATA[suffix])
        return stream.getvalue()

    def as_inline_svg(self) -> str:
        """With text that can be searched, and without the ids that every plot repeats."""
        svg = self.as_file("svg", svg_text="none").decode()
        return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def label(text: str) -> str:
    return one_line(text, MAX_LABEL)
