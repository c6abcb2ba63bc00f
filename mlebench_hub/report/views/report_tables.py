"""A report, as tables."""

from collections.abc import Mapping

from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.analysis.scope import STANDARD
from mlebench_hub.report.model import Figures, Published, PublishedRow, Report
from mlebench_hub.report.views import document
from mlebench_hub.report.views.document import EMPTY, TITLES, Table, plus_minus, rate_cells
from mlebench_hub.report.views.task_tables import task_tables
from mlebench_hub.report.views.trust_tables import trust_tables

SHOWN_K = (1, 2, 3, 4, 5, 8, 10, 16, 32, 64)


def report_document(report: Report) -> document.Document:
    inputs = report.inputs
    runs, files = pluralize(inputs.runs, "run"), pluralize(len(inputs.files), "grading report")
    summary = f"{runs} from {files}, edition {' and '.join(inputs.editions)}."
    warnings = [*report.unreadable, *(notice.message for notice in report.warnings)]
    tables = [_rates(report), *trust_tables(report), _uncertainty(report), _without_faults(report)]
    if report.published:
        tables.append(_leaderboard(report, report.published))
    tables += task_tables(report.tasks)
    return document.Document("Medal report", summary, warnings, tables, report.methods)


def _rates(report: Report) -> Table:
    counts = [(title, _counts(one), one) for title, one in report.figures_by_title]
    shown = ["Tasks", "Seeds", "Padded"]
    shown += [name for name in ("Unverified", "Not isolated") if any(c[name] for _, c, _ in counts)]
    header = ["Subset", *shown, *TITLES.values()]
    rows = [
        [title, *(str(count[name]) for name in shown), *rate_cells(figures)]
        for title, count, figures in counts
    ]
    caption = "Percent of tasks, as mean ± standard error over seeds. " + (
        "A missing run is padded: it counts as a failure."
        if report.pad_missing
        else "Only the seeds that every task has are counted."
    )
    notes = document.main_notes(report, "No figures for")
    return Table("rates", "Medal rates", caption, header, rows, header[1:], notes, is_headline=True)


def _counts(figures: Figures) -> dict[str, int]:
    return {
        "Tasks": figures.task_count,
        "Seeds": len(figures.seeds),
        "Padded": figures.padded_runs,
        "Unverified": figures.unverified_runs,
        "Not isolated": figures.not_isolated_runs,
    }


def _uncertainty(report: Report) -> Table:
    max_k = max((len(figures.seeds) for _, figures in report.figures_by_title), default=1)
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


def _leaderboard(report: Report, published: Published) -> Table:
    ours = {
        subset.name: figures
        for subset in report.subsets
        if subset.name in published.subsets and (figures := subset.reference or subset.figures)
    }
    agent = "These runs, by the reference's graders" if report.edition_note else "These runs"
    rates = [plus_minus(figures.rates["any_medal"]) for figures in ours.values()]
    padded = _padding_caveat({name: figures.padded_runs > 0 for name, figures in ours.items()})
    rows = [[agent, EMPTY, *rates, EMPTY, EMPTY, padded]]
    rows += [_published_row(row, list(ours)) for row in published.rows]
    header = ["Agent", "Model", *(STANDARD[name] for name in ours), "Hours", "Date", "Caveats"]
    title = "For context: the published leaderboard"
    caption = (
        f"Any Medal, from {published.source}. Hardware, hours and models differ from row to row, "
        "so this is context and not a ranking. Where padded, missing runs counted as failures."
    )
    return Table("published", title, caption, header, rows, header[2:-2], is_detail=True)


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
