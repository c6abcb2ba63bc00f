"""The grading report: the reference's fields in its order, and then ours."""

import time
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_serializer

from mlebench_hub.catalog.medals import MEDALS, Medal, Thresholds, is_better
from mlebench_hub.catalog.task import V1
from mlebench_hub.common.files import write_atomically
from mlebench_hub.datadir.stamps import Origin

FORMAT_VERSION = 1
FILE_NAME = "%Y-%m-%dT%H-%M-%S-GMT_grading_report.json"

RESAMPLED_FIELDS = {
    *("resamples", "score_interval", "medal_share", "chance_medal_rate"),
    *("resampled_by", "resampling_note"),
}

RepairStatus = Literal["not_needed", "applied", "unavailable"]


class Snapshot(BaseModel, frozen=True):
    """What a run's submission would have scored, had the run stopped then."""

    elapsed_seconds: float
    score: float | None


class RunFacts(BaseModel, frozen=True):
    """What a run's record says about it. Reports carry it whole, so any table can show a field."""

    agent: str
    settings: dict[str, str] = {}  # its kwargs, and its variables as `env.NAME`; without secrets
    status: str  # how the run ended, such as "timed_out"
    name: str | None = None  # the label of its group
    model: str | None = None  # PROVIDER/NAME; several are joined by ", "
    seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    refused_hosts: dict[str, int] = {}  # the most refused ones, with the number of refusals


class Grade(BaseModel, frozen=True):
    """The result of grading one submission. `model_dump()` gives it as a dictionary.

    Attributes:
        competition_id: The task's id.
        score: The score, rounded to 5 decimals. None if the submission is invalid.
        error: Why the submission is invalid, and what to change. It never shows a label.
        note: What a reader must know about how the score was computed.
        gold_threshold, silver_threshold, bronze_threshold, median_threshold: The scores to reach.
            None if the task has no medals.
        any_medal, gold_medal, silver_medal, bronze_medal: What the score earns; see also `medal`.
        above_median: Whether the score is strictly better than that of the median team.
        submission_exists, valid_submission: Whether there is a CSV file, and whether it is scored.
        is_lower_better: Whether a lower score is the better one.
        created_at, submission_path: When it was graded, and which file.
        edition: The edition of the grader. The reference's own reports name none, and are "v1".
        repaired_score, repaired_error: The same file's result by the grader of edition "fixed".
        repair_status: In "v1", "applied" if the repaired grader gave a result of its own, and
            "unavailable" if it could not, which says nothing about the file. "not_needed" if the
            grader has no known fault or the edition is "fixed". None in the reference's reports.
        reference_score, reference_error: The same file's result by the reference's grader. Both
            are None unless the labels are the reference's and its grader could be run.
        data_edition: The edition of the labels, if the task's files differ between the editions.
        unverified_data: Whether the data was prepared without a check of the published checksums.
        leak: Where the public data holds the answers, for a task that publishes them by design.
        labels_sha256, origin: The digest of the labels, and where they were pulled from.
        submission_id: For a file in a list, an id that stays the same until the file changes.
        seed, attempt: As the list or the run group gives them.
        run_id: For a run, its folder in its run group.
        isolated: For a run, False if its agent could have read the labels.
        snapshots: For a run, the `score` that it would have had after `elapsed_seconds`.
        facts: For a run of our own groups, its `agent`, `model`, `settings`, `status` and usage.
        resamples: How many resamples of the test set were asked for. None without that option,
            and then the five fields below are None too.
        score_interval: The range that holds the middle 95% of the resamples' scores, lowest first.
        medal_share: The share of the resamples whose score earns a medal, from 0 to 1.
        chance_medal_rate: The share that earn a medal when the predictions are shuffled among
            the ids, from 0 to 1.
        resampled_by: What was drawn, such as "row" or "patient".
        resampling_note: Why any of the three figures is None, or what to know in reading them.
    """

    competition_id: str
    score: float | None
    gold_threshold: float | None
    silver_threshold: float | None
    bronze_threshold: float | None
    median_threshold: float | None
    any_medal: bool
    gold_medal: bool
    silver_medal: bool
    bronze_medal: bool
    above_median: bool
    submission_exists: bool
    valid_submission: bool
    is_lower_better: bool
    created_at: datetime
    submission_path: str | None

    error: str | None = None
    repaired_score: float | None = None
    repaired_error: str | None = None
    repair_status: RepairStatus | None = None
    reference_score: float | None = None
    reference_error: str | None = None
    note: str | None = None
    edition: str = V1
    data_edition: str | None = None
    unverified_data: bool = False
    leak: str | None = Field(default=None, exclude_if=lambda value: value is None)
    isolated: bool | None = None
    labels_sha256: str | None = None
    submission_id: str | None = None
    origin: Origin | None = None
    seed: int | None = None
    attempt: int | None = None
    run_id: str | None = None
    snapshots: list[Snapshot] = []
    facts: RunFacts | None = None
    resamples: int | None = None
    score_interval: tuple[float, float] | None = None
    medal_share: float | None = None
    chance_medal_rate: float | None = None
    resampled_by: str | None = None
    resampling_note: str | None = None

    @property
    def medal(self) -> Medal | None:
        """The medal that `score` earns: "gold", "silver", "bronze" or None."""
        return next((medal for medal in MEDALS if getattr(self, f"{medal}_medal")), None)

    @property
    def repaired_medal(self) -> Medal | None:
        """The medal that `repaired_score` earns."""
        return medal_for(self, self.repaired_score)


