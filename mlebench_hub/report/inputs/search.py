"""Finding the files that a report reads, given files, folders and run groups."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from mlebench_hub.common.files import read_user_text
from mlebench_hub.errors import MLEBenchHubError, UsageError, explain
from mlebench_hub.groups.folder import (
    ATTEMPTS,
    EARLIER_GRADINGS,
    METADATA,
    OUTPUTS,
    PLAN,
    RECORD,
    RUN_NAME,
    SUBMISSION,
    RunGroup,
    is_group,
    open_group,
)
from mlebench_hub.report.findings import AUDIT_FILE
from mlebench_hub.settings import PathLike

INPUT_HINT = "Give a run group, the JSON files that `grade` writes, or the logs of Inspect."
OWN_FILES = (METADATA, PLAN, RECORD, AUDIT_FILE)  # of a run group, and never grading reports


@dataclass
class FileSearch:
    """Grades each run group that it finds, unless the group's grading report is current."""

    data_dir: PathLike | None
    task_dirs: Sequence[Path]
    group_task_dirs: list[Path] = field(default_factory=list)  # the groups' own custom tasks
    errors: list[tuple[Path, object]] = field(default_factory=list)
    unsaved: dict[Path, str] = field(default_factory=dict)  # new reports of read-only groups
    own_groups: dict[Path, RunGroup] = field(default_factory=dict)  # by their grading reports
    passed_over: list[Path] = field(default_factory=list)  # other reports in graded groups

    def find(self, paths: Sequence[Path]) -> list[Path]:
        """The JSON files and the audit beside each, in the order in which seeds are numbered."""
        files: list[Path] = []
        for path in paths:
            if not path.exists():
                raise UsageError(f"There is no file or folder {path}.", hint=INPUT_HINT)
            if path.is_dir():
                known_errors, found = len(self.errors), list(self._walk(path))
                if not found and len(self.errors) == known_errors:
                    self.errors.append((path, f"There is no JSON file in {path}. {INPUT_HINT}"))
                files += found
            else:
                files += (path.name == METADATA and self._group_reports(path.parent)) or [path]
        audits = {file.with_name(AUDIT_FILE) for file in files} - set(files)
        return sorted([*files, *filter(Path.is_file, audits)], key=str)

    def _walk(self, root: Path, opens_groups: bool = True) -> Iterator[Path]:
        def note(error: OSError) -> None:
            self.errors.append((Path(error.filename), explain(error)))

        for top, folders, names in os.walk(root, onerror=note):
            folder, below, folders[:] = Path(top), sorted(folders), []
            try:
                if opens_groups and (reports := self._group_reports(folder)):
                    yield from reports
                    continue
            except (MLEBenchHubError, OSError) as error:
                self.errors.append((folder, explain(error)))
                continue
            # An agent can write a file that looks like a grading report.
            skipped = [EARLIER_GRADINGS]
            if fnmatch(os.path.basename(os.path.abspath(top)), RUN_NAME):
                skipped = below if RECORD in names else [*OUTPUTS, ATTEMPTS]
            folders += [name for name in below if not name.startswith(".") and name not in skipped]
            yield from (folder / name for name in names if _is_json(name))

    def _group_reports(self, folder: Path) -> list[Path]:
        """The grading reports that count for a run group. There are none for any other folder."""
        if not is_group(folder):
            return []
        group = open_group(folder)
        gradings, found = group.grading_reports, self._walk(group.folder, opens_groups=False)
        kept = [file for file in found if file.name not in OWN_FILES and _may_hold_grades(file)]
        if not _needs_grading(group, kept):
            # Without the submissions, a grading by `grade` may have counted them all as missing.
            if renamed := [file for file in kept if file not in gradings]:
                self.passed_over += [file for file in kept if file in gradings]
            return renamed or gradings[:1]
        from mlebench_hub.groups.grading import current_grading, group_task_dirs  # loads pandas

        self.group_task_dirs += group_task_dirs(folder)
        self.passed_over += [file for file in kept if file not in gradings]
        grading = current_grading(folder, self.data_dir, self.task_dirs)
        if isinstance(grading, Path):
            report = grading
        else:
            report = group.folder / "grading_report (not saved)"
            self.unsaved[report] = grading.model_dump_json()
        if group.has_plan:
            self.own_groups[report] = group
        return [report]


def _needs_grading(group: RunGroup, kept: Sequence[Path]) -> bool:
    """Whether a group's grading is brought up to date here, or only its kept reports are read."""
    if group.has_plan and group.grading_reports:
        return True
    if not kept:
        return any(run.folder.is_dir() for run in group.runs())
    submissions = sum(os.path.lexists(run.folder / SUBMISSION) for run in group.runs())
    are_of_some_runs = len(kept) < submissions and all(one.parent.match(RUN_NAME) for one in kept)
    return bool(submissions and (group.has_plan or group.grading_reports)) or are_of_some_runs


def _is_json(name: str) -> bool:
    """Hidden files are editors' backups and macOS's `._` companions. Most JSON Lines are logs."""
    name = name.lower()
    is_results = name.endswith(".jsonl") and any(map(name.count, ("grad", "report", "result")))
    return not name.startswith(".") and (name.endswith((".json", ".eval")) or is_results)


def _may_hold_grades(file: Path) -> bool:
    try:
        return "grading_report" in file.name or '"gold_medal"' in read_user_text(file)
    except MLEBenchHubError:
        return False
