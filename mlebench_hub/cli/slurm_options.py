"""The options of the commands that can work through Slurm."""

from pathlib import Path
from typing import Annotated

from mlebench_hub.cli.options import shared

Executor = Annotated[
    str | None, shared("local|slurm", "Work on this machine (the default), or submit Slurm jobs.")
]
Config = Annotated[Path | None, shared("FILE", "A TOML file of Slurm options. Flags override it.")]
Partition = Annotated[str | None, shared("NAME", "The Slurm partition.", "--partition")]
Account = Annotated[str | None, shared("NAME", "The Slurm account.", "--account")]
Qos = Annotated[str | None, shared("NAME", "The Slurm QoS.", "--qos")]
_SBATCH = "An sbatch option, as in --sbatch=--exclude=n1. Repeatable."
Sbatch = Annotated[list[str] | None, shared("OPTION", _SBATCH, "--sbatch")]
Cpus = Annotated[int | None, shared("N", "CPUs for each Slurm job.", "--cpus")]
Memory = Annotated[
    str | None, shared("SIZE", "Memory for each Slurm job, such as 64G.", "--memory")
]
MaxJobs = Annotated[
    int | None, shared("N", "Number of Slurm jobs at a time. Default: 8.", "--max-jobs")
]
JobTime = Annotated[
    str | None, shared("TIME", "Time limit of each Slurm job. Default: 24h.", "--job-time")
]
