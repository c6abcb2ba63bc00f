"""`memory_data.py TASK FOLDER` writes a data dir and a submission for `grading_memory.py`.

The masks are noise, as from a model that has learnt nothing, so they have the most runs.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import RandomState

from grading_data import ellipse, gi_tract
from grading_memory import KEYWORDS, MASK_TASKS
from made_up import strings

ANSWERS = {MASK_TASKS[0]: "private/inklabels_rle.csv", MASK_TASKS[2]: "private/answers.csv"}

Tables = tuple[pd.DataFrame, pd.DataFrame]  # the answers and the submission


def noise(rng: RandomState, pixels: int, share: float = 0.5) -> str:
    edges = np.flatnonzero(np.diff(rng.rand(pixels) < share, prepend=False, append=False))
    edges[1::2] -= edges[::2]
    edges[::2] += 1
    words = pa.ListArray.from_arrays([0, len(edges)], pa.array(edges).cast(pa.string()))
    return str(pc.binary_join(words, " ")[0].as_py())


def ink(rng: RandomState) -> Tables:
    ids = pd.DataFrame({"Id": ["a"]})
    answers = ids.assign(Predicted=ellipse(3_000, 3_000, 2_500, 6_330), width=6_330, height=6_330)
    return answers, ids.assign(Predicted=noise(rng, 6_330**2))


def kidneys(rng: RandomState) -> Tables:
    ids = pd.DataFrame({"id": ["a", "b", "c"]})
    sizes = {"width_pixels": 4_000, "height_pixels": 4_000}
    answers = ids.assign(encoding=ellipse(2_000, 2_000, 900, 4_000), **sizes)
    return answers, ids.assign(predicted=[noise(rng, 4_000**2) for _ in range(3)])


def contrails(rng: RandomState) -> Tables:
    ids = pd.DataFrame({"record_id": np.arange(1_000)})
    answers = ids.assign(encoded_pixels=ellipse(99, 99, 30, 256), height=256, width=256)
    masks = [noise(rng, 256**2) if row % 9 else "-" for row in range(len(ids))]
    return answers, ids.assign(encoded_pixels=masks).sample(frac=1, random_state=rng)


def organs(rng: RandomState) -> Tables:
    answers = next(gi_tract(rng, 3))
    masks = [noise(rng, 266**2, share=0.01) for _ in range(len(answers))]
    return answers, answers[["id", "class"]].assign(predicted=masks)


def keywords(rng: RandomState) -> Tables:
    """A quarter of the real test set. Its sample submission repeats the questions."""
    ids = pd.DataFrame({"Id": np.arange(150_000)})
    texts = {
        name: strings(rng, "etaoin shrdlu ", rng.randint(size // 2, size * 3 // 2, len(ids)))
        for name, size in (("Title", 50), ("Body", 1_100))
    }
    return ids.assign(Tags="c# java"), ids.assign(**texts, Tags="javascript c# python php java")


BUILDERS: dict[str, Callable[[RandomState], Tables]] = dict(
    zip([*MASK_TASKS, KEYWORDS], [ink, kidneys, contrails, organs, keywords], strict=True)
)


def build(task: str, folder: Path) -> None:
    answers, submission = BUILDERS[task](RandomState(0))
    prepared = folder / task / "prepared"
    sample = prepared / "public" / "sample_submission.csv"
    file = sample if task == KEYWORDS else folder / "submission.csv"
    labels = prepared / ANSWERS.get(task, "private/test.csv")
    for table, path in ((answers, labels), (submission, file)):
        path.parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(path, index=False)


if __name__ == "__main__":
    build(sys.argv[1], Path(sys.argv[2]))
