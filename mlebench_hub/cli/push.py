import typer

import mlebench_hub
from mlebench_hub.cli import options
from mlebench_hub.cli.console import finish_batch
from mlebench_hub.cli.options import flag, keywords, option


def push(
    context: typer.Context,
    tasks: options.Tasks = None,
    subsets: options.Subsets = None,
    task_list: options.TaskList = None,
    all_tasks: options.AllTasks = False,
    lite: options.Lite = False,
    repo: options.Repo = None,
    public: bool = flag(
        "The data repo's visibility. Default: private. The labels are always private.",
        "--public/--private",
    ),
    i_have_redistribution_rights: bool = flag(
        "Confirm that you may publish the data. --public needs this.",
        "--i-have-redistribution-rights",
    ),
    layout: str = option(
        "auto|loose|archive",
        "Store plain files (loose) or tar.zst shards (archive). Default: by size.",
        default="auto",
    ),
    shard_size: str | None = option("SIZE", "A shard's size before compression. Default: 1GB."),
    tag: str | None = option("NAME", "Tag the result in both repos."),
    public_repo: options.PublicRepo = None,
    private_repo: options.PrivateRepo = None,
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    force: bool = flag("Send everything again, or replace a task's other edition.", "--force"),
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Send prepared tasks to a data repo and a labels repo."""
    finish_batch(mlebench_hub.push_tasks(**keywords(context)), as_json)
