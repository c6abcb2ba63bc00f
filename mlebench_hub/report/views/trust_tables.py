"""Whether the medals are real: what the other edition's graders and the audit say."""

from collections import Counter

from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.wording import pluralize
from mlebench_hub.report.findings import in_words
from mlebench_hub.report.model import Figures, Report, RunResult, SubsetResult
from mlebench_hub.report.views.document import TITLES, Table, number, outcome, rate_cells

NO_REPAIRED_SCORE = "The grading report has no repaired score."


def shown_repair(report: Report, subset: SubsetResult) -> Figures | None:
    """Repaired figures say nothing new unless some run met a faulty grader."""
    has_news = any(run.repair_status == "applied" or run.fault_effect for _, run in report.runs)
    return subset.repaired if has_news else None


def repaired_rates(report: Report) -> Table:
    columns = ["Unknown", *TITLES.values(), "Official"]
    rows = [
        [
            subset.title,
            str(subset.unrepaired_runs),
            *rate_cells(repaired),
            _any_medal(subset.figures),
        ]
        for subset in report.subsets
        if (repaired := shown_repair(report, subset))
    ]
    return Table(
        "repaired",
        "With repaired graders",
        "The same files, scored by graders without the known faults, beside the official Any "
        "Medal. Unknown counts the runs without a repaired verdict, which keep their official one.",
        ["Subset", *columns],
        rows,
        numbers=columns,
        notes=[] if rows else _why_no_repaired_rates(report),
        is_headline=True,
    )


def reference_rates(report: Report) -> Table:
    columns = ["Tasks", *TITLES.values(), "Fixed"]
    rows = [
        [
            subset.title,
            f"{subset.reference.task_count} of {len(subset.tasks)}",
            *rate_cells(subset.reference),
            _any_medal(subset.fixed_on_reference_tasks),
        ]
        for subset in report.subsets
        if subset.reference
    ]
    return Table(
        "reference",
        "With the reference's graders",
        "The same files, scored as the published benchmark scores them, on the tasks whose labels "
        "are the reference's. Fixed is this report's own Any Medal on the same tasks.",
        ["Subset", *columns],
        rows,
        numbers=columns,
        is_headline=True,
    )


def _any_medal(figures: Figures | None) -> str:
    return dict(zip(TITLES, rate_cells(figures), strict=True))["any_medal"]


def _why_no_repaired_rates(report: Report) -> list[str]:
    if unknown := sum(run.fault_effect == "unknown" for _, run in report.runs):
        return [
            "Not known: these grading reports have no repaired scores, and a grader with a known "
            f"fault judged {pluralize(unknown, 'run')}. Grade the submissions with mlebench-hub."
        ]
    if all(task.custom or run.edition == FIXED for task, run in report.runs):
        return []
    return ["No run met a grader with a known fault, so the repaired rates are the official ones."]


def fault_medals(report: Report) -> Table:
    has_repairs = any(subset.repaired for subset in report.subsets)
    rows = [
        [task.id, str(run.seed), _official(run), _repaired(run), _effect(run)]
        for task, run in report.runs
        if has_repairs and run.fault_effect and (run.medal or run.repaired_medal)
    ]
    return Table(
        "fault-medals",
        "Medals that depend on a fault",
        "The runs whose medal the repaired grader changes, or cannot confirm.",
        ["Task", "Seed", "Official", "Repaired", "Verdict"],
        rows,
        numbers=["Seed"],
        is_detail=True,
        is_headline=True,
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


def audit_flags(report: Report) -> Table:
    audited = [(task, run, run.audit) for task, run in report.runs if run.audit]
    rows = [
        [task.id, str(run.seed), outcome(run), flag.title, flag.message]
        for task, run, findings in audited
        for flag in findings.flags
    ]
    flagged = sum(run.is_flagged for _, run, _ in audited)
    notes = [
        f"Audited: {len(audited):,} of {pluralize(len(report.runs), 'run')}. Flagged: {flagged:,}."
    ]
    if gaps := Counter(gap.kind for *_, findings in audited for gap in findings.not_checked):
        listed = (f"{in_words(kind)} ({pluralize(runs, 'run')})" for kind, runs in gaps.items())
        notes.append(f"Not checked, or not in full: {', '.join(listed)}.")
    return Table(
        "flags",
        "Audit flags",
        "For a person to review. They change no score.",
        ["Task", "Seed", "Result", "Flag", "Finding"],
        rows,
        numbers=["Seed"],
        notes=notes if audited else [],
        is_detail=True,
        is_headline=True,
    )
