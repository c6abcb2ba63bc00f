"""Reading runs from grading reports. Every file or entry that is left out is named."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os.path import normpath
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import first_error, pluralize, quote, quoted, valid_utf8
from mlebench_hub.errors import DataError, MLEBenchHubError, UsageError
from mlebench_hub.graders.records import FORMAT_VERSION
from mlebench_hub.groups.known_secrets import blanker_for
from mlebench_hub.report.findings import AUDIT_FILE, Audit, AuditedRun
from mlebench_hub.report.inputs.flagging import attach_findings
from mlebench_hub.report.inputs.runs import GradedRun, Ungraded
from mlebench_hub.report.inputs.search import INPUT_HINT, FileSearch
from mlebench_hub.report.model import Inputs, Notice, NoticeKind
from mlebench_hub.settings import PathLike


@dataclass
class LoadedRuns:
    """The runs of some grading reports, in the order in which seeds are numbered."""

    runs: list[GradedRun] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    ungraded: list[Ungraded] = field(default_factory=list)
    task_dirs: Sequence[Path] = ()  # those that were given, or else those of the run groups

    @property
    def inputs(self) -> Inputs:
        editions = sorted({run.edition for run in self.runs})
        return Inputs(
            files=self.files, runs=len(self.runs), editions=editions, unreadable=self.unreadable
        )

    def warn(self, kind: NoticeKind, message: str) -> None:
        self.warnings.append(Notice(kind=kind, message=valid_utf8(message)))

    def add_error(self, error: object, task: str | None = None, hides_runs: bool = True) -> None:
        """Runs that an error hides are ungraded, so that they do not count as failures."""
        self.unreadable.append(valid_utf8(error))
        if hides_runs:
            self.ungraded.append(Ungraded(task, None, valid_utf8(error)))


def load_runs(
    paths: Sequence[Path], data_dir: PathLike | None, task_dirs: Sequence[Path]
) -> LoadedRuns:
    """Read every report once. One bad file or entry does not stop the others."""
    search = FileSearch(data_dir, task_dirs)
    files = search.find(paths)
    loaded = LoadedRuns(task_dirs=task_dirs or search.group_task_dirs)
    for error in search.errors:
        loaded.add_error(error)
    audited = _read_files(loaded, files, paths, search.unsaved)
    if not loaded.runs:
        raise _no_runs_error(loaded, paths)
    distinct = _without_repeats(loaded.runs)
    if repeats := len(loaded.runs) - len(distinct):
        message = f"Each submission counts once: {pluralize(repeats, 'earlier grade')} left out."
        loaded.warn("repeated_submission", message)
    runs = attach_findings(distinct, [*_audits_in_groups(loaded, files), *audited])
    if audited and not any(run.audit for run in runs):
        message = "An audit was read, but is of other runs or of earlier attempts. Audit again."
        loaded.warn("unmatched_audit", message)
    # A grade or an audit that was saved earlier may quote a secret.
    loaded.runs = blanker_for([*loaded.files, *(run.submission_path for run in runs)]).record(runs)
    return loaded


def _read_files(
    loaded: LoadedRuns, files: list[Path], named: Sequence[Path], unsaved: Mapping[Path, str]
) -> list[AuditedRun]:
    """Add the grading reports to `loaded`, and return the runs of the audits."""
    file_by_content: dict[str, Path] = {}
    other_json: list[str] = []
    audited: list[AuditedRun] = []
    not_graded: list[Ungraded] = []
    for file in files:
        has_report_name = "grading_report" in file.name
        try:
            content = _parse_json(file, unsaved.get(file) or read_user_text(file))
            if content is None and (file in named or has_report_name):
                message = f"{file} is not a grading report: it has no list 'competition_reports'."
                raise DataError(message, hint=INPUT_HINT)
            if content is None:
                other_json.append(file.name)
            elif content.get("kind") == "audit":
                audited += Audit.read(file).runs
            elif first := file_by_content.get(key := repr(content)):
                what = (
                    "was given twice"
                    if file.resolve() == first.resolve()
                    else f"is a copy of {first}"
                )
                loaded.warn("repeated_file", f"{file} {what}, and is counted once.")
            else:
                file_by_content[key] = file
                _add_report(loaded, content, valid_utf8(file))
                if isinstance(lines := content.get("not_graded"), list):
                    not_graded += map(_ungraded, lines)
        except MLEBenchHubError as error:
            loaded.add_error(error, hides_runs=has_report_name)
    _add_ungraded(loaded, not_graded)
    if other_json:
        message = f"JSON files that are not grading reports were skipped: {quoted(other_json)}."
        loaded.warn("not_a_report", message)
    return audited


def _audits_in_groups(loaded: LoadedRuns, read: Sequence[Path]) -> Iterator[AuditedRun]:
    """The audit stays in its run group, even if the group's grades were saved elsewhere."""
    submissions = (Path(run.submission_path or "") for run in loaded.runs if run.run_id)
    audits = {path.parent.parent.parent / AUDIT_FILE for path in submissions}
    for file in sorted(filter(os.path.isfile, audits - {path.absolute() for path in read})):
        try:
            yield from Audit.read(file).runs
        except MLEBenchHubError as error:
            loaded.add_error(error, hides_runs=False)


