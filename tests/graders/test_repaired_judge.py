"""How a judge applies two graders to one file."""

import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.editions import in_edition
from mlebench_hub.graders import grader
from mlebench_hub.graders.judge import Judge
from mlebench_hub.graders.repaired import find_repair, has_repair, images
from mlebench_hub.graders.repaired.repairs import with_numbers_only
from mlebench_hub.graders.tasks import images as v1_images

CASSAVA = "cassava-leaf-disease-classification"
LABELS = "image_id,label\na,0\nb,1\nc,2\nd,3\n"


@pytest.fixture
def judge(data_dir, monkeypatch):
    monkeypatch.setattr("mlebench_hub.graders.plain.scorer.PLAIN", {})  # the graders see each file

    def with_answers(name, text, edition="v1"):
        task = Catalog(()).get(name)
        answers = data_dir / name / "prepared" / task.answers
        answers.parent.mkdir(parents=True)
        answers.write_text(text)
        return Judge(task, data_dir, edition)

    return with_answers


@pytest.fixture
def file(tmp_path):
    def write(text, name="submission"):
        (path := tmp_path / f"{name}.csv").write_text(text)
        return path

    return write


@pytest.mark.parametrize("text", ["id,label\na,0.1\nb,0.9\n", "id,label\na,oops\nb,1\n", ""])
def test_a_sound_task_has_one_result(judge, file, text):
    grade = judge("histopathologic-cancer-detection", "id,label\na,0\nb,1\n").grade(file(text))
    assert (grade.repaired_score, grade.repaired_error) == (grade.score, grade.error)
    assert (grade.repaired_medal, grade.repair_status) == (grade.medal, "not_needed")
    assert grade.score == 1 or grade.error


def test_the_catalog_knows_which_graders_are_repaired():
    for task in Catalog().tasks:
        assert has_repair(task) == has_repair(in_edition(task, "fixed")) == bool(find_repair(task))


def test_no_file_is_refused_by_both(judge):
    grade = judge(CASSAVA, LABELS).grade(None)
    assert (grade.repaired_error, grade.repair_status) == (grade.error, "applied")


@pytest.mark.parametrize("failure", [MemoryError, KeyError("SECRET"), RecursionError])
@pytest.mark.parametrize("step", ["load", "score"])
def test_a_failed_repair_costs_nothing_and_shows_no_label(judge, file, monkeypatch, failure, step):
    def fail(*_):
        raise failure

    broken = type("Broken", (), {"load": lambda *_: None, step: fail})
    monkeypatch.setattr(images, "CASSAVA", broken())

    grade = judge(CASSAVA, LABELS).grade(file(LABELS))

    assert (grade.score, grade.error, grade.medal) == (1, None, "gold")
    assert (grade.repaired_score, grade.repair_status) == (None, "unavailable")
    assert "repair" in grade.repaired_error
    assert "SECRET" not in grade.repaired_error


@pytest.mark.parametrize("step", ["load", "score"])
def test_a_reference_that_cannot_run_is_no_verdict_on_the_file(judge, file, monkeypatch, step):
    def fail(*_):
        raise MemoryError

    broken = type("Broken", (), {"load": lambda *_: None, step: fail})
    monkeypatch.setattr(v1_images, "CASSAVA", broken())

    grade = judge(CASSAVA, LABELS, "fixed").grade(file(LABELS))

    assert (grade.score, grade.reference_score, grade.reference_error) == (1, None, None)
    assert "reference's grader" in grade.note
    assert "out of memory" in grade.note


def test_answers_without_times_still_give_the_official_score(judge, file):
    answers = "tripId,LatitudeDegrees,LongitudeDegrees\nx,1.5,2.5\n"
    submission = "tripId,UnixTimeMillis,LatitudeDegrees,LongitudeDegrees\nx,7,1.5,2.5\n"
    grade = judge("smartphone-decimeter-2022", answers).grade(file(submission))
    assert (grade.score, grade.repaired_score, grade.repair_status) == (0, None, "unavailable")
    assert "v1 answers cannot support the repair" in grade.repaired_error


@pytest.mark.parametrize("edition", ["v1", "fixed"])
def test_what_the_graders_have_in_common_is_done_once(judge, file, monkeypatch, edition):
    calls = Counter()

    def counting(name, function):
        return lambda *given, **named: calls.update([name]) or function(*given, **named)

    plain = v1_images.CASSAVA
    counted = replace(
        plain, pairing=counting("pair", plain.pairing), metric=counting("metric", plain.metric)
    )
    monkeypatch.setattr(v1_images, "CASSAVA", counted)
    monkeypatch.setattr(images, "CASSAVA", with_numbers_only(counted))
    monkeypatch.setattr(grader, "read_csv", counting("answers", grader.read_csv))

    grade = judge(CASSAVA, LABELS, edition).grade(file(LABELS.replace("3", "4")))

    assert grade.score == grade.repaired_score == grade.reference_score == 0.75
    assert calls == {"answers": 1, "pair": 1, "metric": 1}


@pytest.mark.parametrize("guess", ["315", "315.0", "0315", "315 2"])
def test_an_empty_cell_does_not_spoil_a_column_of_numbers(judge, file, guess):
    hotels = judge("hotel-id-2021-fgvc8", "image,hotel_id\na,315\nb,2\n")
    assert hotels.grade(file(f"image,hotel_id\na,{guess}\nb,\n")).repaired_score == 0.5


def test_threads_share_a_judge_and_leave_the_warning_filters_alone(judge, file):
    cassava = judge(CASSAVA, LABELS)
    texts = [LABELS, LABELS.replace("3", "4"), LABELS.replace("3", "oops"), 'image_id\n"']
    paths = [file(text, number) for number, text in enumerate(texts)]
    filters = list(warnings.filters)

    with ThreadPoolExecutor(8) as pool:
        grades = list(pool.map(cassava.grade, paths * 25))

    results = [(grade.score, grade.repaired_score) for grade in grades]
    assert results == [(1, 1), (0.75, 0.75), (0, None), (None, None)] * 25
    assert warnings.filters == filters


def test_booleans_may_be_mixed_with_numbers(judge, file):
    answers = "PassengerId,Transported\na,True\nb,False\nc,True\n"
    titanic = judge("spaceship-titanic", answers)
    assert titanic.grade(file(answers.replace("False", "0"))).repaired_score == 1
    among_numbers = answers.replace("True", "1").replace("False", "maybe")
    assert "Row 2 of column 'Transported'" in titanic.grade(file(among_numbers)).repaired_error
