"""Where a task's raw data comes from: a `raw/` folder, the zip on disk, or Kaggle."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_hub import settings
from mlebench_hub.catalog import Task
from mlebench_hub.common import progress
from mlebench_hub.common.files import digest_of, has_files
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.common.wording import pluralize
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.staging import require_lock
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.prepare.planning import Form, SpaceEstimate
from mlebench_hub.prepare.raw_files import ZipFiles, find_raw
from mlebench_hub.prepare.storage import Storage, open_storage
from mlebench_hub.prepare.unpacking import space_to_unpack, unpack_zip

if TYPE_CHECKING:
    from mlebench_hub.prepare.kaggle_client import Kaggle

log = logging.getLogger(__name__)


@dataclass
class RawData:
    """Finds the raw data for one batch. Kaggle's client is imported only for a download."""

    verify: bool
    keep_raw: bool
    form: Form = "tree"
    _plans: dict[tuple[Path, int], SpaceEstimate] = field(default_factory=dict)
    _last_opened: dict[tuple[Path, int], Storage] = field(default_factory=dict)

    def plan(self, task: Task, folder: TaskDir) -> SpaceEstimate:
        """Estimate the space from the names and sizes of the files, without reading them."""
        if location := find_raw(task, folder, self.verify):
            key = (location, location.stat().st_mtime_ns)
            if key not in self._plans:  # a zip of millions of files takes seconds
                self._last_opened = {}  # only one index is in memory at a time
                storage = self._last_opened[key] = open_storage(location, str(location))
                self._plans[key] = SpaceEstimate.from_raw(task, location, self.keep_raw, storage)
            return self._plans[key].in_form(self.form, self.keep_raw)
        if task.custom:
            raise DataError(
                "This custom task has no raw data.",
                hint=f"Put its files in {task.custom.require_folder() / 'raw'} or {folder.raw}, "
                f"or a zip of them at {folder.zip}.",
            )
        estimate = SpaceEstimate.from_catalog(task, folder, self.keep_raw)
        return estimate.in_form(self.form, self.keep_raw)

    def obtain(self, task: Task, folder: TaskDir) -> Path:
        """Find or download the raw data, and check both its MD5 and the free disk space."""
        plan = self.plan(task, folder)
        location = plan.location or self._download(task, folder, plan)
        self.plan(task, folder).check(task, folder)
        is_unchecked = self.verify and plan.location == folder.zip
        if is_unchecked and (mismatch := _zip_mismatch(task, location)):
            raise DataError(
                f"{location} {mismatch}.",
                hint="Move it away to have it downloaded again, or accept it with "
                "--skip-verification.",
            )
        return location

    def open(self, location: Path) -> Storage:
        """The index that the plan has just read, if it is still in memory."""
        storage = self._last_opened.get((location, location.stat().st_mtime_ns))
        self._last_opened = {}
        return storage if storage and location.is_file() else open_storage(location, str(location))

    def with_unaccepted_rules(self, tasks: Sequence[Task]) -> list[Task]:
        """Ask Kaggle which tasks' rules are not accepted yet, and list them in one warning."""
        if len(tasks) < 2 or settings.is_offline():
            return []
        from mlebench_hub.prepare.kaggle_errors import RulesNotAccepted, rules_link

        unaccepted = []
        with progress.bar("Asking Kaggle about the rules"):
            for task in tasks:
                with suppress(RepoError):  # other errors are reported when the task is prepared
                    try:
                        self._kaggle.with_retries(partial(self._kaggle.link_to_zip, task))
                    except RulesNotAccepted:
                        unaccepted.append(task)
        if unaccepted:
            log.warning(
                "Accept the rules of %s on Kaggle. These go last, so you can do it meanwhile:%s",
                pluralize(len(unaccepted), "task"),
                "".join(f"\n  {rules_link(task)}" for task in unaccepted),
            )
        return unaccepted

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

        if not all(
            os.access(path, os.W_OK) for path in (files.partial, files.marker) if path.exists()
        ):
            files.discard_partial()  # another user began it

        def make_room(size: int) -> None:
            files.mismatched.unlink(missing_ok=True)
            require_space(folder.root, Space(size), f"Downloading {task.id}")
            replace(plan, download=size).check(task, folder)

        downloaded = ZipDownload(self._kaggle, task, folder, make_room).run()
        mismatch = _zip_mismatch(task, downloaded) if self.verify else None
        require_lock(folder)
        files.rename_partial(files.mismatched if mismatch else files.whole)
        if mismatch:
            raise DataError(
                f"The download, kept as {files.mismatched}, {mismatch}.",
                hint="Run the command again to download it again. If Kaggle has changed the zip, "
                "--skip-verification uses this one.",
            )
        return files.whole


def unpack_to_raw(members: Storage, folder: TaskDir, scratch: Path) -> None:
    """Unpack the whole zip to `raw/`, as the reference can. No recipe needs it."""
    require_space(folder.root, space_to_unpack(members), "--keep-raw")
    unpacked = scratch / "raw"
    unpacked.mkdir(0o700)  # it has every label
    unpack_zip(members, unpacked, 0o600, folder.zip.name)
    require_lock(folder)
    if has_files(folder.raw):  # the user has filled it meanwhile
        return
    if folder.raw.exists():
        folder.raw.rename(scratch / "raw-without-files")
    unpacked.rename(folder.raw)


def _zip_mismatch(task: Task, path: Path) -> str | None:
    """How the zip differs from the published one, as the end of a sentence; None if it does not."""
    wanted = task.published.zip_md5
    if wanted is None:
        return None
    with progress.bar(f"Checking {path.name}", path.stat().st_size) as advance:
        found = digest_of(path, "md5", advance)
    return None if found == wanted else f"has the MD5 {found}, but the published one is {wanted}"
