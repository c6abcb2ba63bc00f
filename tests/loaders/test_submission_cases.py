"""Every task takes its own labels as predictions, in both editions."""

import re

import numpy as np
import pandas as pd
import pytest

import mlebench_hub
from mlebench_hub.errors import UsageError
from mlebench_hub.loaders.examples import loader_of
from support.cases import CASES, TASK_IDS, unpack

MAX_ROWS = 200

# By the task's code. Any other task predicts all of its loader's labels.
LABELS = {
    "alaska2": ["Label"],
    "chaii": ["answer_text"],
    "contrails": ["mask"],
    "denoising": ["cleaned"],
    "h_and_m": ["article_id"],
    "herbarium_2022": ["category_id"],
    "kuzushiji": ["labels"],
    "lyft_3d": ["boxes"],
    "tgs_salt": ["mask"],
    "vesuvius": ["inklabels"],
}
# The best score where it is neither 0 nor 1
BEST = {"champs_coupling": round(np.log(1e-9), 5), "osic_fibrosis": -4.59507}
# These graders of v1 give no best score, and that case has too few comments for the metric.
NO_BEST_SCORE = [
    *((name, "v1") for name in ("champs_coupling", "vinbigdata", "jigsaw_bias")),
    ("jigsaw_bias", "fixed"),
]
# The metric has no score for two empty texts, or counts them as wrong.
NEEDS_TEXT = {"chaii": "answer_text", "tweet_sentiment": "selected_text"}


def own_labels(task, split):
    name, loader = task.code.split(".")[1], loader_of(task, None)
    names = LABELS.get(name, list(loader.labels))
    if len(names) == 1 and name != "vinbigdata":
        return split[names[0]]
    return split.remove_columns(list(loader.media))  # a dict for each row


def on_test(task, splits):
    """Labels of train, where they fit any row."""
    name, test = task.code.split(".")[1], splits["test"]
    if name == "ai4code":
        sample = pd.read_csv(splits["sample"], dtype=str).set_index("id")
        return sample["cell_order"][test["id"][:]]
    if name in ("denoising", "vesuvius"):
        return test["image" if name == "denoising" else "mask"]
    if name == "billion_word":
        return test["sentence"]
    if name == "google_quest":
        return np.random.default_rng(0).random((len(test), 30))
    train = splits["train"]
    labels = list(own_labels(task, train.select(range(min(len(train), len(test), MAX_ROWS)))))
    unnamed = [
        {key: cell for key, cell in one.items() if key not in splits["inputs"]}
        if isinstance(one, dict)
        else one
        for one in labels
    ]
    return [unnamed[row % len(unnamed)] for row in range(len(test))]


@pytest.mark.parametrize("task_id", TASK_IDS)
def test_own_labels_score_best_and_make_a_valid_submission(task_id, data_dir):
    task, root = mlebench_hub.get_task(task_id), data_dir / task_id
    name = task.code.split(".")[1]
    wanted = r"prepared/.*\.csv" if name == "ai4code" else "prepared/"  # it has many notebooks
    unpack(CASES / task_id / "case.tar.zst", root, re.compile(wanted).match)
    private = (root / "prepared" / "private").rename(root / "elsewhere")
    splits = dict(mlebench_hub.load(task_id, data_dir=data_dir, edition="v1"))
    test = splits["test"] = splits["test"].shuffle(seed=0)
    splits["sample"] = root / "prepared" / task.sample_submission
    splits["inputs"] = [one for one in test.column_names if not test.data[one].null_count]
    labelled = splits["train"].shuffle(seed=0).take(min(len(splits["train"]), MAX_ROWS))
    if name in NEEDS_TEXT:
        labelled = labelled.filter(lambda text: text.strip(), input_columns=NEEDS_TEXT[name])
    predictions, submissions = on_test(task, splits), {}

    for edition in ("fixed", "v1"):
        options = {"data_dir": data_dir, "edition": edition}
        submissions[edition] = mlebench_hub.make_submission(task_id, test, predictions, **options)
        if name == "billion_word":
            with pytest.raises(UsageError, match="cannot be evaluated: its train split has whole"):
                mlebench_hub.evaluate(task_id, labelled, labelled["sentence"], **options)
        elif (name, edition) not in NO_BEST_SCORE:
            score = mlebench_hub.evaluate(task_id, labelled, own_labels(task, labelled), **options)
            assert score == BEST.get(name, 0 if task.lower_is_better else 1)

    private.rename(root / "prepared" / "private")
    sample = pd.read_csv(splits["sample"], dtype=str, keep_default_na=False)
    sample = sample.drop(columns="Unnamed: 0", errors="ignore")
    key = "Comment" if name == "insults" else sample.columns[0]
    for edition, submission in submissions.items():
        verdict = mlebench_hub.validate_submission(
            submission, task_id, data_dir=data_dir, edition=edition
        )
        assert verdict.valid, verdict.error
        assert list(submission.columns) == list(sample.columns)
        if task.sample_submission.startswith("public"):
            assert list(map(str, submission[key])) == sample[key].tolist()
