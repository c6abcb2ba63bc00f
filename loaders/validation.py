"""Choosing the rows of a validation split, and of each fold.

The choice uses hashes, not a library's random numbers, so a seed gives the same rows everywhere.
"""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlebench_hub.errors import UsageError
from mlebench_hub.loaders.columns import TEXT, column, map_distinct
from mlebench_hub.loaders.loader import Holdout, Loader

log = logging.getLogger(__name__)

BLOCK_ROWS = 1 << 20
TARGET_BINS = 10

Keys = NDArray[np.uint64]
Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]


def held_out(
    table: pa.Table, holdout: Holdout, classes: Sequence[str], share: float, seed: int
) -> Iterator[Mask]:
    """Whether each row goes to validation, a block at a time. `classes` are columns of numbers."""
    strata = _strata(table, classes)
    blocks = _blocks(len(table))

    def keys_of(block: slice) -> Keys:
        return _keys(table[block], block.start, holdout, seed)

    if holdout.group and blocks:
        parts = [_units(keys_of(block), 1, strata[block]) for block in blocks]
        keys, sizes, rarest = _units(*map(np.concatenate, zip(*parts, strict=True)))
        if len(keys) > 1 or holdout.strict:
            chosen = keys[_choose(keys, sizes, rarest, np.zeros(len(keys), bool), share)]
            yield from (np.isin(keys_of(block), chosen) for block in blocks)
            return
        log.warning("All rows have the same %s, so validation goes by row.", holdout.group)
        holdout = Holdout()
    for block in blocks:
        keys, is_fallback = keys_of(block), _is_fallback(table[block], holdout)
        yield _choose(keys, np.ones(len(keys), np.int64), strata[block], is_fallback, share)


def _choose(keys: Keys, sizes: Counts, strata: Counts, is_fallback: Mask, share: float) -> Mask:
    """Take units, lowest keys first and from every stratum at the same pace, up to the share."""
    strata = 2 * strata + is_fallback
    order = np.lexsort((keys, strata))
    ends = np.cumsum(sizes[order])
    _, firsts, counts = np.unique(strata[order], return_index=True, return_counts=True)
    lasts = firsts + counts - 1
    before = np.append(0, ends)[firsts]
    middles = ends - sizes[order] / 2 - np.repeat(before, counts)
    progress = middles / np.repeat(ends[lasts] - before, counts)
    progress[lasts] += 2  # train keeps something of every stratum, for as long as it can
    progress += is_fallback[order]

    queue = order[np.lexsort((keys[order], progress))]
    taken = np.cumsum(sizes[queue])
    count = np.argmin(np.abs(taken[:-1] - share * taken[-1])) + 1 if len(queue) > 1 else 0
    chosen = np.zeros(len(keys), bool)
    chosen[queue[:count]] = True
    return chosen


def _units(keys: Keys, sizes: Counts | int, strata: Counts) -> tuple[Keys, Counts, Counts]:
    """Merge what shares a key. A group is in the stratum of its rarest row."""
    distinct, members = np.unique(keys, return_inverse=True)
    totals = np.zeros(len(distinct), np.int64)
    np.add.at(totals, members, sizes)
    rarest = np.full(len(distinct), np.iinfo(np.int64).max)
    np.minimum.at(rarest, members, strata)
    return distinct, totals, rarest


def fold_numbers(
    table: pa.Table, is_kept: Mask, loader: Loader, count: int, seed: int
) -> Iterator[Counts]:
    """Each row's fold, a block at a time. A row that is not kept gets -1."""
    holdout = replace(loader.holdout, latest=False)
    _require_enough(int(is_kept.sum()), "rows", count)
    strata, blocks = _fold_strata(table, loader), _blocks(len(table))

    def kept_in(block: slice) -> tuple[Keys, Counts]:
        keys = _keys(table[block], block.start, holdout, seed)
        return keys[is_kept[block]], strata[block][is_kept[block]]

    if holdout.group:
        tallies = [_tally(*kept_in(block), 1) for block in blocks]
        keys, classes, sizes = _tally(*map(np.concatenate, zip(*tallies, strict=True)))
        groups, members = np.unique(keys, return_inverse=True)
        if len(groups) > 1 or holdout.strict:
            part = "the start of " if holdout.pattern else ""
            _require_enough(len(groups), f"groups (by {part}{holdout.group})", count)
            chosen = _balance(members, classes, sizes, count)
        else:
            log.warning("All rows have the same %s, so the folds go by row.", holdout.group)
            holdout = Holdout()
    dealt = 0
    for block in blocks:
        keys, classes = kept_in(block)
        numbers = np.full(len(is_kept[block]), -1)
        rows = np.flatnonzero(is_kept[block])
        if holdout.group:
            numbers[rows] = chosen[np.searchsorted(groups, keys)]
        else:  # like cards, one stratum after another
            numbers[rows[np.lexsort((keys, classes))]] = (dealt + np.arange(len(rows))) % count
            dealt += len(rows)
        yield numbers


def _require_enough(found: int, units: str, count: int) -> None:
    if found < count:
        raise UsageError(
            f"{count} folds need as many {units}, and train has {found}.",
            hint=f"Give folds={found} or fewer." if found > 1 else "Load the task without `folds`.",
        )


