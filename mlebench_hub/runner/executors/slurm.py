"""Running on Slurm: job arrays for a group's runs, a job for its report, and one job per task.

A queued job names its function by module path, so jobs must end before an upgrade.
"""

import hashlib
import logging
import math
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome, for_each_task
from mlebench_hub.common.files import write_atomically
from mlebench_hub.common.quantities import format_duration, parse_duration
from mlebench_hub.common.versioned import Versioned
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.groups.cluster import Cluster
from mlebench_hub.groups.folder import RunFolder, RunGroup, read_plan, resume_command
from mlebench_hub.groups.plan import Placement, Plan
from mlebench_hub.groups.profile import warn_of_deviations
from mlebench_hub.runner.attempts.work import GroupWork, in_turns
from mlebench_hub.runner.executors import base
from mlebench_hub.runner.executors import slurm_commands as commands
from mlebench_hub.runner.executors.base import (
    Check,
    Executor,
    Job,
    NotSubmitted,
    PlacementOptions,
    Step,
)
from mlebench_hub.runner.machine.gpus import ALL_GPUS, allocated_gpus

log = logging.getLogger(__name__)

# A cautious guess at a shared disk, and at what starting and cleaning up take.
BYTES_PER_SECOND, FILES_PER_SECOND = 50e6, 2000
MIN_MARGIN_SECONDS, MARGIN_SHARE = 300, 0.02
REPORT_SECONDS, REPORT_MEMORY = 4 * 3600, 32 << 30
TASK_SECONDS = 24 * 3600
MAX_CONCURRENT_TASKS = 8  # Kaggle and the Hub limit the rate of an account


class SubmittedJobs(Versioned, frozen=True):
    runs: dict[str, str]  # each run's newest job
    shared_names: Sequence[str] = ()  # of the arrays that also hold the runs of other groups


class SlurmExecutor(Executor):
    default_sandbox = "apptainer"
    runs_here = False

    def place(self, options: PlacementOptions, earlier: Placement) -> Placement:
        cluster = earlier.cluster
        if config := options.get("slurm_config"):
            cluster = cluster.updated_from(Path(config).expanduser())
        flags = {
            "max_jobs": base.workers_in(options),
            "gpus": _gpu_count(base.gpus_in(options)),
            "scratch_dir": base.scratch_dir_in(options),
        }
        cluster = cluster.updated(options.get("slurm") or {}).updated(flags)
        common = {"workers": cluster.max_jobs, "scratch_dir": cluster.scratch_dir}
        return earlier.model_copy(update=common | {"cluster": cluster})

    def choose_gpus(
        self, options: PlacementOptions, placement: Placement, asked: int | None, has_profile: bool
    ) -> tuple[Placement, int]:
        if asked == ALL_GPUS:
            raise UsageError("Slurm cannot be asked for all GPUs.", hint="Give --gpus a count.")
        if asked is None:
            return placement, int(has_profile)
        return _with_gpus(placement, asked), asked

    def runs_at_once(self, plan: Plan) -> int:
        return max(1, min(plan.placement.workers or len(plan.runs), len(plan.runs)))

    def checks(self, plan: Plan) -> Iterator[Check]:
        """The engine is checked on the node, because a login node need not have it."""
        yield partial(_require_accepted, plan)
        yield partial(warn_of_deviations, plan.setup.profile, plan.setup.limits)

    def start(self, work: Sequence[GroupWork]) -> None:
        """Groups that ask for the same resources share arrays, and so `max_jobs`."""
        alike = defaultdict(list)
        for one in work:
            alike[_cluster_for_runs(one.plan).model_dump_json()].append(one)
        done = commands.Submitted([])
        for part in alike.values():
            try:
                new = _submit_runs(part, done.arrays, is_in_sweep=len(work) > 1)
            except NotSubmitted as refusal:
                if not done.jobs:
                    raise
                new = commands.Submitted([], refusal)
            done = commands.Submitted([*done.jobs, *new.jobs], new.refusal)
            if done.refusal:
                count, folders = sum(len(one.runs) for one in work), (w.group.folder for w in work)
                raise MLEBenchHubError(
                    f"Only {len(done.jobs)} of {count} runs have a job. {done.refusal.message}",
                    hint=f"Submit the others later: {resume_command(folders)}",
                )

    def jobs(self, group: RunGroup) -> list[Job]:
        if not _folder(group).is_dir():
            return []
        queued, submitted = commands.queued_jobs(_job_name(group)), _submitted(group)
        run_of = {job: run_id for run_id, job in submitted.runs.items()}
        if submitted.shared_names:
            shared = commands.queued_jobs(",".join(submitted.shared_names))
            queued |= {job: reason for job, reason in shared.items() if job in run_of}
        return [Job(job, run_of.get(job), reason) for job, reason in queued.items()]

    def cancel(self, jobs: Sequence[Job]) -> None:
        commands.cancel_jobs([job.id for job in jobs])

    def run_tasks(
        self, name: str, step: Step, tasks: Sequence[Task], placement: Placement, data_dir: Path
    ) -> list[Outcome]:
        """The GPUs in a config file are meant for runs, so these jobs do not ask for them."""
        size = {"gpus": "0", "max_jobs": placement.workers or MAX_CONCURRENT_TASKS}
        cluster = placement.cluster.model_copy(update=size)
        seconds = min(TASK_SECONDS, commands.longest_time(cluster.partition))
        if cluster.job_time:
            seconds = parse_duration(cluster.job_time)
        commands.require_accepted(cluster, seconds, "--job-time")
        folder, calls = data_dir / ".slurm", [(step, task) for task in tasks]
        done = commands.submit(f"mlebench-{name}", _task_job, calls, cluster, seconds, folder)
        jobs = {task.id: job for task, job in zip(tasks, done.jobs, strict=False)}

        def outcome(task: Task) -> Outcome:
            if not (job := jobs.get(task.id)):
                return Outcome(task.id, "failed", str(done.refusal))
            return Outcome(
                task.id, "submitted", f"Slurm job {job} logs to {folder / job}_0_log.out"
            )

        return for_each_task(outcome, tasks)


