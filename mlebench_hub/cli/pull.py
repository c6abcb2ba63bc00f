from typing import Annotated, Literal

import typer

import mlebench_hub
from mlebench_hub.cli import options, slurm_options
from mlebench_hub.cli.console import finish_batch


def pull(
    task: options.Tasks = None,
    subset: options.Subsets = None,
    repo: options.Repo = None,
    side: Annotated[
        Literal["public", "private", "both"],
        typer.Option(case_sensitive=False, help="Pull the data, the labels, or both."),
    ] = "both",
    revision: Annotated[
        str | None,
        typer.Option(metavar="REV", help="A tag, branch or commit. Default: the newest."),
    ] = None,
    packed: Annotated[
        bool, typer.Option("--packed", help="Keep the data as shards, to use fewer inodes.")
    ] = False,
    public_repo: options.PublicRepo = None,
    private_repo: options.PrivateRepo = None,
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dir: options.TaskDirs = None,
    force: Annotated[
        bool, typer.Option("--force", help="Check every file, and replace a tree that differs.")
    ] = False,
    executor: slurm_options.Executor = None,
    slurm_config: slurm_options.Config = None,
    partition: slurm_options.Partition = None,
    account: slurm_options.Account = None,
    qos: slurm_options.Qos = None,
    cpus: slurm_options.Cpus = None,
    memory: slurm_options.Memory = None,
    max_jobs: slurm_options.MaxJobs = None,
    job_time: slurm_options.JobTime = None,
    sbatch: slurm_options.Sbatch = None,
    as_json: options.Json = False,
) -> None:
    """Fetch prepared tasks from the repos, checking every file."""
    outcomes = mlebench_hub.pull_tasks(
        task or (),
        subsets=subset or (),
        repo=repo,
        public_repo=public_repo,
        private_repo=private_repo,
        side=side,
        revision=revision,
        edition=edition,
        data_dir=data_dir,
        task_dirs=task_dir or (),
        packed=packed,
        force=force,
        executor=executor,
        slurm_config=slurm_config,
        slurm=slurm_options.for_jobs(
            partition, account, qos, cpus, memory, max_jobs, job_time, sbatch
        ),
    )
    finish_batch(outcomes, as_json)
