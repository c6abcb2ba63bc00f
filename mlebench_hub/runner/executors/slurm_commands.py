"""Talking to Slurm: submitit submits, and Slurm's own commands answer questions."""

import logging
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mlebench_hub.common.quantities import format_duration, format_memory, parse_memory
from mlebench_hub.common.wording import pluralize, quote
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.groups.cluster import Cluster
from mlebench_hub.runner.executors import slurm_environment
from mlebench_hub.runner.executors.base import NotSubmitted

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 120
TRY_AGAIN = "Try again when Slurm answers."


class Submitted(NamedTuple):
    """The jobs of the first calls, in order. If some calls got none, `refusal` says why."""

    jobs: list[str]
    refusal: NotSubmitted | None = None

    @property
    def arrays(self) -> list[str]:
        return list(dict.fromkeys(job.partition("_")[0] for job in self.jobs))


def submit(
    name: str,
    function: Callable[..., object],
    calls: Sequence[tuple[object, ...]],
    cluster: Cluster,
    seconds: float,
    folder: Path,
) -> Submitted:
    """One job per call, in arrays. The arguments are stored in `folder`: pass no secret."""
    import submitit

    if "%" in str(folder):
        raise NotSubmitted(f"Slurm cannot log to {folder}.", hint="Choose a folder without a %.")
    size = _largest_array() if calls[1:] else 1
    options, done = _options(cluster, seconds), Submitted([])
    for first in range(0, len(calls), size):
        # Slurm limits each array apart, so to keep `max_jobs`, arrays wait for earlier ones.
        if cluster.max_jobs and len(calls) > cluster.max_jobs:
            lanes = max(1, cluster.max_jobs // size)
            if earlier := done.arrays[len(done.arrays) % lanes :: lanes]:
                options["dependency"] = f"afterany:{':'.join(earlier)}"
        # With `exec` and without srun, the job ends only when we do, and can clean up after TERM.
        executor = submitit.SlurmExecutor(folder, python=f"exec {shlex.quote(sys.executable)}")
        executor.update_parameters(
            job_name=name,
            array_parallelism=cluster.max_jobs or size,
            wckey=None,
            use_srun=False,
            stderr_to_stdout=True,
            additional_parameters=options,
        )
        try:
            with slurm_environment.applied(_environment(cluster, options)):
                jobs = executor.map_array(function, *zip(*calls[first : first + size], strict=True))
        except submitit.core.utils.FailedJobError as error:
            if not done.jobs:
                raise _refusal(str(error)) from None
            return done._replace(refusal=_refusal(str(error)))
        done.jobs.extend(job.job_id for job in jobs)
    return done


def _options(cluster: Cluster, seconds: float) -> dict[str, str | bool]:
    """sbatch's long options for one job."""
    raw = cluster.raw_options
    options: dict[str, object] = {
        "time": math.ceil(seconds / 60),
        "partition": cluster.partition,
        "account": cluster.account,
        "qos": cluster.qos,
        "cpus-per-task": cluster.cpus,
        "mem": cluster.memory and f"{parse_memory(cluster.memory) >> 20}M",
        "export": "ALL",
        "requeue": "no-requeue" not in raw,
        **raw,
        "gres": _gres(cluster),
    }
    return {name: value is True or str(value) for name, value in options.items() if value}


def _gres(cluster: Cluster) -> str:
    """The list may name other resources than GPUs, such as a scratch disk, and those stay."""
    raw = cluster.raw_options.get("gres")
    listed = str(raw or os.environ.get("SBATCH_GRES", "")).split(",")
    others = [item for item in listed if item.partition(":")[0] not in ("gpu", "gres/gpu")]
    if cluster.gpus is None or (raw and not cluster.gpu_count):
        return ",".join(listed)
    gpus = [item for item in listed if raw and item not in others] or [f"gpu:{cluster.gpus}"]
    others = [item for item in others if item.lower() not in ("", "none")]
    return ",".join([*(gpus if cluster.gpu_count else ()), *others])


def _environment(cluster: Cluster, options: Mapping[str, object]) -> dict[str, str]:
    is_raw = any(name.startswith("gpus") for name in options)
    return slurm_environment.for_sbatch(options, 1 if is_raw else cluster.gpu_count)


def _refusal(output: str) -> NotSubmitted:
    return NotSubmitted(
        f"Slurm refused the jobs: {_error_lines(output)}.",
        hint="Check the partition, account, QoS and resources against `sinfo`.",
    )


def _largest_array() -> int:
    """A site that allows no arrays sets 0, and then each job is submitted alone."""
    pattern = r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)"
    limits = re.findall(pattern, _configuration(), re.IGNORECASE)
    return max(1, min(map(int, limits), default=1))


