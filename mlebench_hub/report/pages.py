"""Writing a run group's own HTML report."""

import logging
from pathlib import Path

from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.lookup import Paths, as_paths
from mlebench_hub.common.files import write_atomically
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.groups.folder import RunGroup, is_group, open_group
from mlebench_hub.report.analysis.scope import Scope
from mlebench_hub.report.analysis.seeds import SeedPolicy
from mlebench_hub.report.analysis.summary import summarise
from mlebench_hub.report.inputs.reading import LoadedRuns, read_reports
from mlebench_hub.settings import PathLike

log = logging.getLogger(__name__)


def update_page(group: RunGroup) -> None:
    """Write the page if any run has a result. A failure here must not hide how the runs ended."""
    if any(record.has_result for record in group.records()):
        try:
            write_page(group.folder)
        except MLEBenchHubError as error:
            log.error("The group has no new report. %s", error)


def write_page(folder: Path, data_dir: PathLike | None = None, task_dirs: Paths = ()) -> Path:
    """Grade a run group if need be, and write its `report.html`, about the tasks that it ran."""
    from mlebench_hub.groups.grading import group_data_dir

    group, root = open_group(folder), group_data_dir(folder, data_dir)
    groups = Groups(root, task_dirs)
    reading = groups.read([folder])
    scope = Scope(groups.catalog, reading)
    chosen = scope.subsets_within(run.task for run in group.runs())
    report = summarise(reading, scope, chosen, SeedPolicy(pad_missing=True, max_seeds=None), root)
    write_atomically(group.html_report, report.render("html").encode())
    return group.html_report


class Groups:
    """The run groups that a report comes upon. Each brings the custom tasks that it ran."""

    def __init__(self, data_dir: PathLike | None, task_dirs: Paths) -> None:
        self._data_dir = data_dir
        self._given = as_paths(task_dirs)
        self._recorded: list[Path] = []

    @property
    def catalog(self) -> Catalog:
        return Catalog(self._given or self._recorded)

    def read(self, paths: list[Path]) -> LoadedRuns:
        """Gradings and audits that were saved earlier may quote a secret."""
        from mlebench_hub.groups.known_secrets import blanker_for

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
        from mlebench_hub.groups.grading import current_grading, group_task_dirs

        self._recorded += group_task_dirs(folder)
        return current_grading(folder, self._data_dir, self._given)
