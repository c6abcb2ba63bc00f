"""Reporting. It needs only grading reports, and no network."""

from mlebench_hub import settings
from mlebench_hub.catalog.lookup import Names, Paths, as_names, as_paths
from mlebench_hub.errors import UsageError
from mlebench_hub.report.analysis.comparison import compare
from mlebench_hub.report.analysis.scope import Scope
from mlebench_hub.report.analysis.seeds import SeedPolicy
from mlebench_hub.report.analysis.summary import summarise
from mlebench_hub.report.model import Comparison, Report
from mlebench_hub.report.pages import Groups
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
    """Sum up one agent's grading reports, given as files, folders or run groups.

    A missing run counts as a failure, unless `pad_missing` is off: then a subset that lacks a task
    has a `refusal` in place of figures. So has one with a run that could not be graded. Look at the
    result's `warnings` and `inputs.unreadable`. Raises `DataError` if the runs mix editions.
    """
    rule = _rule(pad_missing, max_seeds)
    groups = Groups(data_dir, task_dirs)
    reading = groups.read(as_paths(paths))
    scope = Scope(groups.catalog, reading)
    chosen = scope.subsets(as_names(tasks), as_names(subsets))
    return summarise(reading, scope, chosen, rule, settings.data_dir(data_dir))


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
    """Compare two agents' grading reports task by task. Differences are A minus B."""
    rule = _rule(pad_missing, max_seeds)
    groups = Groups(data_dir, task_dirs)
    first, second = (groups.read(as_paths(side)) for side in (a, b))
    scope = Scope(groups.catalog, first, second)
    return compare(first, second, scope, scope.subsets(as_names(tasks), as_names(subsets)), rule)


def _rule(pad_missing: bool, max_seeds: int | None) -> SeedPolicy:
    if max_seeds is not None and max_seeds < 1:
        raise UsageError(f"A report cannot rest on {max_seeds} seeds.", hint="Allow at least one.")
    return SeedPolicy(pad_missing, max_seeds)
