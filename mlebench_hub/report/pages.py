"""Writing a run group's own HTML report, and the pages of its runs."""

import logging
from pathlib import Path

from mlebench_hub.catalog.lookup import Paths, as_paths
from mlebench_hub.common.files import write_atomically
from mlebench_hub.errors import MLEBenchHubError, explain
from mlebench_hub.groups.folder import RunGroup, open_group
from mlebench_hub.groups.grading import group_data_dir
from mlebench_hub.report.analysis.ranking import rank_systems
from mlebench_hub.report.analysis.scope import Scope
from mlebench_hub.report.analysis.seeds import SeedPolicy
from mlebench_hub.report.analysis.systems import split_systems
from mlebench_hub.report.inputs.reading import load_runs
from mlebench_hub.report.output import render_for_file
from mlebench_hub.report.run_pages import update_run_pages
from mlebench_hub.settings import PathLike

log = logging.getLogger(__name__)


def update_page(group: RunGroup) -> None:
    """Write the page if any run has a result. A failure here must not hide how the runs ended."""
    if any(record.has_result for record in group.records()):
        try:
            write_page(group.folder)
        except (MLEBenchHubError, OSError) as error:
            log.error("The group has no new report. %s", explain(error))
    else:
        update_run_pages(group)


def write_page(folder: Path, data_dir: PathLike | None = None, task_dirs: Paths = ()) -> Path:
    """Grade a run group if necessary, and write its `report.html` on the tasks that it ran."""
    group, data_dir = open_group(folder), group_data_dir(folder, data_dir)
    try:
        loaded = load_runs([folder], data_dir, as_paths(task_dirs))
    except MLEBenchHubError:
        update_run_pages(group)  # they say why no run has a grade
        raise
    scope = Scope(loaded)
    subsets = scope.subsets_within(run.task for run in group.runs())
    result = rank_systems(split_systems({"": loaded}), scope, subsets, SeedPolicy(), data_dir)
    report = result if result.differences else result.systems[0]
    write_atomically(group.html_report, render_for_file(report, "html", group.html_report).encode())
    return group.html_report
