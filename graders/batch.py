"""Grading a JSON Lines list of submissions. No line can stop the others."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mlebench_hub.catalog import Catalog
from mlebench_hub.common import progress
from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.parallel import core_count, thread_map
from mlebench_hub.common.wording import first_error
from mlebench_hub.errors import UsageError, explain
from mlebench_hub.graders.judge import Judge
from mlebench_hub.graders.records import Grade, GradingReport, NotGraded

EXAMPLE_LINE = '{"competition_id": "...", "submission_path": "..."}'
MIN_BYTES_FOR_THREADS = 2_000_000  # smaller files keep mostly Python busy, not NumPy or Arrow
MAX_CONCURRENT_BYTES = 200_000_000  # of submissions, which take several times their size in memory

Results = dict[int, Grade | NotGraded]  # by line number


class Entry(BaseModel, frozen=True):
    competition_id: str
    submission_path: str | None
    seed: int | None = None
    attempt: int | None = None


def listed_path(text: str | None, listing: Path) -> Path | None:
    """A relative path starts at the working directory, unless it exists only beside the list."""
    if not text:
        return None
    path = Path(os.path.expanduser(text))
    beside = listing.parent / path
    return beside if os.path.exists(beside) and not os.path.exists(path) else path


def grade_list(
    path: Path, catalog: Catalog, data_dir: Path, edition: str, resamples: int | None
) -> GradingReport:
    results: Results = {}
    by_task: defaultdict[str, dict[int, Entry]] = defaultdict(dict)
    for number, line in numbered_lines(path):
        try:
            entry = Entry.model_validate_json(line)
            by_task[entry.competition_id][number] = entry
        except ValidationError as error:
            reason = f"The line cannot be read ({first_error(error)}). Write it as {EXAMPLE_LINE}."
            results[number] = NotGraded(
                line=number, competition_id=None, submission_path=None, error=reason
            )
    if not by_task:
        found = "has no line that can be read" if results else "lists no submissions"
        raise UsageError(f"{path} {found}.", hint=f"Give each submission one line: {EXAMPLE_LINE}.")
    for name, entries in by_task.items():
        with progress.bar(f"Grading {name}"):
            try:
                judge = Judge(catalog.get(name), data_dir, edition)
            except Exception as error:
                results |= {at: _not_graded(at, entry, error) for at, entry in entries.items()}
            else:
                results |= _grade_task(judge, entries, path, resamples)
                del judge  # or two tasks' answers would be in memory at once
    return GradingReport.of(results)


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_user_text(path).split("\n"), start=1):
        line = line.strip()
        if line and not line.startswith(("#", "//")):
            yield number, line


def _grade_task(
    judge: Judge, entries: dict[int, Entry], listing: Path, resamples: int | None
) -> Results:
    paths = {number: listed_path(one.submission_path, listing) for number, one in entries.items()}

    def grade(number: int, raise_on_crash: bool = False) -> Grade | NotGraded:
        entry, path = entries[number], paths[number]
        try:
            result = judge.grade(path, raise_on_crash=raise_on_crash, resamples=resamples)
            file_id = _submission_id(path) if path and result.submission_exists else None
        except Exception as error:
            return _not_graded(number, entry, error)
        changes = {"seed": entry.seed, "attempt": entry.attempt, "submission_id": file_id}
        return result.model_copy(update=changes)

    done: Results = {}
    # A custom metric may not be thread-safe.
    if not judge.task.custom and (workers := _thread_count(paths.values())) > 1:
        results = thread_map(partial(grade, raise_on_crash=True), entries, workers)
        done = {n: one for n, one in zip(entries, results, strict=True) if isinstance(one, Grade)}
    # Threads compete for memory and imports, so what failed among them is graded again alone.
    return {number: done.get(number) or grade(number) for number in entries}


def _thread_count(paths: Collection[Path | None]) -> int:
    largest = 0
    for path in paths:
        with suppress(OSError, ValueError):  # grading that file reports the error
            largest = max(largest, path.stat().st_size if path else 0)
    if largest < MIN_BYTES_FOR_THREADS:
        return 1
    return min(core_count(), len(paths), MAX_CONCURRENT_BYTES // largest)


def _submission_id(path: Path) -> str:
    """A hash of the path and the time, not of the content, which two runs may have in common."""
    path_and_time = b"%b %d" % (bytes(path.resolve()), path.stat().st_mtime_ns)
    return hashlib.sha256(path_and_time).hexdigest()[:16]


def _not_graded(number: int, entry: Entry, error: Exception) -> NotGraded:
    return NotGraded(
        line=number,
        competition_id=entry.competition_id,
        submission_path=entry.submission_path,
        error=str(explain(error)),
    )
