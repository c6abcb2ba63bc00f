"""The benchmark's own leaderboard of agents, and which runs may be shown beside it."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from mlebench_hub.catalog.task import FIXED
from mlebench_hub.report.analysis.scope import STANDARD, Subset
from mlebench_hub.report.analysis.seeds import Grid
from mlebench_hub.report.inputs.runs import is_custom
from mlebench_hub.report.model import Published, PublishedRate, PublishedRow

FILE = Path(__file__).parent / "data" / "published-leaderboard.csv"
DATE = "2026-04-24"
SOURCE = f"the README of openai/mle-bench as of {DATE}"
SUBSET_OF_COLUMN = {"low": "lite", "medium": "medium", "high": "high", "all": "split75"}

# Why a run does not compare with the leaderboard, and how to get one that does.
_REPAIRED = "the data of {} is repaired", "prepare and run with --edition v1"
_NO_SCORE = "the reference's graders gave no verdict on {}", "grade with --edition v1"
_UNVERIFIED = "the data of {} is unverified", "prepare without --skip-verification"
_NOT_ISOLATED = "the runs of {} were not isolated from the labels", "use an isolating --sandbox"
_LOST = "every run of {} was lost to the environment", "repeat them with `run --resume`"


def published_leaderboard(grids: Mapping[Subset, Grid]) -> tuple[Published | None, str | None]:
    """The leaderboard if any subset compares with it, and a note on the subsets that do not."""
    standard = [subset for subset in grids if subset.name in STANDARD]
    comparable = [subset.name for subset in standard if not _differences([grids[subset]])]
    left_out = [subset for subset in standard or grids if subset.name not in comparable]
    note = None
    if found := _differences(grids[subset] for subset in left_out):
        where = f" for {', '.join(subset.title for subset in left_out)}" if comparable else ""
        causes = (cause.format(", ".join(sorted(tasks))) for (cause, _), tasks in found.items())
        note = (
            f"The published leaderboard is left out{where}, because {' and '.join(causes)}; "
            f"for runs that compare with it, {' and '.join(remedy for _, remedy in found)}."
        )
    if not comparable:
        return None, note
    rows = list(map(_row, csv.DictReader(FILE.read_text(encoding="utf-8").splitlines())))
    return Published(source=SOURCE, date=DATE, rows=rows, subsets=comparable), note


def _differences(grids: Iterable[Grid]) -> dict[tuple[str, str], set[str]]:
    """Each way in which the runs differ from the leaderboard's, with the tasks concerned."""
    found, grids = defaultdict(set), list(grids)
    if lost := {task for grid in grids for task in grid.lost_tasks}:
        found[_LOST] = lost
    for task, run in (pair for grid in grids for pair in grid.runs if not is_custom(pair[0])):
        if run.edition_of_data(task) == FIXED:
            found[_REPAIRED].add(task.id)
        elif not run.has_reference_verdict(task):
            found[_NO_SCORE].add(task.id)
        if run.unverified_data:
            found[_UNVERIFIED].add(task.id)
        if run.isolated is False:
            found[_NOT_ISOLATED].add(task.id)
    return found


def _row(cells: dict[str, str]) -> PublishedRow:
    rates = {
        subset: PublishedRate(
            mean=float(cells[f"{column}_mean"]),
            standard_error=float(cells[f"{column}_sem"]),
            padded=column in cells["padded"].split(),
        )
        for column, subset in SUBSET_OF_COLUMN.items()
    }
    return PublishedRow.model_validate(cells | {"any_medal": rates})
