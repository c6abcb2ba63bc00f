"""The decoy of a fork's task, whose grader and answers we know nothing about."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.forks import ForkTask
from mlebench_hub.graders import cells
from mlebench_hub.graders.blind.decoys import PublicData, try_decoy, with_labels, write_decoy
from mlebench_hub.graders.forks.grader import ForkGrader
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.pairing import by_id
from mlebench_hub.graders.scorer import Scorer


class _LikeTheSample:
    """Checks only the sample's columns, its ids, and that its numbers are numbers."""

    def load(self, path: Path) -> pd.DataFrame:
        return read_answers(path, None)

    def score(self, submission: pd.DataFrame, sample: pd.DataFrame) -> float:
        require_columns(submission, list(sample.columns))
        key = sample.columns.drop(_constant_columns(sample))[0]
        by_id(submission[key], sample[key])
        for name in sample.columns.drop(key):
            if cells.is_numeric(sample[name]) and sample[name].notna().all():
                cells.numbers(submission[name])
        return 0.0


def fork_scorer(task: Task, fork: ForkTask, public: PublicData, decoy: Path) -> Scorer:
    """The task's own grader, if it scores a file against some decoy."""
    scorer_of = partial(try_decoy, task, ForkGrader(fork, for_decoy=True), decoy)
    sample, targets = public.sample, _constant_columns(public.sample)
    decoys = list(islice(_with_public_labels(public, targets), 1))
    # A grader may allow only the classes of its answers, and those cannot be made up.
    if all(cells.is_numeric(sample[name]) and sample[name].notna().any() for name in targets):
        made_up = with_labels(sample, targets)
        others = made_up.assign(**{name: made_up[name] + 2 for name in targets})
        if scorer_of(made_up, others) or not scorer_of(others, others):
            decoys.append(made_up)
    # The sample itself may be invalid, as a constant is for a correlation.
    for answers, trial in [(one, sample) for one in decoys] + [(one, one) for one in decoys]:
        if scorer := scorer_of(answers, trial):
            return scorer
    write_decoy(sample, decoy)
    return Scorer.load(task, _LikeTheSample(), decoy)


def _with_public_labels(public: PublicData, targets: list[str]) -> Iterator[pd.DataFrame]:
    """The sample with the labels of a training table."""
    sample = public.sample
    for table in sorted(public.folder.glob("*train*.csv")) if targets else ():
        with suppress(ValueError):
            labels = public.table(table.name, targets).dropna().drop_duplicates()
            if len(labels) and set(labels.columns) == set(targets):
                borrowed = labels.iloc[np.arange(len(sample)) % len(labels)]
                yield sample.assign(**{name: borrowed[name].to_numpy() for name in targets})


def _constant_columns(sample: pd.DataFrame) -> list[str]:
    """These are surely no ids, unless there is only one row."""
    constant = [name for name in sample.columns if sample[name].nunique() <= 1]
    return constant[1:] if len(constant) == len(sample.columns) else constant
