"""A run, as an entry of a grading report gives it."""

import math
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, Field, JsonValue

from mlebench_hub.catalog import Task, Thresholds
from mlebench_hub.catalog.editions import has_reference_labels
from mlebench_hub.catalog.medals import MEDALS, Medal, is_better
from mlebench_hub.catalog.task import V1
from mlebench_hub.graders.records import RepairStatus, RunFacts
from mlebench_hub.report.findings import Findings


def _finite_or_none(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


# The reference writes NaN for some scores, and calls them valid.
Score = Annotated[float | None, AfterValidator(_finite_or_none)]


class Ungraded(NamedTuple):
    """A submission, or a whole file of grades, that says nothing about the agent."""

    task: str | None  # None if it may be any
    path: str | None
    why: str


class Snapshot(BaseModel, frozen=True):
    """The score of a run's submission as it stood at some moment."""

    elapsed_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    score: Score


class GradedRun(BaseModel, frozen=True, str_strip_whitespace=True):
    """Laxer than the grader's own record: only what the figures rest on is required."""

    competition_id: Annotated[str, Field(min_length=1)]
    score: Score
    gold_medal: bool
    silver_medal: bool
    bronze_medal: bool
    above_median: bool
    submission_exists: bool
    valid_submission: bool

    gold_threshold: Score = None
    silver_threshold: Score = None
    bronze_threshold: Score = None
    median_threshold: Score = None
    is_lower_better: bool | None = None
    created_at: str | None = None
    error: str | None = None
    edition: str = V1
    origin: dict[str, JsonValue] | None = None
    seed: int | None = None
    attempt: int | None = None
    snapshots: list[Snapshot] | None = None
    repaired_score: Score = None
    repaired_error: str | None = None
    repair_status: RepairStatus | None = None
    run_id: str | None = None
    submission_path: str | None = None
    submission_id: str | None = None
    reference_score: Score = None
    reference_error: str | None = None
    note: str | None = None
    data_edition: str | None = None
    unverified_data: bool = False
    isolated: bool | None = None
    labels_sha256: str | None = None
    facts: RunFacts | None = None

    # These are added to what the entry says.
    file: str = ""
    audit: Findings | None = None

    @property
    def has_path(self) -> bool:
        return self.submission_path not in (None, "", "None")  # the reference writes the word

    @property
    def identity(self) -> str | None:
        return self.run_id or self.submission_id

    def edition_of_data(self, task: Task) -> str | None:
        """None where the files serve both. Older reports had one edition for data and graders."""
        return (self.data_edition or self.edition) if task.fixed_data else None

    def by_reference(self, task: Task) -> Self | None:
        """The run as the reference's grader judges it; None where that is not known."""
        if "custom" in task.subsets:
            return None
        if not has_reference_labels(task, self.edition_of_data(task) or V1):
            return None
        if self.edition == V1 or not self.submission_exists:
            return self
        if self.reference_score is None and not self.reference_error:
            return None
        return self._with_score(self.reference_score, task)

    @property
    def has_repair(self) -> bool:
        """The reference's entries say nothing of repaired graders."""
        return bool(self.repair_status or self.repaired_error) or self.repaired_score is not None

    def repaired(self, task: Task) -> Self | None:
        """The run as the repaired grader judges it; None where that is not known."""
        if not self.has_repair:
            is_in_doubt = any(quirk.kind == "grader" for quirk in task.quirks)
            return None if is_in_doubt and self.submission_exists else self
        if self.repair_status == "unavailable":
            return None
        return self._with_score(self.repaired_score, task)

    def _with_score(self, score: float | None, task: Task) -> Self:
        thresholds = self.thresholds
        if score is not None and score == self.score:
            return self
        medal, above_median = None, False
        if score is not None and thresholds:
            medal = thresholds.medal(score, task.lower_is_better)
            above_median = is_better(score, thresholds.median, task.lower_is_better)
        verdict = {"score": score, "valid_submission": score is not None}
        medals = {f"{name}_medal": name == medal for name in MEDALS}
        return self.model_copy(update={**verdict, **medals, "above_median": above_median})

    @property
    def medal(self) -> Medal | None:
        flags = (self.gold_medal, self.silver_medal, self.bronze_medal)
        return MEDALS[flags.index(True)] if any(flags) else None

    @property
    def flags(self) -> tuple[bool, ...]:
        """What the run counts towards, in the order of `MEASURES`."""
        return (
            self.submission_exists,
            self.valid_submission,
            self.above_median,
            self.bronze_medal,
            self.silver_medal,
            self.gold_medal,
            self.medal is not None,
        )

    @property
    def thresholds(self) -> Thresholds | None:
        given = (
            self.gold_threshold,
            self.silver_threshold,
            self.bronze_threshold,
            self.median_threshold,
        )
        known = [threshold for threshold in given if threshold is not None]
        return Thresholds(*known) if len(known) == len(given) else None
