"""Time, memory and disk of a command, as a whole process with its children. Linux only.

A child's peak memory starts from its parent's, so whatever imports this must stay small: no pandas.
"""

import os
import shlex
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MB = 1e6


class CommandError(Exception):
    """The measured command did not do its job."""


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float
    rss_mb: float
    disk_mb: float
    output: str


def resident_bytes(pid: int) -> int:
    """The memory that a process and its descendants hold now. Shared pages count for each."""
    total = 0
    with suppress(OSError):  # it may end at any moment
        total = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(resident_bytes(int(child)) for child in children.read_text().split())
    return total


def disk_bytes(folder: Path) -> int:
    """The blocks under a folder. A file that is linked twice, or moves meanwhile, counts once."""
    blocks = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                status = os.lstat(os.path.join(parent, name))
                blocks[status.st_ino] = status.st_blocks
    return 512 * sum(blocks.values())


def measure(command: Sequence[str | Path], scratch: Path, watch_disk: bool = False) -> Usage:
    """Run a command in `scratch`, offline and with an empty cache. Watching the disk slows it."""
    environment = os.environ | {
        "MLEBENCH_HUB_EDITION": "v1",  # the reference is the yardstick
        "MLEBENCH_HUB_OFFLINE": "1",
        "TMPDIR": str(scratch),
        "XDG_CACHE_HOME": str(scratch / "user-cache"),
    }
    disk_before = disk_bytes(scratch)
    peak_rss = peak_disk = 0
    ended = threading.Event()

    def watch() -> None:
        nonlocal peak_rss, peak_disk
        while not ended.wait(0.05):
            peak_rss = max(peak_rss, resident_bytes(process.pid))
            if watch_disk:
                peak_disk = max(peak_disk, disk_bytes(scratch) - disk_before)

    with (scratch / "output.log").open("w+", errors="replace") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=scratch, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        _, status, used = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        ended.set()
        watcher.join()
        log.seek(0)
        output = log.read()
    if process.returncode:
        words = shlex.join(map(str, command))
        raise CommandError(f"{words} exited with {process.returncode}:\n{output[-800:]}")
    return Usage(
        wall_s=wall_s,
        cpu_s=used.ru_utime + used.ru_stime,
        rss_mb=max(peak_rss, 1024 * used.ru_maxrss) / MB,
        disk_mb=max(peak_disk, disk_bytes(scratch) - disk_before) / MB,
        output=output,
    )
