"""The public data for decoy answers, and the made-up labels that most decoys hold."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from mlebench_hub.catalog import Task
from mlebench_hub.datadir.layout import Tree
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.formats.csv_writer import CsvStyle
from mlebench_hub.graders.cells import is_numeric
from mlebench_hub.graders.grader import Grader
from mlebench_hub.graders.pairing import sorted_order
from mlebench_hub.graders.scorer import Scorer

ANY_TEXT = "1 1"  # it reads as words, as a list of labels and as a mask

Answers = pd.DataFrame | bytes  # a table, or the file's content if the answers are not CSV


@dataclass(frozen=True)
class PublicData:
    """Everything that a decoy may be made from."""

    folder: Path
    sample: pd.DataFrame

    @classmethod
    def read(cls, task: Task, tree: Tree, folder: Path | None) -> Self:
        folder = folder or tree.side("public")
        side, _, name = task.sample_submission.partition("/")
        if side == "public":
            return cls(folder, read_csv((folder / name).read_bytes()))
        return cls(folder, _ids_only(task, (tree.root / task.sample_submission).read_bytes()))

    def table(self, name: str, columns: Sequence[str]) -> pd.DataFrame:
        return read_csv((self.folder / name).read_bytes(), columns=columns)


def _ids_only(task: Task, private_sample: bytes) -> pd.DataFrame:
    """A sample in `private/` may reveal labels by its values or its order, so both are replaced."""
    sample = read_csv(private_sample)
    key = task.custom.config.id_column if task.custom and not task.fork else sample.columns[0]
    sample = sample.iloc[sorted_order(sample[key])].reset_index(drop=True)
    return with_labels(sample, list(sample.columns.drop(key)))


def with_labels(sample: pd.DataFrame, targets: Sequence[str]) -> pd.DataFrame:
    """Replace the targets. Numbers become 0 and 1 in turn, so that no metric is undefined."""
    turns = np.arange(len(sample))
    labels = {
        name: (turns + place) % 2 if _holds_numbers(sample[name]) else ANY_TEXT
        for place, name in enumerate(targets)
    }
    return pd.DataFrame({name: labels.get(name, sample[name]) for name in sample.columns})


def _holds_numbers(column: pd.Series) -> bool:
    return is_numeric(column) and not column.isna().all()


def write_decoy(answers: Answers, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines([answers] if isinstance(answers, bytes) else CsvStyle().encode(answers))


def try_decoy(
    task: Task, grader: Grader, path: Path, answers: pd.DataFrame, trial: pd.DataFrame
) -> Scorer | None:
    """A scorer with these decoy answers, or None if it cannot score the trial submission."""
    write_decoy(answers, path)
    with suppress(MLEBenchHubError):
        scorer = Scorer.load(task, grader, path)
        scorer.score(trial)
        return scorer
    return None
