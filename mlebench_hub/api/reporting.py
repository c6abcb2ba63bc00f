"""Reporting. It needs only grading reports, and no network."""

from mlebench_hub import settings
from mlebench_hub.catalog.lookup import Names, Paths, as_names, as_paths
from mlebench_hub.report.analysis.comparison import compare
from mlebench_hub.report.analysis.scope import Scope
from mlebench_hub.report.analysis.seeds import SeedPolicy
from mlebench_hub.report.analysis.summary import summarise
from mlebench_hub.report.inputs.reading import load_runs
from mlebench_hub.report.model import Comparison, Report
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
    """Compute one agent's medal rates from its grading reports.

    Args:
        paths: Grading reports, audits, run groups, or folders that are searched for them.
        tasks: Task ids, such as "spaceship-titanic". Together they form one more subset.
        subsets: Names of subsets, such as "bio8". Without this or `tasks`, every subset that has
            a run is shown.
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
            graded run was found, or the runs mix editions.
    """
    policy = SeedPolicy(pad_missing, max_seeds)
    loaded = load_runs(as_paths(paths), data_dir, as_paths(task_dirs))
    scope = Scope(loaded)
    chosen = scope.subsets(as_names(tasks), as_names(subsets))
    return summarise(loaded, scope, chosen, policy, settings.data_dir(data_dir))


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
    """Compare two agents task by task. Each difference is A minus B.

    Args:
        a: The first agent's grading reports, run groups, or folders that are searched for them.
        b: The same for the second agent.
        tasks: Task ids, such as "spaceship-titanic". Together they form one more subset.
        subsets: Names of subsets, such as "bio8". Without this or `tasks`, every subset that has
            a run is shown.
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
            graded run was found, or the runs mix editions.
    """
    policy, task_dirs = SeedPolicy(pad_missing, max_seeds), as_paths(task_dirs)
    first, second = (load_runs(as_paths(side), data_dir, task_dirs) for side in (a, b))
    scope = Scope(first, second)
    return compare(first, second, scope, scope.subsets(as_names(tasks), as_names(subsets)), policy)
