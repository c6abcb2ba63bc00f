"""A comparison, as tables."""

from collections.abc import Callable

from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.model import Comparison, Inputs, PairedFigures
from mlebench_hub.report.views.document import (
    TITLES,
    Document,
    Table,
    condition_notes,
    scores_by_seed,
    span,
)
from mlebench_hub.report.views.task_tables import notes_table

MEDAL_COLUMNS = ("Seeds", "Padded", "A", "B", "A - B", "95% interval", "Won", "Lost", "Tied")


def comparison_document(comparison: Comparison) -> Document:
    a, b = comparison.a, comparison.b
    runs = [
        (f"{task.id} ({side})", run)
        for task in comparison.tasks
        for side, own in (("A", task.a), ("B", task.b))
        for run in own
    ]
    return Document(
        title="Comparison of A and B",
        summary=f"A is {_described(a)}. B is {_described(b)}.",
        warnings=[*a.unreadable, *b.unreadable, *(one.message for one in comparison.warnings)],
        tables=[
            _medals(comparison),
            _by_reference(comparison),
            _all_rates(comparison),
            _tasks(comparison, "won", lambda figures: figures.won, "more"),
            _tasks(comparison, "lost", lambda figures: figures.lost, "less"),
            notes_table(runs),
        ],
    )


def _described(inputs: Inputs) -> str:
    first, *others = inputs.files
    more = f" and {pluralize(len(others), 'other file')}" if others else ""
    return f"{pluralize(inputs.runs, 'run')} from {first}{more}"


def _medals(comparison: Comparison) -> Table:
    return Table(
        "difference",
        "Difference in Any Medal",
        "Percent of tasks. The interval resamples tasks, the same for both, and seeds; "
        "where it holds zero, the runs do not tell A and B apart. Seeds and padded runs are A / B.",
        ["Subset", *MEDAL_COLUMNS],
        [[title, *_medal_cells(figures)] for title, figures in comparison.figures_by_title],
        numbers=MEDAL_COLUMNS,
        notes=[
            *condition_notes(comparison),
            *filter(None, [comparison.edition_note]),
            *(
                f"No comparison on {subset.title}. {subset.refusal.message}"
                for subset in comparison.subsets
                if subset.refusal
            ),
        ],
        is_headline=True,
    )


def _by_reference(comparison: Comparison) -> Table:
    columns = ["Tasks", *MEDAL_COLUMNS]
    rows = [
        [subset.title, f"{figures.task_count} of {len(subset.tasks)}", *_medal_cells(figures)]
        for subset in comparison.subsets
        if (figures := subset.reference)
    ]
    title = "With the reference's graders"
    caption = "The difference in Any Medal, on the tasks whose labels are the reference's."
    return Table("reference", title, caption, ["Subset", *columns], rows, columns, is_headline=True)


def _medal_cells(figures: PairedFigures) -> list[str]:
    rate = figures.rates["any_medal"]
    return [
        f"{len(figures.seeds_a)} / {len(figures.seeds_b)}",
        f"{figures.padded_runs_a} / {figures.padded_runs_b}",
        f"{rate.a:.2f}",
        f"{rate.b:.2f}",
        f"{rate.difference:+.2f}",
        span(rate.interval, sign="+"),
        *(str(len(tasks)) for tasks in (figures.won, figures.lost, figures.tied)),
    ]


def _all_rates(comparison: Comparison) -> Table:
    columns = list(TITLES.values())
    rows = [
        [title, *(f"{figures.rates[measure].difference:+.2f}" for measure in TITLES)]
        for title, figures in comparison.figures_by_title
    ]
    caption = "A - B, in percentage points."
    header = ["Subset", *columns]
    return Table("rates", "Every rate", caption, header, rows, columns, is_detail=True)


def _tasks(
    comparison: Comparison, name: str, pick: Callable[[PairedFigures], list[str]], often: str
) -> Table:
    ids = {task for _, figures in comparison.figures_by_title for task in pick(figures)}
    rows = [
        [task.id, scores_by_seed(task.a), scores_by_seed(task.b)]
        for task in comparison.tasks
        if task.id in ids
    ]
    caption = f"A earns a medal {often} often than B."
    header = ["Task", "A's scores (seed)", "B's scores (seed)"]
    return Table(name, f"Tasks {name}", caption, header, rows, is_detail=True)
