"""An invalid file is refused in words that name the cause and show no label."""

import gzip
import json
import os
from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders.limits import SubmissionLimits

TASK = "histopathologic-cancer-detection"
GOOD = "id,label\na,0.1\nb,0.9\nc,0.2\nd,0.7\n"


@pytest.fixture
def grade(data_dir, tmp_path):
    answers = data_dir / TASK / "prepared/private/answers.csv"
    answers.parent.mkdir(parents=True)
    answers.write_text("id,label\nd,1\na,0\nc,0\nb,1\n")

    def run(content, name="submission.csv", edition=None):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return mlebench_hub.grade_submission(path, TASK, data_dir=data_dir, edition=edition)

    return run


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + GOOD,
        GOOD.replace("\n", "\r\n"),
        GOOD.replace("\n", "\r"),
        "\n" + GOOD.replace("\n", "\n\n"),
        GOOD.strip(),
    ],
)
def test_harmless_ways_of_saving_score_the_same(grade, content):
    assert grade(content).score == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("id,label\n", "0 rows, and 4 are needed"),
        (GOOD.replace(".", ","), "Row 1 has more cells than the header"),
        (GOOD.replace("0.2", "0.2,1,1"), "Line 4 has 4 fields"),
        (GOOD.replace("c,", '"c,'), "line 4 is never closed"),
        (GOOD.replace("c,", "é,").encode("latin-1"), "Line 4 is not UTF-8"),
        (GOOD.encode("utf-16"), "UTF-16"),
        (gzip.compress(GOOD.encode()), "gzip"),
        (GOOD.replace("c,0.2\n", ""), "missing: 'c'"),
        (GOOD.replace("c,", "z,"), "missing: 'c'; unknown: 'z'"),
        (GOOD.replace("c,", "a,"), "missing: 'c'; repeated: 'a'"),
        (GOOD.replace("c,", ","), "1 row without an id"),
        (GOOD.replace("0.2", ""), "Row 3 of column 'label' is empty"),
        (GOOD.replace("0.2", "high"), "Row 3 of column 'label' holds 'high'"),
        (
            GOOD.replace("0.9", "1.5").replace("0.7", "2"),
            "Row 2 of column 'label' holds '1.5', and 1 more",
        ),
        pytest.param("," * 20_000, "10,000 columns", id="a wide header"),
        pytest.param("id,label\n \n" + "," * 20_000, "10,000 columns", id="a wide row"),
        pytest.param("a," * 9_000 + "\n1" * 3_000, "2,221 lines", id="short rows, a wide header"),
        pytest.param(GOOD + "a,1\n" * 3_100_000, "3,000,000 lines", id="endless rows"),
        pytest.param(GOOD.replace("0.1", f'"{"," * 20_000}"'), "Row 1 of", id="quoted commas"),
    ],
)
@pytest.mark.parametrize("edition", ["v1", "fixed"])
def test_the_cause_is_named(grade, content, words, edition):
    result = grade(content, edition=edition)
    assert words in result.error
    assert (result.score, result.valid_submission, result.submission_exists) == (None, False, True)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (GOOD.replace(",", ";"), "semicolons"),
        (GOOD.replace(",", "\t"), "tabs"),
        (GOOD.replace(",", "|"), "bars"),
        ("sep=;\r\n" + GOOD.replace(",", ";"), "semicolons"),
        ("sep=,\n" + GOOD, "title row"),
        ("\ufeff" + GOOD.replace("label", "Label"), "'Label' is not 'label'"),
        (GOOD.replace("label", " label"), "' label' is not 'label'"),
        (GOOD.replace(",", " , "), "'id ' is not 'id'"),
        ("My predictions\n" + GOOD, "title row"),
        ("My predictions,\n,\n" + GOOD, "title row"),
        ("Predictions\nby id, from today\n\n" + GOOD.replace("\n", "\r"), "title row"),
        ("Vorhersagen für id\n".encode("latin-1") + GOOD.encode(), "Line 1 is not UTF-8"),
        (GOOD + ",\n,", "Row 5 is an empty row"),
        (GOOD.replace("c,", '"",""\r\nc,'), "Row 3 is an empty row"),
        (GOOD + ",,,\n", "Line 6 has 4 fields"),
    ],
)
def test_an_untidy_file_is_scored_and_v1_names_the_cause(grade, content, words):
    fixed, v1 = grade(content), grade(content, edition="v1")
    assert (fixed.score, fixed.error, fixed.reference_score, v1.score) == (1, None, None, None)
    assert words in v1.error
    assert fixed.reference_error == v1.reference_error == v1.error


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (GOOD.replace(",", ";").replace(".", ","), "'0,1', which may have a decimal comma"),
        (GOOD.replace(",", "\t").replace("0.2", "1,000"), "Row 3 of column 'label' holds '1,000'"),
        (GOOD.replace("label", "Label,LABEL"), "'Label', 'LABEL', and each may be"),
        (GOOD.replace(",", "\t").encode("utf-16"), "UTF-16"),
        (GOOD.replace("label", "guess").replace(",", ";"), "lacks 'label'; it has 'id', 'guess'"),
        ("Title\n" + GOOD.replace("0.2", "0.2,1,1"), "Line 5 has 4 fields"),
        (GOOD + "Total,1.9\n", "unknown: 'Total'"),
        (GOOD + GOOD, "9 rows, and 4 are needed"),
        (GOOD.partition("\n")[2], "lacks 'id', 'label'"),
        pytest.param("id;label" + ";" * 20_000, "10,000 columns", id="a wide header"),
    ],
)
def test_what_stays_ambiguous_is_refused(grade, content, words):
    assert words in grade(content).error


