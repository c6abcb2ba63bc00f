"""One page that needs no other file, no network and no script."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from mlebench_hub import __version__
from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.model import Rate, Report
from mlebench_hub.report.views import document as view
from mlebench_hub.report.views.drawing import Plot
from mlebench_hub.report.views.trust_tables import repaired_figures

ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
ENVIRONMENT.filters.update(one_line=view.one_line, printable=view.printable, span=view.span)
ENVIRONMENT.globals.update(max_paragraph=view.MAX_PARAGRAPH, version=__version__)


def as_html(
    document: view.Document,
    plots: Sequence[Plot],
    report: Report | None,
    run_links: Sequence[view.RunLink] = (),
) -> str:
    evidence = [
        (task, run, flag)
        for task, run in (report.runs if report else ())
        for flag in (run.audit.flags if run.audit else ())
        if flag.evidence
    ]
    headlines = list(_headlines(report)) if report else []
    template = ENVIRONMENT.get_template("report.html")
    return template.render(
        document=document, plots=plots, headlines=headlines, evidence=evidence, run_links=run_links
    )


def _headlines(report: Report) -> Iterator[tuple[str, str, Rate, str, Rate | None]]:
    """A title, a subtitle, a rate, the other edition's grader, and the rate by that grader.

    There is one for each subset's Any Medal, or for every rate if there is only one subset.
    """
    subsets = {subset.title: subset for subset in report.subsets}
    for title, figures in report.leading_figures:
        subset = subsets[title]
        if subset.reference and not subset.tasks_without_reference:
            grader, other_rates = "Reference", subset.reference.rates
        else:
            repaired = repaired_figures(report, subset)
            grader, other_rates = "Repaired", repaired.rates if repaired else {}
        if len(report.leading_figures) == 1:
            for measure, name in reversed(view.TITLES.items()):
                yield name, title, figures.rates[measure], grader, other_rates.get(measure)
        else:
            subtitle = f"Any Medal, {pluralize(figures.task_count, 'task')}"
            yield title, subtitle, figures.rates["any_medal"], grader, other_rates.get("any_medal")
