"""Tidy tables at full precision: a row for each figure of each subset, or for each run."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from mlebench_hub.report.model import Comparison, Figures, Report, RunResult
from mlebench_hub.report.views.document import one_line

Row = dict[str, object]

REPORT_COLUMNS = (
    "subset",
    "scope",
    "measure",
    "mean",
    "standard_error",
    "interval_low",
    "interval_high",
    "tasks",
    "seeds",
    "padded_runs",
    "refusal",
    "unrepaired_runs",
    "edition",
    "unverified_runs",
    "not_isolated_runs",
)
CONDITIONS = (
    "unverified_runs_a",
    "unverified_runs_b",
    "not_isolated_runs_a",
    "not_isolated_runs_b",
)
COMPARISON_COLUMNS = (
    "subset",
    "measure",
    "a",
    "b",
    "difference",
    "interval_low",
    "interval_high",
    "tasks",
    "refusal",
    "edition",
    *CONDITIONS,
    "reference_tasks",
    "reference_a",
    "reference_b",
    "reference_difference",
)
RUN_FIELDS = [name for name in RunResult.model_fields if name not in ("audit", "origin", "facts")]


def as_csv(result: Report | Comparison) -> str:
    if isinstance(result, Report):
        columns, rows = list(REPORT_COLUMNS), list(_report_rows(result))
    else:
        columns, rows = list(COMPARISON_COLUMNS), list(_comparison_rows(result))
    rows += [
        {"subset": subset.name, "tasks": len(subset.tasks), "refusal": subset.refusal.reason}
        for subset in result.subsets
        if subset.refusal
    ]
    return _table(columns, rows)


def as_task_csv(result: Report | Comparison) -> str:
    added = RUN_FIELDS.index("file") + 1  # later columns go last, so that no other moves
    columns = ["task", *RUN_FIELDS[:added], "flags", "not_checked", *RUN_FIELDS[added:]]
    if isinstance(result, Report):
        return _table(columns, (_run_row(task.id, run) for task, run in result.runs))
    rows = (
        {"agent": agent, **_run_row(task.id, run)}
        for task in result.tasks
        for agent, runs in (("A", task.a), ("B", task.b))
        for run in runs
    )
    return _table(["agent", *columns], rows)


def _run_row(task: str, run: RunResult) -> Row:
    row: Row = {"task": task, **{name: getattr(run, name) for name in RUN_FIELDS}}
    if run.audit is None:
        return row | {"not_checked": "all"}
    return row | {
        "flags": " ".join(dict.fromkeys(flag.kind for flag in run.audit.flags)),
        "not_checked": " ".join(gap.kind for gap in run.audit.not_checked),
    }


def _table(columns: Sequence[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _inert(cell) for column, cell in row.items()} for row in rows)
    return text.getvalue()


def _report_rows(report: Report) -> Iterator[Row]:
    for subset in report.subsets:
        scopes = {
            "all_tasks": subset.figures,
            "without_faulty_tasks": subset.without_faulty_tasks,
            "repaired": subset.repaired,
            "reference": subset.reference,
        }
        for scope, figures in scopes.items():
            basis = {
                "subset": subset.name,
                "scope": scope,
                "unrepaired_runs": subset.unrepaired_runs if scope == "repaired" else None,
                "edition": " ".join(report.inputs.editions),
            }
            yield from ({**basis, **row} for row in (_rows(figures) if figures else ()))


def _rows(figures: Figures) -> Iterator[Row]:
    basis = {
        "tasks": figures.task_count,
        "seeds": len(figures.seeds),
        "padded_runs": figures.padded_runs,
        "unverified_runs": figures.unverified_runs,
        "not_isolated_runs": figures.not_isolated_runs,
    }
    for measure, rate in figures.rates.items():
        yield {
            "measure": measure,
            "mean": rate.mean,
            "standard_error": rate.standard_error,
            "interval_low": rate.task_interval[0],
            "interval_high": rate.task_interval[1],
            **basis,
        }
    for chance in figures.pass_at_k:
        yield {"measure": f"pass@{chance.k}", "mean": chance.any_medal, **basis}


def _comparison_rows(comparison: Comparison) -> Iterator[Row]:
    for subset in comparison.subsets:
        for measure, rate in subset.figures.rates.items() if subset.figures else ():
            row: Row = {
                "subset": subset.name,
                "measure": measure,
                "a": rate.a,
                "b": rate.b,
                "difference": rate.difference,
                "interval_low": rate.interval[0],
                "interval_high": rate.interval[1],
                "tasks": len(subset.tasks),
                "edition": " ".join(comparison.a.editions),
                **{name: getattr(subset.figures, name) for name in CONDITIONS},
            }
            if reference := subset.reference:
                row["reference_tasks"] = reference.task_count
                for name in ("a", "b", "difference"):
                    row[f"reference_{name}"] = getattr(reference.rates[measure], name)
            yield row


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    text = one_line(cell)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
