"""Metrics of cells that hold several labels or words, separated by spaces."""

from collections.abc import Iterator
from functools import reduce
from operator import add
from statistics import fmean

import numpy as np
import pandas as pd


def micro_f1(truth: pd.Series, predicted: pd.Series) -> float:
    """F1 over all (row, label) pairs. A label that no answer has is dropped, and costs nothing."""
    return _f1_of_all(known_hits_and_totals(truth, predicted))


def known_hits_and_totals(truth: pd.Series, predicted: pd.Series) -> Iterator[tuple[int, int]]:
    true_cells = truth.tolist()
    vocabulary = {label for cell in true_cells for label in cell.split()}
    for true_cell, cell in zip(true_cells, predicted.tolist(), strict=True):
        true_labels, labels = set(true_cell.split()), vocabulary.intersection(cell.split())
        yield len(true_labels & labels), len(true_labels) + len(labels)


def _f1_of_all(counts: Iterator[tuple[int, int]]) -> float:
    hits = total = 0
    for row_hits, row_total in counts:
        hits += row_hits
        total += row_total
    return 2 * hits / total if total else 0.0


def pooled_f1(truth: pd.Series, predicted: pd.Series) -> float:
    """F1 over all (row, label) pairs, in which every wrong label is a false positive."""
    return _f1_of_all(hits_and_totals(truth, predicted))


def mean_row_f1(truth: pd.Series, predicted: pd.Series) -> float:
    """The mean of each row's F1, which is 1 for two empty sets."""
    return fmean(row_f1s(truth, predicted))


def row_f1s(truth: pd.Series, predicted: pd.Series) -> Iterator[float]:
    counts = hits_and_totals(truth, predicted)
    return (2 * hits / total if total else 1 for hits, total in counts)


def hits_and_totals(truth: pd.Series, predicted: pd.Series) -> Iterator[tuple[int, int]]:
    for true_cell, cell in zip(truth.tolist(), predicted.tolist(), strict=True):
        true_labels, labels = set(true_cell.split()), set(cell.split())
        yield len(true_labels & labels), len(true_labels) + len(labels)


def mean_average_precision(truth: pd.Series, predicted: pd.Series, *, k: int) -> float:
    """MAP@k. Cells are cut at every single space, so an empty guess or a repeat takes a rank."""
    # `sum` gives other last bits, and they can tip a half.
    return float(np.mean(average_precisions(truth, predicted, k=k)))


def average_precisions(truth: pd.Series, predicted: pd.Series, *, k: int) -> list[float]:
    pairs = zip(truth.tolist(), predicted.tolist(), strict=True)
    return [
        _average_precision(set(true.split(" ")), cell.split(" ", k)[:k], k) for true, cell in pairs
    ]


def _average_precision(labels: set[str], guesses: list[str], k: int) -> float:
    hit_ranks = sorted(guesses.index(label) + 1 for label in labels.intersection(guesses))
    return sum(hits / rank for hits, rank in enumerate(hit_ranks, start=1)) / min(k, len(labels))


def mean_word_jaccard(truth: pd.Series, predicted: pd.Series, *, both_empty: float) -> float:
    """The mean Jaccard index of lower-cased words. `both_empty` is the score of a row with none."""
    # One by one, because other ways of adding give other last bits.
    return reduce(add, word_jaccards(truth, predicted, both_empty=both_empty)) / len(truth)


def word_jaccards(truth: pd.Series, predicted: pd.Series, *, both_empty: float) -> list[float]:
    scores = []
    for true_text, text in zip(truth.tolist(), predicted.tolist(), strict=True):
        true_words, words = set(true_text.lower().split()), set(text.lower().split())
        union = true_words | words
        scores.append(len(true_words & words) / len(union) if union else both_empty)
    return scores
