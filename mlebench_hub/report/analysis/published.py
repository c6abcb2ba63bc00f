"""The benchmark's own leaderboard of agents, which reports show as context."""

import csv
from pathlib import Path

from mlebench_hub.catalog.builtin import REFERENCE_COMMIT
from mlebench_hub.report.model import Published, PublishedRate, PublishedRow

FILE = Path(__file__).parent / "data" / "published-leaderboard.csv"
SOURCE = f"the README of openai/mle-bench at commit {REFERENCE_COMMIT[:7]}"
SUBSET_OF_COLUMN = {"low": "lite", "medium": "medium", "high": "high", "all": "split75"}


def published_leaderboard(subsets: list[str]) -> Published:
    with FILE.open(encoding="utf-8", newline="") as stream:
        rows = [_row(cells) for cells in csv.DictReader(stream)]
    return Published(source=SOURCE, rows=rows, subsets=subsets)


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
