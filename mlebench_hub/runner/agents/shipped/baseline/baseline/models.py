"""Choosing between a linear model and trees on held-out rows, and predicting with the better."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import dummy, ensemble, linear_model

from .features import Matrices
from .targets import Target

MIN_ROWS = 10
ROWS_FOR_BOOSTING = 5000  # below that, a forest is as good and quicker
MAX_BOOSTED_CLASSES = 20  # boosting grows one tree per class in each round
MIN_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Model:
    estimator: Any
    target: Target
    is_linear: bool = False

    def fit(self, matrices: Matrices, truth: pd.Series) -> "Model":
        self.estimator.fit(self._input(matrices)[truth.index.to_numpy()], truth.to_numpy())
        return self

    def predict(self, matrices: Matrices) -> pd.DataFrame:
        """The submission's columns."""
        columns, truth = self.target.columns, self.target.truth
        if self.target.kind == "probability":
            classes = columns if len(columns) > 1 else ["1"]
            return self._probabilities(matrices, classes).set_axis(columns, axis=1)
        predicted = self.estimator.predict(self._input(matrices))
        if self.target.kind != "label":
            predicted = predicted.astype(float).clip(truth.min(), truth.max())
        if self.target.kind == "grade":
            predicted = predicted.round().astype(int)
        return pd.DataFrame({columns[0]: predicted})

    def loss(self, matrices: Matrices, truth: pd.Series) -> float:
        """Log loss, error rate or root mean squared error, by the kind of target."""
        held_out = Matrices(*(matrix[truth.index.to_numpy()] for matrix in matrices))
        if self.target.kind == "probability":
            is_true = pd.get_dummies(self.target.truth).loc[truth.index]
            probabilities = self._probabilities(held_out, list(is_true.columns)).to_numpy()
            return float(-np.log(probabilities[is_true.to_numpy(bool)]).mean())
        predicted = self.predict(held_out).iloc[:, 0].to_numpy()
        if self.target.kind == "label":
            return float(np.mean(predicted != truth.to_numpy()))
        return float(np.sqrt(np.mean((predicted - truth.to_numpy()) ** 2)))

    def _probabilities(self, matrices: Matrices, classes: list[str]) -> pd.DataFrame:
        known = self.estimator.predict_proba(self._input(matrices)).astype(float)
        table = pd.DataFrame(known, columns=self.estimator.classes_)
        table = table.reindex(columns=classes, fill_value=0.0).clip(lower=MIN_PROBABILITY)
        return table.div(table.sum(axis=1), axis=0) if len(classes) > 1 else table

    def _input(self, matrices: Matrices) -> Any:
        return matrices.wide if self.is_linear else matrices.dense


def fit_best(matrices: Matrices, target: Target, seed: int, deadline: float) -> Model:
    """The rows come shuffled. Past the deadline, the first candidate is taken untried."""
    cut = len(target.truth) * 4 // 5
    early, late = target.truth.iloc[:cut], target.truth.iloc[cut:]
    candidates = _candidates(target, early, seed)
    losses: list[float] = []
    for model in candidates if len(candidates) > 1 else ():
        if time.monotonic() < deadline:
            losses.append(model.fit(matrices, early).loss(matrices, late))
    best = candidates[int(np.argmin(losses or [0]))]
    name = target.columns[0] if len(target.columns) == 1 else f"{len(target.columns)} classes"
    tried = f", with a held-out loss of {min(losses):.4g}" if losses else ""
    print(f"{name} ({target.kind}): {type(best.estimator).__name__}{tried}.")
    return best.fit(matrices, target.truth)


def _candidates(target: Target, truth: pd.Series, seed: int) -> list[Model]:
    has_classes = target.kind in ("probability", "label")
    if len(truth) < MIN_ROWS or truth.nunique() < 2:
        return [Model(dummy.DummyClassifier() if has_classes else dummy.DummyRegressor(), target)]
    if has_classes:
        linear = linear_model.LogisticRegression(C=10, max_iter=200)
        forest, boosting = ensemble.ExtraTreesClassifier, ensemble.HistGradientBoostingClassifier
    else:
        linear = linear_model.Ridge()
        forest, boosting = ensemble.ExtraTreesRegressor, ensemble.HistGradientBoostingRegressor
    if len(truth) < ROWS_FOR_BOOSTING or (has_classes and truth.nunique() > MAX_BOOSTED_CLASSES):
        trees = forest(min_samples_leaf=2, max_leaf_nodes=1000, random_state=seed)
    else:
        # Early stopping splits by class, and so fails on a class of one row.
        trees = boosting(early_stopping=False, l2_regularization=1, random_state=seed)
    return [Model(linear, target, is_linear=True), Model(trees, target)]
