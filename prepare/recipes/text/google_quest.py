import math
from random import Random

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import quoted
from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.recipes._tables import filled
from mlebench_hub.prepare.recipes._unpredictable import random_from
from mlebench_hub.prepare.source import BadRawData
from mlebench_hub.prepare.splits import partition

INPUT_COUNT = 11  # the targets are the columns after these
RAREST_TARGET = "question_type_spelling"
TEST_SIZE = 0.1
MAX_DRAWS = 100


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    pairs = raw.read_csv("train.csv")
    if fixed:  # with a known seed, replaying the draws would reveal the rarest target
        train, test = _split_stratified(pairs, random_from([raw.file("train.csv")]))
    else:
        train, test = _split(pairs)
    targets = list(test.columns[INPUT_COUNT:])
    if constant := _constant_targets(test):
        raise BadRawData(f"The test rows do not vary in {quoted(constant)}, so cannot be scored.")

    ramp = np.linspace(0, 1, len(test))
    out.public.write_csv("train.csv", train)
    out.public.write_csv("test.csv", test.drop(columns=targets))
    out.public.write_csv("sample_submission.csv", filled(test["qa_id"], targets, ramp))
    out.private.write_csv("test.csv", test[["qa_id", *targets]])


def _split(pairs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A correlation needs two values, so the test set may trade a row for one with the rarest."""
    train, test = holdout(range(len(pairs)), TEST_SIZE)
    rarest = pairs[RAREST_TARGET]
    if rarest.take(test).nunique() == 1:
        donor = int(np.argmax(rarest.take(train) != 0))
        test[0], train[donor] = train[donor], test[0]
    return pairs.take(train), pairs.take(test)


def _split_stratified(pairs: pd.DataFrame, rng: Random) -> tuple[pd.DataFrame, pd.DataFrame]:
    has_rarest = pairs[RAREST_TARGET] > 0
    for _ in range(MAX_DRAWS):  # other targets are rare too, so a draw may have to be repeated
        drawn = []
        for stratum in partition(pairs, has_rarest):
            drawn += rng.sample(stratum.index.tolist(), math.ceil(TEST_SIZE * len(stratum)))
        train, test = partition(pairs, pairs.index.to_series().isin(drawn))
        if not _constant_targets(test):
            break
    return train, test


def _constant_targets(rows: pd.DataFrame) -> list[str]:
    return [name for name in rows.columns[INPUT_COUNT:] if rows[name].nunique() < 2]
