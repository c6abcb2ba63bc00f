"""A run's logs: what its agent printed, and one line for each connection that it asked for."""

import os
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, TypeVar

from mlebench_hub.common.files import BLOCK
from mlebench_hub.common.secrets import Blanker
from mlebench_hub.common.versioned import Versioned
from mlebench_hub.common.wording import pluralize, quote
from mlebench_hub.groups.agent_files import open_agent_file
from mlebench_hub.groups.folder import ATTEMPTS, RunFolder

NETWORK_LOG = "network.jsonl"
MAX_LOG_BYTES = 64 << 20
CONSOLE_LOG = "console.log"
CONSOLE_HEAD = 24 << 20  # bytes that always stay; a note on what is left out may follow them
MAX_HOSTS_SHOWN = 5

_REFUSAL = re.compile(r'"host":"([^"]*)","port":\d+,"allowed":false')
_GAP = re.compile(rb"\n\[(\d[\d,]{,24}) bytes are left out\]\n")

Line = TypeVar("Line", bound=Versioned)


def gap_note(size: int) -> bytes:
    return f"\n[{size:,} bytes are left out]\n".encode()


class ConsoleReader:
    """Reads an attempt's console log bit by bit, while it grows, loses its middle or is moved."""

    def __init__(self) -> None:
        self._position = 0  # in all that the agent printed, which is more than the file holds

    def read(self, run: RunFolder, attempt: int) -> Iterator[bytes]:
        """What is new. The file is opened each time, because only then does NFS show changes."""
        with suppress(FileNotFoundError):
            is_archived = run.read_record().attempt > attempt
            path = f"{ATTEMPTS}/{attempt}/{CONSOLE_LOG}" if is_archived else CONSOLE_LOG
            with open_agent_file(run.folder, path) as file:
                record = run.read_record()
                # Until an attempt starts, the log of the one before it may still be in its place.
                if is_archived or (record.attempt == attempt and record.started_at):
                    yield from self._blocks(file)

    def _blocks(self, file: IO[bytes]) -> Iterator[bytes]:
        descriptor = file.fileno()
        end = os.fstat(descriptor).st_size + _gap_in(descriptor)[0]  # or a busy run never lets go
        while self._position < end:
            gap = left_out, note_size = _gap_in(descriptor)
            if self._position < CONSOLE_HEAD:
                size, offset = min(BLOCK, CONSOLE_HEAD - self._position), self._position
            elif (missed := CONSOLE_HEAD + left_out - self._position) > 0:
                self._position += missed
                yield gap_note(missed)
                continue
            else:
                size, offset = BLOCK, self._position - left_out + note_size
            block = os.pread(descriptor, size, offset)
            if _gap_in(descriptor) != gap:
                continue
            if not block:
                return
            if len(block) == BLOCK:  # a cut within a line could split a secret
                block = block[: block.rfind(b"\n") + 1] or block
            self._position += len(block)
            yield block


def _gap_in(descriptor: int) -> tuple[int, int]:
    """The number of bytes that are left out, and the size of the note that says so."""
    found = _GAP.match(os.pread(descriptor, 64, CONSOLE_HEAD))
    return (int(found[1].replace(b",", b"")), found.end()) if found else (0, 0)


class Connection(Versioned, frozen=True):
    """Holds no path, header or content, as those can carry keys."""

    time: datetime
    host: str
    port: int
    allowed: bool
    reached: bool


def read_connections(path: Path) -> Iterator[Connection]:
    return read_lines(path, Connection)


def read_lines(path: Path, kind: type[Line]) -> Iterator[Line]:
    """A log's records in order, but for a last line that a crash cut short. No file is none."""
    if not path.is_file():
        return
    with path.open("rb") as lines:
        for line in lines:
            if line.endswith(b"\n") and line.strip():
                yield kind.parse(line, path, hint="Restore the file, or delete that line.")


def most_refused_hosts(
    path: Path, blanker: Blanker, limit: int = MAX_HOSTS_SHOWN
) -> dict[str, int]:
    """With the number of refusals. Parsing each line of a full log would take seconds."""
    counts = Counter[str]()
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as lines:
        counts.update(found[1] for found in map(_REFUSAL.search, lines) if found)
    return {blanker.message(host): count for host, count in counts.most_common(limit)}


def format_refused_hosts(of_runs: Iterable[Mapping[str, int]]) -> str | None:
    """A sentence for several runs, or None if nothing was refused."""
    counts = sum(map(Counter, of_runs), Counter[str]()).most_common(MAX_HOSTS_SHOWN)
    hosts = ", ".join(f"{quote(host)} ({pluralize(count, 'time')})" for host, count in counts)
    advice = "If it needs pretrained weights, give them with --mount or --allow-host."
    return f"The agent was refused access to {hosts}. {advice}" if counts else None


class NetworkLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._size = 0
        self._reached: set[tuple[str, int]] = set()
        path.touch()

    def add(self, host: str, port: int, *, allowed: bool, reached: bool) -> None:
        """Once the log is full, only the first success with each host is added."""
        now = datetime.now(UTC)
        attempt = Connection(time=now, host=host, port=port, allowed=allowed, reached=reached)
        with self._lock:
            is_first = reached and (host, port) not in self._reached
            if is_first:
                self._reached.add((host, port))
            if is_first or self._size < MAX_LOG_BYTES:
                with self._path.open("a", encoding="utf-8") as log:
                    self._size += log.write(f"{attempt.model_dump_json()}\n")
