"""Where each wanted id first occurs among `ids`, or -1 where it does not."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlebench_hub.formats.csv_arrow import from_integers, to_numpy
from mlebench_hub.graders.metrics.arrays import Indices

MAX_SLOTS_PER_ID = 8
MIN_IDS_FOR_SORTING = 50_000  # a hash table of fewer fits the CPU's cache
MAX_ID_BYTES_FOR_SORTING = 64

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)


def find_texts(ids: pa.ChunkedArray, wanted: pa.ChunkedArray) -> Indices:
    if len(ids) == len(wanted) >= MIN_IDS_FOR_SORTING:
        positions = _by_sorting(ids.combine_chunks(), wanted.combine_chunks())
        if positions is not None:
            return positions
    return _by_hashing(ids, wanted)


def find_numbers(ids: NDArray[Any], wanted: NDArray[Any]) -> Indices:
    common = np.result_type(ids, wanted)
    ids, wanted = np.asarray(ids, common), np.asarray(wanted, common)
    if common == np.int64 and _are_dense(ids, wanted):
        return _by_table(ids, wanted)
    return _by_hashing(pa.chunked_array([ids]), pa.chunked_array([wanted]))


def _by_hashing(ids: pa.ChunkedArray, wanted: pa.ChunkedArray) -> Indices:
    positions = pc.index_in(wanted, ids)
    return to_numpy(positions.fill_null(-1) if positions.null_count else positions).astype(np.intp)


def _by_sorting(ids: pa.Array, wanted: pa.Array) -> Indices | None:
    """For the same distinct ids in another order. It is a guess, which is then checked."""
    keys, wanted_keys = _keys(ids), _keys(wanted)
    order, positions = np.argsort(keys), np.empty(len(ids), np.intp)
    positions[np.argsort(wanted_keys)] = order
    are_distinct = np.diff(keys[order]).all() and not ids.null_count
    return positions if are_distinct and ids.take(from_integers(positions)).equals(wanted) else None


def _keys(texts: pa.Array) -> NDArray[np.uint64]:
    """A hash of each text's first bytes, which are read eight at a time."""
    _, offsets, data = texts.cast(pa.large_string()).buffers()
    ends = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
    padded = b"".join([data, bytes(MAX_ID_BYTES_FOR_SORTING)])
    words: NDArray[np.uint64] = np.ndarray(len(padded) - 7, "<u8", padded, strides=[1])
    lengths, keys = np.diff(ends), np.zeros(len(texts), np.uint64)
    for skipped in range(0, min(lengths.max(), MAX_ID_BYTES_FOR_SORTING), 8):
        keys *= _MULTIPLIER
        keys ^= keys >> 29
        keys += words[ends[:-1] + skipped] & _FIRST_BYTES[np.clip(lengths - skipped, 0, 8)]
    return keys


def _are_dense(*columns: NDArray[np.int64]) -> bool:
    """Whether a lookup table with a slot for every number up to the largest is small enough."""
    max_slots = MAX_SLOTS_PER_ID * sum(map(len, columns))
    return all(len(ids) and ids.min() >= 0 and ids.max() < max_slots for ids in columns)


def _by_table(ids: NDArray[np.int64], wanted: NDArray[np.int64]) -> Indices:
    slots = np.full(max(ids.max(), wanted.max()) + 1, len(ids), dtype=np.intp)
    np.minimum.at(slots, ids, np.arange(len(ids)))
    positions = slots[wanted]
    return np.where(positions < len(ids), positions, -1)
