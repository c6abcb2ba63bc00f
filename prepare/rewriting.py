"""Running a recipe again, to stream a written file that was too large to wait on disk."""

import io
import queue
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from mlebench_hub.common.files import BLOCK
from mlebench_hub.common.lazy_files import LazyFile
from mlebench_hub.prepare.output import Output, SideOutput

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

QUEUED_BLOCKS = 8
SECONDS_TO_STOP = 2

Piece = tuple[str, bytes]  # a block of the public file at a path; an empty one ends that file
Run = Callable[[Output, Path], None]  # runs the recipe, with a scratch folder of its own


class Rewriter:
    """One run serves all files that are asked for in the order in which the recipe writes them."""

    def __init__(self, run: Run, scratch: Path) -> None:
        self._run, self._scratch = run, scratch
        self._pieces = self._written_pieces()
        self._begun: set[str] = set()

    def blocks(self, path: str) -> Iterator[bytes]:
        if path in self._begun:
            self.close()
        for written, block in self._pieces:
            self._begun.add(written)
            if written == path:
                if not block:
                    return
                yield block

    def close(self) -> None:
        self._pieces.close()
        self._pieces, self._begun = self._written_pieces(), set()

    def _written_pieces(self) -> Generator[Piece, None, None]:
        pieces = queue.Queue[Piece | BaseException | None](QUEUED_BLOCKS)
        stopped = threading.Event()

        def put(piece: Piece | BaseException | None) -> None:
            while not stopped.is_set():
                with suppress(queue.Full):
                    return pieces.put(piece, timeout=0.05)
            raise _Stopped

        def run() -> None:
            with suppress(_Stopped):
                try:
                    with tempfile.TemporaryDirectory(dir=self._scratch) as name:
                        sides = _Piped(Path(name), put), _Piped(Path(name), lambda _: None)
                        self._run(Output(*sides), Path(name))
                except Exception as error:
                    put(error)
                put(None)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            while piece := pieces.get():
                if isinstance(piece, BaseException):
                    raise piece
                yield piece
        finally:
            stopped.set()
            thread.join(SECONDS_TO_STOP)


class _Stopped(BaseException):
    """Ends a run whose files nobody needs any more. A recipe's `except Exception` lets it pass."""


class _Piped(SideOutput):
    def __init__(self, scratch: Path, put: Callable[[Piece], None]) -> None:
        super().__init__(scratch)
        self._put = put

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with io.BufferedWriter(_Pipe(path, self._put), BLOCK) as stream:
            yield stream
        self._put((path, b""))

    def copy(self, files: object, into: str = "") -> None:
        """The first run has noted the copies."""

    def mkdir(self, path: str) -> None:
        """The first run has noted the folders."""

    def written(self, path: str) -> LazyFile | None:
        return None


class _Pipe(io.RawIOBase):
    def __init__(self, path: str, put: Callable[[Piece], None]) -> None:
        self._path, self._put = path, put

    def writable(self) -> bool:
        return True

    def write(self, block: "ReadableBuffer") -> int:
        if piece := bytes(memoryview(block).cast("B")[:BLOCK]):
            self._put((self._path, piece))
        return len(piece)
