"""The results of `report` and `compare`. These models are the JSON format; see docs/reports.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast, get_args

from pydantic import BaseModel, Field, JsonValue

from mlebench_hub.catalog import Quirk, Thresholds
from mlebench_hub.catalog.medals import Medal
from mlebench_hub.common.versioned import Versioned
from mlebench_hub.graders.records import RepairStatus, RunFacts
from mlebench_hub.report.findings import Findings
from mlebench_hub.settings import PathLike

Measure = Literal["submitted", "valid", "above_median", "bronze", "silver", "gold", "any_medal"]
MEASURES: tuple[Measure, ...] = get_args(Measure)

Interval = tuple[float, float]
# What a grader's fault did to a run's medal: it raised or lowered it, or that is not known.
FaultEffect = Literal["gained", "lost", "unknown"]
DoubtKind = Literal["leak", "grader", "luck", "not_isolated", "unverified_data", "audit"]
NoticeKind = Literal[
    "few_seeds",
    "lost",
    "mixed_seeding",
    "nested",
    "no_medals",
    "not_a_report",
    "not_graded",
    "not_isolated",
    "other_thresholds",
    "padded",
    "passed_over",
    "public_answers",
    "refused_hosts",
    "repeated_file",
    "repeated_submission",
    "replaced",
    "surplus",
    "unknown_task",
    "unmatched_audit",
    "unreadable_leaderboard",
    "unverified_data",
]
# Whether two systems differ: on tasks like these, only on these very tasks, or not measurably.
Conclusion = Literal["beyond_noise", "on_these_tasks", "within_noise", "too_little_data"]

RESUME_HINT = (
    "Remove the cause, then repeat the lost runs with `mlebench-hub run --resume GROUP`, "
    "or in Inspect with `inspect eval-retry LOG`."
)
REFUSAL_HINTS = {
    "lost": RESUME_HINT,
    "no_reports": "Check the paths, or choose another subset.",
    "missing_tasks": "Without --no-pad-missing they count as failures.",
    "no_common_seed": "Without --no-pad-missing the gaps count as failures.",
    "not_graded": "Then grade them again, or leave them out with --task or --no-pad-missing.",
}


class Notice(BaseModel, frozen=True):
    kind: NoticeKind
    message: str


class Inputs(BaseModel, frozen=True):
    """What was read, and what could not be read."""

    files: list[str]
    runs: int
    editions: list[str]
    unreadable: list[str]


class Rate(BaseModel, frozen=True):
    """A percentage of the tasks, averaged over seeds."""

    mean: float
    standard_error: float
    seed_interval: Interval  # the reference's: 1.96 standard errors to either side
    task_interval: Interval  # 95%, resampling tasks and seeds
    per_seed: list[float]


class PassAtK(BaseModel, frozen=True):
    k: int
    any_medal: float


@dataclass(frozen=True, slots=True)  # lighter than a model, and every curve has hundreds
class Moment:
    elapsed_seconds: float
    any_medal: float


class Spending(BaseModel, frozen=True):
    """Tokens, US dollars or hours, over the runs that record them."""

    runs: int
    total: float
    per_run: float
    per_medal: float | None  # None without a medal


class Verdicts(BaseModel, frozen=True):
    """Numbers of medals, and Any Medal with the doubtful ones counted as failures."""

    clean_rate: Rate
    medals: int
    doubtful: int
    by_doubt: dict[DoubtKind, int]  # a medal may have several
    not_resampled: int  # so luck was not checked
    not_audited: int


class Figures(BaseModel, frozen=True):
    """The figures of some tasks over some seeds."""

    task_count: int
    seeds: list[int]
    padded_runs: int
    rates: dict[Measure, Rate]
    pass_at_k: list[PassAtK]
    runs_with_snapshots: int
    over_time: list[Moment]
    unverified_runs: int = 0
    not_isolated_runs: int = 0
    graded_runs: int = 0
    lost_runs: int = 0  # lost to the environment, and left out
    mean_percentile: float | None = None  # a run without a score counts as 0
    percentile_tasks: int = 0  # the tasks whose leaderboard is at hand
    tokens: Spending | None = None
    cost_usd: Spending | None = None
    hours: Spending | None = None
    verdicts: Verdicts | None = None  # None for the figures by another grader


class Refusal(BaseModel, frozen=True):
    """Why a subset has no figures."""

    reason: Literal["no_reports", "missing_tasks", "no_common_seed", "not_graded", "lost"]
    message: str


class SubsetResult(BaseModel, frozen=True):
    name: str
    title: str
    tasks: list[str]
    missing_tasks: list[str]
    faulty_tasks: list[str]
    refusal: Refusal | None = None
    figures: Figures | None = None
    without_faulty_tasks: Figures | None = None
    repaired: Figures | None = None  # by the repaired graders, if the runs have their scores
    unrepaired_runs: int = 0  # those without a repaired verdict, which keep the official one
    # Of results graded in `fixed`, on the tasks that are not in `tasks_without_reference`.
    reference: Figures | None = None  # by the reference's graders
    fixed_on_reference_tasks: Figures | None = None
    tasks_without_reference: list[str] = []
    lost_tasks: list[str] = []  # every run of theirs was lost, so no figure counts them

    @property
    def tasks_run(self) -> int:
        return len(self.tasks) - len(self.missing_tasks)

    @property
    def coverage(self) -> float:
        """Highest for the subset that holds most of the tasks that were run, and few others."""
        return self.tasks_run**2 / len(self.tasks)


class LostRun(BaseModel, frozen=True):
    """A run that the environment failed. It is not the agent's failure."""

    task: str
    seed: int
    status: str | None
    error: str | None


