import codecs
import os
import select
import sys
from collections import defaultdict
from pathlib import Path

from mlebench_hub.cli.options import argument, flag
from mlebench_hub.common.escapes import without_escapes

MAX_LINE_BYTES = 1 << 16


def logs(
    group: Path = argument("GROUP", "A run group's folder."),
    run: str | None = argument(
        "[RUN]", "A run's id, TASK[:SEED] or a status. Default: all runs.", None
    ),
    follow: bool = flag("Keep printing until the runs have ended.", "--follow", "-f"),
) -> None:
    """Print what a run's agent printed. With several runs, each line starts with TASK:SEED."""
    from mlebench_hub.groups.folder import open_group  # pydantic would slow down --help
    from mlebench_hub.runner.following import RunLogs

    chosen = RunLogs(open_group(group), run)
    printer = _Printer(has_prefix=len(chosen.runs) > 1)
    try:
        for name, content in chosen.read(follow):
            printer.print(name, content)
    except BrokenPipeError:  # as with `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _Printer:
    """A file or a pipe gets the bytes as they are. A terminal gets no escape codes."""

    def __init__(self, has_prefix: bool) -> None:
        self._has_prefix = has_prefix
        self._is_terminal = sys.stdout.isatty()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished: defaultdict[str, bytes] = defaultdict(bytes)
        self._is_within_line = False

    def print(self, run: str, content: bytes | None) -> None:
        if content == b"":
            _require_reader()
        elif self._has_prefix:
            lines = self._whole_lines(run, content)
            self._write(b"".join(b"%b | %b\n" % (run.encode(), line) for line in lines))
        elif content:
            self._write(content)
        elif self._is_within_line and self._is_terminal:
            self._write(b"\n")  # a note follows

    def _whole_lines(self, run: str, content: bytes | None) -> list[bytes]:
        """A progress bar's carriage return also ends a line, or it would overwrite the prefix."""
        lines = (self._unfinished.pop(run, b"") + (content or b"")).splitlines(keepends=True)
        if content and not content.endswith(b"\n") and len(lines[-1]) < MAX_LINE_BYTES:
            self._unfinished[run] = lines.pop()
        return [line.rstrip(b"\r\n") for line in lines if line != b"\r"]

    def _write(self, content: bytes) -> None:
        self._is_within_line = not content.endswith(b"\n")
        if self._is_terminal:
            content = without_escapes(self._decoder.decode(content)).encode()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


def _require_reader() -> None:
    """Notice a closed pipe even while the run prints nothing."""
    poll = select.poll()
    poll.register(sys.stdout, select.POLLERR)
    if any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0)):
        raise BrokenPipeError
