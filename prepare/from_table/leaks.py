"""Finding the ids and the columns of a table that give a target away."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlebench_hub.prepare.from_table.rows import Codes, codes_of, natural_order

MAX_CHANCE = 1e-4  # that unrelated values would fit a target this well
TOLERANCE = 0.1  # names give a target away if they make this share of a blind guess's errors
MAX_WORDS = 6  # that are tried from each end of a name
MIN_NUMBERS = 5


class Target:
    """Rows of one group and class count as one row, since they are alike for a good reason."""

    def __init__(self, cells: pa.ChunkedArray, classes: Codes, groups: Codes) -> None:
        self._cells, self._numbers, self._classes = cells, _as_numbers(cells), classes
        self._count = int(classes.max()) + 1
        self._counted = np.zeros(len(classes), bool)
        self._counted[np.unique(groups * self._count + classes, return_index=True)[1]] = True
        self._sizes = np.bincount(classes[self._counted])
        self._shares = self._sizes / self._sizes.sum()

    def is_in_names(self, names: Sequence[str]) -> bool:
        """Whether a part of each name tells the class, or the names were given class by class."""
        if self._count < 2:
            return False
        keys = map(codes_of, _parts_of(names))
        return self._is_sorted(natural_order(names)) or any(
            self._follows(k, TOLERANCE) for k in keys
        )

    def is_in_column(self, cells: pa.ChunkedArray, columns: int) -> bool:
        """A measurement may predict the target perfectly. Only other forms of the label count."""
        if self._count < 2:
            return False
        keys, numbers = codes_of(cells), _as_numbers(cells)
        is_unique = keys.max() + 1 == len(keys)
        if cells.equals(self._cells) or self._is_multiple(numbers):
            return True
        if is_unique and _are_names(cells, numbers):
            return self.is_in_names(cells.to_pylist())
        if numbers is not None and keys.max() >= self._count:
            keys = np.isnan(numbers).astype(np.intp)  # it may be filled in for only one class
        is_empty = np.asarray(pc.equal(cells, "")).astype(np.intp)
        return any(self._follows(one, 0, MAX_CHANCE * 10 / columns) for one in (keys, is_empty))

    def _is_multiple(self, numbers: NDArray[np.float64] | None) -> bool:
        """As a time in days is of one in months, wherever it is filled in."""
        if numbers is None or self._numbers is None:
            return False
        given, target = numbers[~np.isnan(numbers)], self._numbers[~np.isnan(numbers)]
        if len(np.unique(target)) < MIN_NUMBERS or not given.any():
            return False
        errors = given * (given @ target / (given @ given)) - target
        return bool(np.abs(errors).max() <= 0.01 * target.std())

    def _is_sorted(self, order: list[int]) -> bool:
        classes = self._classes[order][self._counted[order]]
        by_chance, fewest = len(classes) * (1 - self._shares @ self._shares), self._count - 1
        if np.count_nonzero(np.diff(classes)) > fewest + 2 * TOLERANCE * (by_chance - fewest):
            return False
        orders = math.lgamma(len(classes) + 1) - sum(map(math.lgamma, self._sizes + 1))
        return math.lgamma(self._count + 1) - orders < math.log(MAX_CHANCE)

    def _follows(self, keys: Codes, tolerance: float, max_chance: float = MAX_CHANCE) -> bool:
        """Whether rows with the same key have the same class, and that is no coincidence."""
        if not keys.any():
            return False
        pairs, counts = np.unique(keys * self._count + self._classes, return_counts=True)
        largest = np.zeros(keys.max() + 1, np.intp)
        np.maximum.at(largest, pairs // self._count, counts)
        repeats = len(keys) - np.count_nonzero(largest)
        if len(keys) - largest.sum() > tolerance * repeats * (1 - self._shares.max()):
            return False
        counted = (keys * self._count + self._classes)[self._counted]
        pairs, counts = np.unique(counted, return_counts=True)
        return bool((counts - 1) @ np.log(self._shares[pairs % self._count]) < math.log(max_chance))


def _parts_of(names: Sequence[str]) -> Iterator[list[str]]:
    """Each name without its digits, and then the words and numbers at each place in it."""
    yield [re.sub(r"\d+", "", name) for name in names]
    words = [re.findall(r"[^\W\d_]+|\d+", name) for name in names]
    count = min(MAX_WORDS, *map(len, words))
    is_even = all(len(one) == count for one in words)
    for place in range(0 if is_even else -count, count):
        yield [one[place] for one in words]


def _are_names(cells: pa.ChunkedArray, numbers: NDArray[np.float64] | None) -> bool:
    """For cells that all differ: whether they number the rows, or are codes and not sentences."""
    if numbers is None:
        return not pc.any(pc.match_substring(cells, " ")).as_py()
    return bool((numbers % 1 == 0).all() and np.ptp(numbers) == len(numbers) - 1)


def _as_numbers(cells: pa.ChunkedArray) -> NDArray[np.float64] | None:
    """NaN for a missing one. None if any cell is other text."""
    with suppress(pa.ArrowInvalid):
        is_missing = pc.is_in(cells, pa.array(["", "NA"], cells.type))
        numbers = np.asarray(pc.if_else(is_missing, None, cells).cast(pa.float64()))
        return np.where(np.isfinite(numbers), numbers, np.nan)
    return None
