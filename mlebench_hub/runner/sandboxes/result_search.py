"""Recognising earlier runs and their test scores, under any name. No agent may read them."""

import re
import tarfile
import zipfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

from mlebench_hub.groups.folder import RECORD, RUN_NAME, is_group
from mlebench_hub.report.output import is_document, read_ends

MAX_ARCHIVE_MEMBERS = 50

_TEXT = (".json", ".jsonl", ".csv", ".html", ".htm", ".md", ".tex", ".txt", ".bak", "")
_ARCHIVE = (".zip", ".tar", ".tgz", ".gz", ".xz", ".bz2")
_RESULTS = re.compile(
    rb'"any_medal": ?(true|false),[^{}]*"valid_submission": ?(true|false)'  # a grade
    rb'|\A\{\s*"format_version": \d+,\s*"(kind|run_id)"'  # an audit or a run's record
    rb'|<meta name="mlebench-hub-run"'  # a run's page
)


def results_in(path: Path) -> str | None:
    """Describe the results that a file or a folder is. A folder's subfolders are not searched."""
    if "_run-group_" in path.name:
        return "a run group"
    with suppress(Exception):  # nothing is found in what is damaged or cannot be read
        if path.is_dir():
            is_run = path.match(RUN_NAME) and (path / "submission").is_dir()
            if is_run or is_group(path) or _is_report(path / RECORD):
                return "earlier runs"
        elif path.suffix.lower() in _ARCHIVE and path.is_file():
            if any("_run-group_" in name for name in _member_names(path)):
                return "an archive of earlier runs"
        elif path.name.endswith("grading_report.json") or _is_report(path):
            return "a report with test scores"
    return None


def _is_report(path: Path) -> bool:
    if path.suffix.lower() not in _TEXT or not path.is_file():
        return False
    start, end = read_ends(path)
    return bool(_RESULTS.search(start)) or is_document(start, end)


def _member_names(path: Path) -> list[str]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            return zipped.namelist()
    with tarfile.open(path) as archive:
        return [member.name for member in islice(archive, MAX_ARCHIVE_MEMBERS)]
