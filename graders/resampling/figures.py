"""A grade's resampled figures: the score's interval, its share of medals, and that of chance."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlebench_hub.catalog import Task
from mlebench_hub.common.wording import pluralize
from mlebench_hub.graders.cells import Indices
from mlebench_hub.graders.paired import PairedRows, PairedScore
from mlebench_hub.graders.resampling.groups import find_groups, numbered
from mlebench_hub.graders.resampling.rescoring import rescorer_for, take
from mlebench_hub.graders.rounding import rounded
from mlebench_hub.graders.scorer import without_warnings

MAX_STEPS = 3 * 10**9  # for the draws, and again for the shuffles
FEW_GROUPS = 10
DRAW_SEED, SHUFFLE_SEED = 0, 1


def resampled_fields(
    task: Task, prepared: Path, score: float | None, resamples: int
) -> dict[str, Any]:
    """`score` is as the grader returned it. Nothing that goes wrong here costs the grade."""
    figures = _Figures(task, resamples)
    if not isinstance(score, PairedScore):
        reason = "The submission has no score" if score is None else "Its grader gives no rows"
        figures.notes.append(f"{reason} to resample.")
    else:
        try:
            with without_warnings:
                figures.compute(in_answer_order(score.rows()), prepared)
        except Exception as error:  # its message may quote labels
            figures.notes.append(f"Resampling failed with {type(error).__name__}.")
    note = " ".join(figures.notes) or None
    return figures.fields | {"resamples": resamples, "resampling_note": note}


def in_answer_order(rows: PairedRows) -> PairedRows:
    """This keeps the order of the file's rows out of the figures."""
    keys = [rows.ids.index.to_numpy()]
    if rows.ids.index.is_unique and rows.ids.index.is_monotonic_increasing:
        return rows
    if rows.ids.index.has_duplicates and isinstance(rows.predicted, np.ndarray):
        keys.insert(0, rows.predicted)  # two graders let a file predict one answer several times
    order = np.lexsort(keys)
    truth, predicted, ids = take((rows.truth, rows.predicted, rows.ids), order)
    return replace(rows, truth=truth, predicted=predicted, ids=ids)


def draws(group_count: int) -> Iterator[Indices]:
    """How often each group is drawn. Unlike a `Generator`, a `RandomState` never changes."""
    random = np.random.RandomState(DRAW_SEED)
    while True:
        yield np.bincount(random.randint(group_count, size=group_count), minlength=group_count)


def shuffles(ids: Indices) -> Iterator[Indices]:
    """Whose prediction each row gets. All the rows of an id get theirs from one other id."""
    random, sizes = np.random.RandomState(SHUFFLE_SEED), np.bincount(ids)
    while len(sizes) == len(ids):
        yield random.permutation(len(ids))
    order, starts = np.argsort(ids, kind="stable"), sizes.cumsum() - sizes
    places = np.argsort(order) - starts[ids]  # of each row among those of its id
    while True:
        donors = random.permutation(len(sizes))[ids]
        yield order[starts[donors] + places % sizes[donors]]


class _Figures:
    def __init__(self, task: Task, resamples: int) -> None:
        self._task, self._resamples = task, resamples
        self.fields: dict[str, Any] = {}
        self.notes: list[str] = []

    def compute(self, rows: PairedRows, prepared: Path) -> None:
        groups = find_groups(self._task, prepared, rows.ids)
        rescorer, count = rescorer_for(rows, groups.numbers), int(groups.numbers.max()) + 1
        if count == 1:
            self.notes.append(f"The test set is a single {groups.unit}, so it cannot be resampled.")
        elif scores := self._scores("resample", rescorer.drawn, draws(count), rescorer.draw_steps):
            interval = tuple(rounded(end, self._task) for end in np.percentile(scores, [2.5, 97.5]))
            self.fields |= {"score_interval": interval, "resampled_by": groups.unit}
            self.fields["medal_share"] = self._medal_share(scores)
            self.notes += filter(None, [groups.note])
            if count < FEW_GROUPS:
                few = pluralize(count, groups.unit)
                self.notes.append(f"The test set has only {few}, so the interval is rough.")

        ids = numbered(rows.ids)
        why_not = rows.why_no_shuffle if ids.any() else "the test set has a single id"
        if not self._task.thresholds:
            self.notes.append("The task has no medals, so there are no shares of medals.")
        elif why_not:
            self.notes.append(f"Shuffling has no meaning here, because {why_not}.")
        elif scores := self._scores(
            "shuffle", rescorer.shuffled, shuffles(ids), rescorer.shuffle_steps
        ):
            self.fields["chance_medal_rate"] = self._medal_share(scores)

    def _scores(
        self, noun: str, score: Callable[[Indices], float], choices: Iterator[Indices], steps: int
    ) -> list[float]:
        """The scores that are defined. If there are too few or none, a note says why."""
        asked = pluralize(self._resamples, noun)
        if steps * self._resamples > MAX_STEPS:
            self.notes.append(
                f"{asked} would take too long; the limit for this file is {MAX_STEPS // steps:,}."
            )
            return []
        tried = (self._try(score, next(choices)) for _ in range(self._resamples))
        scores = list(filter(math.isfinite, tried))
        is_enough = 2 * len(scores) >= self._resamples
        if undefined := self._resamples - len(scores):
            result = "which the figures leave out" if is_enough else "so they give no figures"
            self.notes.append(f"The metric is undefined on {undefined:,} of {asked}, {result}.")
        return scores if is_enough else []

    def _try(self, score: Callable[[Indices], float], choice: Indices) -> float:
        try:
            return rounded(score(choice), self._task)
        except MemoryError:
            raise
        except Exception:  # as in grading, a metric that raises gives no score
            return math.nan

    def _medal_share(self, scores: list[float]) -> float | None:
        if not (thresholds := self._task.thresholds):
            return None
        medals = (thresholds.medal(score, self._task.lower_is_better) for score in scores)
        return sum(map(bool, medals)) / len(scores)
