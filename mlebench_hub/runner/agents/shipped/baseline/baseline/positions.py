"""Tasks that want numbers for each position of a sequence, such as each base of an RNA.

Their tables are rewritten with a row for each position, which the rest of the baseline can learn.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .tables import MAX_BYTES

WINDOW = 4  # neighbours on each side
OUTLIER_SHARE = 0.005  # at each end; a few failed measurements would dominate a squared error


def as_tables(data: Path, sample: pd.DataFrame | None, into: Path) -> Path:
    """The folder with a row for each position, or `data` itself for any other kind of task."""
    paths = [data / "train.json", data / "test.json"]
    if sample is None or not all(map(_is_json_lines, paths)):
        return data
    train, test = (pd.read_json(path, lines=True, dtype=False) for path in paths)
    key, *targets = sample.columns
    # The sample's ids have the form SEQUENCE_POSITION.
    names = set(sample[key].str.rpartition("_")[0])
    ids = [name for name in test.columns if set(test[name].astype(str)) == names]
    if not ids or not all(name in train and isinstance(train[name][0], list) for name in targets):
        return data
    texts = [name for name in test.columns if name not in ids and isinstance(test[name][0], str)]

    labelled = _rows(train, key, ids[0], texts, targets).dropna(subset=targets)
    low, high = (labelled[targets].quantile(share) for share in (OUTLIER_SHARE, 1 - OUTLIER_SHARE))
    labelled[targets] = labelled[targets].clip(low, high, axis=1)
    labelled.to_csv(into / "train.csv", index=False)
    _rows(test, key, ids[0], texts, []).to_csv(into / "test.csv", index=False)
    print(f"Each position is a row, described by its neighbours in {', '.join(texts)}.")
    return into


def _is_json_lines(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > MAX_BYTES // 20:  # a row becomes about 100
        return False
    with path.open("rb") as lines:
        first = lines.readline().strip()
    return first.startswith(b"{") and first.endswith(b"}")


def _rows(
    table: pd.DataFrame, key: str, id_column: str, texts: list[str], targets: list[str]
) -> pd.DataFrame:
    parts = []
    for record in table.to_dict("records"):
        length = max(len(record[name]) for name in texts)
        places = np.arange(length)
        columns: dict[str, Any] = {
            key: [f"{record[id_column]}_{place}" for place in places],
            "position": places,
        }
        for name in texts:
            letters = np.array([*("_" * WINDOW + record[name]).ljust(length + 2 * WINDOW, "_")])
            for offset in range(-WINDOW, WINDOW + 1):
                columns[f"{name}{offset:+}"] = letters[places + WINDOW + offset]
        for name in targets:  # only the first positions may have been measured
            columns[name] = np.append(record[name], np.full(length, np.nan))[:length]
        parts.append(columns)
    return pd.DataFrame({name: np.concatenate([one[name] for one in parts]) for name in parts[0]})
