"""The first process of every sandbox. It kills all others when the runner disconnects.

It runs as a script, inside images that have no Python (see `portable_python`), so it imports
few modules, and only `init_files` of ours. Each command is one byte on a Unix socket.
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
HOOKS = "hooks"  # a folder beside this file, for the agent's PYTHONPATH
WORKDIR_VARIABLE = "MLEBENCH_WORKDIR"  # our builds for Apptainer set it, as a .sif has no WORKDIR
POLL_SECONDS = 0.05
PR_SET_CHILD_SUBREAPER = 36


class Init:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._agent: subprocess.Popen[bytes] | None = None
        self._exit_pipe: int | None = None
        self._code: int | None = None
        self._is_terminating = False

    def serve(self) -> None:
        """Serve until the runner disconnects, or the agent (after TERM, every process) exits."""
        while (self._reap() and self._is_terminating) or self._code is None:
            if (
                select.select([self._control], [], [], POLL_SECONDS)[0]
                and not self._handle_command()
            ):
                return

    def kill_all(self) -> None:
        while self._reap():
            signal_all(signal.SIGKILL)
            time.sleep(POLL_SECONDS / 10)

    def write_exit_code(self) -> None:
        if self._exit_pipe is not None and self._code is not None:
            os.write(self._exit_pipe, b"%d" % self._code)

    def _handle_command(self) -> bool:
        command, descriptors, _, _ = socket.recv_fds(self._control, 1, 2)
        if command == MAKE_SOCKET:
            with socket.socket() as new_socket:
                socket.send_fds(self._control, [MAKE_SOCKET], [new_socket.fileno()])
        elif command == RUN:
            console, self._exit_pipe = descriptors
            self._run(console)
            self._control.sendall(RUN)
        elif command == TERMINATE:
            self._is_terminating = True
            signal_all(signal.SIGTERM)
            signal_all(signal.SIGCONT)
        return bool(command)

    def _run(self, console: int) -> None:
        with self._control.makefile("rb") as lines:
            job = json.loads(lines.readline())
        folder = os.environ.get(WORKDIR_VARIABLE) or job["folder"]
        folder = folder if folder.strip("/") else "/home"  # `WORKDIR /` only undoes an earlier one
        os.makedirs(folder, exist_ok=True)
        user = init_files.set_up_user(job["users"], job["read_only"]) if "users" in job else None
        environment = {**os.environ, **(user.variables if user else {}), **job["environment"]}
        python_path = (environment.get("PYTHONPATH"), f"{os.path.dirname(__file__)}/{HOOKS}")
        environment["PYTHONPATH"] = ":".join(filter(None, python_path))
        self._agent = subprocess.Popen(
            job["command"],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            user=user.uid if user else None,
            group=user.gid if user else None,
            extra_groups=user.groups if user else None,
            start_new_session=True,
            preexec_fn=raise_oom_score,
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
    if os.getpid() == 1:  # the sandbox has its own PID namespace, so -1 reaches nothing outside
        with suppress(OSError):
            os.kill(-1, number)
        return
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.send_signal(number)


def become_subreaper() -> None:
    if os.getpid() != 1 and sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def raise_oom_score() -> None:
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")


def main(address: str = "", *outputs: str) -> None:
    """Read commands from the socket at `address`, or else from standard input."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 ignores signals with no handler
    become_subreaper()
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
        init.write_exit_code()


if __name__ == "__main__":
    try:
        if sys.argv[1:2] == ["--copy"]:
            init_files.copy_missing(*sys.argv[2:])
        else:
            main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ImportError:  # psutil and ctypes, which only a plain process has
        sys.exit("it has no process namespace of its own")
