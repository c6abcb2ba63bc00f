"""The options of the commands that can work through Slurm."""

from pathlib import Path
from typing import Annotated

import typer

Executor = Annotated[
    str | None,
    typer.Option(
        "--executor", metavar="local|slurm", help="Work on this machine, or submit Slurm jobs."
    ),
]
Config = Annotated[
    Path | None,
    typer.Option(
        "--slurm-config", metavar="FILE", help="Slurm options in TOML. Flags override them."
    ),
]
Partition = Annotated[
    str | None, typer.Option("--partition", metavar="NAME", help="Slurm's partition.")
]
Account = Annotated[str | None, typer.Option("--account", metavar="NAME", help="Slurm's account.")]
Qos = Annotated[str | None, typer.Option("--qos", metavar="NAME", help="Slurm's QoS.")]
Sbatch = Annotated[
    list[str] | None,
    typer.Option(
        "--sbatch",
        metavar="OPTION",
        help="An sbatch option, as in --sbatch=--exclude=n1. Repeatable.",
    ),
]
Cpus = Annotated[int | None, typer.Option("--cpus", metavar="N", help="CPUs for each Slurm job.")]
Memory = Annotated[
    str | None, typer.Option("--memory", metavar="SIZE", help="Memory for each Slurm job, as 64G.")
]
MaxJobs = Annotated[
    int | None,
    typer.Option("--max-jobs", metavar="N", help="Number of jobs at a time. Default: 8."),
]
JobTime = Annotated[
    str | None,
    typer.Option("--job-time", metavar="TIME", help="Each job's time limit. Default: 24h."),
]