def _submit_runs(
    work: Sequence[GroupWork], earlier_arrays: Sequence[str], is_in_sweep: bool
) -> commands.Submitted:
    """The jobs of the runs, and for each group one that writes its report when they have ended."""
    first, turns = work[0].group, in_turns(work)
    cluster, folder, name = _cluster_for_runs(work[0].plan), _folder(first), _job_name(first)
    if is_shared := len(work) > 1:
        folder, name = first.folder.parent / ".slurm", f"{name}-sweep"
    if cluster.max_jobs and earlier_arrays:  # Slurm limits each array apart
        cluster = cluster.updated({"sbatch": f"--dependency=afterany:{':'.join(earlier_arrays)}"})
    # The groups of a sweep have the same tasks, whose sizes are slow to find.
    timed = {(p.setup.limits.time_limit_seconds, *p.task_ids): p for p in (w.plan for w in work)}
    calls = [(group.folder, run.id, is_in_sweep) for group, run in turns]
    seconds = max(map(_wall_seconds, timed.values()))
    done = commands.submit(name, _run_job, calls, cluster, seconds, folder)
    jobs: defaultdict[RunGroup, dict[str, str]] = defaultdict(dict)
    for (group, run), job in zip(turns, done.jobs, strict=False):
        jobs[group][run.id] = job
    for group, own in jobs.items():
        earlier = _submitted(group)
        names = sorted({*earlier.shared_names, name} - {_job_name(group)})
        record = SubmittedJobs(runs=earlier.runs | own, shared_names=names)
        write_atomically(_folder(group) / "jobs.json", record.as_bytes())
    log.info("Submitted to Slurm as %s. The logs will be in %s.", ", ".join(done.arrays), folder)
    for one in work:
        if own := jobs[one.group]:
            _submit_report(one.group, one.plan, list(own.values()) if is_shared else done.arrays)
    return done


def _submit_report(group: RunGroup, plan: Plan, after: Sequence[str]) -> None:
    try:
        cluster = _cluster_for_report(_cluster_for_runs(plan), plan.setup.limits.memory, after)
        seconds = min(REPORT_SECONDS, commands.longest_time(cluster.partition))
        calls = [(group.folder,)]
        commands.submit(_job_name(group), _report_job, calls, cluster, seconds, _folder(group))
    except MLEBenchHubError as error:
        log.warning(
            "No job will write the report; `run --resume` does, once the runs end. %s", error
        )


def _run_job(folder: Path, run_id: str, is_in_sweep: bool = False) -> None:
    from mlebench_hub.runner.attempts.dispatch import Share, run_all
    from mlebench_hub.runner.attempts.launcher import Node

    commands.begin_job()
    group, run = RunGroup(folder), RunFolder(folder / run_id)
    plan = read_plan(group)
    limits = plan.setup.limits
    # In a job without GPUs, CUDA_VISIBLE_DEVICES is whatever the submitting shell had.
    has_site_gpus = plan.placement.cluster.gpus is None and "SLURM_JOB_GPUS" in os.environ
    # A job may be given a whole node, and the run still keeps to its limits.
    gpus = allocated_gpus()[: limits.gpus or (None if has_site_gpus else 0)]
    given = commands.allocation().items()
    held = {
        name: min(filter(None, (size, getattr(limits, name))), default=None) for name, size in given
    }
    node = Node(
        scratch_root=Path(os.environ.get("SLURM_TMPDIR") or tempfile.gettempdir()),
        lease_gpus=lambda _: nullcontext(gpus),
        job_id=commands.this_job(),
        allocation=limits.model_copy(update=held),
    )
    run_all([Share(GroupWork(group, plan, [run]), node, 1)], lambda _: None, is_in_sweep)
    if not run.read_record().has_result:
        raise SystemExit(1)


