"""Limits without cgroups, which an ordinary user cannot make."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

import psutil

from mlebench_hub.runner.machine.claims import claim

# Only Linux can pin a process to cores, or tell shared memory from its own.
ENFORCED = frozenset({"cpus", "memory"} if psutil.LINUX else ())
SHORTEST_PAUSE = 0.05
PAUSE_PER_LOOK = 30  # so that watching takes a thirtieth of a core, however large the tree


def family(root: psutil.Process) -> list[psutil.Process]:
    try:
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


@contextmanager
def pinned(root: psutil.Process, cpus: float) -> Iterator[None]:
    """Keep a process tree on those cores that the fewest other runs, of any command, use."""
    if "cpus" not in ENFORCED:
        yield
        return
    with ExitStack() as held:
        cores = _claim_cores(math.ceil(cpus), held)
        for process in family(root):
            with suppress(psutil.Error):
                process.cpu_affinity(cores)
        yield


def _claim_cores(wanted: int, held: ExitStack) -> list[int]:
    """A core has a first seat, a second and so on. No second is taken while a first is free."""
    usable, seats = sorted(os.sched_getaffinity(0)), count()
    cores: list[int] = []
    while len(cores) < min(wanted, len(usable)):
        seat = next(seats)
        for core in usable:
            is_wanted = len(cores) < wanted and core not in cores
            if is_wanted and (holder := claim(f"core-{core}-{seat}")):
                held.enter_context(holder)
                cores.append(core)
    return cores


class MemoryWatch:
    """Calls `kill` once a process tree holds more memory than its limit."""

    def __init__(self, root: psutil.Process, limit: int | None, kill: Callable[[], None]) -> None:
        self._was_exceeded = False
        self._earlier_kills = _kernel_kills()
        self._is_closed = threading.Event()
        if limit and "memory" in ENFORCED:
            threading.Thread(target=self._watch, args=(root, limit, kill), daemon=True).start()

    def ran_out(self, *, was_killed: bool) -> bool:
        """The machine's memory or a Slurm job's can run out first, and then the kernel kills."""
        return self._was_exceeded or (was_killed and _kernel_kills() > self._earlier_kills)

    def close(self) -> None:
        self._is_closed.set()

    def _watch(self, root: psutil.Process, limit: int, kill: Callable[[], None]) -> None:
        pause = SHORTEST_PAUSE
        while not self._is_closed.wait(pause):
            started = time.thread_time()
            processes = family(root)
            # The first sum is quick, but counts a page once for each worker that shares it.
            if (
                _total(processes, "status", ("RssAnon:", "RssShmem:")) > limit
                and _total(processes, "smaps_rollup", ("Pss_Anon:", "Pss_Shmem:")) > limit
            ):
                self._was_exceeded = True
                kill()
                return
            pause = max(SHORTEST_PAUSE, (time.thread_time() - started) * PAUSE_PER_LOOK)


def _kernel_kills() -> int:
    with suppress(OSError), open("/proc/vmstat") as lines:
        return sum(int(line.split()[1]) for line in lines if line.startswith("oom_kill "))
    return 0


def _total(processes: list[psutil.Process], file: str, fields: tuple[str, ...]) -> int:
    """Mapped files do not count: the kernel can drop their pages."""
    kilobytes = 0
    for process in processes:
        with suppress(OSError), open(f"/proc/{process.pid}/{file}", errors="replace") as lines:
            kilobytes += sum(int(line.split()[1]) for line in lines if line.startswith(fields))
    return kilobytes << 10
