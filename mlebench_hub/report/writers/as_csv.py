"""Tidy tables at full precision: a row for each figure of each subset, or for each run."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product

from mlebench_hub.report.model import (
    AnyResult,
    Comparison,
    Figures,
    Report,
    RunResult,
    SystemsReport,
)
from mlebench_hub.report.views.document import one_line
from mlebench_hub.report.views.report_tables import SPENDING

Row = dict[str, object]  # keys that are not in the header are ignored

REPORT_HEADER = (
    "subset,scope,measure,mean,standard_error,interval_low,interval_high,tasks,seeds,padded_runs,"
    "refusal,unrepaired_runs,edition,unverified_runs,not_isolated_runs,lost_runs"
)
COMPARISON_HEADER = (
    "subset,measure,a,b,difference,interval_low,interval_high,tasks,refusal,edition,"
    "unverified_runs_a,unverified_runs_b,not_isolated_runs_a,not_isolated_runs_b,"
    "reference_tasks,reference_a,reference_b,reference_difference,"
    "lost_runs_a,lost_runs_b,not_run,conclusion,seeds_needed"
)
VERDICT_COLUMNS = (
    "verdict,doubts,doubt_messages,score_low,score_high,medal_share,chance_medal_rate,"
    "resampling_note"
)
RUN_FIELDS = [
    name
    for name in RunResult.model_fields
    if name not in ("audit", "origin", "facts", "score_interval", *VERDICT_COLUMNS.split(","))
]
FACT_FIELDS = ["status", "model", "seconds", "input_tokens", "output_tokens", "cost_usd"]


def as_csv(result: AnyResult) -> str:
    if isinstance(result, SystemsReport):
        return _table(["system", *REPORT_HEADER.split(","), "versus"], _systems_rows(result))
    if isinstance(result, Report):
        return _table(REPORT_HEADER.split(","), _report_rows(result))
    return _table(COMPARISON_HEADER.split(","), [*_comparison_rows(result), *_refusals(result)])


def as_task_csv(result: AnyResult) -> str:
    added = RUN_FIELDS.index("file") + 1  # newer columns go last, so that no other column moves
    header = ["task", *RUN_FIELDS[:added], "flags", "not_checked", *RUN_FIELDS[added:]]
    header += [*FACT_FIELDS, "lost", *VERDICT_COLUMNS.split(",")]
    if isinstance(result, SystemsReport):
        rows = (row | {"system": one.name} for one in result.systems for row in _run_rows(one))
        return _table(["system", *header], rows)
    if isinstance(result, Report):
        return _table(header, _run_rows(result))
    rows = (_run_row(task, run) | {"agent": side} for task, side, run in result.runs)
    return _table(["agent", *header], rows)


def _refusals(result: Report | Comparison) -> Iterator[Row]:
    for subset in result.subsets:
        if subset.refusal:
            yield {
                "subset": subset.name,
                "tasks": len(subset.tasks),
                "refusal": subset.refusal.reason,
            }


def _run_rows(report: Report) -> Iterator[Row]:
    yield from (_run_row(task.id, run) for task, run in report.runs)
    yield from (dict(run, lost=True) for run in report.lost)


def _run_row(task: str, run: RunResult) -> Row:
    row: Row = dict(vars(run), task=task, not_checked="all", lost=False)
    row["doubts"] = " ".join(dict.fromkeys(doubt.kind for doubt in run.doubts))
    row["doubt_messages"] = " ".join(doubt.message for doubt in run.doubts)
    row["score_low"], row["score_high"] = run.score_interval or (None, None)
    if run.facts:
        row |= {name: getattr(run.facts, name) for name in FACT_FIELDS}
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
            shared: Row = {"subset": subset.name, "scope": scope, "edition": edition}
            shared["unrepaired_runs"] = subset.unrepaired_runs if scope == "repaired" else None
            yield from (shared | row for row in _figure_rows(figures))
    lost = Counter(run.task for run in report.lost)
    tasks = {subset.name: subset.tasks for subset in report.subsets}
    for row in _refusals(report):
        yield row | {"lost_runs": sum(lost[task] for task in tasks[str(row["subset"])])}


def _figure_rows(figures: Figures) -> Iterator[Row]:
    shared: Row = dict(figures, tasks=figures.task_count, seeds=len(figures.seeds))
    clean = [("clean_medal", figures.verdicts.clean_rate)] if figures.verdicts else []
    for measure, rate in [*figures.rates.items(), *clean]:
        low, high = rate.task_interval
        yield shared | dict(rate, measure=measure, interval_low=low, interval_high=high)
    means: dict[str, float | None] = {f"pass@{one.k}": one.any_medal for one in figures.pass_at_k}
    means["percentile"] = figures.mean_percentile
    for name in SPENDING:
        if spent := getattr(figures, name):
            means |= {f"{name}_per_run": spent.per_run, f"{name}_per_medal": spent.per_medal}
    for name, mean in means.items():
        if mean is not None:
            yield shared | {"measure": name, "mean": mean}


def _systems_rows(result: SystemsReport) -> Iterator[Row]:
    shared: Row = {"subset": "overall", "edition": " ".join(result.inputs.editions)}
    for one in result.ranking:
        rows = _figure_rows(one.figures) if one.figures else ()
        yield from (shared | row | {"system": one.name, "scope": "all_tasks"} for row in rows)
    for report in result.systems:
        yield from (row | {"system": report.name} for row in _report_rows(report))
    for pair in result.differences:
        row = shared | {"system": pair.a, "versus": pair.b, "scope": "difference"}
        if pair.refusal:
            yield row | {"refusal": pair.refusal.reason}
        elif pair.figures:
            rate = pair.figures.rates["any_medal"]
            row |= {
                "measure": "any_medal",
                "mean": rate.difference,
                "tasks": pair.figures.task_count,
            }
            yield row | {"interval_low": rate.interval[0], "interval_high": rate.interval[1]}


def _comparison_rows(comparison: Comparison) -> Iterator[Row]:
    edition = " ".join(comparison.a.editions)
    for subset in comparison.subsets:
        if subset.figures is None:
            continue
        shared = dict(subset.figures, subset=subset.name, edition=edition)
        shared |= {"tasks": subset.figures.task_count, "not_run": len(subset.not_run)}
        for measure, rate in subset.figures.rates.items():
            low, high = rate.interval
            row = shared | dict(rate, measure=measure, interval_low=low, interval_high=high)
            if measure != "any_medal":
                row |= dict.fromkeys(["conclusion", "seeds_needed"])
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
