"""Talking to Slurm: submitit submits, and Slurm's own commands answer questions."""

import logging
import math
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from mlebench_hub.common.quantities import format_duration, parse_memory
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.groups.cluster import Cluster
from mlebench_hub.runner.executors.base import NotSubmitted

TIMEOUT_SECONDS = 120


def submit(
    name: str,
    function: Callable[..., object],
    calls: Sequence[tuple[object, ...]],
    cluster: Cluster,
    seconds: float,
    folder: Path,
) -> list[str]:
    """One job per call, as an array. The arguments are stored in `folder`: pass no secret."""
    import submitit

    if "%" in str(folder):
        raise NotSubmitted(f"Slurm cannot log to {folder}.", hint="Choose a folder without a %.")
    requeue = {} if "no-requeue" in cluster.raw_options else {"requeue": True}
    # With `exec` and without srun, the job ends only when we do, and so can clean up after TERM.
    executor = submitit.SlurmExecutor(folder, python=f"exec {shlex.quote(sys.executable)}")
    executor.update_parameters(
        job_name=name,
        time=math.ceil(seconds / 60),
        partition=cluster.partition,
        account=cluster.account,
        qos=cluster.qos,
        cpus_per_task=cluster.cpus,
        mem=f"{parse_memory(cluster.memory) >> 20}M" if cluster.memory else None,
        gres=f"gpu:{cluster.gpus}" if cluster.gpu_count else None,
        array_parallelism=cluster.max_jobs or len(calls),
        wckey=None,
        use_srun=False,
        stderr_to_stdout=True,
        additional_parameters={"export": "ALL", **requeue, **cluster.raw_options},
    )
    try:
        jobs = executor.map_array(function, *zip(*calls, strict=True))
    except submitit.core.utils.FailedJobError as error:
        raise NotSubmitted(
            f"Slurm refused the jobs: {_error_lines(str(error))}.",
            hint="Check the partition, account, QoS and resources against `sinfo`.",
        ) from None
    return [job.job_id for job in jobs]


def this_job() -> str | None:
    """The id by which `squeue` and the logs know the job that we are in."""
    if index := os.environ.get("SLURM_ARRAY_TASK_ID"):
        return f"{os.environ.get('SLURM_ARRAY_JOB_ID')}_{index}"
    return os.environ.get("SLURM_JOB_ID")


def allocation() -> dict[str, int | None]:
    """What Slurm gave this job, which is the site's default where nothing was asked for."""
    cpus, per_node, per_cpu = (
        int(os.environ.get(f"SLURM_{name}") or 0)
        for name in ("CPUS_ON_NODE", "MEM_PER_NODE", "MEM_PER_CPU")
    )
    return {"cpus": cpus or None, "memory": (per_node or per_cpu * cpus) << 20 or None}


def begin_job() -> None:
    """Log to the job's file, and leave requeueing to Slurm: submitit's way would skip the rest."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("mlebench_hub").setLevel(logging.INFO)
    signal.signal(signal.SIGUSR2, lambda *_: None)
    signal.signal(signal.SIGCONT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def partitions() -> dict[str, str]:
    """Each one's time limit, as `sinfo` writes it. The default one's name ends in `*`."""
    lines = _run("sinfo", "--all", "--noheader", "--format=%P|%l")
    return dict(line.split("|") for line in lines)


def longest_time(partition: str | None) -> float:
    """The longest job, in seconds, that the named or the default partitions take."""
    listed = partitions()
    limits = {name.removesuffix("*"): _seconds(limit) for name, limit in listed.items()}
    default = ",".join(name.removesuffix("*") for name in listed if name.endswith("*"))
    names = (partition or os.environ.get("SBATCH_PARTITION") or default).split(",")
    for name in names:
        if name and name not in limits:
            raise UsageError(
                f"The cluster has no partition {quote(name)}.",
                hint=f"Choose from {', '.join(limits)}.",
            )
    return max(limits.get(name, math.inf) for name in names)


def require_time(partition: str | None, seconds: float, needed_for: str) -> None:
    if (longest := longest_time(partition)) < math.ceil(seconds / 60) * 60:
        name = f"The partition {partition}" if partition else "The default partition"
        raise UsageError(
            f"{name} is too short: it allows {format_duration(longest)}, and a job needs "
            f"{format_duration(seconds)} ({needed_for}).",
            hint="Choose a longer one with --partition, or ask for less time.",
        )


def queued_jobs(name: str) -> dict[str, str | None]:
    """The jobs of that name that run or wait, and why they wait. It needs no accounting."""
    lines = _run("squeue", "--all", "--noheader", "--array", f"--name={name}", "--format=%i|%r")
    pairs = (line.split("|", 1) for line in lines)
    return {job: None if reason == "None" else reason for job, reason in pairs}


def cancel_jobs(ids: Sequence[str]) -> None:
    if ids:
        _run("scancel", "--quiet", *ids)


def _run(*command: str) -> list[str]:
    if not shutil.which(command[0]):
        raise UsageError(
            f"Slurm's {command[0]} is not on this machine's PATH.",
            hint="Run the command on the cluster.",
        )
    # Such variables hold people's preferred filters, which would hide jobs from us.
    prefix = f"{command[0].upper()}_"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(prefix)}
    hint = "Try again when Slurm answers."
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=environment,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise MLEBenchHubError(f"{command[0]} gave no answer.", hint=hint) from None
    if done.returncode:
        raise MLEBenchHubError(f"{command[0]} failed: {_error_lines(done.stderr)}.", hint=hint)
    return [line.strip() for line in done.stdout.splitlines() if "|" in line]


def _error_lines(output: str) -> str:
    lines = [line.rpartition("error: ")[2].strip(" .") for line in output.strip().splitlines()]
    return "; ".join(filter(None, lines[-3:]))


def _seconds(limit: str) -> float:
    """From `infinite`, `5:00`, `1:00:00` or `2-00:00:00`."""
    if not limit[:1].isdecimal():
        return math.inf
    numbers = reversed(limit.replace("-", ":").split(":"))
    return sum(int(n) * unit for n, unit in zip(numbers, (1, 60, 3600, 86400), strict=False))
