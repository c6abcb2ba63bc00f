import logging
import os
from pathlib import Path

import typer

import mlebench_hub
from mlebench_hub.cli import options, results
from mlebench_hub.cli.options import argument, keywords, option
from mlebench_hub.errors import UsageError

logger = logging.getLogger(__name__)


def report(
    context: typer.Context,
    paths: list[str] = argument("[NAME=]PATH", "Grading reports, folders or run groups."),
    tasks: options.Tasks = None,
    subsets: options.Subsets = None,
    task_list: options.TaskList = None,
    all_tasks: options.AllTasks = False,
    lite: options.Lite = False,
    format: results.FormatOption = None,
    output: results.Output = None,
    figures: results.FigureDir = None,
    leaderboard: Path | None = option("DIR", "Write a submission for the published leaderboard."),
    pad_missing: results.PadMissing = True,
    max_seeds: results.MaxSeeds = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    as_json: options.Json = False,
) -> None:
    """Turn grading reports into medal rates, with a row for each system.

    A system is an agent with its model and settings. NAME=PATH names one yourself.

    Exits with 1 if a file or an entry cannot be read, a subset lacks figures because runs have no
    grade, the runs mix editions, or a subset that you named has no figures.
    """
    format = results.choose_format(format, as_json, output)
    named: dict[str, list[str]] = {}
    for name, path in map(_name_and_path, paths):
        named.setdefault(name, []).append(path)
    given = keywords(context, "paths", "format", "output", "figures", "leaderboard")
    every = mlebench_hub.report_systems(named, **given)
    first, *others = every.systems
    if leaderboard and others:
        message = f"A leaderboard submission is of one system, and these are {len(every.systems)}."
        raise UsageError(message, hint="Give the run groups of only one.")
    if leaderboard:
        logger.info("Saved %d files in %s", len(first.save_leaderboard(leaderboard)), leaderboard)
    result = every if others else first
    results.show(result, format, output, figures, every_subset=options.chooses_tasks(given))


def _name_and_path(text: str) -> tuple[str, str]:
    """A name and a path may both hold `=`, so the first split that gives an existing path wins."""
    splits = [(text[:at].strip(), text[at + 1 :]) for at, char in enumerate(text) if char == "="]
    for name, path in [("", text), *splits]:
        if os.path.exists(os.path.expanduser(path)):
            return name, path
    name, path = splits[0] if splits else ("", text)
    if not path:
        raise UsageError(f"{text!r} names no path.", hint="Write PATH or NAME=PATH.")
    return name, path
