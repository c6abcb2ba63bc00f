"""Many systems side by side: a report for each, their order, and the difference of each pair."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

from threadpoolctl import threadpool_limits

from mlebench_hub.report import model
from mlebench_hub.report.analysis import checks
from mlebench_hub.report.analysis.comparison import paired_figures, shared_grids
from mlebench_hub.report.analysis.figures import figures_of
from mlebench_hub.report.analysis.scope import Scope, Subset
from mlebench_hub.report.analysis.seeds import SeedPolicy
from mlebench_hub.report.analysis.standings import Leaderboards
from mlebench_hub.report.analysis.summary import System, find_leaderboards, summarise
from mlebench_hub.report.inputs.reading import LoadedRuns


def rank_systems(
    parts: Mapping[str, LoadedRuns],
    scope: Scope,
    subsets: Sequence[Subset],
    policy: SeedPolicy,
    data_dir: Path,
    are_subsets_chosen: bool = True,
) -> model.SystemsReport:
    runs = [run for part in parts.values() for run in part.runs]
    checks.require_one_edition(runs, subsets, scope)
    systems = {name: System(part, scope, subsets, policy) for name, part in parts.items()}
    leaderboards = find_leaderboards(list(systems.values()), data_dir)
    with threadpool_limits(1):  # the bootstrap's matrices are so small that threads only wait
        reports = {name: summarise(name, system, leaderboards) for name, system in systems.items()}
    started = [task for system in systems.values() for task in (*system.runs, *system.lost)]
    chosen = [task for subset in subsets for task in subset.ids]
    overall = scope.union(chosen if are_subsets_chosen else started, subsets)
    ranking = [_standing(reports[name], systems[name], overall, leaderboards) for name in systems]
    ranking.sort(key=lambda one: -one.figures.rates["any_medal"].mean if one.figures else 1)
    pairs = combinations([one.name for one in ranking], 2)
    return model.SystemsReport(
        pad_missing=policy.pad_missing,
        warnings=_warnings(reports),
        edition_note=next(filter(None, (one.edition_note for one in reports.values())), None),
        inputs=LoadedRuns(
            runs,
            list(dict.fromkeys(file for part in parts.values() for file in part.files)),
            list(dict.fromkeys(error for part in parts.values() for error in part.unreadable)),
        ).inputs,
        title=overall.title,
        tasks=overall.ids,
        ranking=ranking,
        differences=[_difference(overall, {a: systems[a], b: systems[b]}) for a, b in pairs],
        systems=list(reports.values()),
    )


def _standing(
    report: model.Report, system: System, overall: Subset, leaderboards: Leaderboards
) -> model.SystemFigures:
    name = str(report.name)
    if overall in system.subsets:
        result = report.subsets[system.subsets.index(overall)]
        return model.SystemFigures(name=name, refusal=result.refusal, figures=result.figures)
    if isinstance(grid := system.grid(overall.tasks), model.Refusal):
        return model.SystemFigures(name=name, refusal=grid)
    return model.SystemFigures(name=name, figures=figures_of(grid, leaderboards))


def _difference(overall: Subset, sides: Mapping[str, System]) -> model.SystemDifference:
    a, b = sides
    if isinstance(grids := shared_grids(overall.tasks, sides), model.Refusal):
        return model.SystemDifference(a=a, b=b, refusal=grids)
    return model.SystemDifference(a=a, b=b, figures=paired_figures(grids))


def _warnings(reports: Mapping[str, model.Report]) -> list[model.Notice]:
    """A warning that every system has is given once. The others name their system."""
    counts = Counter(notice for report in reports.values() for notice in set(report.warnings))
    notices = (
        notice
        if counts[notice] == len(reports) and notice.kind not in ("lost", "replaced")
        else model.Notice(kind=notice.kind, message=f"{name}: {notice.message}")
        for name, report in reports.items()
        for notice in report.warnings
    )
    return list(dict.fromkeys(notices))
