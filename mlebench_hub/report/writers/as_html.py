"""One page that needs no other file, no network and no script."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from mlebench_hub import __version__
from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.model import Figures, Rate, Report, SubsetResult
from mlebench_hub.report.views.document import (
    LONGEST_PARAGRAPH,
    TITLES,
    Document,
    one_line,
    printable,
    span,
)
from mlebench_hub.report.views.drawing import Plot
from mlebench_hub.report.views.trust_tables import shown_repair

TEMPLATES = Path(__file__).parent / "templates"


class Headline(NamedTuple):
    title: str
    subtitle: str
    rate: Rate
    other_grader: str
    other_rate: Rate | None


def as_html(document: Document, plots: Sequence[Plot], report: Report | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(one_line=one_line, printable=printable, span=span)
    evidence = [
        (task, run, flag)
        for task, run in (report.runs if report else ())
        for flag in (run.audit.flags if run.audit else ())
        if flag.evidence
    ]
    return environment.get_template("report.html").render(
        document=document,
        plots=plots,
        headlines=_headlines(report) if report else [],
        evidence=evidence,
        longest_paragraph=LONGEST_PARAGRAPH,
        version=__version__,
    )


def _headlines(report: Report) -> list[Headline]:
    """Each subset's Any Medal, or every rate of a lone subset."""
    others = {subset.title: _other_grader(report, subset) for subset in report.subsets}
    headlines = []
    for title, figures in report.leading_figures:
        grader, other = others[title]
        rates = other.rates if other else {}
        if len(report.leading_figures) == 1:
            return [
                Headline(name, title, figures.rates[measure], grader, rates.get(measure))
                for measure, name in reversed(TITLES.items())
            ]
        subtitle = f"Any Medal, {pluralize(figures.task_count, 'task')}"
        rate = figures.rates["any_medal"]
        headlines.append(Headline(title, subtitle, rate, grader, rates.get("any_medal")))
    return headlines


def _other_grader(report: Report, subset: SubsetResult) -> tuple[str, Figures | None]:
    if subset.reference and not subset.tasks_without_reference:
        return "Reference", subset.reference
    return "Repaired", shown_repair(report, subset)
