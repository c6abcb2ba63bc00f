"""Masks as runs of pixels. They stay intervals, so a mask's area costs neither time nor memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

MAX_RUNS = 15_000_000  # more than pure noise gives on vesuvius' 40 million pixels


@dataclass(frozen=True)
class Runs:
    """Sorted, disjoint intervals [start, stop) of pixels that are counted from 0."""

    starts: Integers
    stops: Integers

    @classmethod
    def parse(cls, text: str, pixel_count: int) -> "Runs":
        """Read `start length start length ...`, with starts from 1, as leniently as the reference.

        What lies past the last pixel is dropped. Raises `ValueError` with the reason.
        """
        tokens = text.split(maxsplit=2 * MAX_RUNS)
        if len(tokens) > 2 * MAX_RUNS:
            raise ValueError(f"it is over the limit of {MAX_RUNS:,} runs")
        try:
            numbers = list(map(int, tokens))
        except ValueError:
            raise ValueError("not all of it is whole numbers") from None
        if numbers and min(numbers) < 1:
            raise ValueError("a start or a length is below 1")
        if numbers and max(numbers) >= 2**63:
            raise ValueError("a number is too large")
        starts, lengths = np.array(numbers[::2], np.int64) - 1, np.array(numbers[1::2], np.int64)
        # With one number or three, the reference's arrays broadcast: no run, or one length for two.
        if len(numbers) % 2 and len(numbers) > 3:
            raise ValueError("the last start has no length")
        starts, lengths = np.broadcast_arrays(starts, lengths)
        if (np.diff(starts) < 0).any():
            raise ValueError("the starts are not in ascending order")
        inside = starts < pixel_count
        starts = starts[inside]
        stops = starts + np.minimum(lengths[inside], pixel_count - starts)
        if (starts[1:] < stops[:-1]).any():
            raise ValueError("two runs overlap")
        return cls(starts, stops)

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
        return int((self._area_before(other.stops) - self._area_before(other.starts)).sum())

    def _area_before(self, pixels: Integers) -> Integers:
        begun = np.searchsorted(self.starts, pixels)
        areas = np.concatenate([[0], np.cumsum(self.stops - self.starts)])
        overhang = np.maximum(self.stops[begun - 1] - pixels, 0)
        return np.where(begun > 0, areas[begun] - overhang, 0)