def _tally(keys: Keys, strata: Counts, sizes: Counts | int) -> tuple[Keys, Counts, Counts]:
    """Add up the sizes of each pair of a key and a stratum."""
    order = np.lexsort((strata, keys))
    keys, strata, sizes = keys[order], strata[order], np.broadcast_to(sizes, len(keys))[order]
    is_first = np.ones(len(keys), bool)
    is_first[1:] = (keys[1:] != keys[:-1]) | (strata[1:] != strata[:-1])
    firsts = np.flatnonzero(is_first)
    return keys[firsts], strata[firsts], np.add.reduceat(sizes, firsts)


def _balance(groups: Counts, strata: Counts, sizes: Counts, count: int) -> Counts:
    """A fold for each group, given how many rows it has in each stratum.

    Groups with a large share of some stratum are placed first. Each goes where it adds least to the
    sum of the folds' squared shares, in which the folds' sizes weigh as much as all the strata.
    """
    _, strata = np.unique(strata, return_inverse=True)
    totals = np.bincount(strata, sizes)
    shares = sizes / totals[strata]
    largest = np.zeros(groups[-1] + 1)
    np.maximum.at(largest, groups, shares)
    # Only the power of two counts, so that the seed still decides among groups of similar size.
    order = np.lexsort((strata, groups, -np.frexp(largest)[1][groups]))
    entries = chain.from_iterable(
        zip(*(each[order[block]].tolist() for each in (groups, strata, sizes, shares)), strict=True)
        for block in _blocks(len(order))
    )
    chosen = np.empty(len(largest), np.int64)
    held, rows = [[0.0] * count for _ in totals], [0] * count
    weight = len(totals) / int(sizes.sum()) ** 2
    for group, its_entries in groupby(entries, itemgetter(0)):
        parts = list(its_entries)
        size = sum(part[2] for part in parts)
        costs = [weight * size * taken for taken in rows]
        for _, stratum, _, share in parts:
            costs = [cost + share * had for cost, had in zip(costs, held[stratum], strict=True)]
        chosen[group] = fold = costs.index(min(costs))
        rows[fold] += size
        for _, stratum, _, share in parts:
            held[stratum][fold] += share
    return chosen


def _fold_strata(table: pa.Table, loader: Loader) -> Counts:
    """A task without classes is stratified by the deciles of its first numeric target."""
    targets = [name for name in loader.labels if pa.types.is_floating(table[name].type)]
    if loader.classes or not targets:
        return _strata(table, list(loader.classes))
    values = table[targets[0]].to_numpy()
    sample = np.sort(values[:: len(values) // BLOCK_ROWS + 1])
    deciles: Counts = np.searchsorted(sample[:: len(sample) // TARGET_BINS + 1], values)
    return deciles


def _blocks(length: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, length, BLOCK_ROWS)]


def _strata(table: pa.Table, classes: Sequence[str]) -> Counts:
    """Each row's rarest class, as a rank among all the classes of all labels."""
    if not classes:
        return np.broadcast_to(np.int64(0), len(table))
    counts = [np.bincount(_rows_and_classes(table, name)[1]) for name in classes]
    ranks = np.argsort(np.argsort(np.concatenate(counts), kind="stable"), kind="stable")
    strata = np.full(len(table), len(ranks))
    first = 0
    for name, class_counts in zip(classes, counts, strict=True):
        rows, numbers = _rows_and_classes(table, name)
        np.minimum.at(strata, rows, ranks[first + numbers])
        first += len(class_counts)
    return strata


def _rows_and_classes(table: pa.Table, name: str) -> tuple[Counts, Counts]:
    labels = column(table, name)
    if pa.types.is_list(labels.type):
        return pc.list_parent_indices(labels).to_numpy(), labels.flatten().to_numpy()
    return np.flatnonzero(labels.is_valid()), labels.drop_null().to_numpy()


def _keys(block: pa.Table, start: int, holdout: Holdout, seed: int) -> Keys:
    """A number for each row, which the rows of a group share. A row without one stands alone."""
    if holdout.latest:
        days = block[holdout.group].cast(pa.date32()).cast(pa.int32())
        newest_first: Keys = ~days.to_numpy().astype(np.uint64)
        return newest_first
    keys = np.arange(start, start + len(block), dtype=np.uint64)
    if holdout.group:
        # Chunk by chunk, since a group may be a long text.
        parts = [_group_digests(chunk, holdout.pattern) for chunk in block[holdout.group].chunks]
        digests = pa.chunked_array(parts, pa.uint64())
        keys = pc.coalesce(digests, pa.array(keys)).to_numpy()
    return _mix_bits(keys ^ np.uint64(_digest(seed)))


def _group_digests(groups: pa.Array, pattern: str | None) -> pa.Array:
    if pattern:
        (groups,) = pc.extract_regex(groups.cast(TEXT), f"(?P<group>{pattern})").flatten()
    return map_distinct(groups, _digest, pa.uint64())


def _is_fallback(block: pa.Table, holdout: Holdout) -> Mask:
    if holdout.prefer is None:
        return np.zeros(len(block), bool)
    name, value = holdout.prefer
    is_other: Mask = pc.not_equal(block[name], value).to_numpy()
    return is_other


def _digest(value: Any) -> int:
    return int.from_bytes(hashlib.blake2b(str(value).encode(), digest_size=8).digest())


def _mix_bits(keys: Keys) -> Keys:
    """The output function of SplitMix64, which maps distinct numbers to distinct ones."""
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
