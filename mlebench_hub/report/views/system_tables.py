"""A report of many systems, as tables."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.model import Figures, PairedFigures, Report, SystemsReport
from mlebench_hub.report.views import document, report_tables
from mlebench_hub.report.views.document import EMPTY, Document, Table, rate_cells, span
from mlebench_hub.report.views.headlines import systems_answers
from mlebench_hub.report.views.leaderboard_tables import leaderboard_tables
from mlebench_hub.report.views.task_tables import failures_table, lost_table, quirks_table
from mlebench_hub.report.views.trust_tables import trust_tables

MAX_SYSTEMS_FOR_ALL_PAIRS = 4
MAX_NAMED_COLUMNS = 4
MAX_SUBSETS = 6


def systems_document(result: SystemsReport) -> Document:
    by_name = {report.name: report for report in result.systems}
    reports = {one.name: by_name[one.name] for one in result.ranking}
    figures = [(one.name, one.figures) for one in result.ranking if one.figures]
    quirky = {task.id: task for report in result.systems for task in report.tasks if task.runs}
    tables = [
        _ranking(result, figures),
        _differences(result),
        report_tables.spending_table("System", figures),
        _by_subset(reports),
        *_for_each_system(reports),
        *leaderboard_tables(reports),
        _medals_by_task(result, reports),
        quirks_table(list(quirky.values())),
    ]
    summary = report_tables.summary(result.inputs, result.systems)
    summary += f" {pluralize(len(reports), 'system')}."
    warnings = [*result.unreadable, *(notice.message for notice in result.warnings)]
    methods = [f"{name}: {text}" for name, report in reports.items() for text in report.methods]
    return Document("Medal report", summary, warnings, tables, methods, systems_answers(result))


def _ranking(result: SystemsReport, figures: list[tuple[str, Figures]]) -> Table:
    table = report_tables.rates_table("System", figures, result.pad_missing)
    rows = [
        [*row[:-1], span(own.rates["any_medal"].task_interval), row[-1]]
        for row, (_, own) in zip(table.rows, figures, strict=True)
    ]
    header = [*table.header[:-1], "95% interval", table.header[-1]]  # beside Any Medal
    refused = [one for one in result.ranking if one.refusal]
    rows += [[one.name, *[EMPTY] * (len(header) - 1)] for one in refused]
    notes = [notice.message for notice in result.warnings if notice.kind in document.CONDITIONS]
    notes += filter(None, [result.edition_note])
    notes += dict.fromkeys(one.leaderboard_note for one in result.systems if one.leaderboard_note)
    notes += [f"No figures for {one.name}. {one.refusal.message}" for one in refused if one.refusal]
    caption = f"On {result.title}, the best first. {table.caption}"
    return replace(
        table, caption=caption, header=header, rows=rows, numbers=header[1:], notes=notes
    )


def _differences(result: SystemsReport) -> Table:
    header = ["A", "B", "Tasks", "Not run", "A - B", "95% interval", "Won", "Lost", "Tied"]
    caption = (
        "Any Medal, in percentage points, on the tasks that both ran. "
        "The intervals are not widened for the number of pairs."
    )
    shown = result.differences
    if len(result.ranking) > MAX_SYSTEMS_FOR_ALL_PAIRS:
        shown = [one for one in shown if one.a == result.ranking[0].name]
        caption += " This is the best system against each other; the JSON and CSV have every pair."
    rows, notes = [], []
    for one in shown:
        if one.figures:
            rows.append([one.a, one.b, *_difference_cells(one.figures, len(result.tasks))])
            notes.append(one.figures.sentence)
        elif one.refusal:
            notes.append(f"No comparison of {one.a} and {one.b}. {one.refusal.message}")
    title = "Differences"
    return Table("differences", title, caption, header, rows, header[2:], notes, is_headline=True)


def _difference_cells(figures: PairedFigures, tasks: int) -> list[str]:
    return [
        str(figures.task_count),
        str(tasks - figures.task_count),
        *document.difference_cells(figures),
    ]


def _by_subset(reports: dict[str, Report]) -> Table:
    by_title = {name: dict(report.figures_by_title) for name, report in reports.items()}
    every = [subset.title for subset in next(iter(reports.values())).subsets]
    titles = [title for title in every if any(title in own for own in by_title.values())]
    header = ["System", *titles[:MAX_SUBSETS]]
    rows = [
        [name, *(rate_cells(own.get(title))[-1] for title in header[1:])]
        for name, own in by_title.items()
    ]
    caption = "Mean ± standard error over seeds."
    if titles[MAX_SUBSETS:]:
        caption += " The JSON and CSV have the other subsets, or choose them with --subset."
    rows = rows if titles else []
    return Table("subsets", "Any Medal by subset", caption, header, rows, header[1:])


def _for_each_system(reports: dict[str, Report]) -> Iterator[Table]:
    """Tables of one system's report, each with the rows of all systems."""
    same: defaultdict[str, dict[str, Table]] = defaultdict(dict)
    for name, report in reports.items():
        leading = report.model_copy(update={"subsets": report.subsets[:MAX_SUBSETS]})
        for table in (*trust_tables(leading), lost_table(report), failures_table(report.tasks)):
            same[table.name][name] = table
    for tables in same.values():
        first = next(iter(tables.values()))
        names_by_note = defaultdict(list)
        for name, table in tables.items():
            for note in table.notes:
                names_by_note[note].append(name)
        yield replace(
            first,
            header=["System", *first.header],
            rows=[[name, *row] for name, table in tables.items() for row in table.rows],
            notes=[
                note if len(names) == len(tables) else f"{', '.join(names)}: {note}"
                for note, names in names_by_note.items()
            ],
            is_headline=first.name == "flags",
        )


def _medals_by_task(result: SystemsReport, reports: dict[str, Report]) -> Table:
    caption, columns = (
        "Runs with a medal, of the graded runs.",
        list(map(document.one_line, reports)),
    )
    notes = []
    if len(reports) > MAX_NAMED_COLUMNS:
        notes.append("; ".join(f"({n}) {name}" for n, name in enumerate(reports, start=1)) + ".")
        columns = [str(place) for place in range(1, len(reports) + 1)]
        caption += " The columns are the systems, in the order of the medal rates."
    runs = [{task.id: task.runs for task in report.tasks} for report in reports.values()]
    rows = []
    for task in result.tasks:
        if any(by_system := [own.get(task, []) for own in runs]):
            medals = ((sum(bool(run.medal) for run in own), len(own)) for own in by_system)
            rows.append([task, *(f"{won}/{of}" if of else EMPTY for won, of in medals)])
    header = ["Task", *columns]
    return Table("medals", "Medals by task", caption, header, rows, columns, notes, is_detail=True)
