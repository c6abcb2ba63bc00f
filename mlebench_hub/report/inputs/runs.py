"""A run, as an entry of a grading report gives it."""

import math
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, Field, JsonValue

from mlebench_hub.catalog import Task, Thresholds
from mlebench_hub.catalog.editions import has_reference_labels
from mlebench_hub.catalog.medals import MEDALS, Medal
from mlebench_hub.catalog.task import V1
from mlebench_hub.graders.records import RepairStatus, RunFacts, score_fields
from mlebench_hub.report.findings import Findings


def _finite_or_none(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


# The reference writes NaN for some scores, and calls them valid.
Score = Annotated[float | None, AfterValidator(_finite_or_none)]


def is_custom(task: Task) -> bool:
    """Unlike `task.custom`, this is also true for a task that only a grading report names."""
    return "custom" in task.subsets


class Ungraded(NamedTuple):
    """A submission or a whole file without usable grades. It is not the agent's failure."""

    task: str | None  # None if the task is not known
    path: str | None
    error: str | None


class SnapshotScore(BaseModel, frozen=True):
    """The score of a run's submission as it stood at some moment."""

    elapsed_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    score: Score


class GradedRun(BaseModel, frozen=True, str_strip_whitespace=True):
    """Less strict than `Grade`: only the fields that the figures need are required."""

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
    snapshots: list[SnapshotScore] | None = None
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
        if is_custom(task) or not has_reference_labels(task, self.edition_of_data(task) or V1):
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
            has_faulty_grader = any(quirk.kind == "grader" for quirk in task.quirks)
            return None if has_faulty_grader and self.submission_exists else self
        if self.repair_status == "unavailable":
            return None
        return self._with_score(self.repaired_score, task)

    def medal_for(self, score: float | None, task: Task) -> Medal | None:
        if score is None or not (thresholds := self.thresholds):
            return None
        return thresholds.medal(score, task.lower_is_better)

    def _with_score(self, score: float | None, task: Task) -> Self:
        if score is not None and score == self.score:
            return self
        return self.model_copy(update=score_fields(score, self.thresholds, task.lower_is_better))

    @property
    def medal(self) -> Medal | None:
        return next((medal for medal in MEDALS if getattr(self, f"{medal}_medal")), None)

    @property
    def successes(self) -> tuple[bool, ...]:
        """Whether the run counts towards each of `MEASURES`."""
        won = (self.bronze_medal, self.silver_medal, self.gold_medal)
        return self.submission_exists, self.valid_submission, self.above_median, *won, any(won)

    @property
    def thresholds(self) -> Thresholds | None:
        given = [getattr(self, f"{name}_threshold") for name in (*MEDALS, "median")]
        return None if None in given else Thresholds(*given)
