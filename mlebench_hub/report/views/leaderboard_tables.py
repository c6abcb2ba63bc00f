"""Systems in their places on the published leaderboard."""

from collections.abc import Mapping, Sequence

from humanize import ordinal

from mlebench_hub.report.analysis.scope import STANDARD
from mlebench_hub.report.model import Figures, PublishedRow, Report
from mlebench_hub.report.views.document import EMPTY, Table, plus_minus, rate_cells


def leaderboard_tables(reports: Mapping[str, Report]) -> list[Table]:
    """The published rows, and among them each system that compares with them. Or no table."""
    found = {name: report.published for name, report in reports.items() if report.published}
    if not (published := next(iter(found.values()), None)):
        return []
    subsets = [name for name in STANDARD if any(name in one.subsets for one in found.values())]
    main = _main_column(reports[next(iter(found))])
    entries = []  # the rate that decides the place, whether the row is ours, and the row
    for name in found:
        own = _comparable(reports[name]).get(main)
        entries.append((_rate(own) if own else -1, True, _own_row(name, reports[name], subsets)))
    entries += [
        (row.any_medal[main].mean, False, _published_row(row, subsets)) for row in published.rows
    ]
    entries.sort(key=lambda entry: -entry[0])
    header = ["Agent", "Model", *(STANDARD[name] for name in subsets), "Hours", "Date", "Caveats"]
    title = "For context: the published leaderboard"
    caption = (
        f"Any Medal, from {published.source}, sorted by {STANDARD[main]}. Hardware, hours and "
        "models differ from row to row, so a place is only a rough guide. "
        "Where padded, missing runs counted as failures."
    )
    rows = [row for *_, row in entries]
    ours = [place for place, (_, is_ours, _) in enumerate(entries) if is_ours]
    numbers = header[2:-2]
    return [Table("published", title, caption, header, rows, numbers, is_detail=True, marked=ours)]


def standing(report: Report) -> tuple[tuple[str, str], str] | None:
    """The place that a system would take, with its label, and a sentence on its neighbours."""
    if report.published is None:
        return None
    main = _main_column(report)
    rate = _rate(_comparable(report)[main])
    rows = sorted(report.published.rows, key=lambda row: -row.any_medal[main].mean)
    above = sum(row.any_medal[main].mean > rate for row in rows)

    def named(row: PublishedRow) -> str:
        leakage = ", with known data leakage" if row.known_leakage else ""
        return f"{row.agent} ({row.any_medal[main].mean:.1f}%{leakage})"

    places = [f"behind {named(rows[above - 1])}"] if above else []
    for row in rows[above : above + 1]:
        places.append(
            f"{'level with' if row.any_medal[main].mean == rate else 'ahead of'} {named(row)}"
        )
    grader = " by the reference's graders" if report.edition_note else ""
    label = f"on the published leaderboard of {report.published.date}, in {STANDARD[main]}"
    place = f"{ordinal(above + 1)} of {len(rows) + 1}"
    return (place, label), f"With {rate:.1f}%{grader}, it is {' and '.join(places)}."


def _comparable(report: Report) -> dict[str, Figures]:
    names = report.published.subsets if report.published else []
    return {
        subset.name: figures
        for subset in report.subsets
        if subset.name in names and (figures := subset.reference or subset.figures)
    }


def _main_column(report: Report) -> str:
    subsets = [one for one in report.subsets if one.name in _comparable(report)]
    return max(subsets, key=lambda subset: subset.coverage).name


def _rate(figures: Figures) -> float:
    """Rounded as the leaderboard's are, so that equal rates share a place."""
    return round(figures.rates["any_medal"].mean, 2)


def _own_row(name: str, report: Report, columns: Sequence[str]) -> list[str]:
    ours = _comparable(report)
    agent = f"{name}, by the reference's graders" if report.edition_note else name
    caveats = [
        _padding_caveat({name: figures.padded_runs > 0 for name, figures in ours.items()}),
        "lost runs left out" if any(figures.lost_runs for figures in ours.values()) else "",
    ]
    rates = [rate_cells(ours.get(column))[-1] for column in columns]
    return [agent, EMPTY, *rates, EMPTY, EMPTY, "; ".join(filter(None, caveats))]


def _published_row(row: PublishedRow, subsets: list[str]) -> list[str]:
    rates = [plus_minus(row.any_medal[name]) for name in subsets]
    caveats = [
        "known data leakage" if row.known_leakage else "",
        _padding_caveat({name: row.any_medal[name].padded for name in subsets}),
        "" if row.source_available else "no public code",
    ]
    caveat = "; ".join(filter(None, caveats))
    return [row.agent, row.model, *rates, str(row.hours), row.date, caveat]


def _padding_caveat(is_padded: Mapping[str, bool]) -> str:
    if all(is_padded.values()):
        return "padded"
    titles = [STANDARD[name] for name in is_padded if is_padded[name]]
    return f"padded in {', '.join(titles)}" if titles else ""
