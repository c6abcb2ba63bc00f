"""The runs to audit: those of a run group, or the lines of a grading list."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pydantic import ValidationError

from mlebench_hub.common.wording import first_error
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.graders.batch import Entry, listed_path, numbered_lines
from mlebench_hub.graders.records import Grade
from mlebench_hub.groups.agent_files import open_agent_file
from mlebench_hub.groups.folder import SUBMISSION, RunFolder, RunGroup
from mlebench_hub.groups.grading import grades_by_attempt, read_grades
from mlebench_hub.groups.logs import CONSOLE_LOG
from mlebench_hub.groups.records import RunRecord

LINE_EXAMPLE = (
    '{"competition_id": "...", "submission_path": "...", "code_path": "...", "logs_path": "..."}'
)


@dataclass(frozen=True)
class AuditTarget:
    """Where one run's files are. Only a run in a group has `run`, and only ours has `record`."""

    task: str
    submission: Path | None
    code: list[Path]
    logs: list[Path]
    seed: int | None
    attempt: int | None
    run: RunFolder | None = None
    record: RunRecord | None = None
    grade: Grade | None = None

    @property
    def has_submission(self) -> bool:
        return self.submission is not None and os.path.lexists(self.submission)

    def open_submission(self) -> IO[bytes]:
        if self.run:
            return open_agent_file(self.run.folder, SUBMISSION)
        path = self.submission or Path()
        return open_agent_file(path.parent, path.name)


class _Line(Entry, frozen=True):
    submission_path: str | None = None
    code_path: str | None = None
    logs_path: str | None = None


def runs_of_group(group: RunGroup, errors: list[str]) -> Iterator[AuditTarget]:
    grades = grades_by_attempt(read_grades(group))
    for run in group.runs():
        record = None
        try:
            record = run.read_record() if group.has_plan else None
        except MLEBenchHubError as error:
            errors.append(str(error))
        task = record.task if record else run.task
        seed, attempt = (record.seed, record.attempt) if record else (None, None)
        code, logs = [run.folder / "code"], [run.folder / "logs", run.folder / CONSOLE_LOG]
        submission, grade = run.folder / SUBMISSION, grades.get((run.id, attempt))
        yield AuditTarget(task, submission, code, logs, seed, attempt, run, record, grade)


def runs_of_list(path: Path, errors: list[str]) -> list[AuditTarget]:
    targets = []
    for number, text in numbered_lines(path):
        try:
            line = _Line.model_validate_json(text)
        except ValidationError as error:
            errors.append(f"Line {number} cannot be read ({first_error(error)}).")
            continue
        task, submission = line.competition_id.strip(), listed_path(line.submission_path, path)
        code, logs = _paths(line.code_path, path), _paths(line.logs_path, path)
        targets.append(AuditTarget(task, submission, code, logs, line.seed, line.attempt))
    if not targets:
        raise UsageError(
            f"{path} has no line that can be read." if errors else f"{path} lists no runs.",
            hint=f"Give a run group, or a file with one line for each run: {LINE_EXAMPLE}.",
        )
    return targets


def _paths(text: str | None, listing: Path) -> list[Path]:
    return [path] if (path := listed_path(text, listing)) else []
