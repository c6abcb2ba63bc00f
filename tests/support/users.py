"""Acting as other users of a lab, by numeric ids, in copies of this process."""

import os
import pickle
import shutil
import signal
import tempfile
import traceback
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

LAB, GRADERS = 61000, 61100


@dataclass(frozen=True)
class User:
    uid: int
    groups: tuple = (LAB,)
    umask: int = 0o022

    def __call__(self, work, *arguments, **options):
        """Return what `work` returns, or raise what it raises. None if it killed its process."""
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                signal.alarm(100)
                os.setgroups(self.groups)
                os.setgid(self.uid)
                os.setuid(self.uid)
                os.umask(self.umask)
                try:
                    result = work(*arguments, **options)
                except Exception as error:
                    traceback.print_exc()
                    result = error
                with open(writer, "wb") as pipe:
                    pickle.dump(result, pipe)
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            content = pipe.read()
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) in (0, -signal.SIGKILL)
        result = pickle.loads(content) if content else None
        if isinstance(result, Exception):
            raise result
        return result


@contextmanager
def lab_folder():
    """A setgid folder of the lab's group. pytest's own folders are closed to other users."""
    if os.geteuid() != 0:
        pytest.skip("needs the right to act as other users")
    root = Path(tempfile.mkdtemp(prefix="lab-"))
    try:
        os.chown(root, -1, LAB)
        root.chmod(0o2775)
        if not User(61001)(lambda: all(os.access(path, os.R_OK) for path in (root, __file__))):
            pytest.skip("needs a checkout and a TMPDIR that other users can read")
        yield root
    finally:
        shutil.rmtree(root)
