"""Where each wanted id first occurs among `ids`, or -1 where it does not. Nothing is sorted."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlebench_hub.formats.csv_arrow import to_numpy
from mlebench_hub.graders.metrics.arrays import Indices

MAX_SLOTS_PER_ID = 8


def find_texts(ids: pa.ChunkedArray, wanted: pa.ChunkedArray) -> Indices:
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


def _are_dense(*columns: NDArray[np.int64]) -> bool:
    """Whether a lookup table with a slot for every number up to the largest is small enough."""
    max_slots = MAX_SLOTS_PER_ID * sum(map(len, columns))
    return all(len(ids) and ids.min() >= 0 and ids.max() < max_slots for ids in columns)


def _by_table(ids: NDArray[np.int64], wanted: NDArray[np.int64]) -> Indices:
    slots = np.full(max(ids.max(), wanted.max()) + 1, len(ids), dtype=np.intp)
    np.minimum.at(slots, ids, np.arange(len(ids)))
    positions = slots[wanted]
    return np.where(positions < len(ids), positions, -1)
