"""A run, as an entry of a grading report gives it."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, Field, JsonValue

from mlebench_hub.catalog import Task, Thresholds
from mlebench_hub.catalog.editions import has_reference_labels
from mlebench_hub.catalog.medals import MEDALS, Medal
from mlebench_hub.catalog.task import V1
from mlebench_hub.graders.records import RepairStatus, RunFacts, score_fields
from mlebench_hub.report.findings import Findings
from mlebench_hub.report.model import FaultEffect


def _finite_or_none(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def _whole_or_none(ends: tuple[float | None, ...] | None) -> tuple[float | None, ...] | None:
    return None if ends is None or None in ends else ends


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
    file: str = ""  # the grading report that lists it, or what could not be read
    seed: int | None = None
    facts: RunFacts | None = None
    is_lost: bool = False  # to the environment, so it is left out of the rates

    @property
    def status(self) -> str | None:
        return self.facts.status if self.facts else None


def causes(lost: Iterable[Ungraded]) -> str:
    """As in `2 engine fault, 1 interrupted`."""
    counts = Counter(one.status or "of unknown cause" for one in lost)
    return ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in counts.items())


@dataclass(frozen=True, slots=True)  # lighter than a model, and a run may have hundreds
class SnapshotScore:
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
    leak: str | None = None
    isolated: bool | None = None
    labels_sha256: str | None = None
    facts: RunFacts | None = None
    score_interval: Annotated[tuple[Score, Score] | None, AfterValidator(_whole_or_none)] = None
    medal_share: Score = None
    chance_medal_rate: Score = None
    resampling_note: str | None = None

    # These are added to what the entry says.
    file: str = ""
    audit: Findings | None = None
    time_limit_seconds: int | None = None  # of its run group

    @property
    def has_path(self) -> bool:
        return self.submission_path not in (None, "", "None")  # the reference writes the word

    @property
    def identity(self) -> str | None:
        return self.run_id or self.submission_id

    def edition_of_data(self, task: Task) -> str | None:
        """None where the files serve both. Older reports had one edition for data and graders."""
        return (self.data_edition or self.edition) if task.fixed_data else None

    def has_reference_verdict(self, task: Task) -> bool:
        if is_custom(task) or not has_reference_labels(task, self.edition_of_data(task) or V1):
            return False
        is_scored = self.reference_score is not None or bool(self.reference_error)
        return is_scored or self.edition == V1 or not self.submission_exists

    def by_reference(self, task: Task) -> Self | None:
        """The run as the reference's grader judges it; None where that is not known."""
        if not self.has_reference_verdict(task):
            return None
        if self.edition == V1 or not self.submission_exists:
            return self
        return self._with_score(self.reference_score, task)

    @property
    def has_repair(self) -> bool:
        """The reference's entries say nothing of repaired graders."""
        return bool(self.repair_status or self.repaired_error) or self.repaired_score is not None

    def has_repaired_verdict(self, task: Task) -> bool:
        if self.has_repair:
            return self.repair_status != "unavailable"
        return not (self.submission_exists and any(one.kind == "grader" for one in task.quirks))

    def repaired(self, task: Task) -> Self | None:
        """The run as the repaired grader judges it; None where that is not known."""
        if not self.has_repaired_verdict(task):
            return None
        return self._with_score(self.repaired_score, task) if self.has_repair else self

    def fault_effect(self, task: Task) -> FaultEffect | None:
        if not self.has_repaired_verdict(task):
            return "unknown"
        if not self.has_repair or (self.score is not None and self.repaired_score == self.score):
            return None
        best_first = [*MEDALS, None]
        official = best_first.index(self.medal)
        repaired = best_first.index(self.medal_for(self.repaired_score, task))
        return None if official == repaired else "gained" if official < repaired else "lost"

    def medal_for(self, score: float | None, task: Task) -> Medal | None:
        if score is None or not (thresholds := self.thresholds):
            return None
        return thresholds.medal(score, task.lower_is_better)

    def medal_history(self, task: Task) -> list[tuple[float, bool]]:
        """The time of each snapshot, and whether it earns a medal."""
        snapshots = self.snapshots or ()
        return [(one.elapsed_seconds, bool(self.medal_for(one.score, task))) for one in snapshots]

    def _with_score(self, score: float | None, task: Task) -> Self:
        if score is not None and score == self.score:
            return self
        return self.model_copy(update=score_fields(score, self.thresholds, task.lower_is_better))

    @property
    def medal(self) -> Medal | None:
        if self.gold_medal:
            return "gold"
        return "silver" if self.silver_medal else "bronze" if self.bronze_medal else None

    @property
    def successes(self) -> tuple[bool, ...]:
        """Whether the run counts towards each of `MEASURES`."""
        won = (self.bronze_medal, self.silver_medal, self.gold_medal)
        return self.submission_exists, self.valid_submission, self.above_median, *won, any(won)

    @property
    def thresholds(self) -> Thresholds | None:
        return _thresholds(
            self.gold_threshold, self.silver_threshold, self.bronze_threshold, self.median_threshold
        )


@lru_cache(maxsize=1024)  # all runs of a task share them
def _thresholds(*given: Any) -> Thresholds | None:
    return None if None in given else Thresholds(*given)
