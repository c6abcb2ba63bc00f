"""Auditing all runs of a group or of a list, and saving the findings."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.audit.auditor import TaskAuditor
from mlebench_hub.audit.options import AuditOptions
from mlebench_hub.audit.targets import AuditTarget, runs_of_group, runs_of_list
from mlebench_hub.catalog import Catalog
from mlebench_hub.common import progress
from mlebench_hub.common.files import write_atomically
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.groups.folder import METADATA, open_group
from mlebench_hub.groups.grading import group_data_dir, group_task_dirs
from mlebench_hub.groups.known_secrets import blanker_for
from mlebench_hub.report.findings import AUDIT_FILE, Audit, AuditedRun
from mlebench_hub.report.inputs.flagging import submission_key
from mlebench_hub.report.pages import write_page

log = logging.getLogger(__name__)


def run_audit(
    path: Path,
    tasks: list[str],
    subsets: list[str],
    options: AuditOptions,
    output_dir: Path | None,
    data_dir: settings.PathLike | None,
    task_dirs: list[Path],
) -> Audit:
    errors: list[str] = []
    group = open_group(path) if path.is_dir() or path.name == METADATA else None
    targets = list(runs_of_group(group, errors) if group else runs_of_list(path, errors))
    labels = group_data_dir(group.folder, data_dir) if group else settings.data_dir(data_dir)
    catalog = open_catalog([*task_dirs, *(group_task_dirs(group.folder) if group else ())], labels)
    if not (by_task := _by_task(targets, catalog, tasks, subsets)):
        hint = "Check the path, --task and --subset."
        raise UsageError(f"{path} has no run to audit.", hint=hint)

    folder = output_dir or (group.folder if group else path.parent)
    blanker = blanker_for(file for target in targets for file in (*target.code, *target.logs))
    earlier = blanker.record(_earlier_findings(folder))
    chat, fetch_errors = None, {}
    if options.model:
        from mlebench_hub.audit.chat import Chat

        chat = Chat(options.model, options.base_url, cache=folder / ".audit-cache")
    if options.notebooks and options.fetch_notebooks:
        from mlebench_hub.audit.notebooks import fetch_notebooks

        on_kaggle = [task for task in catalog.tasks if task.id in by_task and not task.custom]
        fetch_errors = fetch_notebooks(on_kaggle, options.notebooks, options.notebook_count)
        errors += fetch_errors.values()

    audited: dict[int, AuditedRun] = {}
    for task, numbered in by_task.items():
        fetch_error = fetch_errors.get(task)
        auditor = TaskAuditor(task, options, catalog, labels, blanker, chat, fetch_error, errors)
        with progress.bar(f"Auditing {task}"):
            audited |= {number: auditor.audit(target) for number, target in numbered.items()}
    runs = [audited[number] for number in sorted(audited)]
    audit = blanker.record(Audit(runs=runs, errors=list(dict.fromkeys(errors))))
    _save_findings(audit, earlier, folder)
    if group and folder.resolve() == group.folder.resolve():
        try:
            log.info("Wrote %s", write_page(group.folder, data_dir, task_dirs))
        except MLEBenchHubError as error:
            log.warning("The group's HTML report was not written. %s", error)
    return audit


def _by_task(
    targets: list[AuditTarget], catalog: Catalog, tasks: list[str], subsets: list[str]
) -> dict[str, dict[int, AuditTarget]]:
    """The runs of the chosen tasks, each under its position in the group or the list."""
    chosen = catalog.select(tasks, subsets) if tasks or subsets else []
    ids = {task.id.lower(): task.id for task in chosen or catalog.tasks}
    by_task: defaultdict[str, dict[int, AuditTarget]] = defaultdict(dict)
    for number, target in enumerate(targets):
        if not chosen or target.task.lower() in ids:
            by_task[ids.get(target.task.lower(), target.task)][number] = target
    return by_task


def _earlier_findings(folder: Path) -> list[AuditedRun]:
    """Read the saved findings. If the folder is read-only, fail now and not after the audit."""
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise UsageError(f"{folder} cannot be written to.", hint="Choose another --output-dir.")
    path = folder / AUDIT_FILE
    # `audit --json > audit.json` has emptied it by now.
    return Audit.read(path).runs if path.exists() and path.stat().st_size else []


def _save_findings(audit: Audit, earlier: Sequence[AuditedRun], folder: Path) -> None:
    redone = {run.run_id or submission_key(run) for run in audit.runs}
    kept = [run for run in earlier if (run.run_id or submission_key(run)) not in redone]
    content = audit.model_copy(update={"runs": kept + audit.runs}).as_bytes()
    write_atomically(folder / AUDIT_FILE, content)
    log.info("Wrote %s", folder / AUDIT_FILE)
