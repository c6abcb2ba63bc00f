"""Finding the files that a report reads, given files, folders and run groups."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlebench_hub.errors import MLEBenchHubError, UsageError, explain
from mlebench_hub.groups.folder import ATTEMPTS, METADATA, OUTPUTS, RUN_NAME, is_group, open_group
from mlebench_hub.report.findings import AUDIT_FILE
from mlebench_hub.settings import PathLike

INPUT_HINT = "Give the JSON files that `grade` writes, a folder of them, or a run group."


@dataclass
class FileSearch:
    """Grades each run group that it finds, unless the group's grading report is current."""

    data_dir: PathLike | None
    task_dirs: Sequence[Path]
    group_task_dirs: list[Path] = field(default_factory=list)  # the groups' own custom tasks
    errors: list[object] = field(default_factory=list)
    unsaved: dict[Path, str] = field(default_factory=dict)  # new reports of read-only groups

    def find(self, paths: Sequence[Path]) -> list[Path]:
        """The JSON files and the audit beside each, in the order in which seeds are numbered."""
        files: list[Path] = []
        for path in paths:
            if not path.exists():
                raise UsageError(f"There is no file or folder {path}.", hint=INPUT_HINT)
            if path.is_dir():
                known_errors, found = len(self.errors), list(self._walk(path))
                if not found and len(self.errors) == known_errors:
                    self.errors.append(f"There is no JSON file in {path}. {INPUT_HINT}")
                files += found
            else:
                files.append((path.name == METADATA and self._group_report(path.parent)) or path)
        audits = {file.with_name(AUDIT_FILE) for file in files} - set(files)
        return sorted([*files, *filter(Path.is_file, audits)], key=str)

    def _walk(self, root: Path) -> Iterator[Path]:
        for top, folders, names in os.walk(root, onerror=lambda e: self.errors.append(explain(e))):
            folder, below, folders[:] = Path(top), sorted(folders), []
            try:
                if report := self._group_report(folder):
                    yield report
                    continue
            except (MLEBenchHubError, OSError) as error:
                self.errors.append(explain(error))
                continue
            # An agent can write a file that looks like a grading report.
            skipped = (*OUTPUTS, ATTEMPTS) if Path(os.path.abspath(top)).match(RUN_NAME) else ()
            folders += [name for name in below if not name.startswith(".") and name not in skipped]
            # Hidden files are editors' backups and macOS's `._` companions.
            visible = (name for name in names if not name.startswith("."))
            yield from (folder / name for name in visible if name.lower().endswith(".json"))

    def _group_report(self, folder: Path) -> Path | None:
        """The current grading report of a run group, or None for any other folder."""
        if not is_group(folder):
            return None
        group = open_group(folder)
        if not any(run.folder.is_dir() or group.grading_reports for run in group.runs()):
            return None  # only grading reports were kept, in a folder with the group's name
        from mlebench_hub.groups.grading import current_grading, group_task_dirs  # loads pandas

        self.group_task_dirs += group_task_dirs(folder)
        grading = current_grading(folder, self.data_dir, self.task_dirs)
        if isinstance(grading, Path):
            return grading
        self.unsaved[name := group.folder / "grading_report (not saved)"] = (
            grading.model_dump_json()
        )
        return name
