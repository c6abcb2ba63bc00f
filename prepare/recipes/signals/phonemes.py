import io
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from numpy.typing import NDArray

from mlebench_hub.prepare import Output, Source, holdout

FOLDER = "timit_11/timit_11"
BATCH_ROWS = 4096
OVERLAP = 10  # a row shares frames with this many on either side
BLOCK_ROWS, MIN_BLOCKS = 10_000, 4


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    frames = np.load(raw.local_path(f"{FOLDER}/train_11.npy"), mmap_mode="r")
    labels = np.load(io.BytesIO(raw.read_bytes(f"{FOLDER}/train_label_11.npy")))
    kaggle_test_count = _row_count(raw, f"{FOLDER}/test_11.npy")
    kaggle_test_share = kaggle_test_count / (len(frames) + kaggle_test_count)
    split = _holdout_blocks if fixed else holdout
    train, test = split(range(len(frames)), kaggle_test_share)
    answers = pd.DataFrame({"Id": range(len(test)), "ClassId": labels[test]})

    _save_rows(out, f"{FOLDER}/train_11.npy", frames, train)
    _save_rows(out, f"{FOLDER}/train_label_11.npy", labels, train)
    _save_rows(out, f"{FOLDER}/test_11.npy", frames, test)
    out.public.write_csv("sampleSubmission.csv", answers.assign(ClassId=0))
    out.private.write_csv("answers.csv", answers)


def _holdout_blocks(rows: range, test_size: float) -> tuple[list[int], list[int]]:
    """Both parts stay in time order. Rows that share a frame with a test row are in neither."""
    blocks = np.array_split(rows, max(len(rows) // BLOCK_ROWS, MIN_BLOCKS))
    _, test_blocks = holdout(blocks, max(round(test_size * len(blocks)), 1))
    is_train = np.ones(len(rows), bool)
    for block in test_blocks:
        is_train[max(block[0] - OVERLAP, 0) : block[-1] + OVERLAP + 1] = False
    return np.flatnonzero(is_train).tolist(), np.sort(np.concatenate(test_blocks)).tolist()


def _row_count(raw: Source, path: str) -> int:
    """From the header alone, which avoids unpacking the array."""
    with raw.open(path) as stream:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, _ = read_header(stream)
    return int(shape[0])


def _save_rows(out: Output, path: str, array: NDArray[Any], rows: list[int]) -> None:
    """Write what `numpy.save` does for `array[rows]`, without holding it."""
    header = {
        "descr": npy.dtype_to_descr(array.dtype),
        "fortran_order": False,
        "shape": (len(rows), *array.shape[1:]),
    }
    with out.public.open(path) as stream:
        npy.write_array_header_1_0(stream, header)
        for start in range(0, len(rows), BATCH_ROWS):
            stream.write(array[rows[start : start + BATCH_ROWS]].tobytes())
