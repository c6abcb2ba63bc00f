"""console.log: what an agent prints, without its secrets and bounded in size."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mlebench_hub.common.secrets import Blanker
from mlebench_hub.groups.logs import CONSOLE_HEAD as HEAD
from mlebench_hub.groups.logs import gap_note

BLOCK = 1 << 16
TAIL = 8 << 20


class ConsoleLog:
    """Writes all output as it comes. Of a long log, only the start and the latest part stay."""

    def __init__(self, path: Path, secrets: Sequence[str]) -> None:
        self._blanker = Blanker(secrets)
        self._log = path.open("wb", buffering=0)
        self._reader, self.writer = os.pipe()
        with suppress(OSError):
            os.fchmod(self.writer, 0o666)  # so that any user in the sandbox can open /dev/stdout
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def close(self) -> None:
        os.close(self.writer)
        self._thread.join(timeout=5)

    def _copy(self) -> None:
        head_left, tail, omitted = HEAD, bytearray(), 0
        for block in self._blanker.blocks(iter(lambda: os.read(self._reader, BLOCK), b"")):
            self._write(block)
            tail += block[head_left:]
            head_left = max(0, head_left - len(block))
            if len(tail) >= 2 * TAIL:
                omitted = self._shorten(tail, omitted)
        if len(tail) > TAIL:
            self._shorten(tail, omitted)
        self._log.close()
        os.close(self._reader)

    def _shorten(self, tail: bytearray, omitted: int) -> int:
        """Drop all but the end of the tail. Returns how many bytes are then left out in all."""
        omitted += len(tail) - TAIL
        del tail[:-TAIL]
        with suppress(OSError):
            # Cutting comes first, so that a reader never sees the new note before the old tail.
            self._log.truncate(self._log.seek(HEAD))
            self._log.write(gap_note(omitted) + tail)
        return omitted

    def _write(self, block: bytes) -> None:
        with suppress(OSError):  # a full disk must not block the agent on its pipe
            self._log.write(block)
