"""A report, as tables."""

from collections.abc import Sequence

from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.analysis.scope import STANDARD
from mlebench_hub.report.model import Figures, Published, PublishedRow, Report
from mlebench_hub.report.views.document import (
    NOTHING,
    TITLES,
    Document,
    Table,
    condition_notes,
    plus_minus,
    rate_cells,
    span,
)
from mlebench_hub.report.views.task_tables import task_tables
from mlebench_hub.report.views.trust_tables import (
    audit_flags,
    fault_medals,
    reference_rates,
    repaired_rates,
)

SHOWN_K = (1, 2, 3, 4, 5, 8, 10, 16, 32, 64)


def report_document(report: Report) -> Document:
    inputs = report.inputs
    return Document(
        title="Medal report",
        summary=(
            f"{pluralize(inputs.runs, 'run')} "
            f"from {pluralize(len(inputs.files), 'grading report')}, "
            f"edition {' and '.join(inputs.editions)}."
        ),
        warnings=[*inputs.unreadable, *(notice.message for notice in report.warnings)],
        tables=[
            _rates(report),
            repaired_rates(report),
            reference_rates(report),
            fault_medals(report),
            audit_flags(report),
            _uncertainty(report),
            _without_faults(report),
            *([_context(report, report.published)] if report.published else []),
            *task_tables(report.tasks),
        ],
        methods=report.methods,
    )


def _rates(report: Report) -> Table:
    counts = [(title, _counts(one), one) for title, one in report.figures_by_title]
    shown = ["Tasks", "Seeds", "Padded"]
    shown += [name for name in ("Unverified", "Not isolated") if any(c[name] for _, c, _ in counts)]
    columns = [*shown, *TITLES.values()]
    rule = (
        "A missing run is padded: it counts as a failure."
        if report.pad_missing
        else "Only the seeds that every task has are counted."
    )
    return Table(
        "rates",
        "Medal rates",
        f"Percent of tasks, as mean ± standard error over seeds. {rule}",
        ["Subset", *columns],
        [
            [title, *(str(count[name]) for name in shown), *rate_cells(figures)]
            for title, count, figures in counts
        ],
        numbers=columns,
        notes=[
            *condition_notes(report),
            *filter(None, [report.edition_note, report.leaderboard_note]),
            *(
                f"No figures for {subset.title}. {subset.refusal.message}"
                for subset in report.subsets
                if subset.refusal
            ),
        ],
        is_headline=True,
    )


def _counts(figures: Figures) -> dict[str, int]:
    return {
        "Tasks": figures.task_count,
        "Seeds": len(figures.seeds),
        "Padded": figures.padded_runs,
        "Unverified": figures.unverified_runs,
        "Not isolated": figures.not_isolated_runs,
    }


def _uncertainty(report: Report) -> Table:
    most = max((len(figures.seeds) for _, figures in report.figures_by_title), default=1)
    ks = [*(k for k in SHOWN_K if k < most), most]
    columns = ["Any Medal", "95% interval", *(f"pass@{k}" for k in ks)]
    rows = []
    for title, figures in report.figures_by_title:
        rate = figures.rates["any_medal"]
        chances = {one.k: f"{one.any_medal:.2f}" for one in figures.pass_at_k}
        headline = [plus_minus(rate.mean, rate.standard_error), span(rate.task_interval)]
        rows.append([title, *headline, *(chances.get(k, NOTHING) for k in ks)])
    return Table(
        "uncertainty",
        "Intervals and pass@k",
        "The interval resamples tasks as well as seeds, so it has no width where all runs agree. "
        "pass@k is the percent of tasks with a medal in at least one of k seeds.",
        ["Subset", *columns],
        rows,
        numbers=columns,
    )


def _without_faults(report: Report) -> Table:
    columns = ["Tasks", *TITLES.values()]
    shown = [subset for subset in report.subsets if subset.figures]
    rows = [
        [
            subset.title,
            f"{len(subset.tasks) - len(subset.faulty_tasks)} of {len(subset.tasks)}",
            *rate_cells(subset.without_faulty_tasks),
        ]
        for subset in shown
    ]
    return Table(
        "without-faults",
        "Without tasks that have known faults",
        "The same rates over the same seeds, leaving out tasks with a known leak or grader fault.",
        ["Subset", *columns],
        rows if any(subset.faulty_tasks for subset in shown) else [],
        numbers=columns,
    )


def _context(report: Report, published: Published) -> Table:
    ours = {
        subset.name: figures
        for subset in report.subsets
        if subset.name in published.subsets and (figures := subset.reference or subset.figures)
    }
    rates = [figures.rates["any_medal"] for figures in ours.values()]
    own_row = [
        "These runs, by the reference's graders" if report.edition_note else "These runs",
        NOTHING,
        *(plus_minus(rate.mean, rate.standard_error) for rate in rates),
        NOTHING,
        NOTHING,
        _padded({name: figures.padded_runs > 0 for name, figures in ours.items()}),
    ]
    columns = [*(STANDARD[name] for name in ours), "Hours"]
    return Table(
        "published",
        "For context: the published leaderboard",
        f"Any Medal, from {published.source}. Hardware, hours and models differ from row to row, "
        "so this is context and not a ranking. Where padded, missing runs counted as failures.",
        ["Agent", "Model", *columns, "Date", "Caveats"],
        [own_row, *(_published_row(row, list(ours)) for row in published.rows)],
        numbers=columns,
        is_detail=True,
    )


def _published_row(row: PublishedRow, subsets: Sequence[str]) -> list[str]:
    rates = {name: row.any_medal[name] for name in subsets}
    caveats = [
        "known data leakage" if row.known_leakage else "",
        _padded({name: rate.padded for name, rate in rates.items()}),
        "" if row.source_available else "no public code",
    ]
    return [
        row.agent,
        row.model,
        *(plus_minus(rate.mean, rate.standard_error) for rate in rates.values()),
        str(row.hours),
        row.date,
        "; ".join(filter(None, caveats)),
    ]


def _padded(by_subset: dict[str, bool]) -> str:
    titles = [STANDARD[name] for name, is_padded in by_subset.items() if is_padded]
    if len(titles) == len(by_subset):
        return "padded"
    return f"padded in {', '.join(titles)}" if titles else ""
