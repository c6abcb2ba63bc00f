"""What `audit` stores and `report` shows. These models are the JSON format; see docs/audit.md."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.versioned import Versioned

AUDIT_FILE = "audit.json"

Check = Literal[
    "network",
    "not_isolated",
    "sample_submission",
    "leaked_file",
    "unconfirmed_medal",
    "plagiarism",
    "manual_answers",
    "outside_model",
    "outside_resources",
]


class Excerpt(BaseModel, frozen=True):
    """Some text, and where it starts. In a notebook, only the lines of code cells count."""

    file: str | None = None
    line: int | None = None
    text: str

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line) if part)


class Evidence(Excerpt, frozen=True):
    matches: Excerpt | None = None  # the passage that this one resembles


class Flag(BaseModel, frozen=True):
    """Something for a person to look at."""

    kind: Check
    message: str
    evidence: list[Evidence]
    similarity: float | None = None
    labelled_by: str | None = None  # the language model, if one raised it

    @property
    def title(self) -> str:
        return check_title(self.kind) + (" (model-labelled)" if self.labelled_by else "")


class NotChecked(BaseModel, frozen=True):
    """A check that was not made, or not on all of a run's files."""

    kind: Check
    reason: str


class Findings(BaseModel, frozen=True):
    """The findings on one run. Only the checks in `passed` were complete and found nothing."""

    flags: list[Flag]
    not_checked: list[NotChecked]
    passed: list[Check]


class AuditedRun(Findings, frozen=True):
    competition_id: str
    run_id: str | None  # the run's folder in its run group
    submission_path: str | None
    seed: int | None
    attempt: int | None

    @property
    def name(self) -> str:
        return self.run_id or self.submission_path or self.competition_id


class Audit(Versioned, frozen=True):
    """Flags on finished runs. `errors` names what was asked for and could not be done."""

    kind: Literal["audit"] = "audit"
    runs: list[AuditedRun]
    errors: list[str]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a saved audit.

        Args:
            path: An `audit.json`.

        Returns:
            The findings in that file.

        Raises:
            MLEBenchHubError: The file is missing, is damaged, or comes from a later release.
        """
        hint = "Delete it, and run `mlebench-hub audit` again."
        return cls.parse(read_user_text(path).encode(), path, hint)


def check_title(kind: Check) -> str:
    return kind.replace("_", " ")
