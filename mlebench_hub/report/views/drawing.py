"""The style that all Matplotlib figures share."""

from typing import Any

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


def label(text: str) -> str:
    return one_line(text, MAX_LABEL)
