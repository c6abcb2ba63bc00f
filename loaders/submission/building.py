"""Making a split's submission, and scoring it against the split's own labels."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.graders.evaluation import score_tables
from mlebench_hub.loaders.columns import TEXT
from mlebench_hub.loaders.submission import tasks
from mlebench_hub.loaders.submission.custom import custom_layout
from mlebench_hub.loaders.submission.layout import Layout
from mlebench_hub.loaders.submission.predictions import Items, read_items
from mlebench_hub.loaders.submission.rows import Rows


def build_submission(
    task: Task, public: Path, split: Any, predictions: Any, edition: str = FIXED
) -> pd.DataFrame:
    """`public` is the task's public folder, and `edition` is the one that will grade."""
    rows = Rows(task, public, split, edition)
    layout = _layout_of(rows)
    table = layout.submission(rows, _items_for(rows, layout, predictions))
    if (task.custom and not task.fork) or not rows.sample:
        return table
    inputs = {name: rows.series(name) for name in layout.repeated if rows.has(name)}
    table = table.assign(**inputs).filter(rows.header)
    return _in_sample_order(table, rows.sample_columns([layout.id, *layout.more_ids]))


def evaluate_split(
    task: Task, public: Path, split: Any, predictions: Any, edition: str = FIXED
) -> float:
    rows = Rows(task, public, split, edition, is_evaluated=True)
    layout = _layout_of(rows)
    answers = layout.answers(rows)
    submission = layout.submission(rows, _items_for(rows, layout, predictions))
    return score_tables(task, edition, submission, answers)


def _layout_of(rows: Rows) -> Layout:
    if rows.task.custom:
        return custom_layout(rows.task.custom, rows).completed(rows)
    layout: Layout = getattr(tasks, rows.task.code.partition(".")[2].upper(), Layout())
    return layout.completed(rows)


def _items_for(rows: Rows, layout: Layout, predictions: Any) -> Items:
    """Predictions go with the rows by position, so any ids that come with them must agree."""
    names = {layout.id, layout.id_from}
    if isinstance(predictions, pd.Series) and predictions.index.name in names:
        predictions = predictions.to_frame("prediction")
    if isinstance(predictions, pd.DataFrame) and predictions.index.name in names:
        predictions = predictions.reset_index(allow_duplicates=True)
    items = read_items(predictions, len(rows))
    if not isinstance(items, dict):
        return items
    for name in names & items.keys():
        own = name if rows.has(name) else layout.id_from
        if rows.has(own) and list(map(str, items[name])) != list(map(str, rows.values(own))):
            raise UsageError(
                f"The column {quote(name)} of the predictions differs from the split's ids.",
                hint="Give the predictions in the order of the split's rows.",
            )
    if items.keys() <= names:
        raise UsageError("The predictions hold only ids.", hint="Add the predicted values.")
    return {name: column for name, column in items.items() if name not in names}


def _in_sample_order(table: pd.DataFrame, sample: pa.Table) -> pd.DataFrame:
    """Several graders of `v1` pair rows by position. A part of the test set keeps its order."""
    if len(table) != len(sample):
        return table
    own = pa.Table.from_pandas(table[sample.column_names], preserve_index=False)
    own, sample = _as_text(own), _as_text(sample)
    if own.equals(sample):
        return table
    by_key = [(name, "ascending") for name in sample.column_names]
    own_order, sample_order = pc.sort_indices(own, by_key), pc.sort_indices(sample, by_key)
    if not own.take(own_order).equals(sample.take(sample_order)):
        return table
    return table.take(own_order.to_numpy()[np.argsort(sample_order)]).reset_index(drop=True)


def _as_text(table: pa.Table) -> pa.Table:
    return pa.table({name: table[name].cast(TEXT).fill_null("") for name in table.column_names})
