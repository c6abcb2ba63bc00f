"""The environment that Slurm's commands get from us.

Sites set defaults in variables such as SBATCH_PARTITION, and those win over a script's #SBATCH
lines. So we leave out each one that competes with what we ask for, and keep all the others.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# The logs, the signals, the job's own variables and its ids are always ours to decide.
_ALWAYS_OURS = (
    *("array", "error", "export", "get-user-env", "job-name", "open-mode", "output", "signal"),
    *("verbose", "wait"),
)
_GPU_COUNTS = ("GPUS", "GPUS_PER_NODE", "GPUS_PER_SOCKET", "GPUS_PER_TASK", "TRES_PER_TASK")
_MEMORY = ("MEM_PER_NODE", "MEM_PER_CPU", "MEM_PER_GPU")
# An option --some-name competes with SBATCH_SOME_NAME, and these options with more.
_ALSO_SET_BY = {
    "array": ("ARRAY_INX",),
    "bb": ("BURST_BUFFER",),
    "cpu-freq": ("CPU_FREQ_REQ",),
    "cpus-per-task": ("CPUS_PER_GPU",),
    "no-requeue": ("REQUEUE",),
    "requeue": ("NO_REQUEUE",),
    "switches": ("REQ_SWITCH", "WAIT4SWITCH"),
    "time": ("TIMELIMIT",),
    "verbose": ("DEBUG",),
    **dict.fromkeys(["mem", "mem-per-cpu", "mem-per-gpu"], _MEMORY),
}
_PER_GPU = ("CPUS_PER_GPU", "MEM_PER_GPU", "GPU_BIND", "GPU_FREQ")
_OF_THE_JOB = re.compile(
    r"(SLURM|SLURMD|SUBMITIT)_.*|SBATCH_MEM_BIND.*|(CUDA|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
)
_OF_THE_SITE = re.compile(r"SLURM_(CLUSTERS|CONF.*|HINT|JWT|SACK.*|UMASK)")


def for_sbatch(options: Iterable[str], gpus: int | None) -> dict[str, str]:
    """For a job with these long options and this many GPUs. None leaves the GPUs to the site."""
    names = set() if gpus is None else {"GRES", *_GPU_COUNTS, *(() if gpus else _PER_GPU)}
    for option in (*options, *_ALWAYS_OURS):
        names |= {option.upper().replace("-", "_"), *_ALSO_SET_BY.get(option, ())}
    ours = {f"SBATCH_{name}" for name in names}
    ours |= {f"SLURM_{name}" for name in names & {"CLUSTERS", "HINT"}}
    return {name: value for name, value in _outside_any_job().items() if name not in ours}


def for_query(program: str) -> dict[str, str]:
    """Without people's preferred filters, such as SQUEUE_STATES, which would hide jobs from us."""
    prefix = f"{program.upper()}_"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(prefix)}
    if clusters := os.environ.get("SBATCH_CLUSTERS"):  # look where the jobs go
        environment.setdefault("SLURM_CLUSTERS", clusters)
    return environment


@contextmanager
def applied(environment: dict[str, str]) -> Iterator[None]:
    """Remove the other variables for a while. submitit starts sbatch with this process's own."""
    removed = {name: os.environ.pop(name) for name in os.environ.keys() - environment.keys()}
    try:
        yield
    finally:
        os.environ.update(removed)


def _outside_any_job() -> dict[str, str]:
    """A job that is submitted from another would inherit its array index, memory, GPUs and /tmp."""
    environment = dict(os.environ)
    if not (job := environment.get("SLURM_JOB_ID")):
        return environment
    if job in re.findall(r"\d+", environment.get("TMPDIR", "")):
        del environment["TMPDIR"]
    return {
        name: value
        for name, value in environment.items()
        if _OF_THE_SITE.fullmatch(name) or not _OF_THE_JOB.fullmatch(name)
    }
