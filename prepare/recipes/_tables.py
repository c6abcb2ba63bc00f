"""Small steps on tables that several families share."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mlebench_hub.prepare.splits import holdout, holdout_groups, partition

log = logging.getLogger(__name__)


def one_hot(ids: pd.Series, labels: pd.Series, classes: Sequence[str]) -> pd.DataFrame:
    """The ids, and for each class a column of 0 and 1."""
    return pd.DataFrame({ids.name: ids} | {name: (labels == name).astype(int) for name in classes})


def filled(ids: pd.Series, columns: Sequence[str], value: object) -> pd.DataFrame:
    """The ids, and one value in every other cell: a sample submission of many columns."""
    return pd.DataFrame({ids.name: ids} | dict.fromkeys(columns, value))


def holdout_patients(
    table: pd.DataFrame, by: str, test_size: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split by patient, or by row if no row has one. Rows without a patient stay together."""
    if by in table and (table[by].notna() & (table[by] != "")).any():
        return holdout_groups(table, by, test_size)
    log.warning("No row has a %s, so the split cannot keep patients on one side.", by)
    _, test = holdout(table, test_size)
    return partition(table, table.index.to_series().isin(test.index))


def renumbered(rows: pd.DataFrame, start: int) -> pd.DataFrame:
    return rows.assign(id=np.arange(start, start + len(rows)))
