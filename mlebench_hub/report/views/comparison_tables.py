"""A comparison, as tables."""

from dataclasses import replace

from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.model import Comparison, Inputs, PairedFigures
from mlebench_hub.report.views.document import TITLES, Document, Table, difference_cells, main_notes
from mlebench_hub.report.views.task_tables import notes_table, scores_by_seed
from mlebench_hub.report.views.verdict_tables import verdicts_table

MEDAL_COLUMNS = ("Seeds", "Padded", "A", "B", "A - B", "95% interval", "Won", "Lost", "Tied")


def comparison_document(comparison: Comparison) -> Document:
    summary = f"A is {_describe(comparison.a)}. B is {_describe(comparison.b)}."
    warnings = [*comparison.unreadable, *(notice.message for notice in comparison.warnings)]
    tables = [_medals(comparison), _by_reference(comparison), _all_rates(comparison)]
    tables += [_tasks(comparison, "won", "more"), _tasks(comparison, "lost", "less")]
    runs = [(f"{task} ({side})", run) for task, side, run in comparison.runs]
    tables += [replace(verdicts_table(runs), is_headline=False), notes_table(runs)]
    return Document("Comparison of A and B", summary, warnings, tables)


def _describe(inputs: Inputs) -> str:
    first, *others = inputs.files
    more = f" and {pluralize(len(others), 'other file')}" if others else ""
    return f"{pluralize(inputs.runs, 'run')} from {first}{more}"


def _medals(comparison: Comparison) -> Table:
    compared = [(one, one.figures) for one in comparison.subsets if one.figures]
    header = ["Subset", "Tasks", "Not run", *MEDAL_COLUMNS]
    rows = [
        [one.title, str(figures.task_count), str(len(one.not_run)), *_medal_cells(figures)]
        for one, figures in compared
    ]
    title, notes = "Difference in Any Medal", main_notes(comparison, "No comparison on")
    if compared:
        subset, figures = max(
            compared, key=lambda pair: (pair[1].task_count, pair[0].name == "split75")
        )
        left_out = f" This leaves out {pluralize(len(subset.not_run), 'task')} not run by both."
        notes.append(f"{subset.title}: {figures.sentence}{left_out if subset.not_run else ''}")
    caption = (
        "Percent of the tasks that both ran. The interval allows for the choice of tasks and for "
        "the seeds; where it holds zero, the difference is within noise. "
        "Seeds and padded runs are A / B."
    )
    return Table("difference", title, caption, header, rows, header[1:], notes, is_headline=True)


def _by_reference(comparison: Comparison) -> Table:
    header = ["Subset", "Tasks", *MEDAL_COLUMNS]
    rows = [
        [subset.title, f"{figures.task_count} of {len(subset.tasks)}", *_medal_cells(figures)]
        for subset in comparison.subsets
        if (figures := subset.reference)
    ]
    title = "With the reference's graders"
    caption = "The difference in Any Medal, on the tasks whose labels are the reference's."
    return Table("reference", title, caption, header, rows, header[1:], is_headline=True)


def _medal_cells(figures: PairedFigures) -> list[str]:
    rate = figures.rates["any_medal"]
    return [
        f"{len(figures.seeds_a)} / {len(figures.seeds_b)}",
        f"{figures.padded_runs_a} / {figures.padded_runs_b}",
        f"{rate.a:.2f}",
        f"{rate.b:.2f}",
        *difference_cells(figures),
    ]


def _all_rates(comparison: Comparison) -> Table:
    header = ["Subset", *TITLES.values()]
    rows = [
        [title, *(f"{figures.rates[measure].difference:+.2f}" for measure in TITLES)]
        for title, figures in comparison.figures_by_title
    ]
    caption = "A - B, in percentage points."
    return Table("rates", "Every rate", caption, header, rows, header[1:], is_detail=True)


def _tasks(comparison: Comparison, result: str, often: str) -> Table:
    """The tasks that A won or lost. `result` names that field of the figures."""
    ids = {task for _, figures in comparison.figures_by_title for task in getattr(figures, result)}
    rows = [
        [task.id, scores_by_seed(task.a), scores_by_seed(task.b)]
        for task in comparison.tasks
        if task.id in ids
    ]
    caption = f"A earns a medal {often} often than B."
    header = ["Task", "A's scores (seed)", "B's scores (seed)"]
    return Table(result, f"Tasks {result}", caption, header, rows, is_detail=True)
