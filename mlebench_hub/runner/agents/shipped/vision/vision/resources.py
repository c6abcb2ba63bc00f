"""The time, the cores and the disk that this run may use."""

import os
import re
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from mlebench_hub.common.quantities import parse_memory

MAX_MARGIN_SECONDS = 600


@dataclass(frozen=True)
class Resources:
    deadline: float  # on the monotonic clock, a little before the time limit
    cpus: int
    disk: int  # bytes

    @classmethod
    def of_this_run(cls) -> "Resources":
        """A container sees the whole machine, so only the instructions state its limits."""
        seconds = float(os.environ.get("TIME_LIMIT_SECS", "86400"))
        deadline = time.monotonic() + seconds - min(3 + seconds / 25, MAX_MARGIN_SECONDS)
        path = Path(os.environ.get("INSTRUCTIONS_FILE", "/home/instructions.txt"))
        instructions = path.read_text("utf-8") if path.is_file() else ""
        cpus = os.cpu_count() or 1
        if stated := re.search(r"- CPUs: (?:up to )?(\d+)", instructions):
            cpus = max(min(cpus, int(stated[1])), 1)
        disk = shutil.disk_usage(tempfile.gettempdir()).free
        if stated := re.search(r"- Disk: ([\d.]+ [GM]iB)", instructions):
            disk = min(disk, parse_memory(stated[1]))
        return cls(deadline, cpus, disk)

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)
