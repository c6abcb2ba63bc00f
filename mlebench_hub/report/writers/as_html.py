"""One page that needs no other file and no network. Its script only adds searching and sorting."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

import jinja2

from mlebench_hub import __version__
from mlebench_hub.report.model import AnyResult, Report, RunResult, SystemsReport
from mlebench_hub.report.views import document as view
from mlebench_hub.report.views import plots as charts
from mlebench_hub.report.views.plots import Plot
from mlebench_hub.report.views.task_tables import score_and_medal
from mlebench_hub.report.writers.axes import x_axis

TEMPLATES = Path(__file__).parent / "templates"
ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
ENVIRONMENT.filters.update(one_line=view.one_line, printable=view.printable, span=view.span)
ENVIRONMENT.globals.update(max_paragraph=view.MAX_PARAGRAPH, version=__version__)

# The sections that come first, by their anchors. The other plots follow, and then the other tables.
FIRST = (
    *("plot-subsets", "plot-systems", "difference", "plot-difference", "rates", "differences"),
    *("plot-cost", "published", "plot-tasks", "medals", "verdicts", "flags"),
    *("repaired", "reference", "scores"),
)
MAX_SHORT_CELL, MAX_MEDIUM_CELL = 15, 45  # characters


def as_html(
    result: AnyResult,
    document: view.Document,
    plots: Sequence[Plot],
    run_links: Sequence[view.RunLink] = (),
) -> str:
    sections: dict[str, Plot | view.Table] = {f"plot-{plot.name}": plot for plot in plots}
    sections |= {table.name: table for table in document.filled_tables}
    script = (TEMPLATES / "tables.js").read_text(encoding="utf-8")
    return ENVIRONMENT.get_template("report.html").render(
        document=document,
        name=result.name if isinstance(result, Report) else None,
        sections={name: sections[name] for name in (*FIRST, *sections) if name in sections},
        evidence=[
            (f"{system}{task}, seed {run.seed}: {flag.title}", flag.evidence)
            for system, task, run in _runs(result)
            for flag in (run.audit.flags if run.audit else ())
            if flag.evidence
        ],
        run_links=run_links,
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        charts=charts,
        x_axis=x_axis,
        outcome=view.outcome,
        describe=score_and_medal,
        column_classes=_column_classes,
        cell_class=_cell_class,
    )


def _runs(result: AnyResult) -> list[tuple[str, str, RunResult]]:
    """Each run with its system, as a prefix, and its task."""
    if isinstance(result, Report):
        return [("", task.id, run) for task, run in result.runs]
    if isinstance(result, SystemsReport):
        return [(f"{one.name}, ", t.id, run) for one in result.systems for t, run in one.runs]
    return [(f"{side}, ", task, run) for task, side, run in result.runs]


def _column_classes(table: view.Table) -> list[str]:
    """How much room each column needs."""
    classes = []
    for name, *cells in zip(table.header, *table.rows, strict=True):
        longest = max(map(len, cells))
        size = "short" if longest <= MAX_SHORT_CELL else "medium"
        size = "long" if longest > MAX_MEDIUM_CELL else size
        classes.append("number" if name in table.numbers else size)
    return classes


def _cell_class(table: view.Table, column: str, text: str) -> str:
    """A colour that repeats what a cell says."""
    if table.name == "medals" and (share := re.fullmatch(r"(\d+)/(\d+)", text)):
        return f" heat-{-(-4 * int(share[1]) // int(share[2]))}"
    if table.name == "verdicts" and column == "Verdict":
        return " clean" if text == "clean" else " doubtful"
    if column.startswith("Seed ") and (medal := re.match(r"\S+ (gold|silver|bronze)", text)):
        return f" won {medal[1]}"
    return " key" if column == "Any Medal" else ""
