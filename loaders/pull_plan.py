"""What a dry run of `pull` says: the files, the bytes and the free space."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome
from mlebench_hub.common.space import Space, free_space, low_space_message
from mlebench_hub.common.wording import format_size, pluralize
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.loaders.pull_side import Estimate

log = logging.getLogger(__name__)


def planned(
    task: Task, sides: Sequence[Estimate], folder: TaskDir, warnings: tuple[str, ...]
) -> Outcome:
    amounts = [amount for side in sides for amount in side.amounts]
    downloads = [size for side in sides for size in side.downloads]
    needed, free = sum((side.space for side in sides), Space()), free_space(folder.root)
    files = size = None
    what, need = "an archive that does not state its contents,", "at least"
    if all(amounts):
        known = list(filter(None, amounts))
        files, size = sum(one.files for one in known), sum(one.size for one in known)
        bound = "" if all(one.is_exact for one in known) else "at most "
        what, need = f"{bound}{pluralize(files, 'file')}, {format_size(size)},", "about"
    message = (
        f"Would pull {what} into {folder.prepared.root}, with "
        f"{pluralize(len(downloads), 'download')} of {format_size(sum(downloads))} in all. "
        f"That needs {need} {format_size(needed.on_disk)} of disk space{_of_free(free)}."
    )
    if warning := low_space_message(folder.root, needed, "It"):
        warnings += (f"{warning} The pull would be refused.",)
    return Outcome(
        task.id, "planned", message, warnings, files, size, sum(downloads), needed.on_disk, free
    )


def log_totals(outcomes: Sequence[Outcome], data_dir: Path) -> None:
    plans = [outcome for outcome in outcomes if outcome.status == "planned"]
    if len(plans) < 2:
        return
    files, size = sum(plan.files or 0 for plan in plans), sum(plan.size or 0 for plan in plans)
    log.info(
        "In all, %s would be downloaded, for %s that take %s%s.",
        format_size(sum(plan.download_size or 0 for plan in plans)),
        pluralize(files, "file"),
        format_size(size),
        _of_free(free_space(data_dir)),
    )
    # What a task needs beyond its files is freed before the next one begins.
    kept = [min(plan.size or plan.download_size or 0, plan.needed_space or 0) for plan in plans]
    extra = max((plan.needed_space or 0) - own for plan, own in zip(plans, kept, strict=True))
    if warning := low_space_message(data_dir, Space(sum(kept) + extra, files), "The whole batch"):
        log.warning("%s", warning)


def _of_free(free: int | None) -> str:
    return "" if free is None else f", and {format_size(free)} is free"
