import typer

import mlebench_hub
from mlebench_hub.cli import options
from mlebench_hub.cli.console import finish_batch
from mlebench_hub.cli.options import flag, keywords


def verify(
    context: typer.Context,
    tasks: options.Tasks = None,
    subsets: options.Subsets = None,
    task_list: options.TaskList = None,
    all_tasks: options.AllTasks = False,
    lite: options.Lite = False,
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    skip_published: bool = flag("Do not check the published MD5s.", "--skip-verification"),
    as_json: options.Json = False,
) -> None:
    """Check prepared tasks for missing, changed and extra files. Default: all on disk."""
    finish_batch(mlebench_hub.verify_tasks(**keywords(context)), as_json)
