"""The time, the cores and the disk that this run may use."""

import multiprocessing
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mlebench_hub.common.quantities import parse_memory

MAX_MARGIN_SECONDS = 600
EXIT_SECONDS = 3  # for the sandbox to start and to end, which this clock does not see


@dataclass(frozen=True)
class Resources:
    deadline: float  # for the work, on the monotonic clock
    last_moment: float  # a little later, but still before the time limit
    cpus: int
    disk: int  # bytes

    @classmethod
    def of_this_run(cls) -> "Resources":
        """A container sees the whole machine, so only the instructions state its limits."""
        seconds = float(os.environ.get("TIME_LIMIT_SECS", "86400"))
        last_moment = time.monotonic() + seconds - EXIT_SECONDS
        deadline = last_moment - min(2 + seconds / 25, MAX_MARGIN_SECONDS)
        path = Path(os.environ.get("INSTRUCTIONS_FILE", "/home/instructions.txt"))
        instructions = path.read_text("utf-8") if path.is_file() else ""
        cpus = os.cpu_count() or 1
        if stated := re.search(r"- CPUs: (?:up to )?(\d+)", instructions):
            cpus = max(min(cpus, int(stated[1])), 1)
        disk = shutil.disk_usage(tempfile.gettempdir()).free
        if stated := re.search(r"- Disk: ([\d.]+ [GM]iB)", instructions):
            disk = min(disk, parse_memory(stated[1]))
        return cls(deadline, last_moment, cpus, disk)

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    @contextmanager
    def exiting_in_time(self, last_words: str) -> Iterator[None]:
        """An import, a step or a decoder may take longer than any plan allowed for."""

        def stop() -> None:
            print(last_words, flush=True)
            for worker in multiprocessing.active_children():
                worker.kill()
            os._exit(0)

        timer = threading.Timer(self.last_moment - time.monotonic(), stop)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