def test_an_exact_name_keeps_its_column(grade):
    both = "id,Label,label\na,1,0\nb,0,1\nc,1,0\nd,0,1\n"
    assert grade(both).score == grade(both.replace(",", ";")).score == 1


def test_what_is_no_csv_file_does_not_exist_as_a_submission(grade, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    os.mkfifo(tmp_path / "pipe.csv")
    results = {
        "no file": grade(None),
        "a folder": grade(None, "folder.csv"),
        "a pipe": grade(None, "pipe.csv"),
        "does not end in .csv": grade(GOOD, "submission.txt"),
    }
    assert all(
        words in result.error and not result.submission_exists for words, result in results.items()
    )
    assert grade(GOOD, "SUBMISSION.CSV").score == 1


def test_a_huge_file_is_refused_unread(grade, tmp_path):
    with (tmp_path / "submission.csv").open("wb") as sparse:
        sparse.truncate(2_000_000_000)
    assert "limit of 300.0 MB" in grade(None).error


def test_an_endless_line_is_refused_unparsed(grade):
    assert "Line 3 is over" in grade(GOOD.replace("0.9", "9" * 26_000_000)).error


@given(st.text("a\r\n", max_size=40), st.integers(1, 8))
def test_a_line_is_refused_exactly_when_it_is_too_long(text, longest):
    is_too_long = any(len(line) > longest for line in text.splitlines())
    with pytest.raises(InvalidSubmission) if is_too_long else nullcontext():
        SubmissionLimits(size=100, line_length=longest, lines=100, cells=100).check_content(
            text.encode()
        )


@pytest.mark.parametrize(
    "answers", ["id,label\na,SECRET\nb,1\nc,0\nd,1\n", "id,other\na,SECRET\n", ""]
)
def test_damaged_answers_are_not_blamed_on_the_submission(grade, data_dir, answers):
    (data_dir / TASK / "prepared/private/answers.csv").write_text(answers)
    with pytest.raises(mlebench_hub.MLEBenchHubError, match="answers") as raised:
        grade(GOOD)
    assert "SECRET" not in str(raised.value)


def test_grading_in_threads_changes_no_verdict(case, data_dir, tmp_path, monkeypatch):
    recorded = case("siim-covid19-detection")
    recorded.put_prepared(data_dir, sides=["private"])
    paths = [recorded.submission(name) for name in recorded.expected["submissions"]]
    lines = [{"competition_id": recorded.task, "submission_path": str(path)} for path in paths]
    (tmp_path / "list.jsonl").write_text("\n".join(map(json.dumps, lines)))

    def grades():
        report = mlebench_hub.grade_submissions(tmp_path / "list.jsonl", data_dir=data_dir)
        return [grade.model_dump(exclude={"created_at"}) for grade in report.competition_reports]

    one_by_one = grades()
    monkeypatch.setattr("mlebench_hub.graders.batch.MIN_BYTES_FOR_THREADS", 0)
    assert grades() == one_by_one
    assert len(one_by_one) == len(paths)
