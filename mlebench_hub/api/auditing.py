"""Auditing finished runs. The findings are flags for a person to review, and change no score."""

from pathlib import Path

from mlebench_hub.audit.batch import run_audit
from mlebench_hub.audit.options import AuditOptions
from mlebench_hub.catalog.lookup import Names, Paths, as_names, as_paths
from mlebench_hub.report.findings import Audit
from mlebench_hub.settings import PathLike


def audit_runs(
    runs: PathLike,
    *,
    tasks: Names = (),
    subsets: Names = (),
    notebooks: PathLike | None = None,
    fetch_notebooks: bool = False,
    notebook_count: int = AuditOptions.notebook_count,
    threshold: float = AuditOptions.threshold,
    model: str | None = None,
    base_url: str | None = None,
    piece_size: int = AuditOptions.piece_size,
    output_dir: PathLike | None = None,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
) -> Audit:
    """Flag copied code and broken rules in finished runs, and save the findings as `audit.json`.

    Args:
        runs: A run group, or a grading list whose lines also have `code_path` and `logs_path`.
        tasks: Audit only the runs of these task ids. Defaults to all runs.
        subsets: Names of subsets, such as "bio8", whose tasks are added to `tasks`.
        notebooks: A folder with a subfolder of notebooks per task, to check for plagiarism.
        fetch_notebooks: First download each task's most-voted Kaggle notebooks into that folder.
        notebook_count: The number of notebooks to download per task, from 1 to 100.
        threshold: Flag code whose similarity to a notebook, from 0 to 1, is above this.
        model: The language model that checks the rules. The code and the logs are sent to it.
        base_url: The model's OpenAI-compatible address. Defaults to OPENAI_BASE_URL.
        piece_size: The maximum number of characters of code or logs in one request.
        output_dir: Where `audit.json` goes. Defaults to the group, or to the list's folder.
        data_dir: Where the tasks are. Defaults to the group's own, then to MLEBENCH_HUB_DATA_DIR,
            then to the user's cache.
        task_dirs: Folders of custom tasks, besides those that the group used.

    Returns:
        The findings on each run. A bad line, or a download or a request that fails, does not
        raise; check `audit.errors` and each run's `not_checked`.

    Raises:
        MLEBenchHubError: An option is wrong, there is no run to audit, Kaggle's credentials are
            missing, or the findings cannot be saved.
    """
    folder = Path(notebooks).expanduser() if notebooks else None
    options = AuditOptions(
        folder, fetch_notebooks, notebook_count, threshold, model, base_url, piece_size
    )
    path, output = Path(runs).expanduser(), Path(output_dir).expanduser() if output_dir else None
    return run_audit(
        path, as_names(tasks), as_names(subsets), options, output, data_dir, as_paths(task_dirs)
    )
