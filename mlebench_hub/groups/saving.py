"""Saving a grading report in a folder, which may be a run group."""

from contextlib import suppress
from pathlib import Path

from mlebench_hub.graders.records import GradingReport


def save_grading(report: GradingReport, folder: Path) -> Path:
    """A run group keeps one report at its top, because the reference's aggregation wants that."""
    path = report.save(folder)
    if list(folder.glob("*_grading_report.json")) == [path]:
        return path
    from mlebench_hub.groups.folder import EARLIER_GRADINGS, RunGroup, is_group  # slow to import

    for earlier in RunGroup(folder).grading_reports if is_group(folder) else ():
        if earlier.parent == folder and earlier.name < path.name:
            with suppress(FileNotFoundError):  # another process has moved it
                (folder / EARLIER_GRADINGS).mkdir(exist_ok=True)
                earlier.rename(folder / EARLIER_GRADINGS / earlier.name)
    return path