def this_job() -> str | None:
    """The id by which `squeue` and the logs know the job that we are in."""
    if index := os.environ.get("SLURM_ARRAY_TASK_ID"):
        return f"{os.environ.get('SLURM_ARRAY_JOB_ID')}_{index}"
    return os.environ.get("SLURM_JOB_ID")


def allocation() -> dict[str, int | None]:
    """What Slurm gave this job. That may be the site's default, or more than was asked for."""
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
    return dict(_rows("sinfo", "--all", "--noheader", "--format=%P|%l"))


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


def require_accepted(cluster: Cluster, seconds: float, needed_for: str) -> None:
    """Ask Slurm whether such a job can run, without submitting it."""
    longest, options = longest_time(cluster.partition), _options(cluster, seconds)
    flags = [
        f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()
    ]
    test = _run(["sbatch", "--test-only", *flags, "--wrap=true"], _environment(cluster, options))
    # Nodes that are only drained for now fail the test too, but Slurm does queue jobs for them.
    is_refused = test.returncode and "not available" not in test.stderr
    if longest < math.ceil(seconds / 60) * 60:
        partition = cluster.partition or os.environ.get("SBATCH_PARTITION")
        name = f"The partition {partition}" if partition else "The default partition"
        message = (
            f"{name} is too short: it allows {format_duration(longest)}, and a job needs "
            f"{format_duration(seconds)} ({needed_for})."
        )
        # By default Slurm accepts such a job, and it waits forever unless a QoS lifts the limit.
        is_judged = not re.search(r"EnforcePartLimits\s*=\s*NO", _configuration())
        has_qos = "qos" in options or os.environ.get("SBATCH_QOS")
        if (is_refused and "time limit" in test.stderr.lower()) or not (is_judged or has_qos):
            hint = "Choose a longer one with --partition, a --qos that allows more, or less time."
            raise UsageError(message, hint=hint)
        if not is_judged and not is_refused:
            log.warning("%s The jobs will start only if their QoS lifts that limit.", message)
    if is_refused:
        raise _refusal(test.stderr)
    if test.returncode:
        _require_large_enough_node(cluster)
        log.warning("Slurm could not start these jobs now: %s.", _error_lines(test.stderr))


def _require_large_enough_node(cluster: Cluster) -> None:
    """Slurm may queue a job that no node can hold, and it would wait forever."""
    where = [f"--partition={cluster.partition}"] if cluster.partition else ["--all"]
    rows = _rows("sinfo", *where, "--noheader", "--exact", "--format=%c|%m")
    nodes = [(int(cpus), int(mebibytes) << 20) for cpus, mebibytes in rows]
    wanted = cluster.cpus or 1, parse_memory(cluster.memory) if cluster.memory else 0
    if nodes and not any(cpus >= wanted[0] and memory >= wanted[1] for cpus, memory in nodes):
        cpus, memory = max(nodes)
        raise UsageError(
            "No node is large enough for these jobs. "
            f"The largest has {pluralize(cpus, 'CPU')} and {format_memory(memory)} of memory.",
            hint="Lower --cpus or --memory, or choose another --partition.",
        )


def queued_jobs(name: str) -> dict[str, str | None]:
    """The jobs of that name that run or wait, and why they wait. It needs no accounting."""
    pairs = _rows("squeue", "--all", "--noheader", "--array", f"--name={name}", "--format=%i|%r")
    return {job: None if reason == "None" else reason for job, reason in pairs}


def cancel_jobs(ids: Sequence[str]) -> None:
    if ids:
        _output("scancel", "--quiet", *ids)


def _configuration() -> str:
    return _output("scontrol", "show", "config")


def _rows(*command: str) -> list[list[str]]:
    return [line.strip().split("|", 1) for line in _output(*command).splitlines() if "|" in line]


def _output(*command: str) -> str:
    done = _run(command, slurm_environment.for_query(command[0]))
    if done.returncode:
        raise MLEBenchHubError(f"{command[0]} failed: {_error_lines(done.stderr)}.", hint=TRY_AGAIN)
    return done.stdout


def _run(command: Sequence[str], environment: dict[str, str]) -> subprocess.CompletedProcess[str]:
    if not shutil.which(command[0]):
        raise UsageError(
            f"Slurm's {command[0]} is not on this machine's PATH.",
            hint="Run the command on the cluster.",
        )
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=environment,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise MLEBenchHubError(f"{command[0]} gave no answer.", hint=TRY_AGAIN) from None


def _error_lines(output: str) -> str:
    lines = [line.rpartition("error: ")[2].strip(" .") for line in output.strip().splitlines()]
    return "; ".join(filter(None, lines[-3:]))


def _seconds(limit: str) -> float:
    """From `infinite`, `5:00`, `1:00:00` or `2-00:00:00`."""
    if not limit[:1].isdecimal():
        return math.inf
    numbers = reversed(limit.replace("-", ":").split(":"))
    return sum(int(n) * unit for n, unit in zip(numbers, (1, 60, 3600, 86400), strict=False))
