"""A run's logs: what its agent printed, and one line for each connection that it asked for."""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from mlebench_hub.common.secrets import Blanker
from mlebench_hub.common.versioned import Versioned
from mlebench_hub.common.wording import pluralize, quote

NETWORK_LOG = "network.jsonl"
MAX_LOG_BYTES = 64 << 20
CONSOLE_LOG = "console.log"
MAX_HOSTS_SHOWN = 5

_REFUSAL = re.compile(r'"host":"([^"]*)","port":\d+,"allowed":false')

Line = TypeVar("Line", bound=Versioned)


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
