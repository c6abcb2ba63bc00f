from typing import Annotated

import typer

import mlebench_hub
from mlebench_hub.cli import options, slurm_options
from mlebench_hub.cli.console import finish_batch
from mlebench_hub.cli.options import flag, keywords, option

_INCLUDE = "Pull only the public files that match, such as '*.csv' or 'test/'. Repeatable."


def pull(
    context: typer.Context,
    tasks: options.Tasks = None,
    subsets: options.Subsets = None,
    task_list: options.TaskList = None,
    all_tasks: options.AllTasks = False,
    lite: options.Lite = False,
    repo: options.Repo = None,
    side: str = option(
        "public|private|both",
        "Pull the data (public), the labels (private), or both.",
        default="both",
    ),
    include: Annotated[list[str] | None, options.shared("GLOB", _INCLUDE)] = None,
    revision: options.Revision = None,
    packed: bool = flag("Keep the data as shards, to use fewer inodes.", "--packed"),
    public_repo: options.PublicRepo = None,
    private_repo: options.PrivateRepo = None,
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    force: bool = flag("Check every file, and replace local data that differs.", "--force"),
    skip_verification: bool = flag(
        "Accept a copy in a single repo even if it fails the published MD5s.", "--skip-verification"
    ),
    dry_run: options.DryRun = False,
    executor: slurm_options.Executor = None,
    slurm_config: slurm_options.Config = None,
    cluster_partition: slurm_options.Partition = None,
    cluster_account: slurm_options.Account = None,
    cluster_qos: slurm_options.Qos = None,
    cluster_cpus: slurm_options.Cpus = None,
    cluster_memory: slurm_options.Memory = None,
    cluster_max_jobs: slurm_options.MaxJobs = None,
    cluster_job_time: slurm_options.JobTime = None,
    cluster_sbatch: slurm_options.Sbatch = None,
    as_json: options.Json = False,
) -> None:
    """Fetch prepared tasks from the repos, checking every file."""
    finish_batch(mlebench_hub.pull_tasks(**keywords(context)), as_json)
