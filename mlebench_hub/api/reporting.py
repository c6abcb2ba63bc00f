"""Reporting. It needs only grading reports, and no network."""

from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.lookup import Names, Paths, as_names, as_paths
from mlebench_hub.errors import UsageError
from mlebench_hub.files import write_atomically
from mlebench_hub.report.comparison import compare
from mlebench_hub.report.model import Comparison, Report
from mlebench_hub.report.reading import Reading, read_reports
from mlebench_hub.report.scope import Scope
from mlebench_hub.report.seeds import Rule
from mlebench_hub.report.summary import summarise
from mlebench_hub.runner.groups.group import is_group, open_group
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
    groups = _Groups(data_dir, task_dirs)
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
    groups = _Groups(data_dir, task_dirs)
    first, second = (groups.read(as_paths(side)) for side in (a, b))
    scope = Scope(groups.catalog, first, second)
    return compare(first, second, scope, scope.subsets(as_names(tasks), as_names(subsets)), rule)


def write_page(folder: Path, data_dir: PathLike | None = None, task_dirs: Paths = ()) -> Path:
    """Grade a run group if need be, and write its `report.html`, about the tasks that it ran."""
    from mlebench_hub.runner.groups.grading import group_data_dir

    group, root = open_group(folder), group_data_dir(folder, data_dir)
    groups = _Groups(root, task_dirs)
    reading = groups.read([folder])
    scope = Scope(groups.catalog, reading)
    chosen = scope.subsets_within(run.task for run in group.runs())
    report = summarise(reading, scope, chosen, Rule(pad_missing=True, max_seeds=None), root)
    write_atomically(group.html_report, report.render("html").encode())
    return group.html_report


class _Groups:
    """The run groups that a report comes upon. Each brings the custom tasks that it ran."""

    def __init__(self, data_dir: PathLike | None, task_dirs: Paths) -> None:
        self._data_dir = data_dir
        self._given = as_paths(task_dirs)
        self._recorded: list[Path] = []

    @property
    def catalog(self) -> Catalog:
        return Catalog(self._given or self._recorded)

    def read(self, paths: list[Path]) -> Reading:
        """Gradings and audits that were saved earlier may quote a secret."""
        from mlebench_hub.runner.groups.known_secrets import blanker_for

        reading = read_reports(paths, self.grading)
        places = [*reading.files, *(run.submission_path for run in reading.runs)]
        reading.runs = blanker_for(places).record(reading.runs)
        return reading

    def grading(self, folder: Path) -> Path | None:
        if not is_group(folder):
            return None
        group = open_group(folder)
        if not any(run.folder.is_dir() or group.grading_reports for run in group.runs()):
            return None  # only gradings were kept, under the group's name
        from mlebench_hub.runner.groups.grading import current_grading, group_task_dirs

        self._recorded += group_task_dirs(folder)
        return current_grading(folder, self._data_dir, self._given)


def _rule(pad_missing: bool, max_seeds: int | None) -> Rule:
    if max_seeds is not None and max_seeds < 1:
        raise UsageError(f"A report cannot rest on {max_seeds} seeds.", hint="Allow at least one.")
    return Rule(pad_missing, max_seeds)
