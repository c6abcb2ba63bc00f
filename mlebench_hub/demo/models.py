"""The reference models that fill the demo's leaderboards."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn import dummy, ensemble, linear_model, neighbors, svm, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlebench_hub.demo.tasks import TARGETS


def reference_models(task: str) -> dict[str, Any]:
    """Ten models, so that the medal rule gives gold at rank 1, silver at 2 and bronze at 4."""
    is_regression = task == "diabetes"
    nearest = neighbors.KNeighborsRegressor if is_regression else neighbors.KNeighborsClassifier
    one_tree = tree.DecisionTreeRegressor if is_regression else tree.DecisionTreeClassifier
    forest = ensemble.ExtraTreesRegressor if is_regression else ensemble.ExtraTreesClassifier
    return {
        "constant": dummy.DummyRegressor() if is_regression else dummy.DummyClassifier(),
        "linear": linear_model.Ridge() if is_regression else linear_model.LogisticRegression(),
        "support vectors": svm.SVR(C=100) if is_regression else svm.SVC(),
        **{f"{count}-nearest-neighbour": nearest(count) for count in (1, 5, 25)},
        **{
            f"tree of depth {depth}": one_tree(max_depth=depth, random_state=0)
            for depth in (1, 3, 8)
        },
        "forest of 10 trees": forest(n_estimators=10, random_state=100),
    }


def write_submission(model: Any, task: str, data_dir: Path, path: Path) -> None:
    """Train on a task's public files, and predict its test rows."""
    public, target = data_dir / task / "prepared" / "public", TARGETS[task]
    train, test = (pd.read_csv(public / name, index_col="id") for name in ("train.csv", "test.csv"))
    pipeline = make_pipeline(StandardScaler(), model)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a reference model may well stop short of converging
        pipeline.fit(train.drop(columns=target), train[target])
    if task != "breast-cancer":
        predictions = pipeline.predict(test)
    elif hasattr(pipeline, "predict_proba"):
        predictions = pipeline.predict_proba(test)[:, 1]
    else:
        predictions = pipeline.decision_function(test)
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame({target: predictions}, index=test.index).to_csv(path)
