"""Where a task's raw data comes from: a `raw/` folder, the zip on disk, or Kaggle."""

import logging
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_hub import settings
from mlebench_hub.catalog import Task
from mlebench_hub.common import progress
from mlebench_hub.common.files import has_files, write_blocks
from mlebench_hub.common.parallel import for_each_file
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.common.wording import pluralize
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.staging import require_lock
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.prepare.checksums import zip_mismatch
from mlebench_hub.prepare.planning import SpaceEstimate
from mlebench_hub.prepare.raw_files import ZipFiles, find_raw
from mlebench_hub.prepare.source import File, Source

if TYPE_CHECKING:
    from mlebench_hub.prepare.kaggle_client import Kaggle

log = logging.getLogger(__name__)


class RawData:
    """Serves one batch. Nothing of Kaggle's is imported until a zip must be downloaded."""

    def __init__(self, *, verify: bool, keep_raw: bool) -> None:
        self._verify = verify
        self._keep_raw = keep_raw
        self._plans: dict[tuple[Path, int], SpaceEstimate] = {}

    def plan(self, task: Task, folder: TaskDir) -> SpaceEstimate:
        """Reads names and sizes on disk, and nothing else."""
        if location := find_raw(task, folder, self._verify):
            key = (location, location.stat().st_mtime_ns)
            if key not in self._plans:  # a zip of millions of files takes seconds
                self._plans[key] = SpaceEstimate.from_raw(task, location, self._keep_raw)
            return self._plans[key]
        if task.custom:
            raise DataError(
                "This custom task has no raw data.",
                hint=f"Put its files in {task.custom.folder / 'raw'} or {folder.raw}, "
                f"or a zip of them at {folder.zip}.",
            )
        return SpaceEstimate.from_catalog(task, folder, self._keep_raw)

    def obtain(self, task: Task, folder: TaskDir) -> Path:
        """The raw data, checked, and with room to prepare it as far as can be told."""
        plan = self.plan(task, folder)
        location = plan.location or self._download(task, folder, plan)
        self.plan(task, folder).check(task, folder)
        is_unchecked = self._verify and plan.location == folder.zip
        if is_unchecked and (mismatch := zip_mismatch(task, location)):
            raise DataError(
                f"{location} {mismatch}.",
                hint="Move it away to have it downloaded again, or accept it with "
                "--skip-verification.",
            )
        return location

    def lacking_consent(self, tasks: Sequence[Task]) -> list[Task]:
        """Ask Kaggle whose rules are still to be accepted, and list them all in one warning."""
        if len(tasks) < 2 or settings.is_offline():
            return []
        from mlebench_hub.prepare.kaggle_errors import RulesNotAccepted, rules_link

        lacking = []
        with progress.bar("Asking Kaggle about the rules"):
            for task in tasks:
                with suppress(RepoError):  # any other fault is told at the task's own turn
                    try:
                        self._kaggle.with_retries(partial(self._kaggle.link_to_zip, task))
                    except RulesNotAccepted:
                        lacking.append(task)
        if lacking:
            log.warning(
                "Accept the rules of %s on Kaggle. These go last, so you can do it meanwhile:%s",
                pluralize(len(lacking), "task"),
                "".join(f"\n  {rules_link(task)}" for task in lacking),
            )
        return lacking

    @cached_property
    def _kaggle(self) -> "Kaggle":
        from mlebench_hub.prepare.kaggle_client import Kaggle

        return Kaggle()

    def _download(self, task: Task, folder: TaskDir, plan: SpaceEstimate) -> Path:
        files = ZipFiles(folder)
        if settings.is_offline():
            state = "only partly downloaded" if files.bytes_received() else "not on disk"
            raise RepoError(
                f"The zip from Kaggle is {state}, and MLEBENCH_HUB_OFFLINE is set.",
                hint=f"Unset it, or put the whole zip at {folder.zip}.",
            )
        from mlebench_hub.prepare.zip_download import ZipDownload

        def make_room(size: int) -> None:
            files.mismatched.unlink(missing_ok=True)
            require_space(folder.root, Space(size), f"Downloading {task.id}")
            replace(plan, download=size).check(task, folder)

        downloaded = ZipDownload(self._kaggle, task, folder, make_room).run()
        mismatch = zip_mismatch(task, downloaded) if self._verify else None
        require_lock(folder)
        files.rename_partial(files.mismatched if mismatch else files.whole)
        if mismatch:
            raise DataError(
                f"The download, kept as {files.mismatched}, {mismatch}.",
                hint="Run the command again to download it afresh. If Kaggle has changed the zip, "
                "--skip-verification uses this one.",
            )
        return files.whole


def keep_raw(raw: Source, folder: TaskDir, scratch: Path) -> None:
    """Unpack the whole zip to `raw/`. No recipe needs that, but the reference can leave it."""
    files = list(raw.tree().values())
    needed = Space(sum(file.size for file in files), len(files))
    require_space(folder.root, needed, "--keep-raw")
    unpacked = scratch / "raw"
    unpacked.mkdir(0o700)  # it has every label

    def unpack(file: File) -> int:
        return write_blocks(f"{unpacked}/{file.path}", file.blocks(), 0o600)[0]

    with (
        progress.bar(f"Unpacking {folder.zip.name}", needed.size) as advance,
        closing(for_each_file(unpack, files, lambda file: file.size)) as sizes,
    ):
        for size in sizes:
            advance(size)
    require_lock(folder)
    if has_files(folder.raw):  # the user has filled it meanwhile
        return
    if folder.raw.exists():
        folder.raw.rename(scratch / "raw-without-files")
    unpacked.rename(folder.raw)
