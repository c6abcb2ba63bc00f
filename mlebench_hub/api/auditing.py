"""Auditing finished runs. What it finds are flags for a person, and change no score."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_hub import settings
from mlebench_hub.audit import defaults
from mlebench_hub.audit.auditor import AuditOptions, TaskAuditor
from mlebench_hub.audit.saving import earlier_findings, save_findings
from mlebench_hub.audit.targets import AuditTarget, runs_of_group, runs_of_list
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.lookup import Names, Paths, as_paths
from mlebench_hub.common import progress
from mlebench_hub.errors import MLEBenchHubError, UsageError, explain
from mlebench_hub.groups.folder import METADATA, RunGroup, open_group
from mlebench_hub.groups.grading import group_data_dir, group_task_dirs
from mlebench_hub.groups.known_secrets import blanker_for
from mlebench_hub.report.findings import Audit, AuditedRun
from mlebench_hub.report.pages import write_page
from mlebench_hub.settings import PathLike

if TYPE_CHECKING:
    from mlebench_hub.audit.chat import Chat

log = logging.getLogger(__name__)


def audit_runs(
    runs: PathLike,
    *,
    tasks: Names = (),
    subsets: Names = (),
    notebooks: PathLike | None = None,
    fetch_notebooks: bool = False,
    notebook_count: int = defaults.NOTEBOOK_COUNT,
    threshold: float = defaults.THRESHOLD,
    model: str | None = None,
    base_url: str | None = None,
    piece_size: int = defaults.PIECE_SIZE,
    output_dir: PathLike | None = None,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
) -> Audit:
    """Audit a run group, or a grading list whose lines have `code_path` and `logs_path`.

    Plagiarism is checked against `<notebooks>/<task>/`, and the rules by `model` at `base_url`.
    The findings are also saved as `audit.json` in `output_dir`, which is by default the group or
    the list's folder. Look at the result's `errors`, and at each run's `not_checked`.
    """
    path = Path(runs).expanduser()
    notebooks = Path(notebooks).expanduser() if notebooks else None
    _check_options(notebooks, fetch_notebooks, notebook_count, threshold, piece_size)
    if base_url and not model:
        raise UsageError("--base-url was given without a model.", hint="Name one with --model.")
    errors: list[str] = []
    group = open_group(path) if path.is_dir() or path.name == METADATA else None
    subjects = list(runs_of_group(group, errors) if group else runs_of_list(path, errors))
    catalog = Catalog([*as_paths(task_dirs), *(group_task_dirs(group.folder) if group else ())])
    by_task = _by_task(
        subjects, catalog, catalog.select(tasks, subsets) if tasks or subsets else None
    )
    if not by_task:
        raise UsageError(
            f"{path} has no run to audit.", hint="Check the path, --task and --subset."
        )

    home = group.folder if group else path.parent
    folder = Path(output_dir).expanduser() if output_dir else home
    blanker = blanker_for(path for one in subjects for path in (*one.code, *one.logs))
    earlier = blanker.record(earlier_findings(folder))
    chat = _chat(model, base_url, folder) if model else None
    on_kaggle = [task for task in catalog.tasks if task.id in by_task and not task.custom]
    unfetched = (
        _fetch(on_kaggle, notebooks, notebook_count) if notebooks and fetch_notebooks else {}
    )
    errors += unfetched.values()
    setup = AuditOptions(
        catalog=catalog,
        data_dir=group_data_dir(group.folder, data_dir) if group else settings.data_dir(data_dir),
        notebooks=notebooks,
        threshold=threshold,
        unfetched=unfetched,
        chat=chat,
        piece_size=piece_size,
        blanker=blanker,
    )
    audit = Audit(runs=_audit_all(by_task, setup, errors), errors=list(dict.fromkeys(errors)))
    audit = blanker.record(audit)
    save_findings(audit, earlier, folder)
    if group and folder.resolve() == home.resolve():
        _refresh_page(group, data_dir, task_dirs)
    return audit


def _check_options(
    notebooks: Path | None, fetch: bool, count: int, threshold: float, piece_size: int
) -> None:
    if fetch and not notebooks:
        raise UsageError("--fetch-notebooks has no folder to fill.", hint="Add --notebooks DIR.")
    if notebooks and not fetch and not notebooks.is_dir():
        hint = "Check the path, or add --fetch-notebooks."
        raise UsageError(f"There is no folder {notebooks}.", hint=hint)
    if not 1 <= count <= 100:
        raise UsageError(f"Cannot fetch {count} notebooks a task.", hint="Choose from 1 to 100.")
    if not 0 <= threshold < 1:
        hint = "Give a share from 0 to under 1, such as 0.6 for 60%."
        raise UsageError(f"The threshold {threshold:g} is out of range.", hint=hint)
    if piece_size < 1000:
        raise UsageError(f"Pieces of {piece_size} characters are too short.", hint="Allow 1000.")


def _by_task(
    subjects: Sequence[AuditTarget], catalog: Catalog, chosen: Iterable[Task] | None
) -> dict[str, dict[int, AuditTarget]]:
    spelling = {task.id.lower(): task.id for task in chosen or catalog.tasks}
    by_task: defaultdict[str, dict[int, AuditTarget]] = defaultdict(dict)
    for number, subject in enumerate(subjects):
        if chosen is None or subject.task.lower() in spelling:
            by_task[spelling.get(subject.task.lower(), subject.task)][number] = subject
    return by_task


def _chat(model: str, base_url: str | None, folder: Path) -> "Chat":
    from mlebench_hub.audit.chat import Chat

    return Chat(model, base_url, cache=folder / ".audit-cache")


def _fetch(tasks: Sequence[Task], folder: Path, count: int) -> dict[str, str]:
    from mlebench_hub.audit.notebooks import fetch_notebooks
    from mlebench_hub.prepare.kaggle_client import Kaggle

    kaggle, failures = Kaggle(), {}
    for task in tasks:
        try:
            fetch_notebooks(kaggle, task, folder / task.id, count)
        except Exception as error:
            failures[task.id] = f"Not all notebooks of {task.id} were fetched. {explain(error)}"
    return failures


def _audit_all(
    by_task: Mapping[str, Mapping[int, AuditTarget]], setup: AuditOptions, errors: list[str]
) -> list[AuditedRun]:
    audited: dict[int, AuditedRun] = {}
    for task, subjects in by_task.items():
        auditor = TaskAuditor(task, setup, errors)
        with progress.bar(f"Auditing {task}"):
            audited |= {number: auditor.audit(subject) for number, subject in subjects.items()}
    return [audited[number] for number in sorted(audited)]


def _refresh_page(group: RunGroup, data_dir: PathLike | None, task_dirs: Paths) -> None:
    try:
        log.info("Wrote %s", write_page(group.folder, data_dir, task_dirs))
    except MLEBenchHubError as error:
        log.warning("The group's HTML report was not written. %s", error)
