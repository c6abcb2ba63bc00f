"""Whether the medals are real: what the other edition's graders and the audit say."""

from collections import Counter

from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.findings import check_title
from mlebench_hub.report.model import Figures, Report, RunResult, SubsetResult
from mlebench_hub.report.views.document import TITLES, Table, number, outcome, rate_cells
from mlebench_hub.report.views.verdict_tables import resamples_table, verdicts_table

NO_REPAIRED_SCORE = "The grading report has no repaired score."


def trust_tables(report: Report) -> list[Table]:
    runs = [(task.id, run) for task, run in report.runs]
    tables = [table(report) for table in (_repaired_rates, _reference_rates, _fault_medals, _flags)]
    return [verdicts_table(runs), *tables, resamples_table(runs)]


def repaired_figures(report: Report, subset: SubsetResult) -> Figures | None:
    """None if no run had a faulty grader, because these figures would then repeat the main ones."""
    runs = (run for task in report.tasks for run in task.runs)
    differ = any(run.repair_status == "applied" or run.fault_effect for run in runs)
    return subset.repaired if differ else None


def _repaired_rates(report: Report) -> Table:
    header = ["Subset", "Unknown", *TITLES.values(), "Official"]
    rows = [
        [one.title, str(one.unrepaired_runs), *rate_cells(repaired), rate_cells(one.figures)[-1]]
        for one in report.subsets
        if (repaired := repaired_figures(report, one))
    ]
    title, notes = "With repaired graders", [] if rows else _why_no_repaired_rates(report)
    caption = (
        "The same files, scored by graders without the known faults, beside the official Any "
        "Medal. Unknown counts the runs without a repaired verdict, which keep their official one."
    )
    return Table("repaired", title, caption, header, rows, header[1:], notes, is_headline=True)


def _reference_rates(report: Report) -> Table:
    header, rows = ["Subset", "Tasks", *TITLES.values(), "Fixed"], []
    for subset in report.subsets:
        if subset.reference:
            tasks = f"{subset.reference.task_count} of {len(subset.tasks)}"
            fixed = rate_cells(subset.fixed_on_reference_tasks)[-1]
            rows.append([subset.title, tasks, *rate_cells(subset.reference), fixed])
    title = "With the reference's graders"
    caption = (
        "The same files, scored as the published benchmark scores them, on the tasks whose labels "
        "are the reference's. Fixed is this report's own Any Medal on the same tasks."
    )
    return Table("reference", title, caption, header, rows, header[1:], is_headline=True)


def _why_no_repaired_rates(report: Report) -> list[str]:
    if unknown := sum(run.fault_effect == "unknown" for _, run in report.runs):
        return [
            "Not known: these grading reports have no repaired scores, and a grader with a known "
            f"fault judged {pluralize(unknown, 'run')}. Grade the submissions with mlebench-hub."
        ]
    if all(task.custom or run.edition == FIXED for task, run in report.runs):
        return []
    return ["No run met a grader with a known fault, so the repaired rates are the official ones."]


def _fault_medals(report: Report) -> Table:
    has_repairs = any(subset.repaired for subset in report.subsets)
    header = ["Task", "Seed", "Official", "Repaired", "Verdict"]
    rows = [
        [task.id, str(run.seed), _official(run), _repaired(run), _effect(run)]
        for task, run in report.runs
        if has_repairs and run.fault_effect and (run.medal or run.repaired_medal)
    ]
    title = "Medals that depend on a fault"
    caption = "The runs whose medal the repaired grader changes, or cannot confirm."
    return Table(
        "fault-medals", title, caption, header, rows, ["Seed"], is_detail=True, is_headline=True
    )


def _official(run: RunResult) -> str:
    return outcome(run) if run.score is None else f"{number(run.score)} {run.medal or 'no medal'}"


def _repaired(run: RunResult) -> str:
    if run.repaired_score is None:
        return "unknown" if run.fault_effect == "unknown" else "invalid"
    return f"{number(run.repaired_score)} {run.repaired_medal or 'no medal'}"


def _effect(run: RunResult) -> str:
    if run.fault_effect == "unknown":
        return f"The {run.medal} is not confirmed. {run.repaired_error or NO_REPAIRED_SCORE}"
    if run.fault_effect == "lost":
        return f"A {run.repaired_medal} was lost through a fault."
    return f"The {run.medal} exists only through a fault. {run.repaired_error or ''}".strip()


def _flags(report: Report) -> Table:
    audited = [(task, run, run.audit) for task, run in report.runs if run.audit]
    header = ["Task", "Seed", "Result", "Flag", "Finding"]
    rows = [
        [task.id, str(run.seed), outcome(run), flag.title, flag.message]
        for task, run, findings in audited
        for flag in findings.flags
    ]
    total, flagged = len(report.runs), sum(run.is_flagged for _, run, _ in audited)
    summary = f"Audited: {len(audited):,} of {pluralize(total, 'run')}. Flagged: {flagged:,}."
    notes = [summary] if audited else []
    if skipped := Counter(one.kind for *_, findings in audited for one in findings.not_checked):
        listed = (f"{check_title(kind)} ({pluralize(n, 'run')})" for kind, n in skipped.items())
        notes.append(f"Not checked, or not in full: {', '.join(listed)}.")
    title, caption = "Audit flags", "For a person to review. They change no score."
    return Table(
        "flags", title, caption, header, rows, ["Seed"], notes, is_detail=True, is_headline=True
    )
