"""Tidy tables at full precision: a row for each figure of each subset, or for each run."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import product

from mlebench_hub.report.model import Comparison, Report, RunResult
from mlebench_hub.report.views.document import one_line

Row = dict[str, object]  # keys that are not in the header are ignored

REPORT_HEADER = (
    "subset,scope,measure,mean,standard_error,interval_low,interval_high,tasks,seeds,padded_runs,"
    "refusal,unrepaired_runs,edition,unverified_runs,not_isolated_runs"
)
COMPARISON_HEADER = (
    "subset,measure,a,b,difference,interval_low,interval_high,tasks,refusal,edition,"
    "unverified_runs_a,unverified_runs_b,not_isolated_runs_a,not_isolated_runs_b,"
    "reference_tasks,reference_a,reference_b,reference_difference"
)
RUN_FIELDS = [name for name in RunResult.model_fields if name not in ("audit", "origin", "facts")]


def as_csv(result: Report | Comparison) -> str:
    refusals: list[Row] = [
        {"subset": subset.name, "tasks": len(subset.tasks), "refusal": subset.refusal.reason}
        for subset in result.subsets
        if subset.refusal
    ]
    if isinstance(result, Report):
        return _table(REPORT_HEADER.split(","), [*_report_rows(result), *refusals])
    return _table(COMPARISON_HEADER.split(","), [*_comparison_rows(result), *refusals])


def as_task_csv(result: Report | Comparison) -> str:
    added = RUN_FIELDS.index("file") + 1  # newer columns go last, so that no other column moves
    header = ["task", *RUN_FIELDS[:added], "flags", "not_checked", *RUN_FIELDS[added:]]
    if isinstance(result, Report):
        return _table(header, (_run_row(task.id, run) for task, run in result.runs))
    rows = (_run_row(task, run) | {"agent": side} for task, side, run in result.runs)
    return _table(["agent", *header], rows)


def _run_row(task: str, run: RunResult) -> Row:
    row: Row = dict(run, task=task, not_checked="all")
    if run.audit:
        row["flags"] = " ".join(dict.fromkeys(flag.kind for flag in run.audit.flags))
        row["not_checked"] = " ".join(one.kind for one in run.audit.not_checked)
    return row


def _table(header: list[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    cells = ([_escape(row.get(column)) for column in header] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([header, *cells])
    return text.getvalue()


def _report_rows(report: Report) -> Iterator[Row]:
    edition = " ".join(report.inputs.editions)
    scopes = ("all_tasks", "without_faulty_tasks", "repaired", "reference")
    for subset, scope in product(report.subsets, scopes):
        if figures := subset.figures if scope == "all_tasks" else getattr(subset, scope):
            shared: Row = dict(figures, subset=subset.name, scope=scope, edition=edition)
            shared |= {"tasks": figures.task_count, "seeds": len(figures.seeds)}
            shared["unrepaired_runs"] = subset.unrepaired_runs if scope == "repaired" else None
            for measure, rate in figures.rates.items():
                low, high = rate.task_interval
                yield shared | dict(rate, measure=measure, interval_low=low, interval_high=high)
            for chance in figures.pass_at_k:
                yield shared | {"measure": f"pass@{chance.k}", "mean": chance.any_medal}


def _comparison_rows(comparison: Comparison) -> Iterator[Row]:
    edition = " ".join(comparison.a.editions)
    for subset in comparison.subsets:
        if subset.figures is None:
            continue
        shared = dict(subset.figures, subset=subset.name, tasks=len(subset.tasks), edition=edition)
        for measure, rate in subset.figures.rates.items():
            low, high = rate.interval
            row = shared | dict(rate, measure=measure, interval_low=low, interval_high=high)
            if reference := subset.reference:
                row |= {f"reference_{name}": value for name, value in reference.rates[measure]}
                row["reference_tasks"] = reference.task_count
            yield row


def _escape(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    text = one_line(cell)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
