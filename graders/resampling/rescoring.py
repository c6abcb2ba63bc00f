"""Scoring the same rows many times. The common metrics do their sorting and parsing only once."""

import math
from collections.abc import Callable, Sized
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.graders.cells import Floats, Indices
from mlebench_hub.graders.metrics import classification, edit_distance, regression, text
from mlebench_hub.graders.paired import PairedRows, Staged
from mlebench_hub.graders.repaired.biomedical import mean_of_all_aucs
from mlebench_hub.graders.tasks import biomedical, images, scenes
from mlebench_hub.graders.tasks import text as text_tasks

# The work for one prediction, in steps that each take about as long as shuffling a number.
# It is counted and not timed, so that every machine gives the same figures.
STEPS_FOR_ANY_METRIC, STEPS_FOR_CALL = 5, 20_000  # a library is called for each column
STEPS_FOR_TEXT = 50  # and one for each character
STEPS_FOR_LIST, STEPS_FOR_ENTRY = 1000, 20


def take(values: Any, rows: Indices) -> Any:
    if isinstance(values, tuple):
        return tuple(take(part, rows) for part in values)
    if isinstance(values, list):
        return [values[row] for row in rows.tolist()]
    return values.take(rows, axis=0)


def _steps(values: Any, per_number: int) -> int:
    if isinstance(values, tuple):
        return sum(_steps(part, per_number) for part in values)
    if isinstance(values, list):
        entries = sum(len(value) for value in values if isinstance(value, Sized))
        return STEPS_FOR_LIST * len(values) + STEPS_FOR_ENTRY * entries
    if isinstance(values, pd.Series):
        characters = 0 if values.dtype == object else int(values.str.len().sum())
        return STEPS_FOR_TEXT * len(values) + characters
    return per_number * int(values.size)


class Rescorer:
    """Calls the grader's own metric each time. Its subclasses give the same scores sooner."""

    def __init__(self, rows: PairedRows, groups: Indices) -> None:
        self._rows, self._groups = rows, groups
        self._all = np.arange(len(groups))
        calls = math.prod(getattr(rows.predicted, "shape", ())[1:])
        self.draw_steps = _steps(rows.predicted, STEPS_FOR_ANY_METRIC) + calls * STEPS_FOR_CALL
        self.shuffle_steps = self.draw_steps

    def drawn(self, counts: Indices) -> float:
        """The score of a test set that holds each group this many times."""
        rows = self._all.repeat(counts[self._groups])
        return self._rows.metric(take(self._rows.truth, rows), take(self._rows.predicted, rows))

    def shuffled(self, sources: Indices) -> float:
        """The score if each row had the prediction of its source row."""
        return self._rows.metric(self._rows.truth, take(self._rows.predicted, sources))


class _Compared(Rescorer):
    def __init__(self, rows: PairedRows, groups: Indices, metric: Staged) -> None:
        super().__init__(rows, groups)
        self._results, self._combine = metric.compare(rows.truth, rows.predicted), metric.combine
        self.draw_steps = _steps(self._results, STEPS_FOR_ANY_METRIC)

    def drawn(self, counts: Indices) -> float:
        return self._combine(take(self._results, self._all.repeat(counts[self._groups])))


class _Sums(Rescorer):
    """For a function of the means of each row's terms. A draw needs only each group's sums."""

    def __init__(
        self,
        terms: Callable[..., Any],
        finish: Callable[[Floats], Any],
        rows: PairedRows,
        groups: Indices,
    ) -> None:
        super().__init__(rows, groups)
        options = rows.metric.keywords if isinstance(rows.metric, partial) else {}
        table = np.asarray(terms(rows.truth, rows.predicted, **options), dtype=np.float64)
        columns = table.reshape(len(groups), -1).T
        self._sums = np.array([np.bincount(groups, column) for column in columns])
        self._sizes, self._finish = np.bincount(groups), finish
        self.draw_steps, self.shuffle_steps = self._sums.size, _steps(rows.predicted, 1)

    def drawn(self, counts: Indices) -> float:
        return float(self._finish((self._sums * counts).sum(axis=1) / (self._sizes @ counts)))


class _Auc(Rescorer):
    """The share of pairs of a positive and a negative row that are in order; a tie counts half."""

    def __init__(self, rows: PairedRows, groups: Indices) -> None:
        super().__init__(rows, groups)
        self.draw_steps = self.shuffle_steps = _steps(rows.predicted, 1)
        self._columns = []
        sides = (side.reshape(len(groups), -1).T for side in (rows.truth, rows.predicted))
        for truth, predicted in zip(*sides, strict=True):
            _, places, ties = np.unique(predicted, return_inverse=True, return_counts=True)
            ranks = (np.cumsum(ties) - ties / 2)[places]
            self._columns.append((np.flatnonzero(truth == truth.max()), places, ranks))

    def drawn(self, counts: Indices) -> float:
        weights, aucs = counts[self._groups].astype(np.float64), []
        for positives, places, _ in self._columns:
            ties = np.bincount(places, weights)
            ranks = (np.cumsum(ties) - ties / 2)[places[positives]]
            rank_sum = (ranks * weights[positives]).sum()
            aucs.append(_auc(rank_sum, weights[positives].sum(), weights.sum()))
        return sum(aucs) / len(aucs)

    def shuffled(self, sources: Indices) -> float:
        counts = np.bincount(sources, minlength=len(sources))
        if counts.max() > 1:  # ids with several rows have changed the ranks
            return super().shuffled(sources)
        aucs = [
            _auc(ranks[sources[positives]].sum(), len(positives), len(sources))
            for positives, _, ranks in self._columns
        ]
        return sum(aucs) / len(aucs)


