from pathlib import Path

import typer

import mlebench_hub
from mlebench_hub.cli import options, results
from mlebench_hub.cli.options import argument, keywords


def report(
    context: typer.Context,
    paths: list[Path] = argument("PATH", "One agent's grading reports, folders or run groups."),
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
    """Turn grading reports into medal rates.

    Exits with 1 if a file or an entry cannot be read, a subset lacks figures because runs have no
    grade, the runs mix editions, or a subset that you named has no figures.
    """
    format = results.choose_format(format, as_json, output)
    given = keywords(context, "format", "output", "figures")
    result = mlebench_hub.build_report(**given)
    results.show(result, format, output, figures, every_subset=options.chooses_tasks(given))
