"""Finding the ids and the columns of a table that give a target away."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlebench_hub.prepare.from_table.rows import Codes, codes_of, natural_order

# How likely unrelated values may be to fit a target so well, if they are to count as a leak.
MAX_CHANCE = 1e-4
MAX_CHANCE_WITH_WORDS = 2e-2  # if words also point to a label, ten rows are enough

MIN_ROWS_OF_COPY = 45  # a marker that is 90% right fits all of 20 rows often, and of 45 seldom
TOLERANCE = 0.1  # names give a target away if they make this share of a blind guess's errors
MAX_WORDS = 6  # that are tried from each end of a name
MAX_TEXTS = 100  # in which words are looked for
MIN_NUMBERS = 5

_LABEL_WORD = re.compile(
    "(diagnos|patholog|histolog|malig).*|(label|target|outcome|result|control)s?"
    "|dx|class|truth|status|benign|normal|healthy"
)
_COUNTER_WORD = re.compile(".*id|no|nr|num|number|index|idx|row|order|case|sample|patient")

Numbers = NDArray[np.float64]
Finding = Literal["copy", "suspect"]  # a suspect fits a target perfectly, and may be a true input


class LeakFinder:
    """`targets` has each target's cells, and each row's class in it.

    `names` are those of the targets and of their classes.
    """

    def __init__(
        self, targets: Iterable[tuple[pa.ChunkedArray, Codes]], groups: Codes, names: Iterable[str]
    ) -> None:
        self._groups = groups
        self._words = {word for word in _words_in(names) if len(word) > 3}
        self._targets = [
            (cells, _as_numbers(cells), _Classes(classes, groups))
            for cells, classes in targets
            if classes.any()
        ]

    def is_in_names(self, names: Sequence[str]) -> bool:
        """Whether a part of each name tells a class, or the names were given class by class."""
        order = np.array(natural_order(names))
        parts = [
            (codes_of(part), 1 if self._name_a_label(part) else MAX_CHANCE)
            for part in _parts_of(names)
        ]
        return any(
            classes.are_sorted_by(order)
            or any(classes.chance_to_follow(keys, TOLERANCE) < limit for keys, limit in parts)
            for _, _, classes in self._targets
        )

    def in_column(self, name: str, cells: pa.ChunkedArray, input_count: int) -> Finding | None:
        """A measurement may predict a target perfectly. Only other forms of the label count."""
        keys, numbers = codes_of(cells), _as_numbers(cells)
        if any(cells.equals(target) for target, _, _ in self._targets):
            return "copy"
        if any(_is_multiple(numbers, target) for _, target, _ in self._targets):
            return "copy" if input_count > 1 else "suspect"
        is_empty = np.isnan(numbers) if numbers is not None else np.asarray(pc.equal(cells, ""))
        tries = input_count * len(self._targets)
        chance, limit = self._chance_of_fit(keys, numbers), 10 * MAX_CHANCE / max(10, tries)
        if chance < MAX_CHANCE_WITH_WORDS and self._name_a_label([name, *cells.to_pylist()]):
            return "copy"
        if (chance < limit and len(keys) >= MIN_ROWS_OF_COPY) or any(
            classes.chance_to_follow(is_empty.astype(np.intp)) < limit
            for _, _, classes in self._targets
        ):
            return "copy"
        is_unique = keys.max() + 1 == len(keys)
        if is_unique and _are_names(cells, numbers) and self.is_in_names(cells.to_pylist()):
            # A dose or an age may count up too.
            is_counter = all(map(_COUNTER_WORD.fullmatch, _words_in([name])[-1:]))
            return "copy" if numbers is None or is_counter else "suspect"
        return "suspect" if chance < limit else None

    def _chance_of_fit(self, keys: Codes, numbers: Numbers | None) -> float:
        """It is 1 unless the keys tell a target's classes, or sort them into kinds."""
        chances = [1.0]
        for _, _, classes in self._targets:
            if numbers is None or keys.max() < classes.count:
                chances.append(classes.chance_to_follow(keys))
            if 0 < keys.max() < classes.count - 1:
                chances.append(_Classes(keys, self._groups).chance_to_follow(classes.codes))
        return min(chances)

    def _name_a_label(self, texts: Sequence[str]) -> bool:
        words = _words_in(texts[:MAX_TEXTS])
        return not self._words.isdisjoint(words) or any(map(_LABEL_WORD.fullmatch, words))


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

    def chance_to_follow(self, keys: Codes, tolerance: float = 0) -> float:
        """How likely it is a coincidence that rows with one key have one class. 1 if they don't."""
        if not keys.any():
            return 1
        rows = keys * self.count + self.codes
        pairs, counts = np.unique(rows, return_counts=True)
        largest = np.zeros(keys.max() + 1, np.intp)
        np.maximum.at(largest, pairs // self.count, counts)
        repeats = len(keys) - np.count_nonzero(largest)
        if len(keys) - largest.sum() > tolerance * repeats * (1 - self._shares.max()):
            return 1
        pairs, counts = np.unique(rows[self._counted], return_counts=True)
        return math.exp((counts - 1) @ np.log(self._shares[pairs % self.count]))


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


def _words_in(texts: Iterable[str]) -> list[str]:
    return re.findall(r"[^\W\d_]+", " ".join(texts).casefold())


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
