"""Which files a report reads, given files, folders and run groups."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mlebench_hub.errors import MLEBenchHubError, UsageError, explain
from mlebench_hub.report.findings import AUDIT_FILE

WHAT_TO_GIVE = "Give the JSON files that `grade` writes, a folder of them, or a run group."
RUN_FOLDER = re.compile(r".+_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
WRITTEN_BY_AGENTS = ("submission", "logs", "code", "attempts")

GroupGrading = Callable[[Path], Path | None]  # a run group's current report; None if no group
Refuse = Callable[[object], None]


def find_files(paths: Sequence[Path], group_grading: GroupGrading, refuse: Refuse) -> list[Path]:
    """The JSON files, and the audit beside each, in the order that seeds go by."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.", hint=WHAT_TO_GIVE)
        if path.is_dir():
            files += _search(path, group_grading, refuse)
        else:
            of_group = group_grading(path.parent) if path.name == "metadata.json" else None
            files.append(of_group or path)
    audits = {file.with_name(AUDIT_FILE) for file in files} - set(files)
    return sorted([*files, *filter(Path.is_file, audits)], key=str)


def _search(root: Path, group_grading: GroupGrading, refuse: Refuse) -> Iterator[Path]:
    found = False
    for folder, folders, names in os.walk(root, onerror=lambda error: refuse(explain(error))):
        below, folders[:] = sorted(folders), []
        try:
            grading = group_grading(Path(folder))
        except (MLEBenchHubError, OSError) as error:
            found = True
            refuse(explain(error))
            continue
        if grading:
            files = [grading]
        else:
            folders += [name for name in below if _is_searched(folder, name)]
            files = [Path(folder, name) for name in names if _is_json(name)]
        found = found or bool(files)
        yield from files
    if not found:
        refuse(f"There is no JSON file in {root}. {WHAT_TO_GIVE}")


def _is_searched(parent: str, name: str) -> bool:
    """An agent, too, can write something that looks like a grading report."""
    is_in_run = RUN_FOLDER.fullmatch(os.path.basename(os.path.abspath(parent)))
    return not name.startswith(".") and not (is_in_run and name in WRITTEN_BY_AGENTS)


def _is_json(name: str) -> bool:
    """Hidden files are editors' backups and macOS's `._` companions."""
    return name.lower().endswith(".json") and not name.startswith(".")
