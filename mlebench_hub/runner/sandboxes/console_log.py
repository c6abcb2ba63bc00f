"""console.log: what an agent prints, without its secrets and bounded in size."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mlebench_hub.common.secrets import Blanker

BLOCK = 1 << 16
HEAD = 24 << 20
TAIL = 8 << 20


class ConsoleLog:
    """Writes the start of the output as it comes, and its end once that is known."""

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
            head = block[:head_left]
            self._write(head)
            head_left -= len(head)
            tail += block[len(head) :]
            if (excess := len(tail) - TAIL) > 0:
                del tail[:excess]
                omitted += excess
        if omitted:
            self._write(f"\n[{omitted:,} bytes are left out]\n".encode())
        self._write(bytes(tail))
        self._log.close()
        os.close(self._reader)

    def _write(self, block: bytes) -> None:
        with suppress(OSError):  # a full disk must not block the agent on its pipe
            self._log.write(block)
