"""Reporting. It needs only grading reports, and no network."""

from collections.abc import Mapping

from mlebench_hub import settings
from mlebench_hub.catalog.lookup import Names, Paths, as_names, as_paths
from mlebench_hub.report.analysis.comparison import compare
from mlebench_hub.report.analysis.ranking import rank_systems
from mlebench_hub.report.analysis.scope import Scope
from mlebench_hub.report.analysis.seeds import SeedPolicy
from mlebench_hub.report.analysis.systems import only_system, split_systems
from mlebench_hub.report.inputs.reading import load_runs
from mlebench_hub.report.model import Comparison, Report, SystemsReport
from mlebench_hub.settings import PathLike


def build_report(
    paths: Paths,
    *,
    tasks: Names = (),
    subsets: Names = (),
    pad_missing: bool = True,
    max_seeds: int | None = None,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
) -> Report:
    """Compute one system's medal rates. A system is an agent with its model and settings.

    Args:
        paths: Grading reports, audits, run groups, or folders that are searched for them.
        tasks: Task ids, such as "spaceship-titanic". Together they form one more subset.
        subsets: Names of subsets, such as "bio8". Without this or `tasks`, every subset that has
            a run is shown. Here "all" is read as "split75", the leaderboard's 75 tasks.
        pad_missing: Count a missing run as a failure. If False, only the seeds that all of a
            subset's tasks have are counted, and a subset that lacks a task has no figures.
        max_seeds: Count only this many of the lowest seeds. Defaults to all.
        data_dir: Where the leaderboards are, and the labels if a run group must be graded first.
            Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache. A group is graded with
            the data dir that it ran on, unless this is given.
        task_dirs: Folders of custom tasks. Defaults to those that the run groups used.

    Returns:
        The report, with `render` and `save_figures`. An unreadable file or a subset without
        figures does not raise; check `report.errors()` and `report.warnings`.

    Raises:
        MLEBenchHubError: A path, a task or a subset does not exist, `max_seeds` is below 1, no
            graded run was found, or the runs mix editions or are of several systems.
    """
    policy = SeedPolicy(pad_missing, max_seeds)
    loaded = load_runs(as_paths(paths), data_dir, as_paths(task_dirs))
    hint = "Use `report_systems`, which gives a report for each."
    name, loaded = only_system(loaded, "The runs are of", hint)
    scope = Scope(loaded)
    chosen = scope.subsets(as_names(tasks), as_names(subsets))
    ranked = rank_systems({name: loaded}, scope, chosen, policy, settings.data_dir(data_dir))
    return ranked.systems[0]


def report_systems(
    paths: Paths | Mapping[str, Paths],
    *,
    tasks: Names = (),
    subsets: Names = (),
    pad_missing: bool = True,
    max_seeds: int | None = None,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
) -> SystemsReport:
    """Report on each system in some runs, rank the systems, and compare each pair of them.

    Args:
        paths: Grading reports, audits, run groups, or folders that are searched for them. To name
            the systems yourself, give a mapping from names to paths; under the name "" they keep
            their own. Runs that differ in agent, model or settings are never merged.
        tasks: As for `build_report`.
        subsets: As for `build_report`. The ranking is on all tasks of `tasks` and `subsets`, or
            without them on the tasks that any system ran.
        pad_missing: As for `build_report`.
        max_seeds: As for `build_report`.
        data_dir: As for `build_report`.
        task_dirs: As for `build_report`.

    Returns:
        The result, with a `Report` for each system in `systems`, and `render` and `save_figures`.
        An unreadable file or a subset without figures does not raise; check its `errors()`.

    Raises:
        MLEBenchHubError: A path, a task or a subset does not exist, `max_seeds` is below 1, no
            graded run was found for a name, or the runs mix editions.
    """
    policy, task_dirs = SeedPolicy(pad_missing, max_seeds), as_paths(task_dirs)
    named = paths if isinstance(paths, Mapping) and paths else {"": paths}
    sides = {
        name: load_runs(as_paths(own), data_dir, task_dirs, may_all_be_lost=len(named) > 1)
        for name, own in named.items()
    }
    scope = Scope(*sides.values())
    tasks, subsets = as_names(tasks), as_names(subsets)
    chosen, folder = scope.subsets(tasks, subsets), settings.data_dir(data_dir)
    return rank_systems(split_systems(sides), scope, chosen, policy, folder, bool(tasks or subsets))


def compare_runs(
    a: Paths,
    b: Paths,
    *,
    tasks: Names = (),
    subsets: Names = (),
    pad_missing: bool = True,
    max_seeds: int | None = None,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
) -> Comparison:
    """Compare two systems on the tasks that both ran. Each difference is A minus B.

    Args:
        a: The first agent's grading reports, run groups, or folders that are searched for them.
        b: The same for the second agent.
        tasks: Task ids, such as "spaceship-titanic". Together they form one more subset.
        subsets: Names of subsets, such as "bio8". Without this or `tasks`, every subset that has
            a run is shown. Here "all" is read as "split75", the leaderboard's 75 tasks.
        pad_missing: Count a missing run as a failure. If False, only the seeds that all of a
            subset's tasks have are counted, and a subset that lacks a task has no figures.
        max_seeds: Count only this many of the lowest seeds. Defaults to all.
        data_dir: Where the labels are, if a run group must be graded first.
            Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache. A group is graded with
            the data dir that it ran on, unless this is given.
        task_dirs: Folders of custom tasks. Defaults to those that the run groups used.

    Returns:
        The comparison, with `render` and `save_figures`. An unreadable file or a subset without
        figures does not raise; check `comparison.errors()` and `comparison.warnings`.

    Raises:
        MLEBenchHubError: A path, a task or a subset does not exist, `max_seeds` is below 1, no
            graded run was found, the runs mix editions, or a side has several systems.
    """
    policy, task_dirs = SeedPolicy(pad_missing, max_seeds), as_paths(task_dirs)
    hint = "Give one system for each side, or use `report`, which compares each pair."
    first, second = (
        only_system(load_runs(as_paths(side), data_dir, task_dirs), f"{label} has runs of", hint)[1]
        for label, side in (("A", a), ("B", b))
    )
    scope = Scope(first, second)
    return compare(first, second, scope, scope.subsets(as_names(tasks), as_names(subsets)), policy)
