"""What every format prints: titled tables of plain text, which each renderer then escapes."""

from collections.abc import Sequence
from dataclasses import dataclass

from mlebench_hub.report import model

EMPTY = "-"
MAX_TEXT, MAX_PARAGRAPH = 2000, 20_000

TITLES: dict[model.Measure, str] = {
    "valid": "Valid Submission",
    "above_median": "Above Median",
    "bronze": "Bronze",
    "silver": "Silver",
    "gold": "Gold",
    "any_medal": "Any Medal",
}
DOUBTS: dict[model.DoubtKind, str] = {
    "leak": "leak",
    "grader": "grader fault",
    "luck": "luck",
    "not_isolated": "not isolated",
    "unverified_data": "unverified data",
    "audit": "audit flag",
}
CONDITIONS = {
    "unverified_data": "Some runs had unverified data.",
    "not_isolated": "Some runs were not isolated from the labels.",
    "lost": "Runs that were lost to the environment are left out.",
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
    is_detail: bool = False  # a long table in which to look up one task
    is_headline: bool = False  # shown last in a terminal
    marked: Sequence[int] = ()  # the rows that a page highlights


@dataclass(frozen=True)
class Answer:
    """A part of the headline."""

    question: str
    figures: Sequence[tuple[str, str]]  # each with the words that follow it
    sentences: Sequence[str]

    @property
    def text(self) -> str:
        figures = "; ".join(f"{figure} {label}" for figure, label in self.figures)
        return " ".join([self.question, *([f"{figures}."] if figures else []), *self.sentences])


@dataclass(frozen=True)
class Document:
    title: str
    summary: str
    warnings: Sequence[str]
    tables: Sequence[Table]
    methods: Sequence[str] = ()
    answers: Sequence[Answer] = ()

    @property
    def filled_tables(self) -> list[Table]:
        return [table for table in self.tables if table.rows or table.notes]


@dataclass(frozen=True)
class RunLink:
    """Leads from an HTML report to the page of a run."""

    group: str  # its folder's name
    run_id: str
    task: str
    seed: int
    outcome: str
    href: str


def printable(text: str, limit: int = MAX_TEXT) -> str:
    """Text from a user's file, of bounded length and with unprintable characters escaped."""
    if len(text) <= limit and text.isprintable():
        return text
    shown = "".join(
        char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text[:limit]
    )
    return f"{shown}..." if len(text) > limit else shown


def one_line(text: str, limit: int = MAX_TEXT) -> str:
    return printable(" ".join(text.split()), limit)


def plus_minus(rate: model.Rate | model.PublishedRate) -> str:
    return f"{rate.mean:.2f} ± {rate.standard_error:.2f}"


def rate_cells(figures: model.Figures | None) -> list[str]:
    """A cell for each of `TITLES`, of which Any Medal is the last."""
    return [plus_minus(figures.rates[measure]) if figures else EMPTY for measure in TITLES]


def span(interval: model.Interval, sign: str = "") -> str:
    return f"{interval[0]:{sign}.1f} to {interval[1]:{sign}.1f}"


def difference_cells(figures: model.PairedFigures) -> list[str]:
    """A minus B in Any Medal, its interval, and the numbers of tasks won, lost and tied."""
    rate, has_interval = figures.rates["any_medal"], figures.conclusion != "too_little_data"
    return [
        f"{rate.difference:+.2f}",
        span(rate.interval, sign="+") if has_interval else "too little data",
        *(str(len(tasks)) for tasks in (figures.won, figures.lost, figures.tied)),
    ]


def number(value: float | None) -> str:
    return EMPTY if value is None else f"{value:.10g}"


def outcome(run: model.RunResult) -> str:
    if not run.valid:
        return "invalid" if run.submitted else "no submission"
    return run.medal or ("above median" if run.above_median else "no medal")


def main_notes(result: model.Report | model.Comparison, refused: str) -> list[str]:
    """What goes under the main table. It repeats some warnings, so that every copy has them."""
    notes = [notice.message for notice in result.warnings if notice.kind in CONDITIONS]
    leaderboard_note = result.leaderboard_note if isinstance(result, model.Report) else None
    notes += filter(None, [result.edition_note, leaderboard_note])
    refusals = ((subset.title, subset.refusal) for subset in result.subsets)
    return notes + [f"{refused} {title}. {why.message}" for title, why in refusals if why]
