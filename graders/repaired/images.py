"""Repaired graders of the tasks that give a picture one label or number."""

from dataclasses import replace

import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.metrics.text import mean_row_f1, pooled_f1
from mlebench_hub.graders.pairing import ALL_ROWS, Pairs, by_id, positions_in
from mlebench_hub.graders.repaired import repairs
from mlebench_hub.graders.repaired.repairs import as_written
from mlebench_hub.graders.tasks import images as v1


def _by_unique_id(submitted: pd.Series, expected: pd.Series) -> Pairs:
    """Accept one row per id for all its answers, or the sample's rows with their repeats."""
    if len(submitted) == len(expected):
        return by_id(submitted, expected)
    by_id(submitted, expected.drop_duplicates())
    return positions_in(submitted, expected), ALL_ROWS


APTOS_BLINDNESS = repairs.with_range(v1.APTOS_BLINDNESS, 0, 4)
CASSAVA = repairs.with_numbers_only(v1.CASSAVA)
CDISCOUNT = repairs.with_numbers_only(v1.CDISCOUNT)
IWILDCAM_2019 = replace(v1.IWILDCAM_2019, pairing=_by_unique_id)
IWILDCAM_2020 = repairs.with_numbers_only(v1.IWILDCAM_2020)

HOTEL_ID = replace(v1.HOTEL_ID, cells=as_written)
IMET = replace(v1.IMET, cells=as_written, metric=pooled_f1)
PLANT_PATHOLOGY_2021 = replace(v1.PLANT_PATHOLOGY_2021, metric=mean_row_f1)

DOG_BREED = repairs.with_rescaled_rows(v1.DOG_BREED)
LEAF = repairs.with_rescaled_rows(v1.LEAF)

PETFINDER = replace(v1.PETFINDER, cells=cells.numbers)
