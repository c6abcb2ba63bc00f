"""A report, as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.model import Figures, Inputs, Report, Spending
from mlebench_hub.report.views import document
from mlebench_hub.report.views.document import EMPTY, TITLES, Table, plus_minus, rate_cells
from mlebench_hub.report.views.headlines import report_answers
from mlebench_hub.report.views.leaderboard_tables import leaderboard_tables
from mlebench_hub.report.views.task_tables import task_tables
from mlebench_hub.report.views.trust_tables import trust_tables

SHOWN_K = (1, 2, 3, 4, 5, 8, 10, 16, 32, 64)
# The title of each kind of spending, and the format of its amounts.
SPENDING = {"tokens": ("Tokens", ",.0f"), "cost_usd": ("USD", ",.2f"), "hours": ("Hours", ",.2f")}

Rows = Sequence[tuple[str, Figures]]  # each with the name of its subset or system


def report_document(report: Report) -> document.Document:
    warnings = [*report.unreadable, *(notice.message for notice in report.warnings)]
    rates = rates_table("Subset", report.figures_by_title, report.pad_missing)
    tables = [
        replace(rates, notes=document.main_notes(report, "No figures for")),
        *trust_tables(report),
        _uncertainty(report),
        spending_table("Subset", report.figures_by_title),
        _without_faults(report),
        *leaderboard_tables({"These runs": report}),
        *task_tables(report),
    ]
    title = "Medal report"
    about, answers = summary(report.inputs, [report]), report_answers(report)
    return document.Document(title, about, warnings, tables, report.methods, answers)


def summary(inputs: Inputs, reports: Sequence[Report]) -> str:
    shown = sum(len(task.runs) for report in reports for task in report.tasks)
    runs, files = pluralize(shown, "run"), pluralize(len(inputs.files), "grading report")
    text = f"{runs} from {files}, edition {' and '.join(inputs.editions)}."
    if others := inputs.runs - shown:
        text += f" Left out: {pluralize(others, 'run')} of other tasks or of earlier attempts."
    return text


def rates_table(row_title: str, figures: Rows, pad_missing: bool) -> Table:
    counts = [(title, _counts(one), one) for title, one in figures]
    shown, optional = ["Tasks", "Seeds", "Padded"], ("Lost runs", "Unverified", "Not isolated")
    shown += [name for name in optional if any(count[name] for _, count, _ in counts)]
    header = [row_title, *shown, *TITLES.values(), "Clean"]
    rows = [
        [title, *(str(count[name]) for name in shown), *rate_cells(own), _clean(own)]
        for title, count, own in counts
    ]
    caption = "Percent of tasks, as mean ± standard error over seeds. " + (
        "A missing run is padded: it counts as a failure."
        if pad_missing
        else "Only the seeds that every task has are counted."
    )
    caption += " Clean is Any Medal without the doubtful medals."
    return Table("rates", "Medal rates", caption, header, rows, header[1:], is_headline=True)


def _clean(figures: Figures) -> str:
    return plus_minus(figures.verdicts.clean_rate) if figures.verdicts else EMPTY


def _counts(figures: Figures) -> dict[str, int]:
    return {
        "Tasks": figures.task_count,
        "Seeds": len(figures.seeds),
        "Padded": figures.padded_runs,
        "Lost runs": figures.lost_runs,
        "Unverified": figures.unverified_runs,
        "Not isolated": figures.not_isolated_runs,
    }


def spending_table(row_title: str, figures: Rows) -> Table:
    """Only the columns that some row has a figure for."""
    cells = [(title, dict(_spending_cells(own))) for title, own in figures]
    columns = [
        name for name in (cells[0][1] if cells else ()) if any(c[name] != EMPTY for _, c in cells)
    ]
    rows = [[title, *(own[name] for name in columns)] for title, own in cells if columns]
    caption = (
        "The percentile is the mean place on the tasks' leaderboards, and a failure counts as 0. "
        "Per medal is what all runs spent, divided by their medals. "
        "Where only some tasks or runs have a figure, their number is in brackets."
    )
    title = "Percentile, tokens, cost and hours"
    return Table("spending", title, caption, [row_title, *columns], rows, columns)


def _spending_cells(figures: Figures) -> Iterator[tuple[str, str]]:
    mean, tasks = figures.mean_percentile, figures.percentile_tasks
    some = f" ({pluralize(tasks, 'task')})" if tasks < figures.task_count else ""
    yield "Mean percentile", EMPTY if mean is None else f"{mean:.1f}{some}"
    for field, (title, digits) in SPENDING.items():
        spent: Spending | None = getattr(figures, field)
        is_partial = spent and spent.runs < figures.graded_runs
        some = f" ({pluralize(spent.runs, 'run')})" if spent and is_partial else ""
        yield f"{title} per run", _amount(spent.per_run if spent else None, digits) + some
        yield f"{title} per medal", _amount(spent.per_medal if spent else None, digits)


def _amount(value: float | None, digits: str) -> str:
    """A small amount keeps two digits, so that it does not look like nothing."""
    if value is None:
        return EMPTY
    return f"{value:.2g}" if 0 < value < 0.1 else format(value, digits)


def _uncertainty(report: Report) -> Table:
    max_k = max((len(figures.pass_at_k) for _, figures in report.figures_by_title), default=1)
    ks = [*(k for k in SHOWN_K if k < max_k), max_k]
    header = ["Subset", "Any Medal", "95% interval", *(f"pass@{k}" for k in ks)]
    rows = []
    for title, figures in report.figures_by_title:
        rate = figures.rates["any_medal"]
        chances = {one.k: f"{one.any_medal:.2f}" for one in figures.pass_at_k}
        interval = document.span(rate.task_interval)
        rows.append([title, plus_minus(rate), interval, *(chances.get(k, EMPTY) for k in ks)])
    caption = (
        "The interval resamples tasks as well as seeds, so it has no width where all runs agree. "
        "pass@k is the percent of tasks with a medal in at least one of k seeds."
    )
    return Table("uncertainty", "Intervals and pass@k", caption, header, rows, header[1:])


def _without_faults(report: Report) -> Table:
    header, rows = ["Subset", "Tasks", *TITLES.values()], []
    shown = [subset for subset in report.subsets if subset.figures]
    for subset in shown if any(subset.faulty_tasks for subset in shown) else ():
        tasks = f"{len(subset.tasks) - len(subset.faulty_tasks)} of {len(subset.tasks)}"
        rows.append([subset.title, tasks, *rate_cells(subset.without_faulty_tasks)])
    title = "Without tasks that have known faults"
    caption = (
        "The same rates over the same seeds, leaving out tasks with a known leak or grader fault."
    )
    return Table("without-faults", title, caption, header, rows, header[1:])
