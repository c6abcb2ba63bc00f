"""Reading a leaderboard file."""

import csv
import io
import math
from pathlib import Path

from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import quote, quoted
from mlebench_hub.errors import UsageError


def read_leaderboard(path: Path) -> list[float]:
    """The `score` column of a CSV file, in the file's order."""
    reader = csv.reader(io.StringIO(read_user_text(path)))
    try:
        rows = [(reader.line_num, row) for row in reader if any(cell.strip() for cell in row)]
    except csv.Error as error:
        raise UsageError(f"{path} is not valid CSV: {error}.", hint="Check its quotes.") from None
    if len(rows) < 2:
        raise UsageError(f"{path} has no scores.", hint="Give it a header and one row per team.")
    header = [name.strip().lower() for name in rows[0][1]]
    if "score" not in header:
        raise UsageError(
            f"{path} has no column 'score'; its first line has {quoted(rows[0][1])}.",
            hint="Start the file with a comma-separated header that has this column.",
        )
    return [_score(row, header, f"Line {line} of {path}") for line, row in rows[1:]]


def _score(row: list[str], header: list[str], place: str) -> float:
    if len(row) != len(header):
        raise UsageError(
            f"{place} has {len(row)} cells, and the header has {len(header)}.",
            hint="Write decimals with a point, and quote names that hold a comma.",
        )
    cell = row[header.index("score")]
    try:
        score = float(cell)
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise UsageError(f"{place} has the score {quote(cell)}.", hint="Write a number like 0.91.")
    return score
