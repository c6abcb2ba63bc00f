"""Finding the ids and the columns of a table that give a target away."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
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


Numbers = NDArray[np.float64]


class LeakFinder:
    """`targets` has each target's cells, and each row's class in it."""

    def __init__(self, targets: Iterable[tuple[pa.ChunkedArray, Codes]], groups: Codes) -> None:
        self._groups = groups
        self._targets = [
            (cells, _as_numbers(cells), _Classes(classes, groups))
            for cells, classes in targets
            if classes.any()
        ]

    def is_in_names(self, names: Sequence[str]) -> bool:
        """Whether a part of each name tells a class, or the names were given class by class."""
        order, parts = np.array(natural_order(names)), list(map(codes_of, _parts_of(names)))
        return any(
            classes.are_sorted_by(order) or any(classes.follow(keys, TOLERANCE) for keys in parts)
            for _, _, classes in self._targets
        )

    def is_in_column(self, cells: pa.ChunkedArray, column_count: int) -> bool:
        """A measurement may predict a target perfectly. Only other forms of the label count."""
        keys, numbers = codes_of(cells), _as_numbers(cells)
        is_empty = np.isnan(numbers) if numbers is not None else np.asarray(pc.equal(cells, ""))
        chance = 10 * MAX_CHANCE / max(10, column_count * len(self._targets))
        for target, target_numbers, classes in self._targets:
            is_category = numbers is None or keys.max() < classes.count
            is_coarser = 0 < keys.max() < classes.count - 1
            if (
                cells.equals(target)
                or _is_multiple(numbers, target_numbers)
                or classes.follow(is_empty.astype(np.intp), 0, chance)
                or (is_category and classes.follow(keys, 0, chance))
                or (is_coarser and _Classes(keys, self._groups).follow(classes.codes, 0, chance))
            ):
                return True
        is_unique = keys.max() + 1 == len(keys)
        return bool(
            is_unique and _are_names(cells, numbers) and self.is_in_names(cells.to_pylist())
        )


class _Classes:
    """Rows of one group and class count as one row, since they are alike for a good reason."""

    def __init__(self, codes: Codes, groups: Codes) -> None:
        self.codes, self.count = codes, int(codes.max()) + 1
        self._counted = np.zeros(len(codes), bool)
        self._counted[np.unique(groups * self.count + codes, return_index=True)[1]] = True
        self._sizes = np.bincount(codes[self._counted])
        self._shares = self._sizes / self._sizes.sum()

    def are_sorted_by(self, order: Codes) -> bool:
        """Whether neighbours in this order seldom differ, and that is no coincidence."""
        codes = self.codes[order][self._counted[order]]
        by_chance, fewest = len(codes) * (1 - self._shares @ self._shares), self.count - 1
        if np.count_nonzero(np.diff(codes)) > fewest + 2 * TOLERANCE * (by_chance - fewest):
            return False
        log_orders = math.lgamma(len(codes) + 1) - sum(map(math.lgamma, self._sizes + 1))
        return math.lgamma(self.count + 1) - log_orders < math.log(MAX_CHANCE)

    def follow(self, keys: Codes, tolerance: float, max_chance: float = MAX_CHANCE) -> bool:
        """Whether rows with the same key have the same class, and that is no coincidence."""
        if not keys.any():
            return False
        rows = keys * self.count + self.codes
        pairs, counts = np.unique(rows, return_counts=True)
        largest = np.zeros(keys.max() + 1, np.intp)
        np.maximum.at(largest, pairs // self.count, counts)
        repeats = len(keys) - np.count_nonzero(largest)
        if len(keys) - largest.sum() > tolerance * repeats * (1 - self._shares.max()):
            return False
        pairs, counts = np.unique(rows[self._counted], return_counts=True)
        return bool((counts - 1) @ np.log(self._shares[pairs % self.count]) < math.log(max_chance))


def _is_multiple(numbers: Numbers | None, target: Numbers | None) -> bool:
    """As a time in days is of one in months, wherever it is filled in."""
    if numbers is None or target is None:
        return False
    numbers, target = numbers[~np.isnan(numbers)], target[~np.isnan(numbers)]
    if not numbers.any():
        return False
    errors = numbers * (numbers @ target / (numbers @ numbers)) - target
    is_close = np.abs(errors).max() <= 0.01 * target.std()
    return bool(is_close and len(np.unique(target)) >= MIN_NUMBERS)


def _parts_of(names: Sequence[str]) -> Iterator[list[str]]:
    """Each name without its digits, and then the words and numbers at each place in it."""
    yield [re.sub(r"\d+", "", name) for name in names]
    words = [re.findall(r"[^\W\d_]+|\d+", name) for name in names]
    count = min(MAX_WORDS, min(map(len, words)))
    is_even = all(len(one) == count for one in words)
    for place in range(0 if is_even else -count, count):
        yield [one[place] for one in words]


def _are_names(cells: pa.ChunkedArray, numbers: Numbers | None) -> bool:
    """For cells that all differ: whether they number the rows, or are codes such as `scan_07`."""
    if numbers is None:
        return bool(pc.all(pc.match_substring_regex(cells, r"^\S*\d\S*$")).as_py())
    return bool((numbers % 1 == 0).all() and np.ptp(numbers) == len(numbers) - 1)


def _as_numbers(cells: pa.ChunkedArray) -> Numbers | None:
    """NaN for a missing one. None if any cell is other text."""
    with suppress(pa.ArrowInvalid):
        is_missing = pc.is_in(cells, pa.array(["", "NA"], cells.type))
        numbers = np.asarray(pc.if_else(is_missing, None, cells).cast(pa.float64()))
        return np.where(np.isfinite(numbers), numbers, np.nan)
    return None