def _parse_json(file: Path, text: str) -> dict[str, Any] | None:
    """The content of a grading report or an audit, or None for JSON of another kind."""
    if text.startswith("version https://git-lfs"):
        raise DataError(f"{file} is only a Git LFS pointer.", hint="Run `git lfs pull` there.")
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{file} is not valid JSON ({error}).", hint=INPUT_HINT) from None
    if not isinstance(content, dict):
        return None
    if content.get("kind") == "audit":
        return content
    version = content.get("format_version", FORMAT_VERSION)
    if version not in range(1, FORMAT_VERSION + 1):
        message = f"{file} has format version {quote(version)}, which this release cannot read."
        raise DataError(message, hint="Upgrade mlebench-hub.")
    return content if isinstance(content.get("competition_reports"), list) else None


def _add_report(loaded: LoadedRuns, content: dict[str, Any], file: str) -> None:
    loaded.files.append(file)
    if methods := _text(content, "methods") or "":
        loaded.methods.append(methods)
    # The first release's entries have no `isolated`, but its methods paragraph says so.
    default_isolated = False if "not isolated from the labels" in methods else None
    for number, entry in enumerate(content["competition_reports"], start=1):
        try:
            run = GradedRun.model_validate(entry)
        except ValidationError as error:
            reason = first_error(error) if isinstance(entry, dict) else "it is not an object"
            message = f"Entry {number} of {file} cannot be read ({reason}). Grade it again."
            loaded.add_error(message, _text(entry, "competition_id"))
            continue
        isolated = default_isolated if run.isolated is None else run.isolated
        loaded.runs.append(run.model_copy(update={"file": file, "isolated": isolated}))


def _ungraded(line: object) -> Ungraded:
    return Ungraded(*(_text(line, key) for key in ("competition_id", "submission_path", "error")))


def _add_ungraded(loaded: LoadedRuns, lines: Sequence[Ungraded]) -> None:
    """Add the submissions that no other report has graded since."""
    graded = {_submission(run.competition_id, run.submission_path) for run in loaded.runs}
    if left := [one for one in dict.fromkeys(lines) if _submission(*one[:2]) not in graded]:
        loaded.ungraded += left
        message = f"No figure counts {pluralize(len(left), 'submission')} that could not be graded."
        loaded.warn("not_graded", f"{message} {left[0].error or ''}".strip())


def _submission(task: str | None, path: str | None) -> tuple[str, str]:
    return (task or "").lower(), normpath(path or "")


def _text(entry: object, key: str) -> str | None:
    value = entry.get(key) if isinstance(entry, dict) else None
    return valid_utf8(value).strip() or None if isinstance(value, str) else None


def _no_runs_error(loaded: LoadedRuns, paths: Sequence[Path]) -> MLEBenchHubError:
    if loaded.unreadable:
        first, *others = loaded.unreadable
        hint = f"{len(others):,} more could not be read either." if others else ""
        return DataError(first, hint=hint)
    if not paths:
        return UsageError("No grading report was given.", hint=INPUT_HINT)
    hint = loaded.warnings[0].message if loaded.warnings else INPUT_HINT
    return DataError(f"There is no graded run in {', '.join(map(str, paths))}.", hint=hint)


def _without_repeats(runs: Sequence[GradedRun]) -> list[GradedRun]:
    """Where one grading report repeats another, the later grade of each submission counts."""
    seen = Counter[object]()
    runs_by_key: defaultdict[object, list[int]] = defaultdict(list)
    # For each pair of files, the pairs of runs that may be the same submission.
    shared: defaultdict[tuple[str, str], set[tuple[int, int]]] = defaultdict(set)
    for later in sorted(range(len(runs)), key=lambda index: runs[index].created_at or ""):
        file = runs[later].file
        for key in _repeat_keys(runs[later]):
            seen[file, key] += 1  # a list may name one path on several lines
            others = runs_by_key[key, seen[file, key]]
            for earlier in others:
                shared[runs[earlier].file, file].add((earlier, later))
            others.append(later)
    # Of each such pair, the earlier run without a seed is dropped. Seeds are matched later.
    repeats = {
        next((index for index in pair if runs[index].seed is None), None)
        for pairs in shared.values()
        if _is_regrading([(runs[earlier], runs[later]) for earlier, later in pairs])
        for pair in pairs
    }
    return [run for index, run in enumerate(runs) if index not in repeats]


def _repeat_keys(run: GradedRun) -> Iterator[tuple[str, ...]]:
    task = (run.competition_id.lower(), run.edition, run.data_edition or run.edition)
    if run.seed is None or run.has_path:
        yield *task, normpath(run.submission_path or "")
    if run.identity:
        yield *task, "identity", run.identity


def _is_regrading(pairs: Sequence[tuple[GradedRun, GradedRun]]) -> bool:
    """Equal paths are no proof, because several runs may have written to the same path."""
    if known := [(a, b) for a, b in pairs if a.identity and b.identity]:
        return any(a.identity == b.identity for a, b in known)
    return any(a.has_path for a, _ in pairs) and all(
        a.score == b.score or len({a.labels_sha256, b.labels_sha256} - {None}) == 2
        for a, b in pairs
    )
