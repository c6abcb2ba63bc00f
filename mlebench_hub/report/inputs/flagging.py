"""Matching the findings of an audit to the graded runs."""

from collections.abc import Mapping, Sequence
from os.path import normpath
from pathlib import PurePath

from mlebench_hub.report.findings import AuditedRun, Findings
from mlebench_hub.report.inputs.runs import GradedRun


def attach_findings(runs: Sequence[GradedRun], audited: Sequence[AuditedRun]) -> list[GradedRun]:
    by_key = {key: one for one in audited for key in (one.run_id, submission_key(one)) if key}
    # This also replaces any `audit` key that an entry brought with it.
    return [run.model_copy(update={"audit": _findings(run, by_key)}) for run in runs]


def submission_key(run: GradedRun | AuditedRun) -> str | None:
    """Identifies a line of a grading list: by its file, or by its seed if it has no file."""
    task = run.competition_id.lower()
    if run.submission_path:
        return f"{task} file {normpath(run.submission_path)}"
    return None if run.run_id or run.seed is None else f"{task} seed {run.seed}"


def _findings(run: GradedRun, by_key: Mapping[str, AuditedRun]) -> Findings | None:
    # The reference's reports name a group's run only in the path `<run>/submission/...`.
    run_id = run.run_id or PurePath(run.submission_path or "").parent.parent.name
    found = by_key.get(run_id) or by_key.get(submission_key(run) or "")
    if found is None or (found.attempt and run.attempt and found.attempt != run.attempt):
        return None
    return Findings(flags=found.flags, not_checked=found.not_checked, passed=found.passed)
