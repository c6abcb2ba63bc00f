"""Reading and scanning the content of a large file."""

import atexit
import mmap
import os
import time
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from mlebench_hub.common.parallel import thread_map

Content = bytes | mmap.mmap  # both have `find`, `rfind` and slices, and suit `re`

MIN_BYTES_FOR_HUGE_PAGES = 4 << 20
_PART = 8 << 20  # each core reads a part, since most of the time goes into new memory
_STEP = 1 << 18  # it fits the CPU's cache
_lent: WeakValueDictionary[int, memoryview] = WeakValueDictionary()


def read_content(path: Path) -> Content:
    """Linux can give memory in huge pages, which halves the time to read a cached file.

    The file itself is not mapped, because the process would die if someone cut it short.
    """
    size = path.stat().st_size
    if size < MIN_BYTES_FOR_HUGE_PAGES or not hasattr(mmap, "MADV_HUGEPAGE"):
        return path.read_bytes()
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    with suppress(OSError):  # the kernel was built without them
        memory.madvise(mmap.MADV_HUGEPAGE)
    with path.open("rb") as file:

        def read_part(start: int) -> int:
            return os.preadv(file.fileno(), [memoryview(memory)[start : start + _PART]], start)

        read = sum(thread_map(read_part, range(0, size, _PART)))
        is_whole = read == size and not os.pread(file.fileno(), 1, size)
    return memory if is_whole else path.read_bytes()


def count_byte(content: Content, byte: bytes, start: int = 0) -> int:
    """Like `bytes.count`, but several times quicker, and other threads run meanwhile."""
    if (first := content.find(byte, start)) < 0:
        return 0
    values = np.frombuffer(content, np.uint8)
    blocks = (values[at : at + _STEP] for at in range(first, len(values), _STEP))
    return sum(int(np.count_nonzero(block == ord(byte))) for block in blocks)


def lend(content: Content) -> memoryview:
    """A view for Arrow's readers. Their threads may hold it for a moment after they return."""
    view = memoryview(content)
    _lent[id(view)] = view
    return view


@atexit.register
def _wait_for_arrow() -> None:
    """A thread that releases a view while Python shuts down would abort the process."""
    deadline = time.monotonic() + 2
    while _lent and time.monotonic() < deadline:
        time.sleep(0.001)