class Doubt(BaseModel, frozen=True):
    """A reason to look closer at a medal."""

    kind: DoubtKind
    message: str


class RunResult(BaseModel, frozen=True):
    """One seed of one task. Distances are what the score would have to gain."""

    seed: int
    attempt: int | None
    submitted: bool
    valid: bool
    error: str | None
    score: float | None
    medal: Medal | None
    above_median: bool
    next_medal: Medal | None
    to_next_medal: float | None
    to_top: float | None
    percentile: float | None
    repair_status: RepairStatus | None
    repaired_score: float | None
    repaired_error: str | None
    repaired_medal: Medal | None
    fault_effect: FaultEffect | None
    audit: Findings | None
    run_id: str | None
    edition: str
    origin: dict[str, JsonValue] | None  # as the grading report has it
    file: str
    reference_score: float | None = None
    reference_error: str | None = None
    reference_medal: Medal | None = None
    data_edition: str | None = None
    unverified_data: bool = False
    isolated: bool | None = None
    note: str | None = None
    facts: RunFacts | None = None
    created_at: str | None = None  # when it was graded
    verdict: Literal["clean", "doubtful"] | None = None  # None without a medal
    doubts: list[Doubt] = Field(default_factory=list)
    score_interval: Interval | None = None
    medal_share: float | None = None
    chance_medal_rate: float | None = None
    resampling_note: str | None = None

    @property
    def is_flagged(self) -> bool:
        return bool(self.audit and self.audit.flags)


class TaskResult(BaseModel, frozen=True):
    id: str
    custom: bool
    tier: str | None
    metric: str | None
    lower_is_better: bool
    thresholds: Thresholds | None
    top_score: float | None
    leaderboard_size: int | None
    quirks: list[Quirk]
    runs: list[RunResult]

    @property
    def best(self) -> RunResult | None:
        scored = {run.score: run for run in self.runs if run.score is not None}
        return scored[(min if self.lower_is_better else max)(scored)] if scored else None


class PublishedRate(BaseModel, frozen=True):
    mean: float
    standard_error: float
    padded: bool


class PublishedRow(BaseModel, frozen=True):
    """A row of the benchmark's own leaderboard."""

    agent: str
    model: str
    hours: int
    date: str
    any_medal: dict[str, PublishedRate]  # by subset
    known_leakage: bool
    source_available: bool


class Published(BaseModel, frozen=True):
    source: str
    date: str | None = None  # of our copy
    rows: list[PublishedRow]
    subsets: list[str] = []  # those whose figures compare with the rows


class Difference(BaseModel, frozen=True):
    """Two percentages, and A minus B with its 95% interval."""

    a: float
    b: float
    difference: float
    interval: Interval


class PairedFigures(BaseModel, frozen=True):
    seeds_a: list[int]
    seeds_b: list[int]
    padded_runs_a: int
    padded_runs_b: int
    rates: dict[Measure, Difference]
    won: list[str]  # the tasks on which A earns a medal more often than B
    lost: list[str]
    tied: list[str]
    unverified_runs_a: int = 0
    unverified_runs_b: int = 0
    not_isolated_runs_a: int = 0
    not_isolated_runs_b: int = 0
    lost_runs_a: int = 0
    lost_runs_b: int = 0
    conclusion: Conclusion | None = None  # about Any Medal, like the next two
    seeds_needed: int | None = None  # for each side, to tell a difference of this size
    sentence: str = ""

    @property
    def task_count(self) -> int:
        return len(self.won) + len(self.lost) + len(self.tied)


class SubsetComparison(BaseModel, frozen=True):
    name: str
    title: str
    tasks: list[str]
    refusal: Refusal | None = None
    figures: PairedFigures | None = None
    reference: PairedFigures | None = None  # on the tasks where both sides have reference scores
    not_run: list[str] = []  # the tasks that at least one side did not run, which are left out


class TaskComparison(BaseModel, frozen=True):
    id: str
    a: list[RunResult]
    b: list[RunResult]


