from pathlib import Path

import typer

import mlebench_hub
from mlebench_hub.cli import options, results
from mlebench_hub.cli.options import argument, keywords


def compare(
    context: typer.Context,
    a: Path = argument("A", "A grading report, a folder or a run group."),
    b: Path = argument("B", "The same for the other system."),
    tasks: options.Tasks = None,
    subsets: options.Subsets = None,
    task_list: options.TaskList = None,
    all_tasks: options.AllTasks = False,
    lite: options.Lite = False,
    format: results.FormatOption = None,
    output: results.Output = None,
    figures: results.FigureDir = None,
    pad_missing: results.PadMissing = True,
    max_seeds: results.MaxSeeds = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    as_json: options.Json = False,
) -> None:
    """Compare two systems on the tasks that both ran.

    Gives A minus B with its interval, and the tasks that A won and lost.
    """
    format = results.choose_format(format, as_json, output)
    given = keywords(context, "format", "output", "figures")
    result = mlebench_hub.compare_runs(**given)
    results.show(result, format, output, figures, every_subset=options.chooses_tasks(given))
