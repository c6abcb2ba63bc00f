"""Seeded splits into train and test."""

import logging
import math
from collections.abc import Iterable
from typing import Any, TypeVar, overload

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlebench_hub.prepare.source import BadRawData

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Positions = NDArray[np.integer[Any]]


@overload
def holdout(  # type: ignore[overload-overlap]
    items: pd.DataFrame, test_size: float, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]: ...
@overload
def holdout(
    items: Iterable[Item], test_size: float, seed: int = 0
) -> tuple[list[Item], list[Item]]: ...
def holdout(items: Any, test_size: float, seed: int = 0) -> tuple[Any, Any]:
    """Split rows or items as scikit-learn's `train_test_split` does; both parts come shuffled.

    Args:
        items: A table, or any other items.
        test_size: A share (rounded up) if it is a float, or a count if it is an integer.
        seed: The same as `random_state` in scikit-learn.

    Returns:
        The train part and the test part: two tables, or else two lists.

    Raises:
        DataError: One of the parts would be empty.
    """
    items = items if isinstance(items, pd.DataFrame) else list(items)
    train, test = holdout_positions(len(items), test_size, seed)
    if isinstance(items, pd.DataFrame):
        return items.take(train), items.take(test)
    return [items[index] for index in train.tolist()], [items[index] for index in test.tolist()]


def holdout_positions(count: int, test_size: float, seed: int = 0) -> tuple[Positions, Positions]:
    """Where `holdout` takes each part from, in the smallest type that holds the positions.

    NumPy guarantees its stream of random numbers, while scikit-learn may change its method.
    """
    test_count = math.ceil(test_size * count) if isinstance(test_size, float) else test_size
    if not 0 < test_count < count:
        raise BadRawData(f"A test set of {test_count:,} cannot be split from {count:,} examples.")
    order = np.arange(count, dtype=np.min_scalar_type(count))
    np.random.RandomState(seed).shuffle(order)
    return order[test_count:], order[:test_count]


def holdout_groups(
    table: pd.DataFrame, by: str, test_size: float, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split the values of a column, in order of first appearance. Rows keep their order.

    Args:
        table: The rows to split.
        by: The column that names each row's group, such as a patient.
        test_size: A share of the groups if it is a float, or their count if it is an integer.
        seed: The same as `random_state` in scikit-learn.

    Returns:
        The train rows and the test rows. No group is in both.

    Raises:
        DataError: One of the parts would be empty.
    """
    _, test_groups = holdout(table[by].unique().tolist(), test_size, seed)
    return partition(table, table[by].isin(test_groups))


def holdout_sorted_groups(
    table: pd.DataFrame, by: str, test_size: float, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split the sorted values of a column. Each part lists its groups in the shuffled order."""
    train_groups, test_groups = holdout(sorted(table[by].unique().tolist()), test_size, seed)
    places = pd.Index([*train_groups, *test_groups]).get_indexer(pd.Index(table[by]))
    order = np.argsort(places, kind="stable")
    train_count = int((places < len(train_groups)).sum())
    return table.take(order[:train_count]), table.take(order[train_count:])


def partition(table: pd.DataFrame, is_test: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The train and test rows, each in the table's order."""
    return table[~is_test], table[is_test]


def holdout_patients(
    table: pd.DataFrame, by: str, test_size: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split by patient, or by row if no row has one. Rows without a patient stay together."""
    if by in table and (table[by].notna() & (table[by] != "")).any():
        return holdout_groups(table, by, test_size)
    log.warning("No row has a %s, so the split cannot keep patients on one side.", by)
    _, test = holdout(table, test_size)
    return partition(table, table.index.to_series().isin(test.index))
