"""Grading. It needs only `private/`, and no network."""

from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.editions import edition_name
from mlebench_hub.catalog.lookup import Paths
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.graders.batch import grade_list
from mlebench_hub.graders.judge import Judge
from mlebench_hub.graders.records import Grade, GradingReport, Verdict
from mlebench_hub.settings import PathLike


def grade_submission(
    file: PathLike,
    task: str,
    *,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
) -> Grade:
    """Score one CSV file. An invalid one gives a grade whose `error` says why."""
    judge = Judge(
        Catalog(task_dirs).get(task), settings.data_dir(data_dir), _grading_edition(edition)
    )
    return _blanked([judge.grade(Path(file).expanduser())])[0]


def grade_submissions(
    submissions: PathLike,
    *,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
) -> GradingReport:
    """Score each line of a JSON Lines file, or each run of a run group, ours or the reference's.

    A run group of ours is graded in its own edition unless `edition` is given. The report's
    `save` writes it to a folder.
    """
    path = Path(submissions).expanduser()
    if path.is_dir() or path.name == "metadata.json":
        from mlebench_hub.groups.folder import open_group
        from mlebench_hub.groups.grading import grade_group

        return grade_group(open_group(path), data_dir, task_dirs, edition)
    report = grade_list(
        path, Catalog(task_dirs), settings.data_dir(data_dir), _grading_edition(edition)
    )
    return report.model_copy(update={"competition_reports": _blanked(report.competition_reports)})


def validate_submission(
    file: PathLike,
    task: str,
    *,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
) -> Verdict:
    """Say whether a file would be scored, without the score."""
    judge = Judge(
        Catalog(task_dirs).get(task),
        settings.data_dir(data_dir),
        _grading_edition(edition),
        only_result=True,
    )
    [grade] = _blanked([judge.grade(Path(file).expanduser())])
    return Verdict(
        competition_id=grade.competition_id, valid=grade.valid_submission, error=grade.error
    )


def _blanked(grades: list[Grade]) -> list[Grade]:
    """A refusal may quote a secret that an agent wrote into its submission."""
    if not any(
        one.error or one.reference_error or one.repaired_error or one.note for one in grades
    ):
        return grades
    from mlebench_hub.groups.known_secrets import blanker_for

    return blanker_for(one.submission_path for one in grades).record(grades)


def _grading_edition(edition: str | None) -> str:
    return edition_name(edition) or FIXED
