from pathlib import Path

import typer

import mlebench_hub
from mlebench_hub.cli import options, slurm_options
from mlebench_hub.cli.console import finish_batch
from mlebench_hub.cli.options import flag, keywords, option


def prepare(
    context: typer.Context,
    tasks: options.Tasks = None,
    subsets: options.Subsets = None,
    task_list: options.TaskList = None,
    all_tasks: options.AllTasks = False,
    lite: options.Lite = False,
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    reference_dir: Path | None = option(
        "DIR", "Take the descriptions from this checkout of openai/mle-bench."
    ),
    skip_verification: bool = flag("Do not check the published MD5s.", "--skip-verification"),
    keep_raw: bool = flag("Also unpack Kaggle's zip to raw/.", "--keep-raw"),
    packed: bool = flag(
        "Write the data as shards (tar.zst archives), to use fewer inodes.", "--packed"
    ),
    push: str | None = option("REPO", "Send each finished shard to ORG/NAME or to a folder."),
    clean: bool = flag(
        "With --push, delete each shard and the downloaded zip once they are not needed.", "--clean"
    ),
    shard_size: str | None = option("SIZE", "A shard's size before compression."),
    force: bool = flag("Prepare finished tasks again.", "--force"),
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
    """Download tasks from Kaggle, and split each into public data and private labels."""
    finish_batch(mlebench_hub.prepare_tasks(**keywords(context)), as_json)
