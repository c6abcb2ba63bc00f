from pathlib import Path
from typing import Annotated

import typer

import mlebench_hub
from mlebench_hub.cli import options, results


def report(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH", help="One agent's grading reports, folders or run groups."),
    ],
    task: options.Tasks = None,
    subset: options.Subsets = None,
    format: results.FormatOption = None,
    output: results.Output = None,
    figures: results.FigureDir = None,
    pad_missing: results.PadMissing = True,
    max_seeds: results.MaxSeeds = None,
    data_dir: options.DataDir = None,
    task_dir: options.TaskDirs = None,
    as_json: options.Json = False,
) -> None:
    """Turn grading reports into medal rates.

    Exits with 1 if a file or an entry cannot be read, a subset lacks figures because runs have no
    grade, the runs mix editions, or a subset that you named has no figures.
    """
    format = results.choose_format(format, as_json, output)
    result = mlebench_hub.build_report(
        paths,
        tasks=task or (),
        subsets=subset or (),
        pad_missing=pad_missing,
        max_seeds=max_seeds,
        data_dir=data_dir,
        task_dirs=task_dir or (),
    )
    results.show(result, format, output, figures, every_subset=bool(task or subset))
