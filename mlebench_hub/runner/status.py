"""How far a group is, as any node can tell from its records."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, computed_field

from mlebench_hub.common.locks import is_locked
from mlebench_hub.common.secrets import Blanker
from mlebench_hub.errors import DataError, MLEBenchHubError
from mlebench_hub.graders.records import Grade
from mlebench_hub.groups.folder import RunFolder, RunGroup, read_plan
from mlebench_hub.groups.grading import grades_by_attempt, newest_grading
from mlebench_hub.groups.known_secrets import blanker_for
from mlebench_hub.groups.logs import NETWORK_LOG, most_refused_hosts
from mlebench_hub.groups.plan import Plan, PlannedRun
from mlebench_hub.groups.records import RESULTS, RunRecord, Status, Usage, now
from mlebench_hub.runner.attempts.history import KILLED, is_being_run
from mlebench_hub.runner.attempts.work import with_all_runs
from mlebench_hub.runner.executors import executor_of, live_jobs
from mlebench_hub.runner.executors.base import Job
from mlebench_hub.runner.planning.cost import highest_cost

log = logging.getLogger(__name__)

State = Status | Literal["queued"]
STATES = (*get_args(Status), "queued")


class RunStatus(BaseModel, frozen=True):
    run_id: str
    task: str
    seed: int
    attempt: int = 1
    status: State = "pending"
    detail: str | None = None
    elapsed_seconds: float | None = None
    usage: Usage | None = None  # with a model; it grows while the run goes on
    slurm_job: str | None = None
    refused_hosts: dict[str, int] = {}  # the most refused ones, with the number of refusals
    grade: Grade | None = None  # once the group has been graded


class GroupStatus(BaseModel, frozen=True):
    """A group's `runs`, each with its `status` and `grade`, and the paths of its reports.

    `counts` has the number of runs by status, and `is_complete` says whether all have a result.
    The status of a dry run has no `path`, and lists only the runs that would be started.
    """

    path: Path | None
    name: str | None = None
    settings: dict[str, str] = {}
    agent: str
    models: list[str] = []
    edition: str
    sandbox: str
    executor: str
    created_at: datetime
    time_limit_seconds: int
    gpus_per_run: int
    runs_at_once: int
    runs: list[RunStatus]
    is_active: bool = False  # some process or Slurm job is at work on it, or waits to be
    grading_report: Path | None = None
    html_report: Path | None = None
    highest_cost_usd: float | None = None  # in a dry run: if each run uses up its budget
    why_cost_is_unknown: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counts(self) -> dict[State, int]:
        return dict(Counter(run.status for run in self.runs))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def is_complete(self) -> bool:
        """Whether every run has a result. A crash is one, and a fault of the engine is not."""
        return all(run.status in RESULTS for run in self.runs)

    @property
    def is_graded(self) -> bool:
        return all(run.grade for run in self.runs)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gpu_hours(self) -> float:
        """If each run takes its whole time."""
        return len(self.runs) * self.gpus_per_run * self.time_limit_seconds / 3600


def planned_status(plan: Plan) -> GroupStatus:
    setup = plan.setup
    return GroupStatus(
        path=None,
        name=setup.name,
        settings=setup.settings,
        agent=setup.agent_id,
        models=list(map(str, setup.models)),
        edition=setup.edition,
        sandbox=setup.sandbox,
        executor=plan.placement.executor,
        created_at=plan.created_at,
        time_limit_seconds=setup.limits.time_limit_seconds,
        gpus_per_run=setup.limits.gpus,
        runs_at_once=executor_of(plan.placement).runs_at_once(plan),
        runs=[RunStatus(**planned.model_dump()) for planned in plan.runs],
    )


def forecast(plans: Sequence[Plan]) -> list[GroupStatus]:
    """For a dry run. `runs_at_once` is that of the queue that the groups share."""
    statuses = []
    for plan, shared in zip(plans, with_all_runs(plans), strict=True):
        dollars, reason = highest_cost(plan.setup) if plan.runs else (0, None)
        changes = {
            "runs_at_once": executor_of(plan.placement).runs_at_once(shared),
            "highest_cost_usd": dollars and round(dollars * len(plan.runs), 9),
            "why_cost_is_unknown": reason,
        }
        statuses.append(planned_status(plan).model_copy(update=changes))
    return statuses


def read_status(group: RunGroup) -> GroupStatus:
    plan = read_plan(group)
    try:  # first, so that a job that ends now has its record
        jobs = {job.run_id: job for job in live_jobs(group)}
    except MLEBenchHubError as error:
        log.warning("Only the records are shown, not the queue. %s", error.message)
        jobs = {}
    is_active = bool(jobs) or is_locked(group.lock)
    grading_report, report = newest_grading(group) or (None, None)
    grades, blanker = grades_by_attempt(report), blanker_for([group.folder])
    runs = [_run_status(group, planned, jobs.get(planned.run_id), blanker) for planned in plan.runs]
    runs = [run.model_copy(update={"grade": grades.get((run.run_id, run.attempt))}) for run in runs]
    return planned_status(plan).model_copy(
        update={
            "path": group.folder,
            "runs": runs,
            "is_active": is_active or any(run.status == "running" for run in runs),
            "grading_report": grading_report,
            "html_report": group.html_report if group.html_report.exists() else None,
        }
    )


def runs_in_state(group: RunGroup, state: str) -> set[str]:
    """The runs that `status` shows in that state. A queued run is also a pending one."""
    shown = ("pending", "queued") if state == "pending" else (state,)
    return {run.run_id for run in read_status(group).runs if run.status in shown}


def _run_status(
    group: RunGroup, planned: PlannedRun, job: Job | None, blanker: Blanker
) -> RunStatus:
    run = group.run(planned.run_id)
    try:
        record = run.read_record()
    except DataError as error:
        return RunStatus(**planned.model_dump(), status="not_started", detail=str(error))
    status, detail = state_of(run, record, job)
    elapsed = record.elapsed_seconds
    last_job = record.worker.slurm_job if record.worker else None
    if status == "running" and record.started_at:
        elapsed = round((now() - record.started_at).total_seconds(), 1)
    return RunStatus(
        **planned.model_dump(),
        attempt=record.attempt,
        status=status,
        detail=detail,
        elapsed_seconds=elapsed,
        refused_hosts=most_refused_hosts(run.folder / NETWORK_LOG, blanker),
        usage=record.usage,
        slurm_job=job.id if job else last_job,
    )


def state_of(run: RunFolder, record: RunRecord, job: Job | None) -> tuple[State, str | None]:
    if record.has_result or is_being_run(run, record):
        return record.status, record.detail
    if run.cancel_request.exists():
        return "cancelled", None
    if job:
        return "queued", job.waiting_for
    return ("interrupted", KILLED) if record.status == "running" else (record.status, record.detail)
