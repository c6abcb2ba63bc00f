"""Grading. It needs only `private/`, and no network."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_hub import settings
from mlebench_hub.catalog.lookup import Paths
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.errors import UsageError
from mlebench_hub.graders.records import Grade, GradingReport, Verdict
from mlebench_hub.groups.submissions import grade_file, grade_list_or_group
from mlebench_hub.settings import PathLike

if TYPE_CHECKING:
    import pandas as pd


def grade_submission(
    file: "PathLike | pd.DataFrame",
    task: str,
    *,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
    resamples: int | None = None,
) -> Grade:
    """Score one submission.

    Args:
        file: The submission's CSV file, or a DataFrame, which counts as the file that its
            `to_csv(index=False)` writes.
        task: The task's id, such as "spaceship-titanic".
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        task_dirs: Folders of custom tasks, besides those in MLEBENCH_HUB_TASK_DIR.
        edition: Whose grader scores, "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION, then to
            "fixed". "v1" gives the scores of the published benchmark.
        resamples: How often to resample the test set, from 1 to 100,000. This fills in
            `score_interval`, `medal_share` and `chance_medal_rate`, and changes no score.

    Returns:
        The score and the medal. An invalid or missing file does not raise; check `grade.error`.

    Raises:
        MLEBenchHubError: The task or the edition is unknown, or the labels are missing, changed
            or of an edition that "v1" cannot score.
        OSError: The file exists but cannot be read.
    """
    found = open_catalog(task_dirs, data_dir).get(task)
    with _as_file(file) as path:
        grade = grade_file(path, found, settings.data_dir(data_dir), edition, resamples=resamples)
    if not isinstance(file, str | os.PathLike):
        return grade.model_copy(update={"submission_path": None})
    return grade


def grade_submissions(
    submissions: PathLike,
    *,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
    resamples: int | None = None,
) -> GradingReport:
    """Score each submission in a list, or each run of a run group.

    Args:
        submissions: A run group's folder, ours or the reference's, or a JSON Lines file. Each line
            has `competition_id` and `submission_path`, and may have `seed` and `attempt`.
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        task_dirs: Folders of custom tasks, besides those in MLEBENCH_HUB_TASK_DIR.
        edition: Whose grader scores, "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION, then to
            "fixed". "v1" gives the scores of the published benchmark. For a run group of
            ours, this and the two options above default to those that it was run with.
        resamples: How often to resample the test set, from 1 to 100,000. This fills in
            `score_interval`, `medal_share` and `chance_medal_rate`, and changes no score.

    Returns:
        The grades, which `save` writes to a folder. A line or a run that cannot be graded does not
        raise; check `report.not_graded`.

    Raises:
        MLEBenchHubError: The list or the group cannot be read or is empty, or an option is wrong.
    """
    return grade_list_or_group(
        Path(submissions).expanduser(), data_dir, task_dirs, edition, resamples
    )


def validate_submission(
    file: "PathLike | pd.DataFrame",
    task: str,
    *,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
) -> Verdict:
    """Say whether a submission would be scored, without showing the score. It needs the labels.

    Args:
        file: The submission's CSV file, or a DataFrame, which counts as the file that its
            `to_csv(index=False)` writes.
        task: The task's id, such as "spaceship-titanic".
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        task_dirs: Folders of custom tasks, besides those in MLEBENCH_HUB_TASK_DIR.
        edition: Whose grader scores, "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION, then to
            "fixed". "v1" gives the scores of the published benchmark.

    Returns:
        The verdict. An invalid or missing file does not raise; check `verdict.valid`.

    Raises:
        MLEBenchHubError: The task or the edition is unknown, or the labels are missing, changed
            or of an edition that "v1" cannot score.
        OSError: The file exists but cannot be read.
    """
    found, labels = open_catalog(task_dirs, data_dir).get(task), settings.data_dir(data_dir)
    with _as_file(file) as path:
        grade = grade_file(path, found, labels, edition, only_result=True)
    return Verdict(competition_id=found.id, valid=grade.valid_submission, error=grade.error)


@contextmanager
def _as_file(submission: "PathLike | pd.DataFrame") -> Iterator[Path]:
    """A table is really written, since a verdict depends on how the cells are read back."""
    if isinstance(submission, str | os.PathLike):
        yield Path(submission).expanduser()
        return
    import pandas as pd  # a plain file is graded without it

    if not isinstance(submission, pd.DataFrame):
        raise UsageError(
            f"A submission must be a path or a DataFrame, not a {type(submission).__name__}.",
            hint="`make_submission` turns predictions into a DataFrame.",
        )
    with tempfile.TemporaryDirectory(prefix="mlebench-hub-submission-") as folder:
        path = Path(folder, "submission.csv")
        # Text that is not valid Unicode is then refused like any file that is not UTF-8.
        with path.open("w", encoding="utf-8", errors="surrogatepass", newline="") as stream:
            submission.to_csv(stream, index=False)
        yield path
