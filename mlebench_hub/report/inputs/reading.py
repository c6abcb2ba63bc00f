"""From files and folders to runs. Whatever is left out is named."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from os.path import normpath
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import first_error, pluralize, quote, quoted
from mlebench_hub.errors import DataError, MLEBenchHubError, UsageError
from mlebench_hub.graders.records import FORMAT_VERSION
from mlebench_hub.report.findings import Audit, AuditedRun
from mlebench_hub.report.inputs.flagging import attach_findings
from mlebench_hub.report.inputs.repeats import without_repeats
from mlebench_hub.report.inputs.runs import GradedRun, Ungraded
from mlebench_hub.report.inputs.search import WHAT_TO_GIVE, GroupGrading, find_files
from mlebench_hub.report.model import Inputs, Notice, NoticeKind


@dataclass
class LoadedRuns:
    """The runs of some grading reports, in the order that seeds go by."""

    runs: list[GradedRun] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    ungraded: list[Ungraded] = field(default_factory=list)

    @property
    def inputs(self) -> Inputs:
        editions = sorted({run.edition for run in self.runs})
        return Inputs(
            files=self.files, runs=len(self.runs), editions=editions, unreadable=self.unreadable
        )

    def warn(self, kind: NoticeKind, message: str) -> None:
        self.warnings.append(Notice(kind=kind, message=_as_text(message)))

    def refuse(self, problem: object) -> None:
        self.unreadable.append(_as_text(problem))

    def lose(self, problem: object, task: str | None = None) -> None:
        """Refuse what is known to hold runs, which then must not count as failures."""
        self.refuse(problem)
        self.ungraded.append(Ungraded(task, None, _as_text(problem)))


def read_reports(paths: Sequence[Path], group_grading: GroupGrading) -> LoadedRuns:
    """Read every report once. One bad file or entry does not stop the others."""
    reading = LoadedRuns()
    first_with: dict[str, Path] = {}
    other_json: list[str] = []
    audited: list[AuditedRun] = []
    not_graded: list[Ungraded] = []
    for file in find_files(paths, group_grading, reading.lose):
        try:
            content = _load(file)
            if content and content.get("kind") == "audit":
                audited += Audit.read(file).runs
            elif content is None and file not in paths and "grading_report" not in file.name:
                other_json.append(file.name)
            elif content is None:
                raise DataError(
                    f"{file} is not a grading report: it has no list 'competition_reports'.",
                    hint=WHAT_TO_GIVE,
                )
            elif (entries := repr(content)) in first_with:
                _warn_of_repeat(reading, file, first_with[entries])
            else:
                first_with[entries] = file
                _take(reading, content, _as_text(file))
                not_graded += _not_graded(content)
        except MLEBenchHubError as error:
            (reading.lose if "grading_report" in file.name else reading.refuse)(error)
    _note_ungraded(reading, not_graded)
    if other_json:
        message = f"JSON files that are not grading reports were passed over: {quoted(other_json)}."
        reading.warn("not_a_report", message)
    if not reading.runs:
        raise _nothing_to_report(reading, paths)
    reading.runs = attach_findings(_distinct_runs(reading), audited)
    if audited and not any(run.audit for run in reading.runs):
        message = "An audit was read, but is of other runs or of earlier attempts. Audit again."
        reading.warn("unmatched_audit", message)
    return reading


def _distinct_runs(reading: LoadedRuns) -> list[GradedRun]:
    distinct = without_repeats(reading.runs)
    if repeats := len(reading.runs) - len(distinct):
        message = f"Each submission counts once: {pluralize(repeats, 'earlier grade')} left out."
        reading.warn("repeated_submission", message)
    return distinct


def _load(file: Path) -> dict[str, Any] | None:
    """The content of a grading report or an audit, or None for JSON of another kind."""
    text = read_user_text(file)
    if text.startswith("version https://git-lfs"):
        raise DataError(f"{file} is only a Git LFS pointer.", hint="Run `git lfs pull` there.")
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{file} is not valid JSON ({error}).", hint=WHAT_TO_GIVE) from None
    if not isinstance(content, dict):
        return None
    if content.get("kind") == "audit":
        return content
    version = content.get("format_version", FORMAT_VERSION)
    if version not in range(1, FORMAT_VERSION + 1):
        raise DataError(
            f"{file} has format version {quote(version)}, which this release cannot read.",
            hint="Upgrade mlebench-hub.",
        )
    return content if isinstance(content.get("competition_reports"), list) else None


def _take(reading: LoadedRuns, content: dict[str, Any], file: str) -> None:
    reading.files.append(file)
    facts: dict[str, object] = {"file": file, "audit": None}
    methods = _text(content, "methods") or ""
    if methods:
        reading.methods.append(methods)
    # The first release's entries lack `isolated`, but their run group's methods tell.
    older = {"isolated": False} if "not isolated from the labels" in methods else {}
    for number, entry in enumerate(content["competition_reports"], start=1):
        try:
            run = GradedRun.model_validate(entry)
            reading.runs.append(
                run.model_copy(update=facts | older if run.isolated is None else facts)
            )
        except ValidationError as error:
            fault = first_error(error) if isinstance(entry, dict) else "it is not an object"
            problem = f"Entry {number} of {file} cannot be read ({fault}). Grade it again."
            reading.lose(problem, _text(entry, "competition_id"))


def _not_graded(content: dict[str, Any]) -> list[Ungraded]:
    lines = content.get("not_graded")
    return [
        Ungraded(
            _text(line, "competition_id"),
            _text(line, "submission_path"),
            _text(line, "error") or "",
        )
        for line in (lines if isinstance(lines, list) else ())
    ]


def _note_ungraded(reading: LoadedRuns, lines: Sequence[Ungraded]) -> None:
    """Keep those that no other report has graded since."""
    graded = {_submission(run.competition_id, run.submission_path) for run in reading.runs}
    left = [line for line in dict.fromkeys(lines) if _submission(*line[:2]) not in graded]
    if left:
        reading.ungraded += left
        message = f"No figure counts {pluralize(len(left), 'submission')} that could not be graded."
        reading.warn("not_graded", f"{message} {left[0].why}".strip())


def _submission(task: str | None, path: str | None) -> tuple[str, str]:
    return (task or "").lower(), normpath(path or "")


def _text(entry: object, key: str) -> str | None:
    value = entry.get(key) if isinstance(entry, dict) else None
    return _as_text(value).strip() or None if isinstance(value, str) else None


def _warn_of_repeat(reading: LoadedRuns, file: Path, first: Path) -> None:
    what = "was given twice" if file.samefile(first) else f"is a copy of {first}"
    reading.warn("repeated_file", f"{file} {what}, and is counted once.")


def _nothing_to_report(reading: LoadedRuns, paths: Sequence[Path]) -> MLEBenchHubError:
    if reading.unreadable:
        first, *others = reading.unreadable
        hint = f"{len(others):,} more could not be read either." if others else ""
        return DataError(first, hint=hint)
    if not paths:
        return UsageError("No grading report was given.", hint=WHAT_TO_GIVE)
    hint = reading.warnings[0].message if reading.warnings else WHAT_TO_GIVE
    return DataError(f"There is no graded run in {', '.join(map(str, paths))}.", hint=hint)


def _as_text(value: object) -> str:
    """A file's name need not be UTF-8, and every output must be."""
    return str(value).encode(errors="backslashreplace").decode()
