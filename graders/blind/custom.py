"""The decoy of a custom task, whose metric may be a function that we know nothing about."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.custom import CustomTask
from mlebench_hub.graders.blind.decoys import PublicData, try_decoy, with_labels, write_decoy
from mlebench_hub.graders.custom import custom_grader
from mlebench_hub.graders.scorer import Scorer

TRAINING_TABLE = "train.csv"


def custom_scorer(task: Task, custom: CustomTask, public: PublicData, decoy: Path) -> Scorer:
    config, grader = custom.config, custom_grader(custom)
    if config.kind is None:
        for answers, trial in _trials(public, config.id_column, config.targets):
            if scorer := try_decoy(task, grader, decoy, answers, trial):
                return scorer
        # The metric accepts none of the decoys, so check only the columns, ids and empty cells.
        grader = replace(grader, metric=lambda truth, predicted: 0.0)
    targets = config.targets if grader.targets else list(public.sample.columns[1:])
    blanks = dict.fromkeys(targets, "" if config.kind == "mask" else 0)
    answers = pd.DataFrame({config.id_column: public.sample[config.id_column], **blanks})
    write_decoy(with_labels(answers, targets), decoy)
    return Scorer.load(task, grader, decoy)


def _trials(public: PublicData, key: str, targets: list[str]) -> list[tuple[pd.DataFrame, ...]]:
    """Answers that the metric may understand, best first, each with a file that it must score."""
    sample, borrowed = public.sample, _training_labels(public, key, targets)
    if borrowed is None:
        return [(sample, sample)]
    # The sample itself may be invalid, as a constant is for a correlation.
    return [(borrowed, sample), (sample, sample), (borrowed, borrowed)]


def _training_labels(public: PublicData, key: str, targets: list[str]) -> pd.DataFrame | None:
    """The sample's ids with the training table's distinct labels in turn, so that they vary."""
    if not (public.folder / TRAINING_TABLE).is_file():
        return None
    train = public.table(TRAINING_TABLE, targets).dropna().drop_duplicates()
    if train.empty or set(targets) != set(train.columns):
        return None
    rows = np.arange(len(public.sample)) % len(train)
    return public.sample[[key]].join(train.iloc[rows].reset_index(drop=True))
