from pathlib import Path
from typing import Annotated

import typer

import mlebench_hub
from mlebench_hub.cli import options, results


def compare(
    a: Annotated[
        Path, typer.Argument(metavar="A", help="A grading report, a folder or a run group.")
    ],
    b: Annotated[Path, typer.Argument(metavar="B", help="The same for the other agent.")],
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
    """Compare two agents on the same tasks.

    Gives A minus B with its interval, and the tasks that A won and lost.
    """
    format = results.choose_format(format, as_json, output)
    result = mlebench_hub.compare_runs(
        a,
        b,
        tasks=task or (),
        subsets=subset or (),
        pad_missing=pad_missing,
        max_seeds=max_seeds,
        data_dir=data_dir,
        task_dirs=task_dir or (),
    )
    results.show(result, format, output, figures, every_subset=bool(task or subset))
