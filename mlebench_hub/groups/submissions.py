"""Grading a file, a list or a run group that a user names, without revealing a run's secrets.

The modules for run groups are slow to import, so they are imported only when they are needed.
"""

from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.catalog import Task
from mlebench_hub.catalog.editions import edition_or_default
from mlebench_hub.catalog.lookup import Paths
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.errors import UsageError
from mlebench_hub.graders.batch import grade_list
from mlebench_hub.graders.judge import Judge
from mlebench_hub.graders.records import Grade, GradingReport
from mlebench_hub.settings import PathLike

MAX_RESAMPLES = 100_000


def grade_file(
    file: Path,
    task: Task,
    data_dir: Path,
    edition: str | None,
    *,
    only_result: bool = False,
    resamples: int | None = None,
) -> Grade:
    resamples = _checked_resamples(resamples)
    judge = Judge(task, data_dir, edition_or_default(edition), only_result=only_result)
    return _without_secrets([judge.grade(file, resamples=resamples)])[0]


def grade_list_or_group(
    path: Path,
    data_dir: PathLike | None,
    task_dirs: Paths,
    edition: str | None,
    resamples: int | None,
) -> GradingReport:
    resamples = _checked_resamples(resamples)
    if path.is_dir() or path.name == "metadata.json":
        from mlebench_hub.groups.folder import open_group
        from mlebench_hub.groups.grading import grade_group

        return grade_group(open_group(path), data_dir, task_dirs, edition, resamples)
    catalog, labels = open_catalog(task_dirs, data_dir), settings.data_dir(data_dir)
    report = grade_list(path, catalog, labels, edition_or_default(edition), resamples)
    grades = _without_secrets(report.competition_reports)
    return report.model_copy(update={"competition_reports": grades})


def _checked_resamples(given: int | None) -> int | None:
    if given is None:
        return None
    if isinstance(given, bool) or given not in range(1, MAX_RESAMPLES + 1):
        raise UsageError(
            f"The number of resamples must be a whole number from 1 to {MAX_RESAMPLES:,}.",
            hint="1000 is enough for most purposes.",
        )
    return int(given)


def _without_secrets(grades: list[Grade]) -> list[Grade]:
    """An error message may quote a secret that an agent wrote into its submission."""
    if not any(g.error or g.reference_error or g.repaired_error or g.note for g in grades):
        return grades
    from mlebench_hub.groups.known_secrets import blanker_for

    return blanker_for(grade.submission_path for grade in grades).record(grades)
