"""Grading a file, a list or a run group that a user names, without revealing a run's secrets.

The modules for run groups are slow to import, so they are imported only when they are needed.
"""

from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.editions import edition_or_default
from mlebench_hub.catalog.lookup import Paths
from mlebench_hub.graders.batch import grade_list
from mlebench_hub.graders.judge import Judge
from mlebench_hub.graders.records import Grade, GradingReport
from mlebench_hub.settings import PathLike


def grade_file(
    file: Path, task: Task, data_dir: Path, edition: str | None, *, only_result: bool = False
) -> Grade:
    judge = Judge(task, data_dir, edition_or_default(edition), only_result=only_result)
    return _without_secrets([judge.grade(file)])[0]


def grade_list_or_group(
    path: Path, data_dir: PathLike | None, task_dirs: Paths, edition: str | None
) -> GradingReport:
    if path.is_dir() or path.name == "metadata.json":
        from mlebench_hub.groups.folder import open_group
        from mlebench_hub.groups.grading import grade_group

        return grade_group(open_group(path), data_dir, task_dirs, edition)
    catalog, labels = Catalog(task_dirs), settings.data_dir(data_dir)
    report = grade_list(path, catalog, labels, edition_or_default(edition))
    grades = _without_secrets(report.competition_reports)
    return report.model_copy(update={"competition_reports": grades})


def _without_secrets(grades: list[Grade]) -> list[Grade]:
    """An error message may quote a secret that an agent wrote into its submission."""
    if not any(g.error or g.reference_error or g.repaired_error or g.note for g in grades):
        return grades
    from mlebench_hub.groups.known_secrets import blanker_for

    return blanker_for(grade.submission_path for grade in grades).record(grades)
