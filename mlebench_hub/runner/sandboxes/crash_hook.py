"""Ends a Python program of the agent that has crashed but cannot exit.

After an uncaught exception, Python still waits for its threads and its multiprocessing children.
If one of them is waiting for work, the run would last until its time limit.

The agent's own Python loads this file as `sitecustomize`, so it uses only the standard library.
"""

from __future__ import annotations

import os
import sys

IDLE_SECONDS = 5
IDLE_SHARE = 0.02  # of one core; a program that is still saving its work uses more


def install() -> None:
    print_exception = sys.excepthook

    def hook(*exception: object) -> None:
        print_exception(*exception)  # type: ignore[arg-type]
        # A program that calls the hook itself, or an interactive one, has not crashed.
        if sys._getframe().f_back is None and not sys.flags.inspect and not hasattr(sys, "ps1"):
            import threading

            threading.Thread(target=exit_when_idle, daemon=True).start()

    # The module `code` takes a difference between the two as a request to report errors there.
    if sys.excepthook is sys.__excepthook__:
        sys.__excepthook__ = hook
    sys.excepthook = hook


def exit_when_idle() -> None:
    import signal
    import time
    from contextlib import suppress

    idle_ticks = IDLE_SHARE * IDLE_SECONDS * os.sysconf("SC_CLK_TCK")
    before: dict[int, int] = {}
    ticks = ticks_by_process()
    while ticks.keys() != before.keys() or sum(ticks.values()) - sum(before.values()) > idle_ticks:
        time.sleep(IDLE_SECONDS)
        before, ticks = ticks, ticks_by_process()
    if ticks:  # without /proc, nothing is known
        for pid in ticks.keys() - {os.getpid()}:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        os._exit(1)


def ticks_by_process() -> dict[int, int]:
    """The CPU time of this process and of each of its descendants."""
    import glob
    from contextlib import suppress

    stats = {}
    for path in glob.glob("/proc/[0-9]*/stat"):
        with suppress(OSError, IndexError), open(path, "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            stats[int(path.split("/")[2])] = int(fields[1]), sum(map(int, fields[11:15]))
    family = [os.getpid()] if os.getpid() in stats else []
    for member in family:
        family.extend(pid for pid, (parent, _) in stats.items() if parent == member)
    return {pid: stats[pid][1] for pid in family}


def load_hidden_sitecustomize() -> None:
    """This file must not replace the one that the agent's Python may have."""
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        sys.modules[__name__] = ours
        if error.name != __name__:
            raise


if __name__ == "sitecustomize":
    if "MLEBENCH_GPUS" in os.environ:
        __import__("mlebench_gpu_hook").install()
    load_hidden_sitecustomize()
    install()
