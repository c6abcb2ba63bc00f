"""The grader of tensorflow2-question-answering, whose answers are JSON lines and not a table."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.common.files import BLOCK
from mlebench_hub.formats.text import TEXT
from mlebench_hub.graders import cells
from mlebench_hub.graders.caching import scoped_cache
from mlebench_hub.graders.paired import Staged, score_rows
from mlebench_hub.graders.pairing import pair_by_id

# A span of tokens, "YES", "NO", or "" for no answer.
Answer = tuple[int, int] | str
Marks = tuple[cells.Flags, cells.Flags]  # which rows are right, and which are blank


class NaturalQuestionsGrader:
    """The share of right rows. As in the reference, a blank is right where there is no answer."""

    def load(self, path: Path) -> pd.DataFrame:
        with path.open("rb", buffering=BLOCK) as lines:
            rows = [row for line in lines if not line.isspace() for row in _right_answers(line)]
        return pd.DataFrame(rows, columns=["example_id", "right"]).astype({"example_id": TEXT})

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        return score_answers(lambda marks: float(marks[0].mean()), submission, answers)


def score_answers(
    combine: Callable[[Marks], float], submission: pd.DataFrame, answers: pd.DataFrame
) -> float:
    answers, predicted = _read_predictions(submission, answers)
    metric = Staged(_mark, combine)
    return score_rows(metric, answers["right"], predicted, lambda: answers["example_id"])


@scoped_cache
def _read_predictions(
    submission: pd.DataFrame, answers: pd.DataFrame
) -> tuple[pd.DataFrame, pd.Series]:
    column, answers = pair_by_id(submission, answers, "example_id", "PredictionString")
    wanted = "empty, YES, NO, or one span of tokens such as 12:40"
    predicted = cells.parse_each(cells.text_or_blank(column), _parse_answer, wanted)
    return answers, pd.Series(list(predicted), dtype=object)


def _mark(truth: pd.Series, predicted: pd.Series) -> Marks:
    pairs = zip(predicted.tolist(), truth.tolist(), strict=True)
    marks = np.array([(answer in right, answer == "") for answer, right in pairs])
    return marks[:, 0], marks[:, 1]


def _right_answers(line: bytes) -> Iterator[tuple[str, set[Answer]]]:
    example_id = _json_value(line, "example_id")
    [annotation] = _json_value(line, "annotations")
    short = {_span(span) for span in annotation["short_answers"]}
    if annotation["yes_no_answer"] != "NONE":
        short.add(annotation["yes_no_answer"])
    long = annotation["long_answer"]
    yield f"{example_id}_short", short or {""}
    yield f"{example_id}_long", {"" if long["start_token"] == -1 else _span(long)}


def _json_value(line: bytes, key: str) -> Any:
    """Parse one value alone: nearly all of the file's 1.7 GB is pages, which grading does not need.

    Quotes within JSON strings are escaped, so a page's text cannot pass for the key.
    """
    label = f'"{key}":'.encode()
    rest = line[line.rindex(label) + len(label) :]
    value, _ = json.JSONDecoder().raw_decode(rest.decode().lstrip())
    return value


def _span(span: dict[str, int]) -> Answer:
    return span["start_token"], span["end_token"]


def _parse_answer(cell: str) -> Answer:
    cell = cell.strip()
    if cell in ("", "YES", "NO"):
        return cell
    try:
        start, end = map(int, cell.split(":"))
    except ValueError:
        raise ValueError("that is not two whole numbers around a colon") from None
    return start, end
