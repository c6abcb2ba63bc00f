"""Work on all cores, in order and in bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_FILES = 256
BATCH_BYTES = 16 << 20

_worker = threading.local()


def core_count() -> int:
    """The cores that this process may use, which under a scheduler is not all of the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    ahead: int | None = None,
) -> Generator[Result, None, None]:
    """Like `map`, but on threads, and at most `ahead` items ahead: two for each by default."""
    workers = workers or core_count()
    running: deque[Future[Result]] = deque()
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(workers, initializer=lambda: setattr(_worker, "cancelled", cancelled))
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > (ahead or 2 * workers):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def raise_if_cancelled() -> None:
    """Long work calls this often, so that Ctrl-C need not wait for a 50 GB file to end."""
    cancelled = getattr(_worker, "cancelled", None)
    if cancelled and cancelled.is_set():
        raise CancelledError


def for_each_file(
    work: Callable[[Item], Result], files: Iterable[Item], size_of: Callable[[Item], int]
) -> Generator[Result, None, None]:
    """`thread_map` for files. Small files are batched, to save the cost of a job for each."""
    for results in thread_map(lambda batch: list(map(work, batch)), _batches(files, size_of)):
        yield from results


def _batches(files: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for file in files:
        batch.append(file)
        size += size_of(file)
        if len(batch) == BATCH_FILES or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
