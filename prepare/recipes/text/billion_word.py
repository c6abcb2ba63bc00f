import io
from collections.abc import Iterable
from itertools import islice
from typing import IO

import numpy as np
import pandas as pd

from mlebench_hub.prepare import Output, Source

CORPUS = "train_v2.txt"
MAX_LINES = 30_301_028
TEST_SHARE = 0.01
MIN_WORDS = 3  # the first and the last word are never deleted


def prepare(raw: Source, out: Output) -> None:
    with (
        io.TextIOWrapper(raw.archive(f"{CORPUS}.zip").open(CORPUS), "utf-8") as corpus,
        out.public.archive(f"{CORPUS}.zip") as archive,
        archive.open(CORPUS) as stream,
        io.TextIOWrapper(stream, "utf-8", newline="") as train,
    ):
        sentences, shortened = _split(islice(corpus, MAX_LINES), train)

    test = _numbered(shortened)
    with out.public.archive("test_v2.txt.zip") as archive:
        archive.write_csv("test_v2.txt", test, quote_text=True)
    out.private.write_csv("sample_submission.csv", test, quote_text=True)
    out.private.write_csv("test.csv", _numbered(sentences), quote_text=True)


def _split(lines: Iterable[str], train: IO[str]) -> tuple[list[str], list[str]]:
    """Write the training lines. Returns the test sentences, complete and with one word removed."""
    # Both kinds of draw come from one stream, in turn, so neither can be made in bulk.
    random = np.random.RandomState(0)
    sentences, shortened = [], []
    for line in lines:
        if random.random_sample() <= TEST_SHARE and len(words := line.split()) >= MIN_WORDS:
            del words[random.randint(1, len(words) - 1)]
            sentences.append(line.strip())
            shortened.append(" ".join(words))
        else:
            train.write(line)
    return sentences, shortened


def _numbered(sentences: list[str]) -> pd.DataFrame:
    return pd.DataFrame({"id": range(len(sentences)), "sentence": sentences})
