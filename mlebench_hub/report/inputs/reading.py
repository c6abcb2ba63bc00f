"""Reading runs from grading reports. Every file or entry that is left out is named."""

import marshal
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os.path import dirname, normpath
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import first_error, pluralize, quote, quoted, valid_utf8
from mlebench_hub.errors import DataError, MLEBenchHubError, UsageError
from mlebench_hub.graders.records import FORMAT_VERSION, NotGraded
from mlebench_hub.groups.folder import RunGroup, read_plan
from mlebench_hub.groups.known_secrets import blanker_for
from mlebench_hub.report.findings import AUDIT_FILE, Audit, AuditedRun
from mlebench_hub.report.inputs import inspect_logs
from mlebench_hub.report.inputs.flagging import attach_findings
from mlebench_hub.report.inputs.runs import GradedRun, Ungraded, causes
from mlebench_hub.report.inputs.search import INPUT_HINT, FileSearch
from mlebench_hub.report.inputs.shapes import Entry, Place, find_reports, parse_values
from mlebench_hub.report.model import RESUME_HINT, Inputs, Notice, NoticeKind
from mlebench_hub.settings import PathLike

NO_ENTRY = "there is no entry with a 'competition_id', a 'score' and the medal flags"
MAX_NAMED_FILES = 50


@dataclass
class LoadedRuns:
    """The runs of some grading reports, in the order in which seeds are numbered."""

    runs: list[GradedRun] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    methods: dict[str, str] = field(default_factory=dict)  # by file
    ungraded: list[Ungraded] = field(default_factory=list)
    task_dirs: Sequence[Path] = ()  # those that were given, or else those of the run groups
    data_dirs: list[Path] = field(default_factory=list)  # those that the run groups used
    data_dir: PathLike | None = None  # the one that was given

    @property
    def inputs(self) -> Inputs:
        editions = sorted({run.edition for run in self.runs})
        return Inputs(
            files=self.files, runs=len(self.runs), editions=editions, unreadable=self.unreadable
        )

    def warn(self, kind: NoticeKind, message: str) -> None:
        self.warnings.append(Notice(kind=kind, message=valid_utf8(message)))

    def add_error(
        self, error: object, file: object, task: str | None = None, hides_runs: bool = True
    ) -> None:
        """Runs that an error hides are ungraded, so that they do not count as failures."""
        self.unreadable.append(valid_utf8(error))
        if hides_runs:
            self.ungraded.append(Ungraded(task, None, valid_utf8(error), valid_utf8(file)))


def load_runs(
    paths: Sequence[Path],
    data_dir: PathLike | None,
    task_dirs: Sequence[Path],
    may_all_be_lost: bool = False,
) -> LoadedRuns:
    """Read every report once. One bad file or entry does not stop the others."""
    search = FileSearch(data_dir, task_dirs)
    files = search.find(paths)
    loaded = LoadedRuns(task_dirs=task_dirs or search.group_task_dirs, data_dir=data_dir)
    for path, error in search.errors:
        loaded.add_error(error, path)
    audited = _read_files(loaded, files, paths, search)
    if others := [str(file) for file in search.passed_over if not _is_among(file, files)]:
        message = (
            f"A run group counts once, so these other reports in it were passed over: "
            f"{', '.join(others)}. To read such a file instead, give its path."
        )
        loaded.warn("passed_over", message)
    if not loaded.runs and not (may_all_be_lost and any(one.is_lost for one in loaded.ungraded)):
        raise _no_runs_error(loaded, paths)
    # A retry in Inspect copies the finished samples into its own log.
    copies = {(run.run_id and (run.run_id, run.created_at)) or id(run): run for run in loaded.runs}
    loaded.runs = list(copies.values())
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


def _is_among(file: Path, files: Sequence[Path]) -> bool:
    return any(file.name == other.name and file.resolve() == other.resolve() for other in files)


def _read_files(
    loaded: LoadedRuns, files: list[Path], named: Sequence[Path], search: FileSearch
) -> list[AuditedRun]:
    """Add the grading reports to `loaded`, and return the runs of the audits."""
    file_by_content: dict[bytes, Path] = {}  # marshal is several times quicker than repr
    other_json: list[str] = []
    audited: list[AuditedRun] = []
    not_graded: list[Ungraded] = []
    for file in files:
        has_report_name = "grading_report" in file.name or file.suffix == inspect_logs.SUFFIX
        try:
            content = _read_content(file, search.unsaved.get(file))
            if isinstance(content, dict) and content.get("kind") == "audit":
                audited += Audit.read(file).runs
            elif not (reports := _reports_in(file, content)):
                if file in named or "grading_report" in file.name:
                    raise DataError(f"{file} is not a grading report: {NO_ENTRY}.", hint=INPUT_HINT)
                other_json.append(file.name)
            elif first := file_by_content.get(key := marshal.dumps(content, 2)):
                is_same = file.resolve() == first.resolve()
                what = "was given twice" if is_same else f"is a copy of {first}"
                loaded.warn("repeated_file", f"{file} {what}, and is counted once.")
            else:
                file_by_content[key] = file
                not_graded += _add_file(loaded, reports, file, search.own_groups.get(file))
        except MLEBenchHubError as error:
            loaded.add_error(error, file, hides_runs=has_report_name)
    _add_ungraded(loaded, not_graded)
    if other_json:
        names = quoted(dict.fromkeys(other_json), MAX_NAMED_FILES)
        message = f"JSON files that are not grading reports were skipped: {names}."
        loaded.warn("not_a_report", f"{message} In each, {NO_ENTRY}.")
    return audited


