"""Millions of paths in sorted order, in a quarter of the memory that a dict of them takes."""

import heapq
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter

BLOCK_PATHS = 16
RUN_PATHS = 1 << 18  # so many are sorted at a time, as separate strings


class SortedPaths:
    """Like a sorted list, but each block of paths is one string. No path has a NUL in it."""

    def __init__(self, in_order: Iterable[str]) -> None:
        self._blocks: list[str] = []
        self._firsts: list[str] = []
        self._count = 0
        paths = iter(in_order)
        while block := list(islice(paths, BLOCK_PATHS)):
            self._blocks.append("\0".join(block))
            self._firsts.append(block[0])
            self._count += len(block)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, position: int) -> str:
        number, place = divmod(position, BLOCK_PATHS)
        return self._blocks[number].split("\0", place + 1)[place]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(block.split("\0") for block in self._blocks)

    def find(self, path: str) -> tuple[int, bool]:
        """How many paths come before `path`, and whether it is among the paths itself."""
        number = bisect_right(self._firsts, path) - 1
        block = self._blocks[number].split("\0") if number >= 0 else []
        return max(number, 0) * BLOCK_PATHS + bisect_left(block, path), path in block


class PathIndex:
    """A number for each path. As in a dict, the last one that is given for a path counts."""

    def __init__(self, entries: Iterable[tuple[str, int]] = ()) -> None:
        self._latest: dict[str, int] = {}
        self._runs: list[tuple[SortedPaths, array[int]]] = []
        self.update(entries)

    def update(self, entries: Iterable[tuple[str, int]]) -> None:
        for path, number in entries:
            self._latest[path] = number
            if len(self._latest) >= RUN_PATHS:
                self._end_run()

    def in_order(self) -> tuple[SortedPaths, "array[int]"]:
        """All paths, and the number of each."""
        if self._latest or not self._runs:
            self._end_run()
        if len(self._runs) > 1:
            numbers = array("Q")
            self._runs = [(SortedPaths(self._merge(numbers)), numbers)]
        return self._runs[0]

    def _end_run(self) -> None:
        paths = sorted(self._latest)
        self._runs.append((SortedPaths(paths), array("Q", map(self._latest.__getitem__, paths))))
        self._latest = {}

    def _merge(self, numbers: "array[int]") -> Iterator[str]:
        """Yield each path of the runs once, and append its number to `numbers`."""
        latest_first = [zip(*run, strict=True) for run in reversed(self._runs)]
        previous = None
        for path, number in heapq.merge(*latest_first, key=itemgetter(0)):
            if path != previous:
                numbers.append(number)
                yield (previous := path)
