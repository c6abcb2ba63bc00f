"""What the text recipes do with raw data that their recorded cases lack."""

import json

import pandas as pd
import pytest

from mlebench_hub.prepare.recipes import _large_tables
from mlebench_hub.prepare.recipes.text import billion_word
from support.fingerprint import fingerprint_tree
from support.preparing import zip_of
from support.recipes import prepare_case

QUESTIONS = "tensorflow2-question-answering"


def change_examples(recorded, **members):
    path = recorded.raw / "simplified-nq-train.jsonl"
    examples = [json.loads(line) | members for line in path.read_bytes().splitlines()[:10]]
    path.write_text("".join(f"{json.dumps(example)}\n" for example in examples))


def change_table(path, change):
    change(pd.read_csv(path, dtype=str)).to_csv(path, index=False)


def test_questions_are_escaped_as_pandas_escapes_them(case, data_dir):
    awkward = "".join(map(chr, range(0x100))) + r"\u007f \/ \\" + "\x7f\U0001f600"
    recorded = case(QUESTIONS)
    change_examples(recorded, question_text=awkward)

    assert prepare_case(recorded, data_dir).status == "done"

    written = (data_dir / QUESTIONS / "prepared/private/test.jsonl").read_text()
    assert pd.Series({"question_text": awkward}).to_json().strip("{}") in written


def test_a_question_without_its_annotation_is_named(case, data_dir):
    recorded = case(QUESTIONS)
    change_examples(recorded, annotations=[], example_id=7)
    assert (
        "Example 7 in simplified-nq-train.jsonl has 0" in prepare_case(recorded, data_dir).message
    )


def test_the_corpus_is_read_no_further_than_its_known_length(case, data_dir, monkeypatch):
    monkeypatch.setattr(billion_word, "MAX_LINES", 1000)
    recorded = case("billion-word-imputation")
    corpus = "".join(f"{number} a b\r" for number in range(5000))
    (recorded.raw / "train_v2.txt.zip").write_bytes(zip_of({"train_v2.txt": corpus}))

    assert prepare_case(recorded, data_dir).status == "done"

    prepared = data_dir / recorded.task / "prepared"
    train = pd.read_csv(prepared / "public/train_v2.txt.zip", names=["sentence"])
    test = pd.read_csv(prepared / "private/test.csv")
    assert sorted([*train["sentence"], *test["sentence"]]) == sorted(corpus.split("\r")[:1000])


@pytest.mark.parametrize("size", [1, 700])
def test_keywords_are_the_same_wherever_the_table_is_cut(size, case, data_dir, monkeypatch):
    monkeypatch.setattr(_large_tables, "BATCH_BYTES", size)
    monkeypatch.setattr(_large_tables, "MAX_BUCKETS", 7)
    recorded = case("facebook-recruiting-iii-keyword-extraction")

    assert prepare_case(recorded, data_dir).status == "done"

    assert fingerprint_tree(data_dir / recorded.task / "prepared") == recorded.expected["files"]


def test_quest_trades_no_rows_when_the_rarest_target_varies(case, data_dir):
    recorded = case("google-quest-challenge")
    path = recorded.raw / "train.csv"
    change_table(path, lambda rows: rows.assign(question_type_spelling=rows.index / len(rows)))

    assert prepare_case(recorded, data_dir, "v1").status == "done"

    test = pd.read_csv(data_dir / recorded.task / "prepared/private/test.csv")
    shuffled = pd.read_csv(path).sample(frac=1, random_state=0)
    assert test["qa_id"].tolist() == shuffled["qa_id"].head(len(test)).tolist()


@pytest.mark.parametrize(
    ("task", "name", "change", "words"),
    [
        (
            "google-quest-challenge",
            "train.csv",
            lambda rows: rows.assign(answer_helpful=1),
            "do not vary in 'answer_helpful'",
        ),
        (
            "jigsaw-unintended-bias-in-toxicity-classification",
            "test_private_expanded.csv",
            lambda rows: rows.drop(columns="male"),
            "44 columns, not 45",
        ),
        ("AI4Code", "train_ancestors.csv", lambda rows: rows.head(9), "only 9 of the 20,000"),
    ],
)
def test_data_that_cannot_make_the_task_is_refused(task, name, change, words, case, data_dir):
    recorded = case(task)
    change_table(recorded.raw / name, change)
    assert words in prepare_case(recorded, data_dir).message
