"""Pull a Bio8 task, train on five folds, evaluate, submit and grade.

    python examples/train_on_folds.py ORG/NAME    # or the folder of a pair of repos

The task is to predict how fast each base of an RNA molecule degrades.
"""

import sys

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

import mlebench_hub

TASK = "stanford-covid-vaccine"
TARGETS = ["reactivity", "deg_Mg_pH10", "deg_pH10", "deg_Mg_50C", "deg_50C"]
LETTERS = {"sequence": "ACGU", "structure": "(.)", "predicted_loop_type": "BEHIMSX"}
FOLDS, NEIGHBOURS = 5, 3


def features(molecule):
    """A row for each scored base: its position, and the letters of it and its neighbours."""
    count = molecule["seq_scored"]
    is_letter = [np.array(list(molecule[name])) == one for name in LETTERS for one in LETTERS[name]]
    padded = np.pad(np.transpose(is_letter), [(NEIGHBOURS, NEIGHBOURS), (0, 0)])
    window = [padded[start : start + count] for start in range(2 * NEIGHBOURS + 1)]
    return np.column_stack([np.arange(count), *window])


def fit(split):
    inputs = np.concatenate([features(molecule) for molecule in split])
    labels = np.concatenate([np.transpose([one[name] for name in TARGETS]) for one in split])
    model = ExtraTreesRegressor(20, min_samples_leaf=5, max_features=0.3, random_state=0)
    return model.fit(inputs, labels)


def predict(model, split):
    """An array of (bases, targets) for each molecule."""
    return [model.predict(features(molecule)) for molecule in split]


[pulled] = mlebench_hub.pull_tasks(TASK, repo=sys.argv[1])
if not pulled.ok:
    sys.exit(pulled.message)
data = mlebench_hub.load(TASK, folds=FOLDS)
train = data["train"].filter(lambda molecule: molecule["SN_filter"] == 1)  # as in the test set
folds = np.array(train["fold"])

on_test = []
for fold in range(FOLDS):
    model = fit(train.select(np.flatnonzero(folds != fold)))
    held_out = train.select(np.flatnonzero(folds == fold))
    print(f"Fold {fold}: {mlebench_hub.evaluate(TASK, held_out, predict(model, held_out))}")
    on_test.append(predict(model, data["test"]))

means = [np.mean(of_molecule, axis=0) for of_molecule in zip(*on_test, strict=True)]
submission = mlebench_hub.make_submission(TASK, data["test"], means)
submission.to_csv("submission.csv", index=False)
grade = mlebench_hub.grade_submission(submission, TASK)
print(f"Test: {grade.score}, medal: {grade.medal}")
