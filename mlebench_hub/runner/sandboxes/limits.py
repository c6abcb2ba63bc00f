"""CPU and memory limits without cgroups, which an ordinary user cannot create."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import count

import psutil

from mlebench_hub.runner.machine.claims import claim

# Only Linux can pin a process to cores, or tell its shared memory from its private memory.
ENFORCED = frozenset({"cpus", "memory"} if psutil.LINUX else ())
MIN_POLL_SECONDS = 0.05
IDLE_RATIO = 30  # so that watching takes a thirtieth of a core, however large the tree


def process_tree(root: psutil.Process) -> list[psutil.Process]:
    try:
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


def pin_to_cores(root: psutil.Process, cpus: float, claims: ExitStack) -> None:
    """Pin a process tree to the cores that the fewest other runs on this machine use."""
    if "cpus" not in ENFORCED:
        return
    usable = sorted(os.sched_getaffinity(0))
    # A run takes a core's second slot only when no core has its first slot free, and so on.
    slots = ((core, slot) for slot in count() for core in usable)
    cores: list[int] = []
    while len(cores) < min(cpus, len(usable)):
        core, slot = next(slots)
        if core not in cores and claim(f"core-{core}-{slot}", claims):
            cores.append(core)
    for process in process_tree(root):
        with suppress(psutil.Error):
            process.cpu_affinity(cores)


class MemoryWatch:
    """Calls `kill` once a process tree holds more memory than its limit."""

    def __init__(self, root: psutil.Process, limit: int | None, kill: Callable[[], None]) -> None:
        self._was_exceeded = False
        self._earlier_kills = _oom_kill_count()
        self._is_closed = threading.Event()
        if limit and "memory" in ENFORCED:
            threading.Thread(target=self._watch, args=(root, limit, kill), daemon=True).start()

    def ran_out(self, *, was_killed: bool) -> bool:
        """The machine's memory or a Slurm job's can run out first, and then the kernel kills."""
        return self._was_exceeded or (was_killed and _oom_kill_count() > self._earlier_kills)

    def close(self) -> None:
        self._is_closed.set()

    def _watch(self, root: psutil.Process, limit: int, kill: Callable[[], None]) -> None:
        pause = MIN_POLL_SECONDS
        while not self._is_closed.wait(pause):
            started = time.thread_time()
            processes = process_tree(root)
            # The first sum is quick, but counts a page once for each worker that shares it.
            if (
                _memory_used(processes, "status", ("RssAnon:", "RssShmem:")) > limit
                and _memory_used(processes, "smaps_rollup", ("Pss_Anon:", "Pss_Shmem:")) > limit
            ):
                self._was_exceeded = True
                kill()
                return
            pause = max(MIN_POLL_SECONDS, (time.thread_time() - started) * IDLE_RATIO)


def _oom_kill_count() -> int:
    with suppress(OSError), open("/proc/vmstat") as lines:
        return sum(int(line.split()[1]) for line in lines if line.startswith("oom_kill "))
    return 0


def _memory_used(processes: list[psutil.Process], file: str, fields: tuple[str, ...]) -> int:
    """Mapped files do not count: the kernel can drop their pages."""
    kilobytes = 0
    for process in processes:
        with suppress(OSError), open(f"/proc/{process.pid}/{file}", errors="replace") as lines:
            kilobytes += sum(int(line.split()[1]) for line in lines if line.startswith(fields))
    return kilobytes << 10
