import hashlib

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from mlebench_hub.formats.text import TEXT
from mlebench_hub.prepare import File, Output, Source, holdout


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    dirty, clean = raw.archive("train.zip"), raw.archive("train_cleaned.zip")
    scans = dirty.glob("train/*.png")
    if fixed:  # all scans of one clean page stay on the same side
        originals = {page: _digest(clean.file(f"train_cleaned/{page.name}")) for page in scans}
        _, test_originals = holdout(dict.fromkeys(originals.values()), test_size=0.2)
        test = [page for page in scans if originals[page] in test_originals]
    else:
        _, test = holdout(scans, test_size=0.2)
    clean_test = clean.files("train_cleaned/{}", sorted(page.name for page in test))
    held_out = {page.path for page in test + clean_test}
    answers = pd.concat([_pixels(page) for page in clean_test], ignore_index=True)

    pages = dirty.tree() | clean.tree()
    out.public.copy({path: page for path, page in pages.items() if path not in held_out})
    out.public.copy(test, into="test")
    out.public.write_csv("sampleSubmission.csv", answers.assign(value=1))
    out.private.write_csv("answers.csv", answers)


def _levels(page: File) -> NDArray[np.uint8]:
    with page.open() as stream, Image.open(stream) as image:
        return np.asarray(image.convert("L"))


def _digest(page: File) -> bytes:
    return hashlib.sha256(_levels(page).tobytes()).digest()


def _pixels(page: File) -> pd.DataFrame:
    levels = _levels(page)
    height, width = levels.shape
    rows = [f"{page.stem}_{row}_" for row in range(1, height + 1)]
    columns = [str(column) for column in range(1, width + 1)]
    ids = pd.Series([row + column for row in rows for column in columns], dtype=TEXT)
    return pd.DataFrame({"id": ids, "value": levels.ravel() / 255})