def medal_for(grade: Grade, score: float | None) -> Medal | None:
    """The medal that any score earns by a grade's thresholds."""
    limits = [getattr(grade, f"{name}_threshold") for name in (*MEDALS, "median")]
    if score is None or None in limits:
        return None
    return Thresholds(*limits).medal(score, grade.is_lower_better)


def score_fields(
    score: float | None, thresholds: Thresholds | None, lower_is_better: bool
) -> dict[str, Any]:
    """The fields of a grade that follow from its score."""
    medal, above_median = None, False
    if thresholds and score is not None:
        medal = thresholds.medal(score, lower_is_better)
        above_median = is_better(score, thresholds.median, lower_is_better)
    fields = {"score": score, "valid_submission": score is not None, "above_median": above_median}
    return fields | {"any_medal": bool(medal)} | {f"{name}_medal": name == medal for name in MEDALS}


class NotGraded(BaseModel, frozen=True):
    """A line or a run that could not be graded, for example because the labels are missing."""

    line: int
    competition_id: str | None
    submission_path: str | None
    error: str
    run_id: str | None = None
    seed: int | None = None
    facts: RunFacts | None = None
    is_lost: bool = False  # the environment failed, so the run is left out of the rates


class Verdict(BaseModel, frozen=True):
    """Whether a submission would be scored. `validate_submission` returns this.

    Attributes:
        competition_id: The task's id.
        valid: Whether grading would give the file a score.
        error: Why it is invalid, and what to change. None if it is valid.
    """

    competition_id: str
    valid: bool
    error: str | None


class GradingReport(BaseModel, frozen=True):
    """The grades of a list of submissions or of a run group. `save` writes them to a file.

    Attributes:
        competition_reports: One `Grade` per submission, valid or not, in the order of the list.
        not_graded: The lines or runs that could not be graded, each with its `line` number and its
            `error`. They are kept apart, so that no tool counts them as invalid.
        methods: How a run group of ours was run, as a paragraph for a paper.
    """

    competition_reports: list[Grade]
    not_graded: list[NotGraded] = []
    methods: str | None = None

    @classmethod
    def of(cls, results: Mapping[int, Grade | NotGraded], methods: str | None = None) -> Self:
        """Build a report from results that are keyed, and ordered, by their line or run number."""
        in_order = [results[number] for number in sorted(results)]
        return cls(
            competition_reports=[result for result in in_order if isinstance(result, Grade)],
            not_graded=[result for result in in_order if isinstance(result, NotGraded)],
            methods=methods,
        )

    @model_serializer
    def _with_totals(self) -> dict[str, Any]:
        def count(flag: str) -> int:
            return sum(getattr(grade, flag) for grade in self.competition_reports)

        return {
            "total_runs": len(self.competition_reports),
            "total_runs_with_submissions": count("submission_exists"),
            "total_valid_submissions": count("valid_submission"),
            "total_medals": count("any_medal"),
            "total_gold_medals": count("gold_medal"),
            "total_silver_medals": count("silver_medal"),
            "total_bronze_medals": count("bronze_medal"),
            "total_above_median": count("above_median"),
            "competition_reports": self.competition_reports,
            "not_graded": self.not_graded,
            "methods": self.methods,
            "format_version": FORMAT_VERSION,
        }

    def save(self, output_dir: str | Path) -> Path:
        """Write the report as `<timestamp>_grading_report.json`, never over another report.

        Args:
            output_dir: The folder to write to. It is created if it is missing.

        Returns:
            The path of the file. `build_report` takes it, or its folder.

        Raises:
            OSError: The folder cannot be created or written.
        """
        from mlebench_hub.common.locks import exclusive  # slow to import

        folder = Path(output_dir).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        with exclusive(folder / ".lock"):
            while (path := folder / time.strftime(FILE_NAME, time.gmtime())).exists():
                time.sleep(0.1)
            write_atomically(path, f"{self.model_dump_json(indent=2)}\n".encode())
        return path
