"""Graders of the tasks that give a picture one label or number."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlebench_hub.graders import cells
from mlebench_hub.graders.metrics.classification import (
    accuracy,
    log_loss,
    macro_f1,
    quadratic_kappa,
    roc_auc,
)
from mlebench_hub.graders.metrics.ranking import weighted_auc
from mlebench_hub.graders.metrics.regression import rmse
from mlebench_hub.graders.metrics.text import mean_average_precision, micro_f1
from mlebench_hub.graders.table import TableGrader, rows_sum_to_one


def _truncated_classes(column: pd.Series) -> NDArray[Any]:
    """What Python's `int` makes of each cell, so `7.75` is the class 7."""
    if column.dtype.kind in "bi":
        return column.to_numpy()
    if cells.is_numeric(column):
        return _as_int64(column, np.trunc(cells.numbers(column)))
    return _as_int64(column, list(cells.parse_each(column, int, "a class number")))


def _as_int64(column: pd.Series, classes: cells.Floats | list[int]) -> NDArray[np.int64]:
    """NumPy turns larger integers into floats or objects, which scikit-learn refuses as classes."""
    values = np.array(classes, dtype=object) if isinstance(classes, list) else classes
    cells.refuse(column, cells.beyond_int64(values), "a class number that fits in 64 bits")
    return values.astype(np.int64)


def _first_guesses(column: pd.Series) -> NDArray[Any]:
    """Integers as they are, or the first of each cell's integers. Floats are refused."""
    if column.dtype.kind in "biu":
        return column.to_numpy()
    wanted = "one or more class numbers, with no decimal point"
    if cells.is_numeric(cells.filled(column, wanted)):  # name the float that made all cells floats
        cells.refuse(column, column % 1 != 0, wanted)
    return _as_int64(column, list(cells.parse_each(column, _first_integer, wanted)))


def _first_integer(cell: object) -> int:
    words = str(cell).split(maxsplit=1)
    return int(words[0] if words else "")


def _names_or_anything(column: pd.Series) -> pd.Series:
    """Class names. Other cells are just wrong, unless all are numbers and some are not whole."""
    if cells.is_numeric(column) and not column.hasnans:
        cells.whole_numbers(column, "the name of a class")
    return cells.strings(column)


def _names_or_blanks(column: pd.Series) -> pd.Series:
    """Class names. Cells may be empty, but not all of them."""
    return cells.text(column) if column.isna().all() else cells.text_or_blank(column)


def error_rate(truth: NDArray[Any], predicted: NDArray[Any]) -> float:
    return 1 - accuracy(truth, predicted)


# One class per picture
APTOS_BLINDNESS = TableGrader(
    "id_code", ["diagnosis"], cells=cells.whole_numbers, metric=quadratic_kappa
)
CASSAVA = TableGrader("image_id", ["label"], cells=cells.class_numbers, metric=accuracy)
CDISCOUNT = replace(CASSAVA, id="_id", targets=["category_id"])
IWILDCAM_2020 = replace(CASSAVA, id="Id", targets=["Category"])
HERBARIUM_2020 = TableGrader("Id", ["Predicted"], cells=_truncated_classes, metric=macro_f1)
HERBARIUM_2021 = HERBARIUM_2022 = HERBARIUM_2020
IWILDCAM_2019 = replace(HERBARIUM_2020, targets=["Category"])
INATURALIST = TableGrader("id", ["predicted"], cells=_first_guesses, metric=error_rate)
PADDY = replace(CASSAVA, cells=_names_or_anything)
PLANT_SEEDLINGS = TableGrader("file", ["species"], cells=_names_or_blanks, metric=accuracy)

# Lists of classes
HOTEL_ID = TableGrader(
    "image", ["hotel_id"], cells=cells.strings, metric=partial(mean_average_precision, k=5)
)
HUMPBACK_WHALE = replace(HOTEL_ID, id="Image", targets=["Id"], extra_columns=False)
IMET = TableGrader("id", ["attribute_ids"], cells=cells.text_or_blank, metric=micro_f1)
PLANT_PATHOLOGY_2021 = replace(IMET, id="image", targets=["labels"])

# Rankings
AERIAL_CACTUS = TableGrader("id", ["has_cactus"], cells=cells.probabilities, metric=roc_auc)
INVASIVE_SPECIES = replace(AERIAL_CACTUS, id="name", targets=["invasive"])
ALASKA2 = TableGrader("Id", ["Label"], metric=partial(weighted_auc, below=0.4, weight=2))
PLANT_PATHOLOGY_2020 = TableGrader(
    id="image_id",
    targets=["healthy", "multiple_diseases", "rust", "scab"],
    metric=roc_auc,
    extra_columns=False,
)

# Probabilities
DOGS_VS_CATS = TableGrader("id", ["label"], cells=cells.probabilities, metric=log_loss)
STATOIL_ICEBERG = replace(DOGS_VS_CATS, targets=["is_iceberg"])
DOG_BREED = replace(DOGS_VS_CATS, targets=None, checks=[rows_sum_to_one()])
LEAF = replace(DOG_BREED, extra_columns=False)

# A number
PETFINDER = TableGrader("Id", ["Pawpularity"], cells=cells.within(1, 100), metric=rmse)
