"""The first process of every sandbox. It obeys the runner, and ends everything once that is gone.

It runs as a script, inside images that have no Python (see `portable_python`), so it imports
little, and of ours only `init_files`. Each order is one byte on a Unix socket.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

if __package__:
    from mlebench_hub.runner.sandboxes import init_files
else:
    sys.path.append(os.path.dirname(__file__))
    import init_files  # type: ignore[import-not-found, no-redef]

MAKE_SOCKET = b"s"  # answered with a socket of the sandbox's network
RUN = b"r"  # comes with the console and a pipe for the exit code; a line of JSON follows
TERMINATE = b"t"
TICK_SECONDS = 0.05
PR_SET_CHILD_SUBREAPER = 36


class Init:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._agent: subprocess.Popen[bytes] | None = None
        self._report: int | None = None
        self._code: int | None = None
        self._is_terminating = False

    def serve(self) -> None:
        """Until the agent ends or the runner hangs up. After TERM, every process has its grace."""
        while (self._reap() and self._is_terminating) or self._code is None:
            if select.select([self._control], [], [], TICK_SECONDS)[0] and not self._obey():
                return

    def kill_all(self) -> None:
        while self._reap():
            signal_all(signal.SIGKILL)
            time.sleep(TICK_SECONDS / 10)

    def report(self) -> None:
        if self._report is not None and self._code is not None:
            os.write(self._report, b"%d" % self._code)

    def _obey(self) -> bool:
        order, descriptors, _, _ = socket.recv_fds(self._control, 1, 2)
        if order == MAKE_SOCKET:
            with socket.socket() as made:
                socket.send_fds(self._control, [MAKE_SOCKET], [made.fileno()])
        elif order == RUN:
            console, self._report = descriptors
            self._run(console)
            self._control.sendall(RUN)
        elif order == TERMINATE:
            self._is_terminating = True
            signal_all(signal.SIGTERM)
            signal_all(signal.SIGCONT)
        return bool(order)

    def _run(self, console: int) -> None:
        with self._control.makefile("rb") as lines:
            job = json.loads(lines.readline())
        user = init_files.set_up_user(job["users"], job["read_only"]) if job["users"] else None
        self._agent = subprocess.Popen(
            job["command"],
            cwd=job["folder"],
            env={**os.environ, **(user.variables if user else {}), **job["environment"]},
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            user=user.uid if user else None,
            group=user.gid if user else None,
            extra_groups=user.groups if user else None,
            start_new_session=True,
            preexec_fn=volunteer_for_oom_killer,
        )
        os.close(console)

    def _reap(self) -> bool:
        """Collect the processes that have ended, and say whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if self._agent and ended[0] == self._agent.pid and self._code is None:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self._code = 128 - code if code < 0 else code
        except ChildProcessError:
            return False
        return True


def signal_all(number: int) -> None:
    if os.getpid() == 1:  # so the sandbox has a process namespace, and -1 ends at its walls
        with suppress(OSError):
            os.kill(-1, number)
        return
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.send_signal(number)


def adopt_orphans() -> None:
    if os.getpid() != 1 and sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def volunteer_for_oom_killer() -> None:
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")


def main(address: str = "", *outputs: str) -> None:
    """Orders come on standard input, or else from the socket at `address`."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # which process 1 does not receive
    adopt_orphans()
    control = socket.socket(socket.AF_UNIX) if address else socket.socket(fileno=0)
    init = Init(control)
    try:
        with suppress(ConnectionError):
            if not address or control.connect_ex(address) == 0:
                init.serve()
    finally:
        init.kill_all()
        for folder in outputs:
            init_files.restore_ownership(folder, os.stat(os.path.dirname(address)))
    with suppress(BrokenPipeError):
        init.report()


if __name__ == "__main__":
    try:
        if sys.argv[1:2] == ["--copy"]:
            init_files.copy_missing(*sys.argv[2:])
        else:
            main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ImportError:  # only a plain process has the libraries to do without one
        sys.exit("it has no process namespace of its own")
