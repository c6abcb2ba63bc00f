"""The options of the commands that can work through Slurm."""

from pathlib import Path
from typing import Annotated

from mlebench_hub.cli.options import shared

Executor = Annotated[str | None, shared("local|slurm", "Work here, or submit Slurm jobs.")]
Config = Annotated[Path | None, shared("FILE", "Slurm options in TOML. Flags override them.")]
Partition = Annotated[str | None, shared("NAME", "Slurm's partition.", "--partition")]
Account = Annotated[str | None, shared("NAME", "Slurm's account.", "--account")]
Qos = Annotated[str | None, shared("NAME", "Slurm's QoS.", "--qos")]
_SBATCH = "An sbatch option, as in --sbatch=--exclude=n1. Repeatable."
Sbatch = Annotated[list[str] | None, shared("OPTION", _SBATCH, "--sbatch")]
Cpus = Annotated[int | None, shared("N", "CPUs for each Slurm job.", "--cpus")]
Memory = Annotated[str | None, shared("SIZE", "Memory for each job, such as 64G.", "--memory")]
MaxJobs = Annotated[int | None, shared("N", "Number of jobs at a time. Default: 8.", "--max-jobs")]
JobTime = Annotated[str | None, shared("TIME", "A job's time limit. Default: 24h.", "--job-time")]
