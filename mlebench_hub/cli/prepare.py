from pathlib import Path
from typing import Annotated

import typer

import mlebench_hub
from mlebench_hub.cli import options, slurm_options
from mlebench_hub.cli.console import finish_batch


def prepare(
    task: options.Tasks = None,
    subset: options.Subsets = None,
    everything: Annotated[bool, typer.Option("--all", "-a", help="All 82 tasks.")] = False,
    lite: Annotated[bool, typer.Option("--lite", help="The 22 tasks of Lite.")] = False,
    task_list: options.TaskList = None,
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dir: options.TaskDirs = None,
    reference_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A checkout of mle-bench to take descriptions from."),
    ] = None,
    skip_verification: Annotated[
        bool, typer.Option("--skip-verification", help="Do not check the published MD5s.")
    ] = False,
    keep_raw: Annotated[bool, typer.Option("--keep-raw", help="Also unpack to raw/.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Prepare finished tasks again.")] = False,
    dry_run: options.DryRun = False,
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
    """Download tasks from Kaggle and split them."""
    flagged = [name for name, is_set in (("all", everything), ("lite", lite)) if is_set]
    outcomes = mlebench_hub.prepare_tasks(
        [*(task or ()), *(options.read_task_list(task_list) if task_list else ())],
        subsets=[*(subset or ()), *flagged],
        edition=edition,
        data_dir=data_dir,
        task_dirs=task_dir or (),
        reference_dir=reference_dir,
        skip_verification=skip_verification,
        keep_raw=keep_raw,
        force=force,
        dry_run=dry_run,
        executor=executor,
        slurm_config=slurm_config,
        slurm=slurm_options.for_jobs(
            partition, account, qos, cpus, memory, max_jobs, job_time, sbatch
        ),
    )
    finish_batch(outcomes, as_json)
