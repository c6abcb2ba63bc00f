"""A submission as a spreadsheet saves it gets the clean file's result, in every task."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub.catalog import Catalog
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.graders.blind import BlindValidator
from mlebench_hub.graders.judge import Judge
from mlebench_hub.graders.tidying import tidy
from support.blind import lay_out_tables
from support.cases import TASK_IDS
from support.custom_tasks import make_task


def saved(rows, separator=",", ending="\r\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(rows)
    return text.getvalue().encode()


def untidy_forms(clean):
    header, *rows = csv.reader(io.StringIO(clean.read_bytes().decode(), newline=""))
    empty, shouted = [""] * len(header), [f" {name.swapcase()} " for name in header]
    yield saved([header, *rows], "\t")
    yield saved([header, rows[0], empty, [], *rows[1:], empty, empty])
    yield saved([["Final predictions"], empty, shouted, *rows, empty], ";")


@pytest.mark.parametrize("task_id", TASK_IDS)
def test_grading_and_the_validator_take_an_untidy_file(task_id, data_dir):
    task, recorded = lay_out_tables(task_id, data_dir)
    judge, validator = Judge(task, data_dir, "fixed"), BlindValidator(task, data_dir, "fixed")
    # That task's `good` has a reversed box, which the repaired grader refuses.
    original = recorded.submission("perfect" if task_id.startswith("vinbigdata") else "good")
    clean, file = judge.grade(original), data_dir / "untidy.csv"
    assert clean.valid_submission

    for content in untidy_forms(original):
        file.write_bytes(content)
        grade = judge.grade(file)
        assert (grade.score, grade.error, grade.note) == (clean.score, None, clean.note)
        assert validator.check(file) is None
    assert grade.reference_score is None
    assert grade.reference_error


def test_a_custom_task_takes_an_untidy_file(tmp_path, data_dir):
    where = {"data_dir": data_dir, "task_dirs": [make_task(tmp_path)]}
    mlebench_hub.prepare_tasks("my-task", **where)
    validator = BlindValidator(Catalog(where["task_dirs"]).get("my-task"), data_dir, "fixed")
    file = tmp_path / "untidy.csv"

    for content in untidy_forms(data_dir / "my-task/prepared/private/test.csv"):
        file.write_bytes(content)
        assert mlebench_hub.grade_submission(file, "my-task", **where).score == 0
        assert mlebench_hub.validate_submission(file, "my-task", **where).valid
        assert not mlebench_hub.validate_submission(file, "my-task", edition="v1", **where).valid
        assert validator.check(file) is None


@given(
    cells=st.lists(st.text('a1 ,;\t"\n', max_size=6), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_tidying_changes_no_cell(cells, separator, ending):
    rows = [[f"r{number}", cell] for number, cell in enumerate(cells)]
    spaced = [row for kept in rows for row in (kept, ["", ""])]
    content, found = tidy(saved([["Title"], ["ID", "Y"], *spaced], separator, ending), ["id", "y"])

    table = read_csv(content, sep=found, text=["y"])
    assert table.equals(read_csv(saved([["id", "y"], *rows]), text=["y"]))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'id, y\na, cat\nb, " big, cat"\n', ["cat", " big, cat"]),
        (b"id ;y \r\na  ;cat \r\nb  ;big cat", ["cat", "big cat"]),
        (b"id, y\na,cat\nb, cat\n", ["cat", " cat"]),  # only the header is padded
    ],
)
def test_rows_that_are_padded_like_the_header_lose_their_spaces(content, words):
    tidied, separator = tidy(content, ["id", "y"])
    assert read_csv(tidied, sep=separator).to_dict("list") == {"id": ["a", "b"], "y": words}


def test_the_commands_show_what_to_know_beside_a_score(cli, case, data_dir, tmp_path):
    recorded = case("ranzcr-clip-catheter-line-classification")
    recorded.put_zip(data_dir)
    mlebench_hub.prepare_tasks(
        recorded.task, data_dir=data_dir, edition="v1", skip_verification=True
    )
    (tmp_path / "nine.csv").write_bytes(next(untidy_forms(recorded.submission("good"))))
    line = {"competition_id": recorded.task, "submission_path": "nine.csv"}
    (tmp_path / "list.jsonl").write_text(json.dumps(line))

    for done in (cli("grade-sample", "nine.csv", recorded.task), cli("grade", "list.jsonl")):
        assert done.returncode == 0
        for words in ("0.7887", "on the nine labels", "invalid. The header", "is unverified"):
            assert words in " ".join(done.stdout.split())


def test_the_references_score_is_shown_only_where_it_differs(cli, case, data_dir):
    recorded = case("stanford-covid-vaccine")
    recorded.put_prepared(data_dir, ["private"])
    published = recorded.expected["submissions"]["rows-shuffled"]["score"]

    def shown(name):
        return cli("grade-sample", recorded.submission(name), recorded.task).stdout

    assert f"Reference   {published:.5f}" in shown("rows-shuffled")
    assert "Reference" not in shown("good")
