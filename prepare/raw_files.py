"""The raw data that a task's folder may hold: `raw/`, a whole zip, or a partial download."""

import zipfile
from contextlib import suppress
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import has_files, write_atomically
from mlebench_hub.common.permissions import is_open_to_group_only, make_shared_folder
from mlebench_hub.datadir.layout import TaskDir


class ZipFiles:
    """A download has the zip's final name only once it is whole and checked."""

    def __init__(self, folder: TaskDir) -> None:
        self.whole = folder.zip
        self.partial = Path(f"{self.whole}.partial")
        self.marker = Path(f"{self.whole}.partial.json")
        self.mismatched = Path(f"{self.whole}.mismatched")  # whole, but not with the published MD5
        self._marker_of_cli = Path(f"{self.whole}.kaggle-partial")
        self._receipt = folder.data_dir / ".downloads" / folder.task_id

    def has_whole(self) -> bool:
        return self.whole.is_file() and not self._has_partial_of_cli()

    def bytes_received(self) -> int:
        paths = [self.partial, self.whole] if self._has_partial_of_cli() else [self.partial]
        return max((path.stat().st_size for path in paths if path.exists()), default=0)

    def adopt_partial_of_kaggle_cli(self) -> None:
        """Resume from where the `kaggle` command stopped, unless our own download got further."""
        if self._has_partial_of_cli():
            if self.whole.stat().st_size == self.bytes_received():
                self.discard_partial()
                self.marker.write_bytes(self._marker_of_cli.read_bytes())
                self.whole.chmod(0o600)
                self.whole.rename(self.partial)
            self.whole.unlink(missing_ok=True)
        self._marker_of_cli.unlink(missing_ok=True)

    def is_downloaded(self) -> bool:
        """Whether the zip is the very file that we downloaded, and not one of the user's."""
        with suppress(OSError):
            return self._receipt.read_bytes() == _identity(self.whole)
        return False

    def delete_download(self) -> None:
        self.whole.unlink()
        with suppress(OSError):  # it is another user's, or other zips have receipts too
            self._receipt.unlink()
            self._receipt.parent.rmdir()

    def rename_partial(self, target: Path) -> None:
        if target == self.whole:
            with suppress(OSError):  # without a receipt, the zip counts as the user's
                make_shared_folder(self._receipt.parent)
                write_atomically(self._receipt, _identity(self.partial))
        self.partial.replace(target)
        self.marker.unlink(missing_ok=True)

    def discard_partial(self) -> None:
        self.partial.unlink(missing_ok=True)
        self.marker.unlink(missing_ok=True)

    def _has_partial_of_cli(self) -> bool:
        # Its partial file has the final name. The marker alone proves nothing, as it stays
        # when someone copies a whole zip over that file.
        is_marked = self._marker_of_cli.exists() and self.whole.is_file()
        return is_marked and not zipfile.is_zipfile(self.whole)


def _identity(path: Path) -> bytes:
    status = path.lstat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}\n".encode()


def make_raw_data_private(folder: TaskDir) -> None:
    """It holds every label, so files put there by hand get the permissions of `private/`."""
    files, labels = ZipFiles(folder), folder.prepared.side("private")
    for path in (files.whole, files.mismatched, folder.raw):
        with suppress(OSError):  # it is absent, or another user's
            if path.is_symlink():
                continue
            status = path.stat()
            is_opened = is_open_to_group_only(labels) and labels.stat().st_gid == status.st_gid
            if status.st_mode & (closed := 0o007 if is_opened else 0o077):
                path.chmod(status.st_mode & ~closed)


def find_raw(task: Task, folder: TaskDir, verify: bool) -> Path | None:
    """The raw data that is on disk already."""
    files = ZipFiles(folder)
    if has_files(folder.raw):
        return folder.raw
    if files.has_whole():
        return files.whole
    if not verify and files.mismatched.is_file():
        return files.mismatched
    if task.custom and task.custom.folder and has_files(task.custom.folder / "raw"):
        return task.custom.folder / "raw"
    if task.fork:
        # Where the fork keeps it. Without any, its prepare.py may fetch or make its own.
        theirs = TaskDir(folder.data_dir, task.fork.fork_id).raw
        return theirs if has_files(theirs) else task.fork.folder
    return None
