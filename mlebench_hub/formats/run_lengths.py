"""Masks as runs of pixels. They stay intervals, so a mask's area costs neither time nor memory."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

MAX_RUNS = 15_000_000  # more than pure noise gives on vesuvius' 40 million pixels
PIECE_SIZE = 1 << 18  # of text, in bytes

_SPACE = re.compile(rb"\s")
_PLAIN_BYTES = b"0123456789 "
_PLAIN_DIGITS = 18  # so few always fit in 64 bits


@dataclass(frozen=True)
class Runs:
    """Sorted, disjoint intervals [start, stop) of pixels that are counted from 0."""

    starts: Integers
    stops: Integers

    @classmethod
    def parse(cls, text: str, pixel_count: int) -> "Runs":
        """The whole of what `parse_in_pieces` gives."""
        return cls.joined(parse_in_pieces(memoryview(text.encode()), pixel_count))

    @classmethod
    def joined(cls, pieces: Iterable["Runs"]) -> "Runs":
        starts, stops = bytearray(), bytearray()  # these grow in place, unlike arrays
        for piece in pieces:
            starts += piece.starts.tobytes()
            stops += piece.stops.tobytes()
        return cls(np.frombuffer(starts, np.int64), np.frombuffer(stops, np.int64))

    @classmethod
    def from_pixels(cls, pixels: NDArray[np.bool_]) -> "Runs":
        """The maximal runs of a flat mask."""
        edges = np.flatnonzero(np.diff(pixels, prepend=False, append=False)).astype(np.int64)
        return cls(edges[::2], edges[1::2])

    def __str__(self) -> str:
        pairs = np.column_stack([self.starts + 1, self.stops - self.starts])
        return " ".join(map(str, pairs.ravel().tolist()))

    @property
    def area(self) -> int:
        return int((self.stops - self.starts).sum())

    def overlap(self, other: "Runs") -> int:
        """The count of pixels in both masks."""
        if not len(self.starts) or not len(other.starts):
            return 0
        # Only these can meet `other`, which may be a small piece of its mask.
        first = self.stops.searchsorted(other.starts[0])
        last = self.starts.searchsorted(other.stops[-1])
        shared = 0
        for start in range(first, last, PIECE_SIZE):
            rows = slice(start, min(start + PIECE_SIZE, last))
            near = Runs(self.starts[rows], self.stops[rows])
            shared += int((near._area_before(other.stops) - near._area_before(other.starts)).sum())
        return shared

    def _area_before(self, pixels: Integers) -> Integers:
        begun = np.searchsorted(self.starts, pixels)
        areas = np.concatenate([[0], np.cumsum(self.stops - self.starts)])
        overhang = np.maximum(self.stops[begun - 1] - pixels, 0)
        return np.where(begun > 0, areas[begun] - overhang, 0)


def parse_in_pieces(text: memoryview, pixel_count: int) -> Iterator[Runs]:
    """Read `start length start length ...`, with starts from 1, as leniently as the reference.

    What lies past the last pixel is dropped. Raises `ValueError` with the reason.
    """
    last_start = last_stop = 0
    for pairs in _pairs(text):
        starts, lengths = pairs[:, 0] - 1, pairs[:, 1]
        if starts[0] < last_start or (starts[1:] < starts[:-1]).any():
            raise ValueError("the starts are not in ascending order")
        last_start = starts[-1]
        if inside := starts.searchsorted(pixel_count):
            starts = starts[:inside]
            stops = starts + np.minimum(lengths[:inside], pixel_count - starts)
            if starts[0] < last_stop or (starts[1:] < stops[:-1]).any():
                raise ValueError("two runs overlap")
            last_stop = stops[-1]
            yield Runs(starts, stops)


def _pairs(text: memoryview) -> Iterator[Integers]:
    """Rows of a start and a length. Each piece has at least one."""
    waiting, count, start = np.empty(0, np.int64), 0, 0
    while start < len(text):
        space = _SPACE.search(text, start + PIECE_SIZE)
        stop = space.start() if space else len(text)
        numbers, start = _numbers(bytes(text[start:stop])), stop
        count += len(numbers)
        if count > 2 * MAX_RUNS:
            raise ValueError(f"it is over the limit of {MAX_RUNS:,} runs")
        waiting = np.concatenate([waiting, numbers])
        if start < len(text) and count > 3:
            whole = len(waiting) - count % 2
            if whole:
                yield waiting[:whole].reshape(-1, 2)
            waiting = waiting[whole:]
    # With one number or three, the reference's arrays broadcast: no run, or one length for two.
    if count == 3:
        waiting = waiting[[0, 1, 2, 1]]
    elif count > 3 and count % 2:
        raise ValueError("the last start has no length")
    if len(waiting) > 1:
        yield waiting.reshape(-1, 2)


def _numbers(text: bytes) -> Integers:
    """Python's `int` of each word. NumPy is many times quicker, and agrees on plain digits."""
    if text.strip() and not text.translate(None, _PLAIN_BYTES) and b"0" * _PLAIN_DIGITS not in text:
        values = np.fromstring(text, np.int64, sep=" ")
        if values.min() >= 1 and values.max() < 10**_PLAIN_DIGITS:
            return values
    try:
        numbers = list(map(int, text.decode().split(maxsplit=2 * MAX_RUNS)))
    except ValueError:
        raise ValueError("not all of it is whole numbers") from None
    if numbers and min(numbers) < 1:
        raise ValueError("a start or a length is below 1")
    if numbers and max(numbers) >= 2**63:
        raise ValueError("a number is too large")
    return np.array(numbers, np.int64)
