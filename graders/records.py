"""The grading report: the reference's fields in its order, and then ours."""

import time
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, model_serializer

from mlebench_hub.catalog.medals import MEDALS, Medal, Thresholds
from mlebench_hub.catalog.task import V1
from mlebench_hub.common.files import write_atomically
from mlebench_hub.common.locks import exclusive
from mlebench_hub.datadir.stamps import Origin

FORMAT_VERSION = 1

# not_needed: the grader has no known fault, or the edition is fixed; both results are the same.
# applied: the repaired grader gave its own verdict, a score or a refusal.
# unavailable: it could give none, as when v1's data cannot support it. The file is not to blame.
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


class Grade(BaseModel, frozen=True):
    """The verdict on one submission. Thresholds are None where medals are not defined."""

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

    error: str | None = None  # why it is invalid
    repaired_score: float | None = None  # of the same file, by the grader without known faults
    repaired_error: str | None = None  # why there is no repaired score
    repair_status: RepairStatus | None = None  # None in a report without repaired results
    # Both are None unless the labels are the reference's, and its grader could be run.
    reference_score: float | None = None  # of the same file, by the reference's grader
    reference_error: str | None = None  # why that grader gives no score
    note: str | None = None  # what a reader must know about how the score was made
    edition: str = V1  # of the grader; the reference's own reports name none
    data_edition: str | None = None  # only for a task whose files differ between the editions
    unverified_data: bool = False  # it was prepared without a check of the published checksums
    isolated: bool | None = None  # False if the run's agent could have read the labels
    labels_sha256: str | None = None
    submission_id: str | None = None  # the same whenever a list's file is graded again, unchanged
    origin: Origin | None = None  # where the labels were pulled from
    seed: int | None = None
    attempt: int | None = None
    run_id: str | None = None  # the run's folder in its run group
    snapshots: list[Snapshot] = []
    facts: RunFacts | None = None  # only for a run of one of our own groups

    @property
    def medal(self) -> Medal | None:
        return next((medal for medal in MEDALS if getattr(self, f"{medal}_medal")), None)

    @property
    def repaired_medal(self) -> Medal | None:
        return self.medal_for(self.repaired_score)

    def medal_for(self, score: float | None) -> Medal | None:
        limits = [getattr(self, f"{name}_threshold") for name in (*MEDALS, "median")]
        if score is None or None in limits:
            return None
        return Thresholds(*limits).medal(score, self.is_lower_better)


class NotGraded(BaseModel, frozen=True):
    """A line that says nothing about its submission: the task or its labels were not at hand."""

    line: int
    competition_id: str | None
    submission_path: str | None
    error: str


class Verdict(BaseModel, frozen=True):
    """Whether a submission would be scored."""

    competition_id: str
    valid: bool
    error: str | None


class GradingReport(BaseModel, frozen=True):
    """A batch's grades. Lines that were not graded are apart, so no tool counts them as invalid."""

    competition_reports: list[Grade]
    not_graded: list[NotGraded] = []
    methods: str | None = None  # how a run group was run, as a paragraph for a paper

    @classmethod
    def of(cls, results: Mapping[int, Grade | NotGraded], methods: str | None = None) -> Self:
        """From results by their line's or run's number, which gives their order."""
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
        """Write `<timestamp>_grading_report.json`, never over another report."""
        folder = Path(output_dir).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        with exclusive(folder / ".lock"):
            while (path := folder / _file_name()).exists():
                time.sleep(0.1)
            write_atomically(path, f"{self.model_dump_json(indent=2)}\n".encode())
        return path


def _file_name() -> str:
    return time.strftime("%Y-%m-%dT%H-%M-%S-GMT_grading_report.json", time.gmtime())
