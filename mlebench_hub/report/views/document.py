"""What every format prints: titled tables of plain text, which each renderer then escapes."""

from collections.abc import Sequence
from dataclasses import dataclass

from mlebench_hub.report.model import Figures, Interval, Measure, Result, RunResult

NOTHING = "-"
LONGEST_TEXT, LONGEST_PARAGRAPH = 2000, 20_000

TITLES: dict[Measure, str] = {
    "valid": "Valid Submission",
    "above_median": "Above Median",
    "bronze": "Bronze",
    "silver": "Silver",
    "gold": "Gold",
    "any_medal": "Any Medal",
}
CONDITIONS = {
    "unverified_data": "Some runs had unverified data.",
    "not_isolated": "Some runs were not isolated from the labels.",
}


@dataclass(frozen=True)
class Table:
    name: str  # for labels and anchors
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Sequence[str] = ()  # the columns that are aligned to the right
    notes: Sequence[str] = ()
    is_detail: bool = False  # long, and for look-up
    is_headline: bool = False  # shown before the plots, and last in a terminal


@dataclass(frozen=True)
class Document:
    title: str
    summary: str
    warnings: Sequence[str]
    tables: Sequence[Table]
    methods: Sequence[str] = ()

    @property
    def filled_tables(self) -> list[Table]:
        return [table for table in self.tables if table.rows or table.notes]


def printable(text: str, limit: int = LONGEST_TEXT) -> str:
    """Text from a user's file, of bounded length and with what cannot be printed spelled out."""
    shown = "".join(
        char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text[:limit]
    )
    return f"{shown}..." if len(text) > limit else shown


def one_line(text: str, limit: int = LONGEST_TEXT) -> str:
    return printable(" ".join(text.split()), limit)


def plus_minus(mean: float, standard_error: float) -> str:
    return f"{mean:.2f} ± {standard_error:.2f}"


def rate_cells(figures: Figures | None) -> list[str]:
    """A cell for each of `TITLES`."""
    if figures is None:
        return [NOTHING] * len(TITLES)
    rates = (figures.rates[measure] for measure in TITLES)
    return [plus_minus(rate.mean, rate.standard_error) for rate in rates]


def span(interval: Interval, sign: str = "") -> str:
    return f"{interval[0]:{sign}.1f} to {interval[1]:{sign}.1f}"


def number(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.10g}"


def outcome(run: RunResult) -> str:
    if not run.valid:
        return "invalid" if run.submitted else "no submission"
    return run.medal or ("above median" if run.above_median else "no medal")


def score_and_medal(run: RunResult) -> str:
    score = "not a number" if run.score is None else number(run.score)
    words = [score, run.medal] if run.valid else [outcome(run)]
    marks = {
        "[flagged]": run.is_flagged,
        "[unverified data]": run.unverified_data,
        "[not isolated]": run.isolated is False,
        "[see note]": run.note,
    }
    return " ".join(filter(None, [*words, *(mark for mark in marks if marks[mark])]))


def condition_notes(result: Result) -> list[str]:
    """These warnings go under the main table too, so that no copy of it lacks them."""
    return [notice.message for notice in result.warnings if notice.kind in CONDITIONS]


def scores_by_seed(runs: Sequence[RunResult]) -> str:
    """As in `0.97 gold (1), invalid (2)`."""
    return ", ".join(f"{score_and_medal(run)} ({run.seed})" for run in runs) or "no run"
