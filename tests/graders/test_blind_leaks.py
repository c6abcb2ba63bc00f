"""Each file here would ask the real grader about a label. The blind validator has one reply."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import pytest

from mlebench_hub.graders.blind import BlindValidator
from mlebench_hub.graders.judge import Judge
from support.blind import lay_out_tables


@dataclass
class Question:
    ask: Callable  # the submission, from the sample and the answers
    relabel: Callable  # other answers, from the answers
    reply: str | None  # part of the blind validator's, or None for valid


def with_cell(table, column, value, row=0):
    table = table.copy()
    table.loc[row, column] = value
    return table


def with_class(old, new):
    return lambda answers: answers.assign(
        PredictionString=answers["PredictionString"].str.replace(old, new)
    )


def last_visit(answers):
    return answers.index[answers["FVC"] != ""][-1]


QUESTIONS = {
    "3d-object-detection-for-autonomous-vehicles": Question(
        ask=lambda sample, _: sample.assign(PredictionString="1 0 0 0 0 1 1 0 bus"),
        relabel=with_class("car", "bus"),
        reply="a size that is not above 0",
    ),
    "uw-madison-gi-tract-image-segmentation": Question(
        ask=lambda sample, _: sample.head(1).assign(predicted=""),
        relabel=lambda answers: with_cell(answers, "predicted", ""),
        reply="leave nothing to score",
    ),
    "hms-harmful-brain-activity-classification": Question(
        ask=lambda sample, _: sample.assign(
            **dict.fromkeys(sample.columns[2:], 0.2), seizure_vote=0
        ),
        relabel=lambda answers: answers.assign(seizure_vote=0, other_vote=1),
        reply="with a decimal point",
    ),
    "h-and-m-personalized-fashion-recommendations": Question(
        ask=lambda sample, answers: sample[sample["customer_id"] != answers["customer_id"][0]],
        relabel=lambda answers: answers.drop(0),
        reply="customers of the sample submission are missing",
    ),
    "osic-pulmonary-fibrosis-progression": Question(
        ask=lambda sample, answers: with_cell(sample, "FVC", "", row=last_visit(answers)),
        relabel=lambda answers: with_cell(answers, "FVC", "", row=last_visit(answers)),
        reply="of column 'FVC' is empty",
    ),
    "jigsaw-toxic-comment-classification-challenge": Question(
        ask=lambda sample, _: with_cell(sample, "threat", "oops"),
        relabel=lambda answers: answers.replace("-1", "0"),
        reply="holds 'oops'",
    ),
    "champs-scalar-coupling": Question(
        ask=lambda sample, answers: answers[sample.columns],
        relabel=lambda answers: answers.assign(scalar_coupling_constant=0.123),
        reply=None,
    ),
    "tweet-sentiment-extraction": Question(
        ask=lambda sample, _: sample.assign(selected_text=""),
        relabel=lambda answers: with_cell(answers, "selected_text", ""),
        reply=None,
    ),
    "siim-covid19-detection": Question(
        ask=lambda sample, _: with_cell(sample, "PredictionString", "atypical nan 0 0 1 1"),
        relabel=with_class("atypical", "negative"),
        reply="a confidence is not a finite number",
    ),
}


def read_texts(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def under_both_labellings(task_id, question, data_dir):
    """The real grader's two errors, and the blind validator's two replies."""
    task, recorded = lay_out_tables(task_id, data_dir)
    answers_path, file = recorded.prepared / task.answers, data_dir / "question.csv"
    answers = read_texts(answers_path)
    sample = read_texts(recorded.prepared / task.sample_submission)
    question.ask(sample, answers).to_csv(file, index=False)
    real, blind = [], []
    for labels in (answers, question.relabel(answers)):
        labels.to_csv(answers_path, index=False)
        real.append(Judge(task, data_dir, "v1").grade(file).error)
        blind.append(BlindValidator(task, data_dir, "v1").check(file))
    assert blind[0] == blind[1]
    assert question.reply in blind[0] if question.reply else blind[0] is None
    return real


@pytest.mark.parametrize("task_id", QUESTIONS)
def test_only_the_real_verdict_turns_on_the_labels(task_id, data_dir):
    real = under_both_labellings(task_id, QUESTIONS[task_id], data_dir)

    assert real.count(None) == 1


def test_no_reply_names_the_cell_that_truly_comes_first(data_dir):
    """The reference's message does. Our grader's does not, so here the two agree."""
    question = Question(
        ask=lambda sample, _: with_cell(sample, "cell_order", "none"),
        relabel=lambda answers: answers.assign(
            cell_order=[" ".join(order.split()[::-1]) for order in answers["cell_order"]]
        ),
        reply="Row 1 of column 'cell_order' holds 'none'. Each cell must be all of its notebook's",
    )

    real = under_both_labellings("AI4Code", question, data_dir)

    assert real[0] == real[1]


@pytest.mark.parametrize(
    ("task_id", "column", "unknown"),
    [
        ("facebook-recruiting-iii-keyword-extraction", "Tags", "no-such-tag"),
        ("imet-2020-fgvc7", "attribute_ids", "99998 99999"),
        ("plant-pathology-2021-fgvc8", "labels", "no_such_disease"),
        ("vinbigdata-chest-xray-abnormalities-detection", "PredictionString", "99 1 0 0 1 1"),
    ],
)
def test_a_label_that_no_answer_has_draws_no_remark(task_id, column, unknown, data_dir):
    task, recorded = lay_out_tables(task_id, data_dir)
    sample = read_texts(recorded.prepared / task.sample_submission)
    with_cell(sample, column, unknown).to_csv(data_dir / "question.csv", index=False)

    assert BlindValidator(task, data_dir, "v1").check(data_dir / "question.csv") is None


def test_an_empty_tweet_is_public_so_its_empty_selection_is_refused_as_in_grading(data_dir):
    task, recorded = lay_out_tables("tweet-sentiment-extraction", data_dir)
    for name, column in (("public/test.csv", "text"), (task.answers, "selected_text")):
        path = recorded.prepared / name
        with_cell(read_texts(path), column, "").to_csv(path, index=False)
    blanks = recorded.submission("sample")

    reason = BlindValidator(task, data_dir, "v1").check(blanks)

    assert reason is not None
    assert reason == Judge(task, data_dir, "v1").grade(blanks).error
