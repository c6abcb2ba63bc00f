"""Installing small made-up trees, and killing the process that does it."""

import itertools
import os
import signal
import sys
import traceback

from mlebench_hub.datadir import staging
from mlebench_hub.datadir.layout import Tree
from support.preparing import put

CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.symlink")


def files_of(version, sides=("public", "private")):
    names = [f"{side}{rest}" for side in sides for rest in ("/a", "/b/c", ".stamp.json", ".x.tsv")]
    return dict.fromkeys(names, version)


def lay_out(root, files):
    for name, content in files.items():
        put(root / name, content)
    return Tree(root)


def install(folder, files):
    with staging.locked(folder), staging.scratch_in(folder) as scratch:
        staging.install(lay_out(scratch / "tree", files), folder)


def in_child(work):
    """Start a copy of this process that does some work and ends."""
    pid = os.fork()
    if pid == 0:
        try:
            work()
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    return pid


def exit_code_of(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_before_change(number, events=CHANGES):
    changes = itertools.count()

    def hook(event, _):
        if event in events and next(changes) == number:
            die()

    sys.addaudithook(hook)