def _auc(rank_sum: float, positives: float, rows: float) -> float:
    """`rank_sum` adds up, for each positive row, the rows below it and half of those level."""
    pairs = positives * (rows - positives)
    return float((rank_sum - positives**2 / 2) / pairs) if pairs else np.nan


class _Classes(Rescorer):
    """For a function of how often each class is true, is predicted, and is both."""

    def __init__(self, finish: Callable[..., Any], rows: PairedRows, groups: Indices) -> None:
        super().__init__(rows, groups)
        sides = [pd.Series(side) for side in (rows.truth, rows.predicted)]
        classes, distinct = pd.factorize(pd.concat(sides), use_na_sentinel=False)
        self._truth, self._predicted = np.split(classes, 2)
        self._count, self._finish = partial(np.bincount, minlength=len(distinct)), finish
        self.draw_steps = self.shuffle_steps = len(groups)

    def drawn(self, counts: Indices) -> float:
        return self._score(self._predicted, counts[self._groups].astype(np.float64))

    def shuffled(self, sources: Indices) -> float:
        return self._score(self._predicted[sources], np.ones(len(sources)))

    def _score(self, predicted: Indices, weights: Floats) -> float:
        hits = self._count(self._truth, weights * (self._truth == predicted))
        true_counts, counts = self._count(self._truth, weights), self._count(predicted, weights)
        return float(self._finish(true_counts, counts, hits))


def _macro_f1(true: Floats, predicted: Floats, hits: Floats) -> Any:
    totals = true + predicted
    return np.mean(2 * hits[totals > 0] / totals[totals > 0])


def _ratio(means: Floats) -> Any:
    return means[0] / means[1]


def _f1(means: Floats) -> Any:
    """Of the hits, and of the true and the predicted labels together."""
    return 2 * means[0] / means[1] if means[1] else 0.0


def _root(means: Floats) -> Any:
    return np.sqrt(means).mean()


_SHORTCUTS: dict[Any, Callable[[PairedRows, Indices], Rescorer]] = {
    classification.roc_auc: _Auc,
    mean_of_all_aucs: _Auc,
    classification.accuracy: partial(_Classes, lambda true, _, hits: hits.sum() / true.sum()),
    images.error_rate: partial(_Classes, lambda true, _, hits: 1 - hits.sum() / true.sum()),
    classification.macro_f1: partial(_Classes, _macro_f1),
    classification.matthews_correlation: partial(
        _Classes,
        lambda true, predicted, hits: classification.matthews_of_counts(
            true, predicted, hits.sum()
        ),
    ),
    classification.log_loss: partial(_Sums, classification.log_losses, np.mean),
    classification.rescaled_log_loss: partial(_Sums, classification.rescaled_log_losses, np.mean),
    regression.mae: partial(_Sums, lambda truth, guess: np.abs(truth - guess), np.mean),
    regression.rmse: partial(_Sums, lambda truth, guess: (truth - guess) ** 2, _root),
    regression.rmsle: partial(
        _Sums, lambda truth, guess: (np.log1p(truth) - np.log1p(guess)) ** 2, _root
    ),
    edit_distance.mean_edit_distance: partial(
        _Sums,
        lambda truth, guess: edit_distance.edit_distances(truth.tolist(), guess.tolist()),
        np.mean,
    ),
    # The labels that count are those of all answers, and not only those of the drawn rows.
    text.micro_f1: partial(_Sums, lambda *sides: list(text.known_hits_and_totals(*sides)), _f1),
    text.pooled_f1: partial(_Sums, lambda *sides: list(text.hits_and_totals(*sides)), _f1),
    text.mean_row_f1: partial(_Sums, lambda *sides: list(text.row_f1s(*sides)), np.mean),
    text.mean_average_precision: partial(_Sums, text.average_precisions, np.mean),
    text.mean_word_jaccard: partial(_Sums, text.word_jaccards, np.mean),
    text_tasks.cell_order_tau: partial(
        _Sums, text_tasks.inversions_and_pairs, lambda means: 1 - 2 * _ratio(means)
    ),
    scenes.edits_per_gesture: partial(
        _Sums,
        lambda truth, guess: np.c_[edit_distance.edit_distances(truth, guess), [*map(len, truth)]],
        _ratio,
    ),
    # The metric itself would take a scan that is drawn twice for one scan.
    biomedical.fracture_loss: partial(_Sums, biomedical.fracture_loss_shares, _ratio),
}


def rescorer_for(rows: PairedRows, groups: Indices) -> Rescorer:
    if isinstance(rows.metric, Staged):
        return _Compared(rows, groups, rows.metric)
    metric = rows.metric.func if isinstance(rows.metric, partial) else rows.metric
    shortcut = next((path for known, path in _SHORTCUTS.items() if known is metric), Rescorer)
    return shortcut(rows, groups)
