"""Grading a JSON Lines list of submissions. No line can stop the others."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mlebench_hub.catalog import Catalog
from mlebench_hub.common import progress
from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.parallel import core_count, thread_map
from mlebench_hub.common.wording import first_error
from mlebench_hub.errors import UsageError, explain
from mlebench_hub.graders.judge import REFERENCE_FAILED, Judge
from mlebench_hub.graders.records import Grade, GradingReport, NotGraded
from mlebench_hub.graders.scorer import METRIC_FAILED

LINE_FORM = '{"competition_id": "...", "submission_path": "..."}'
WORTH_A_THREAD = 5_000_000  # bytes; below this, Python itself is most of the work
BYTES_AT_ONCE = 200_000_000  # of submissions, which take several times their size in memory


class Entry(BaseModel, frozen=True):
    competition_id: str
    submission_path: str | None
    seed: int | None = None
    attempt: int | None = None


def listed_path(text: str | None, listing: Path) -> Path | None:
    """A list's path starts at the working directory, unless it exists only beside the list."""
    if not text:
        return None
    path = Path(os.path.expanduser(text))
    beside = listing.parent / path
    return beside if os.path.exists(beside) and not os.path.exists(path) else path


def grade_list(path: Path, catalog: Catalog, data_dir: Path, edition: str) -> GradingReport:
    results: dict[int, Grade | NotGraded] = {}
    by_task: defaultdict[str, dict[int, Entry]] = defaultdict(dict)
    for number, line in numbered_lines(path):
        try:
            entry = Entry.model_validate_json(line)
            by_task[entry.competition_id][number] = entry
        except ValidationError as error:
            reason = f"The line cannot be read ({first_error(error)}). Write it as {LINE_FORM}."
            results[number] = NotGraded(
                line=number, competition_id=None, submission_path=None, error=reason
            )
    if not by_task:
        found = "has no line that can be read" if results else "lists no submissions"
        raise UsageError(f"{path} {found}.", hint=f"Give each submission one line: {LINE_FORM}.")
    for name, entries in by_task.items():
        with progress.bar(f"Grading {name}"):
            results.update(_grade_task(name, entries, path, catalog, data_dir, edition))
    return GradingReport.of(results)


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_user_text(path).split("\n"), start=1):
        line = line.strip()
        if line and not line.startswith(("#", "//")):
            yield number, line


def _grade_task(
    name: str,
    entries: dict[int, Entry],
    listing: Path,
    catalog: Catalog,
    data_dir: Path,
    edition: str,
) -> dict[int, Grade | NotGraded]:
    try:
        task = catalog.get(name)
        judge = Judge(task, data_dir, edition)
    except Exception as error:
        return {number: _not_graded(number, entry, error) for number, entry in entries.items()}

    paths = {number: listed_path(one.submission_path, listing) for number, one in entries.items()}

    def grade(number: int) -> Grade | NotGraded:
        entry, path = entries[number], paths[number]
        try:
            result = judge.grade(path)
            identity = _identity(path) if path and result.submission_exists else None
        except Exception as error:
            return _not_graded(number, entry, error)
        facts = {"seed": entry.seed, "attempt": entry.attempt, "submission_id": identity}
        return result.model_copy(update=facts)

    # A custom metric need not be safe in threads.
    workers = 1 if task.custom else _graded_at_once(paths.values())
    if workers == 1:
        return {number: grade(number) for number in entries}
    results = dict(zip(entries, thread_map(grade, entries, workers), strict=True))
    # A crash may come of sharing the memory, or an import, so it is confirmed alone.
    return results | {number: grade(number) for number in results if _has_crashed(results[number])}


def _graded_at_once(paths: Collection[Path | None]) -> int:
    largest = 0
    for path in paths:
        with suppress(OSError, ValueError):  # it is told at the entry's own turn
            largest = max(largest, path.stat().st_size if path else 0)
    if largest < WORTH_A_THREAD:
        return 1
    return max(1, min(core_count(), len(paths), BYTES_AT_ONCE // largest))


def _has_crashed(result: Grade | NotGraded) -> bool:
    if isinstance(result, NotGraded) or result.repair_status == "unavailable":
        return True
    words = f"{result.error} {result.reference_error} {result.note}"
    return METRIC_FAILED in words or REFERENCE_FAILED in words


def _identity(path: Path) -> str:
    """Not by content, since two runs may well write the same."""
    place_and_time = b"%b %d" % (bytes(path.resolve()), path.stat().st_mtime_ns)
    return hashlib.sha256(place_and_time).hexdigest()[:16]


def _not_graded(number: int, entry: Entry, error: Exception) -> NotGraded:
    return NotGraded(
        line=number,
        competition_id=entry.competition_id,
        submission_path=entry.submission_path,
        error=str(explain(error)),
    )
