"""Repaired graders of the tabular tasks."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mlebench_hub.formats.text import TEXT
from mlebench_hub.graders import cells
from mlebench_hub.graders.pairing import by_id
from mlebench_hub.graders.repaired import repairs
from mlebench_hub.graders.repaired.repairs import as_written
from mlebench_hub.graders.tasks import tabular as v1

_LEADING_ZEROS = re.compile(r"(?<!\S)0+(?=\d)")
_TRUE, _FALSE = ["true", "1", "1.0"], ["false", "0", "0.0"]


def _articles(column: pd.Series) -> pd.Series:
    return as_written(column).map(partial(_LEADING_ZEROS.sub, "")).astype(TEXT)


def _each_customer_once(submission: pd.DataFrame, _: pd.DataFrame) -> pd.DataFrame:
    """This holds for all customers, so that the verdict does not reveal who is a buyer."""
    if "customer_id" in submission:
        ids = submission["customer_id"]
        cells.refuse(ids, ids.duplicated(), "a customer that no earlier row has")
    return submission


def _booleans(column: pd.Series) -> cells.Floats:
    if cells.is_numeric(column):
        return cells.whole_numbers(column)
    words = cells.strings(column).str.lower()
    cells.refuse(column, ~words.isin(_TRUE + _FALSE), "True or False")
    return np.asarray(words.isin(_TRUE), dtype=np.float64)


CHAMPS_COUPLING = replace(
    v1.CHAMPS_COUPLING, pairing=by_id, metric=partial(v1.log_error_by_type, floor=1e-9)
)
H_AND_M = repairs.with_precheck(replace(v1.H_AND_M, cells=_articles), _each_customer_once)
NOMAD2018 = replace(v1.NOMAD2018, id="id", pairing=by_id)
PLAYGROUND_DEC_2021 = repairs.with_numbers_only(v1.PLAYGROUND_DEC_2021)
SMARTPHONE_DECIMETER = repairs.with_aligned_rows(
    v1.SMARTPHONE_DECIMETER, ("tripId", "UnixTimeMillis"), v1.TRIP_COLUMNS
)
SPACESHIP_TITANIC = replace(v1.SPACESHIP_TITANIC, cells=_booleans)
TAXI_FARE = repairs.with_id_check(v1.TAXI_FARE, "key")
