"""A report, as tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.analysis.scope import STANDARD
from mlebench_hub.report.model import Figures, Inputs, PublishedRow, Report, Spending
from mlebench_hub.report.views import document
from mlebench_hub.report.views.document import EMPTY, TITLES, Table, plus_minus, rate_cells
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
    return document.Document(title, summary(report.inputs), warnings, tables, report.methods)


def summary(inputs: Inputs) -> str:
    runs, files = pluralize(inputs.runs, "run"), pluralize(len(inputs.files), "grading report")
    return f"{runs} from {files}, edition {' and '.join(inputs.editions)}."


def rates_table(row_title: str, figures: Rows, pad_missing: bool) -> Table:
    counts = [(title, _counts(one), one) for title, one in figures]
    shown, optional = ["Tasks", "Seeds", "Padded"], ("Lost runs", "Unverified", "Not isolated")
    shown += [name for name in optional if any(count[name] for _, count, _ in counts)]
    header = [row_title, *shown, *TITLES.values()]
    rows = [
        [title, *(str(count[name]) for name in shown), *rate_cells(own)]
        for title, count, own in counts
    ]
    caption = "Percent of tasks, as mean ± standard error over seeds. " + (
        "A missing run is padded: it counts as a failure."
        if pad_missing
        else "Only the seeds that every task has are counted."
    )
    return Table("rates", "Medal rates", caption, header, rows, header[1:], is_headline=True)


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


def leaderboard_tables(reports: Mapping[str, Report]) -> list[Table]:
    """The published rows, under a row for each system that compares with them. Or no table."""
    found = {name: report.published for name, report in reports.items() if report.published}
    if not (published := next(iter(found.values()), None)):
        return []
    subsets = [name for name in STANDARD if any(name in one.subsets for one in found.values())]
    rows = [_own_row(name, reports[name], one.subsets, subsets) for name, one in found.items()]
    rows += [_published_row(row, subsets) for row in published.rows]
    header = ["Agent", "Model", *(STANDARD[name] for name in subsets), "Hours", "Date", "Caveats"]
    title = "For context: the published leaderboard"
    caption = (
        f"Any Medal, from {published.source}. Hardware, hours and models differ from row to row, "
        "so this is context and not a ranking. Where padded, missing runs counted as failures."
    )
    return [Table("published", title, caption, header, rows, header[2:-2], is_detail=True)]


def _own_row(name: str, report: Report, comparable: list[str], columns: list[str]) -> list[str]:
    ours = {
        subset.name: figures
        for subset in report.subsets
        if subset.name in comparable and (figures := subset.reference or subset.figures)
    }
    agent = f"{name}, by the reference's graders" if report.edition_note else name
    caveats = [
        _padding_caveat({name: figures.padded_runs > 0 for name, figures in ours.items()}),
        "lost runs left out" if any(figures.lost_runs for figures in ours.values()) else "",
    ]
    rates = [rate_cells(ours.get(column))[-1] for column in columns]
    return [agent, EMPTY, *rates, EMPTY, EMPTY, "; ".join(filter(None, caveats))]


def _published_row(row: PublishedRow, subsets: list[str]) -> list[str]:
    rates = [plus_minus(row.any_medal[name]) for name in subsets]
    caveats = [
        "known data leakage" if row.known_leakage else "",
        _padding_caveat({name: row.any_medal[name].padded for name in subsets}),
        "" if row.source_available else "no public code",
    ]
    caveat = "; ".join(filter(None, caveats))
    return [row.agent, row.model, *rates, str(row.hours), row.date, caveat]


def _padding_caveat(is_padded: Mapping[str, bool]) -> str:
    if all(is_padded.values()):
        return "padded"
    titles = [STANDARD[name] for name in is_padded if is_padded[name]]
    return f"padded in {', '.join(titles)}" if titles else ""
