import os
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from . import UnsupportedTask, positions, tables
from .features import Features
from .models import fit_best
from .targets import find_targets, metric_kind

MAX_BUDGET_SECONDS = 3600
MAX_ROWS = 300_000
ROWS_PER_SECOND = 500  # of the budget, so that a short one trains on fewer
ROWS_PER_THREAD = 40_000  # with fewer, threads only wait for each other


def main() -> None:
    warnings.simplefilter("ignore")
    data = Path(os.environ.get("DATA_DIR", "/home/data"))
    submission = Path(os.environ.get("SUBMISSION_DIR", "/home/submission")) / "submission.csv"
    sample = tables.read_sample(data)
    if sample is not None:
        submit(sample, submission)  # so that even a run that is cut short has one
    try:
        with tempfile.TemporaryDirectory() as scratch:
            submit(solve(positions.as_tables(data, sample, Path(scratch)), sample), submission)
        print("Submitted the model's predictions.")
    except UnsupportedTask as reason:
        print(f"This task is beyond the baseline: {reason}.")
        print("Nothing is submitted." if sample is None else "Submitted the sample, unchanged.")


def solve(data: Path, sample: pd.DataFrame | None) -> pd.DataFrame:
    budget = min(float(os.environ.get("TIME_LIMIT_SECS", "inf")), MAX_BUDGET_SECONDS)
    seed, start = int(os.environ.get("SEED", "0")), time.monotonic()

    train_file, test_file = tables.find_train_and_test(data)
    max_rows = int(min(MAX_ROWS, ROWS_PER_SECOND * budget))
    train = tables.random_rows(train_file, max_rows, seed, deadline=start + budget / 5)
    print(f"Training on {len(train):,} rows of {train_file.name}, and on no other file.")

    given = tables.columns_of(test_file)
    wanted = [given[0], *train.columns.difference(given)] if sample is None else [*sample.columns]
    ids = [name for name in wanted if name in given]
    if not ids:
        raise UnsupportedTask(f"the sample's rows are not those of {test_file.name}")
    targets = find_targets(train, given, wanted, sample, metric_kind(data / "description.md"))

    # Where a sample repeats several of the test's columns, they are more than a row's name.
    usable = [name for name in given if name in train.columns and [name] != ids]
    features = Features(train[usable])
    with threadpool_limits(min(1 + len(train) // ROWS_PER_THREAD, os.cpu_count() or 1)):
        matrices = features.fit_transform(train)
        models = [fit_best(matrices, target, seed, start + budget / 2) for target in targets]
        parts = []
        for rows in tables.chunks(test_file):
            matrices = features.transform(rows)
            parts.append(pd.concat([rows[ids], *(m.predict(matrices) for m in models)], axis=1))
    predictions = pd.concat(parts, ignore_index=True)
    return predictions if sample is None else like_sample(sample, predictions, ids)


def like_sample(sample: pd.DataFrame, predictions: pd.DataFrame, ids: list[str]) -> pd.DataFrame:
    if predictions[ids].equals(sample[ids]):
        return predictions[sample.columns]
    matched = sample[ids].merge(predictions.drop_duplicates(ids), on=ids, how="left")
    if matched.isna().to_numpy().any():
        raise UnsupportedTask("the sample has rows that the test table lacks")
    return matched[sample.columns]


def submit(table: pd.DataFrame, path: Path) -> None:
    partial = path.with_suffix(".partial")
    table.to_csv(partial, index=False)
    partial.replace(path)


if __name__ == "__main__":
    main()
