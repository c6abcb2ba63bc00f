"""Choosing the test rows. It uses hashes, so neither a library nor the rows' order has a say."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mlebench_hub.prepare.from_table.rows import Codes

Flags = NDArray[np.bool_]


class Shuffler:
    """Its key comes from all the labels, so an agent cannot repeat it to learn about them."""

    def __init__(self, seed: int, ids: Sequence[str], classes: Sequence[Codes]) -> None:
        facts = json.dumps([seed, list(ids), [codes.tolist() for codes in classes]])
        self._key = hashlib.sha256(facts.encode()).digest()

    def places(self, count: int, purpose: str) -> Codes:
        """The numbers below `count`, in an order that differs with the purpose."""
        stream = hashlib.shake_256(self._key + purpose.encode()).digest(8 * count)
        return np.argsort(np.frombuffer(stream, "<u8"), kind="stable")


def choose_test_rows(
    groups: Codes, classes: Sequence[Codes], test_size: float, shuffler: Shuffler
) -> Flags:
    """Take whole groups, and the same share of each class. None is taken if there is one group."""
    share = test_size if test_size < 1 else test_size / len(groups)
    sizes = np.bincount(groups)
    places = shuffler.places(len(sizes), "split")
    # A group counts for the rarest class among its rows.
    strata = np.full(len(sizes), np.iinfo(np.intp).max)
    np.minimum.at(strata, groups, _strata(classes, share * len(groups)))
    chosen = _choose(sizes, strata, places, share)
    return (chosen if chosen.any() else _choose(sizes, 0 * strata, places, share))[groups]


def _strata(classes: Sequence[Codes], test_rows: float) -> Codes:
    """Each row's combination of classes, or its rarest class if those are many. 0 is the rarest."""
    combinations = np.unique(np.column_stack(classes), axis=0, return_inverse=True)[1].ravel()
    columns = [combinations] if combinations.max() < test_rows / 2 else classes
    counts = [np.bincount(codes) for codes in columns]
    ranks = np.argsort(np.argsort(np.concatenate(counts), kind="stable"))
    starts = np.cumsum([0, *map(len, counts)])
    strata: Codes = np.min([ranks[starts[at] + codes] for at, codes in enumerate(columns)], axis=0)
    return strata


def _choose(sizes: Codes, strata: Codes, places: Codes, share: float) -> Flags:
    """Train keeps a group of every stratum. So does the test set, if it has room for that."""
    order = np.lexsort((places, strata))
    parts = np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)
    has_room_for_all = len(parts) <= max(2, share * len(sizes))
    chosen, due = np.zeros(len(sizes), bool), 0.0
    for members in parts:
        due += share * int(sizes[members].sum())
        for group, size in zip(members[:-1].tolist(), sizes[members].tolist(), strict=False):
            if size / 2 <= due or (has_room_for_all and group == members[0]):
                chosen[group], due = True, due - size
    return chosen
