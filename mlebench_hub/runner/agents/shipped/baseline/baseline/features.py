"""Turning columns of text into features: numbers, categories and words."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.preprocessing import OneHotEncoder

from . import UnsupportedTask

MAX_CATEGORIES = 30
HASHED_FEATURES = 1 << 18  # hashed, so that no vocabulary grows with the text
MAX_CHARS = 3000  # of each text
MAX_Z_SCORE = 10  # standard deviations

_MISSING = ["", "NA", "N/A", "NaN", "nan", "null", "None"]
_split = HashingVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]").build_analyzer()


class Matrices(NamedTuple):
    dense: Any  # numbers and categories, for trees
    wide: Any  # those and the words, for a linear model


def as_numbers(cells: pd.Series) -> pd.Series:
    """NaN for whatever is no finite number."""
    numbers = pd.to_numeric(cells.astype(object), errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))


def holds_numbers(cells: pd.Series) -> bool:
    return bool(as_numbers(cells[~cells.isin(_MISSING)].head(5000)).notna().all())


class Features:
    def __init__(self, train: pd.DataFrame) -> None:
        varied = [name for name in train.columns if train[name].nunique() > 1]
        self._numeric = [name for name in varied if holds_numbers(train[name])]
        others = [name for name in varied if name not in self._numeric]
        self._categories = [name for name in others if train[name].nunique() <= MAX_CATEGORIES]
        self._texts = [name for name in others if name not in self._categories]
        if not varied:
            raise UnsupportedTask("the tables hold only names, and nothing to learn from")
        self._one_hot = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            max_categories=MAX_CATEGORIES,
            sparse_output=False,
            dtype=np.float32,
        )
        self._counter = HashingVectorizer(
            analyzer=_terms, n_features=HASHED_FEATURES, alternate_sign=False, norm=None
        )
        self._weights = TfidfTransformer(sublinear_tf=True)

    def fit_transform(self, rows: pd.DataFrame) -> Matrices:
        numbers = self._numbers_of(rows)
        self._centre, self._scale = numbers.median(), numbers.std().replace(0, 1)
        self._one_hot.fit(self._categories_of(rows))
        counts = self._counts_of(rows)
        self._repeated = counts.getnnz(axis=0) > 1
        self._repeated[0] = True  # the weights need a column, even where there is no text
        self._weights.fit(counts[:, self._repeated])
        return self._matrices(rows, counts)

    def transform(self, rows: pd.DataFrame) -> Matrices:
        return self._matrices(rows, self._counts_of(rows))

    def _matrices(self, rows: pd.DataFrame, counts: Any) -> Matrices:
        words = self._weights.transform(counts[:, self._repeated])
        scaled = ((self._numbers_of(rows) - self._centre) / self._scale).fillna(0)
        numbers = scaled.clip(-MAX_Z_SCORE, MAX_Z_SCORE).to_numpy(np.float32)
        dense = np.hstack([numbers, self._one_hot.transform(self._categories_of(rows))])
        return Matrices(dense, sparse.hstack([sparse.csr_matrix(dense), words], format="csr"))

    def _numbers_of(self, rows: pd.DataFrame) -> pd.DataFrame:
        numbers = {name: as_numbers(rows[name]) for name in self._numeric}
        lengths = {name: np.log1p(rows[name].str.len().astype(float)) for name in self._texts}
        return pd.DataFrame(numbers | lengths, index=rows.index)

    def _categories_of(self, rows: pd.DataFrame) -> Any:
        """The ends of a code, such as a cabin's B/12/S, are often categories."""
        ends = [
            rows[name].str[part] for name in self._texts for part in (slice(1), slice(-1, None))
        ]
        columns = [np.full(len(rows), ""), *(rows[name] for name in self._categories), *ends]
        return np.column_stack([np.asarray(column, dtype=object) for column in columns])

    def _counts_of(self, rows: pd.DataFrame) -> Any:
        return self._counter.transform(rows[self._texts].to_numpy(object))


def _terms(texts: list[str]) -> list[str]:
    """A row's words and pairs of words, each marked with its column."""
    return [f"{i} {term}" for i, text in enumerate(texts) for term in _split(text[:MAX_CHARS])]