class Result(Versioned, frozen=True):
    """What the results of `report` and `compare` have in common."""

    kind: str
    pad_missing: bool
    warnings: list[Notice]
    edition_note: str | None

    def render(self, format: str) -> str:
        """Format the result as the text of a file.

        Args:
            format: "json", "markdown", "latex", "csv", "task-csv" or "html".

        Returns:
            The text. The HTML page includes the plots, and needs no other file.

        Raises:
            MLEBenchHubError: The format is unknown.
        """
        from mlebench_hub.report.output import render

        return render(cast("AnyResult", self), format)

    def save_figures(self, folder: PathLike) -> list[Path]:
        """Write each plot as SVG and as PDF.

        Args:
            folder: Where the files go. It is created if necessary.

        Returns:
            The files that were written.

        Raises:
            MLEBenchHubError: A file with a plot's name exists, and is not an earlier plot.
            OSError: The folder cannot be written to.
        """
        from mlebench_hub.report.output import save_figures

        return save_figures(cast("AnyResult", self), Path(folder).expanduser())

    def errors(self, *, every_subset: bool = False) -> list[str]:
        """List what makes the result incomplete. The commands exit with 1 if there is any.

        Args:
            every_subset: Require figures for every subset, as the commands do for named ones.
                Otherwise a subset counts only if it has ungraded runs, or if none has figures.

        Returns:
            A message for each unreadable file or entry, and for each such subset without figures.
        """
        result = cast("Report | Comparison", self)
        required = REFUSAL_HINTS if every_subset or not result.figures_by_title else ["not_graded"]
        return result.unreadable + [
            f"No figures for {subset.title}. {refusal.message} {REFUSAL_HINTS[refusal.reason]}"
            for subset in result.subsets
            if (refusal := subset.refusal) and refusal.reason in required
        ]


class Report(Result, frozen=True):
    """One agent's figures by subset, and its runs by task."""

    kind: Literal["report"] = "report"
    name: str | None = None  # of the system
    inputs: Inputs
    subsets: list[SubsetResult]
    tasks: list[TaskResult]
    published: Published | None
    methods: list[str]  # how each run group was run
    leaderboard_note: str | None = None  # why runs do not compare with the published ones
    lost: list[LostRun] = Field(default_factory=list)

    def save_leaderboard(self, folder: PathLike) -> list[Path]:
        """Write the files that the leaderboard of openai/mle-bench asks of a submission.

        Args:
            folder: Where the files go. It must be new or empty.

        Returns:
            The files that were written.

        Raises:
            MLEBenchHubError: The runs do not qualify, or the folder is not empty.
            OSError: The folder cannot be written to.
        """
        from mlebench_hub.report.output import save_leaderboard

        return save_leaderboard(self, Path(folder).expanduser())

    @property
    def unreadable(self) -> list[str]:
        return self.inputs.unreadable

    @property
    def runs(self) -> list[tuple[TaskResult, RunResult]]:
        return [(task, run) for task in self.tasks for run in task.runs]

    @property
    def figures_by_title(self) -> list[tuple[str, Figures]]:
        return [(subset.title, subset.figures) for subset in self.subsets if subset.figures]

    @property
    def leading_figures(self) -> list[tuple[str, Figures]]:
        """As many subsets as a headline or a legend can hold."""
        return self.figures_by_title[:6]


class Comparison(Result, frozen=True):
    """Two agents on the same tasks."""

    kind: Literal["comparison"] = "comparison"
    a: Inputs
    b: Inputs
    subsets: list[SubsetComparison]
    tasks: list[TaskComparison]

    @property
    def unreadable(self) -> list[str]:
        return self.a.unreadable + self.b.unreadable

    @property
    def runs(self) -> list[tuple[str, str, RunResult]]:
        """Each run with its task's id and its side, "A" or "B"."""
        sides = ((one.id, side) for one in self.tasks for side in (("A", one.a), ("B", one.b)))
        return [(task, side, run) for task, (side, runs) in sides for run in runs]

    @property
    def figures_by_title(self) -> list[tuple[str, PairedFigures]]:
        return [(subset.title, subset.figures) for subset in self.subsets if subset.figures]


class SystemFigures(BaseModel, frozen=True):
    """A system's figures on the tasks of the whole report."""

    name: str
    refusal: Refusal | None = None
    figures: Figures | None = None


class SystemDifference(BaseModel, frozen=True):
    """System `a` minus system `b`, on the tasks that both ran."""

    a: str
    b: str
    refusal: Refusal | None = None
    figures: PairedFigures | None = None


class SystemsReport(Result, frozen=True):
    """A report for each system, which is an agent with its model and settings."""

    kind: Literal["systems"] = "systems"
    inputs: Inputs
    title: str  # of `tasks`
    tasks: list[str]  # those that were chosen, or else those that any system ran
    ranking: list[SystemFigures]  # by Any Medal on `tasks`, the best first
    differences: list[SystemDifference]  # each pair, in the order of the ranking
    systems: list[Report]

    @property
    def unreadable(self) -> list[str]:
        return self.inputs.unreadable

    def errors(self, *, every_subset: bool = False) -> list[str]:
        """List what makes the result incomplete, as `Report.errors` does for one system."""
        refusals, errors = {one.name: one.refusal for one in self.ranking}, list(self.unreadable)
        for system in self.systems:
            own = system.errors(every_subset=every_subset)
            if (why := refusals[str(system.name)]) and not system.figures_by_title:
                own = [f"No figures. {why.message} {REFUSAL_HINTS[why.reason]}"]
            errors += [f"{system.name}: {error}" for error in own if error not in self.unreadable]
        return errors


AnyResult = Report | Comparison | SystemsReport
