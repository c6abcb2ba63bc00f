"""Keeping each distinct, complete submission of a run, while its agent goes on writing."""

import hashlib
import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mlebench_hub.common.files import BLOCK
from mlebench_hub.errors import explain
from mlebench_hub.groups.agent_files import open_agent_file
from mlebench_hub.groups.folder import SUBMISSION, RunFolder
from mlebench_hub.groups.records import KeptSubmission

MAX_SNAPSHOTS = 100
MAX_BYTES = 2 << 30
MAX_UNSTABLE_POLLS = 4  # a file that is rewritten without a pause is tried all the same
log = logging.getLogger(__name__)

POLL_SECONDS = 0.25


class FileVersion(NamedTuple):
    """Changes with any write, and when another file takes the name."""

    inode: int
    size: int
    changed: int

    @classmethod
    def of(cls, descriptor: int) -> "FileVersion":
        status = os.fstat(descriptor)
        return cls(status.st_ino, status.st_size, status.st_ctime_ns)


@dataclass(frozen=True)
class SubmissionCopy:
    path: Path
    version: FileVersion
    digest: str
    line_ends: int
    is_torn: bool  # the agent wrote to it while it was copied


@dataclass(frozen=True)
class CompletenessCheck:
    """What a task's submission looks like, as far as needed to tell one that is half written."""

    line_ends: int  # of the sample submission
    max_bytes: int
    validate: Callable[[Path], str | None]

    def is_met_by(self, copy: SubmissionCopy) -> bool:
        if copy.is_torn or not copy.version.size:
            return False
        return copy.line_ends >= self.line_ends or self.validate(copy.path) is None


class Snapshots:
    def __init__(self, run: RunFolder, completeness: CompletenessCheck) -> None:
        self.kept: list[KeptSubmission] = []
        self.completeness = completeness
        self._run = run
        self._started = time.monotonic()
        self._seen: FileVersion | None = None
        self._seen_at = 0.0
        self._changes = 0
        self._handled: FileVersion | None = None
        run.snapshots.mkdir(exist_ok=True)

    def start_clock(self) -> None:
        self._started = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def age_of(self, version: FileVersion) -> float:
        """For how long the file is known to have been like that."""
        return self.elapsed - self._seen_at if version == self._seen else 0.0

    def poll(self) -> bool:
        """Keep the file once it is the same at two polls in a row. Returns whether it was kept."""
        version = self.current_version()
        if version != self._seen:
            self._seen, self._seen_at = version, self.elapsed
            self._changes += 1
            if self._changes < MAX_UNSTABLE_POLLS:
                return False
        self._changes = 0
        if version is None or version == self._handled:
            return False
        self._handled = version
        copy = self.copy("looking")
        try:
            return bool(copy and self.keep(copy, self._seen_at))
        finally:
            self.discard("looking")

    def current_version(self) -> FileVersion | None:
        try:
            with open_agent_file(self._run.folder, SUBMISSION) as file:
                return FileVersion.of(file.fileno())
        except OSError:
            return None

    def copy(self, name: str) -> SubmissionCopy | None:
        """The file as it is now, out of the agent's reach. None if there is none, or it is huge."""
        try:
            source = open_agent_file(self._run.folder, SUBMISSION)
        except OSError:
            return None
        path, digest, line_ends = self._draft(name), hashlib.sha256(), 0
        with source:
            version = FileVersion.of(source.fileno())
            if version.size > self.completeness.max_bytes:
                return None
            with path.open("wb") as target:
                for start in range(0, version.size, BLOCK):
                    block = source.read(min(BLOCK, version.size - start))
                    digest.update(block)
                    line_ends += block.count(b"\n")
                    target.write(block)
            is_torn = FileVersion.of(source.fileno()) != version
        return SubmissionCopy(path, version, digest.hexdigest(), line_ends, is_torn)

    def keep(self, copy: SubmissionCopy, elapsed: float, is_final: bool = False) -> bool:
        """Add a copy, unless it repeats the last or is half written. A final one always counts."""
        name = f"{copy.digest[:16]}.csv"
        if self.kept and self.kept[-1].file == name:
            return False
        if not is_final and not self.completeness.is_met_by(copy):
            return False
        copy.path.replace(self._run.snapshots / name)
        self.kept = [*self.kept, KeptSubmission(elapsed_seconds=round(elapsed, 1), file=name)]
        self._thin_out()
        return True

    def discard(self, name: str) -> None:
        self._draft(name).unlink(missing_ok=True)

    def _draft(self, name: str) -> Path:
        return self._run.snapshots / f".{name}.csv"

    def _thin_out(self) -> None:
        """Past a bound, drop the one that stood for the shortest time. The first and last stay."""
        while len(self.kept) > 2 and (len(self.kept) > MAX_SNAPSHOTS or self._size() > MAX_BYTES):
            times = [kept.elapsed_seconds for kept in self.kept]
            shortest = min(range(1, len(times) - 1), key=lambda at: times[at + 1] - times[at])
            dropped = self.kept[shortest].file
            self.kept = self.kept[:shortest] + self.kept[shortest + 1 :]
            if all(kept.file != dropped for kept in self.kept):
                (self._run.snapshots / dropped).unlink()

    def _size(self) -> int:
        names = {kept.file for kept in self.kept}
        return sum((self._run.snapshots / name).stat().st_size for name in names)


class Watcher(threading.Thread):
    def __init__(self, snapshots: Snapshots, on_new: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self.done = threading.Event()
        self._snapshots = snapshots
        self._on_new = on_new

    def start(self) -> None:
        self._snapshots.start_clock()
        super().start()

    def run(self) -> None:
        pause = POLL_SECONDS
        while not self.done.wait(pause):
            began = time.monotonic()
            try:
                if self._snapshots.poll():
                    self._on_new()
            except (OSError, MemoryError) as error:
                log.warning("A snapshot was not kept. %s", explain(error))
            pause = max(POLL_SECONDS, 5 * (time.monotonic() - began))  # the disk is the agent's

    def finish(self) -> None:
        if self.is_alive():
            self.join()
