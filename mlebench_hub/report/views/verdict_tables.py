"""The verdict on each medal."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from mlebench_hub.catalog.medals import MEDALS
from mlebench_hub.report.model import RunResult
from mlebench_hub.report.views.document import DOUBTS, EMPTY, Table, number


def verdicts_table(runs: Iterable[tuple[str, RunResult]]) -> Table:
    """A task's medals share a row where they have the same verdict. Doubtful ones come first."""
    medals = defaultdict(list)
    for task, run in runs:
        if run.medal:
            kinds = ", ".join(dict.fromkeys(DOUBTS[doubt.kind] for doubt in run.doubts))
            why = " ".join(doubt.message for doubt in run.doubts) or EMPTY
            medals[task, kinds or "clean", why, _unchecked(run)].append(run)
    rows = [[task, _medals(own), *verdict] for (task, *verdict), own in medals.items()]
    rows.sort(key=lambda row: row[2] == "clean")
    header = ["Task", "Medal (seeds)", "Verdict", "Why", "Not checked"]
    caption = (
        "A medal is clean if no check that was made raises a doubt. "
        "A doubt is a reason to look closer, and changes no score."
    )
    title = "Verdict on each medal"
    return Table("verdicts", title, caption, header, rows, is_detail=True, is_headline=True)


def resamples_table(runs: Iterable[tuple[str, RunResult]]) -> Table:
    header = ["Task", "Seed", "Score", "95% interval", "Medal share", "By chance", "Note"]
    rows = [
        [
            task,
            str(run.seed),
            number(run.score),
            " to ".join(map(number, run.score_interval)) if run.score_interval else EMPTY,
            *(EMPTY if one is None else f"{one:.1%}" for one in _shares(run)),
            run.resampling_note or EMPTY,
        ]
        for task, run in runs
        if run.valid and (run.score_interval or run.resampling_note or any(_shares(run)))
    ]
    caption = (
        "Each score on resamples of its test set: the middle 95%, the share that earn a medal, "
        "and the share that do so when the predictions are shuffled among the ids."
    )
    title = "Luck of the test set"
    return Table("resamples", title, caption, header, rows, header[1:-1], is_detail=True)


def _medals(runs: Sequence[RunResult]) -> str:
    """As in `gold (1, 3), bronze (2)`."""
    seeds = {medal: [str(run.seed) for run in runs if run.medal == medal] for medal in MEDALS}
    return ", ".join(f"{medal} ({', '.join(own)})" for medal, own in seeds.items() if own)


def _shares(run: RunResult) -> tuple[float | None, float | None]:
    return run.medal_share, run.chance_medal_rate


def _unchecked(run: RunResult) -> str:
    checks = ["luck"] if run.medal_share is None else []
    if run.audit is None or run.audit.not_checked:
        checks.append("part of the audit" if run.audit else "audit")
    return ", ".join(checks) or EMPTY