def _report_job(folder: Path) -> None:
    from mlebench_hub.report.pages import write_page

    commands.begin_job()
    try:
        log.info("The report is %s", write_page(folder))
    except MLEBenchHubError as error:
        raise SystemExit(str(error)) from None


def _task_job(step: Step, task: Task) -> None:
    commands.begin_job()
    if not all(outcome.ok for outcome in step([task])):
        raise SystemExit(1)


def _require_accepted(plan: Plan) -> None:
    limit = format_duration(plan.setup.limits.time_limit_seconds)
    needed_for = f"the time limit of {limit}, plus staging and grace"
    commands.require_accepted(_cluster_for_runs(plan), _wall_seconds(plan), needed_for)


def _wall_seconds(plan: Plan) -> float:
    """The time that each run's job asks for."""
    from mlebench_hub.runner.attempts.attempt import grace_seconds
    from mlebench_hub.runner.attempts.task_data import space_to_unpack

    setup, cluster = plan.setup, plan.placement.cluster
    limit = setup.limits.time_limit_seconds
    if cluster.staging_time:
        staging: float = parse_duration(cluster.staging_time)
    else:
        spaces = [space_to_unpack(task, setup.data_dir) for task in plan.find_tasks()]
        staging = max(one.size / BYTES_PER_SECOND + one.inodes / FILES_PER_SECOND for one in spaces)
        staging += max(MIN_MARGIN_SECONDS, limit * MARGIN_SHARE)
    return limit + staging + grace_seconds(limit)


def _gpu_count(text: str | None) -> str | None:
    if text and ("," in text or text.lower() == "all"):
        raise UsageError(
            "Slurm chooses the GPUs, so there --gpus is how many each run gets.",
            hint="Write --gpus 1, or --gpus a100:1.",
        )
    return "0" if text and text.lower() == "none" else text


def _with_gpus(placement: Placement, count: int) -> Placement:
    """The GPUs' model stays, if one was named."""
    model, colon, _ = (placement.cluster.gpus or "").rpartition(":")
    cluster = placement.cluster.model_copy(update={"gpus": f"{model}{colon}{count}"})
    return placement.model_copy(update={"cluster": cluster})


def _cluster_for_runs(plan: Plan) -> Cluster:
    """Each job asks for what a run may use. Without a limit, the options or the site decide."""
    cluster, limits = plan.placement.cluster, plan.setup.limits
    if limits.gpus or cluster.gpus:
        cluster = _with_gpus(plan.placement, limits.gpus).cluster
    size = {
        "cpus": math.ceil(limits.cpus) if limits.cpus else cluster.cpus,
        "memory": str(limits.memory) if limits.memory else cluster.memory,
    }
    return cluster.model_copy(update=size)


def _cluster_for_report(cluster: Cluster, memory: int | None, arrays: Sequence[str]) -> Cluster:
    """Grading needs no GPU, and little else."""
    for_runs = ["gres", "gpu", "exclusive", "dependency", "hold", "begin"]
    for_runs += ["constraint", "nodelist", "reservation"] if cluster.report_partition else []
    names = {option: option.replace(" ", "=").partition("=")[0] for option in cluster.sbatch}
    kept = [option for option, name in names.items() if not any(w in name for w in for_runs)]
    return cluster.model_copy(
        update={
            "partition": cluster.report_partition or cluster.partition,
            "gpus": "0",
            "cpus": 1,
            "memory": memory and str(min(memory, REPORT_MEMORY)),
            "sbatch": [*kept, f"--dependency=afterany:{':'.join(arrays)}"],
        }
    )


def _folder(group: RunGroup) -> Path:
    return group.folder / "slurm"


def _job_name(group: RunGroup) -> str:
    """Made from a run's id, so that it is the same by whatever path a node reaches the group."""
    first_run = read_plan(group).runs[0].run_id
    return f"mlebench-{hashlib.sha256(first_run.encode()).hexdigest()[:8]}"


def _submitted(group: RunGroup) -> SubmittedJobs:
    path, hint = _folder(group) / "jobs.json", "Delete it once its jobs have ended."
    if not path.exists():
        return SubmittedJobs(runs={})
    return SubmittedJobs.parse(path.read_bytes(), path, hint)