def _audits_in_groups(loaded: LoadedRuns, read: Sequence[Path]) -> Iterator[AuditedRun]:
    """The audit stays in its run group, even if the group's grades were saved elsewhere."""
    submissions = (run.submission_path or "" for run in loaded.runs if run.run_id)
    groups = {dirname(dirname(dirname(path))) for path in submissions}
    audits = {Path(group, AUDIT_FILE) for group in groups}
    for file in sorted(filter(os.path.isfile, audits - {path.absolute() for path in read})):
        try:
            yield from Audit.read(file).runs
        except MLEBenchHubError as error:
            loaded.add_error(error, file, hides_runs=False)


def _read_content(file: Path, unsaved: str | None) -> Any:
    if file.suffix == inspect_logs.SUFFIX:
        return inspect_logs.read_log(file)
    content = _parse_json(file, unsaved or read_user_text(file))
    if inspect_logs.is_json_log(content):
        return inspect_logs.read_log(file)
    return None if inspect_logs.is_list_of_logs(content) else content


def _parse_json(file: Path, text: str) -> Any:
    if text.startswith("version https://git-lfs"):
        raise DataError(f"{file} is only a Git LFS pointer.", hint="Run `git lfs pull` there.")
    try:
        return parse_values(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{file} is not valid JSON ({error}).", hint=INPUT_HINT) from None


def _reports_in(file: Path, content: Any) -> list[tuple[Place, Entry]]:
    reports = list(find_reports(content))
    for record in [content, *(report for _, report in reports)]:
        version = record.get("format_version", 1) if isinstance(record, dict) else 1
        if version not in range(1, FORMAT_VERSION + 1):
            message = f"{file} has format version {quote(version)}, which this release cannot read."
            raise DataError(message, hint="Upgrade mlebench-hub.")
    return reports


def _add_file(
    loaded: LoadedRuns, reports: Sequence[tuple[Place, Entry]], path: Path, group: RunGroup | None
) -> list[Ungraded]:
    """Add a file's graded runs to `loaded`, and return those that it lists as not graded."""
    loaded.files.append(file := valid_utf8(path))
    entries = [entry for _, report in reports for entry in report["competition_reports"]]
    added: dict[str, object] = {"file": file}
    if group:
        setup = read_plan(group).setup
        added["time_limit_seconds"] = setup.limits.time_limit_seconds
        loaded.data_dirs.append(setup.data_dir)
        _add_missing_facts(entries, group)
    if methods := " ".join(filter(None, (_text(report, "methods") for _, report in reports))):
        loaded.methods[file] = methods
    # The first release's entries have no `isolated`, but its methods paragraph says so.
    default_isolated = False if "not isolated from the labels" in methods else None
    for number, entry in enumerate(entries, start=1):
        try:
            run = GradedRun.model_validate(entry)
        except ValidationError as error:
            reason = first_error(error) if isinstance(entry, dict) else "it is not an object"
            message = f"Entry {number} of {file} cannot be read ({reason}). Grade it again."
            loaded.add_error(message, file, _text(entry, "competition_id"))
            continue
        isolated = default_isolated if run.isolated is None else run.isolated
        loaded.runs.append(run.model_copy(update=added | {"isolated": isolated}))
    _warn_of_nesting(loaded, reports, file)
    lists = (report.get("not_graded") for _, report in reports)
    return [_ungraded(line, file) for lines in lists if isinstance(lines, list) for line in lines]


def _add_missing_facts(entries: Sequence[Entry], group: RunGroup) -> None:
    """The grading reports of the first release have no facts, but the group's records do."""
    if without := [entry for entry in entries if not entry.get("facts")]:
        from mlebench_hub.groups.grading import facts_by_run  # loads pandas

        facts = facts_by_run(group)
        for entry in without:
            entry["facts"] = facts.get(entry.get("run_id", ""))


def _warn_of_nesting(loaded: LoadedRuns, reports: Sequence[tuple[Place, Entry]], file: str) -> None:
    """Keys that each hold a run of the same task may name seeds, but they may also name agents."""
    places: defaultdict[str | None, dict[str, None]] = defaultdict(dict)
    for place, report in reports:
        for entry in report["competition_reports"]:
            places[_text(entry, "competition_id")]["/".join(place)] = None
    if len(keys := max(places.values(), key=len, default={})) > 1:
        message = (
            f"{file} has runs of one task under the keys {quoted(keys)}, which were read as seeds. "
            "If they are different agents, put each in a file of its own and give NAME=PATH."
        )
        loaded.warn("nested", message)


def _ungraded(line: object, file: str) -> Ungraded:
    task, path, error = (_text(line, key) for key in ("competition_id", "submission_path", "error"))
    try:
        known = NotGraded.model_validate(line)
    except ValidationError:
        return Ungraded(task, path, error, file)
    return Ungraded(task, path, error, file, known.seed, known.facts, bool(task) and known.is_lost)


def _add_ungraded(loaded: LoadedRuns, lines: Sequence[Ungraded]) -> None:
    """Add the submissions that no other report has graded since."""
    graded = {_submission(run.competition_id, run.submission_path) for run in loaded.runs}
    distinct = {(*one[:3], one.seed): one for one in lines}.values()
    left = [one for one in distinct if _submission(one.task, one.path) not in graded]
    loaded.ungraded += left
    if left := [one for one in left if not one.is_lost]:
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
    if lost := [one for one in loaded.ungraded if one.is_lost]:
        message = (
            f"No run in {', '.join(map(str, paths))} has a result: {pluralize(len(lost), 'run')} "
            f"lost to the environment ({causes(lost)}), which says nothing about the agent."
        )
        return DataError(message, hint=RESUME_HINT)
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
