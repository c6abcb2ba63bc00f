"""A file that is scored without pandas has that very score from the graders of both editions."""

import random
from dataclasses import replace
from itertools import product

import pytest

from mlebench_hub.catalog import Catalog
from mlebench_hub.errors import DataError
from mlebench_hub.graders.judge import Judge, find_grader
from mlebench_hub.graders.metrics.classification import accuracy
from mlebench_hub.graders.metrics.edit_distance import mean_edit_distance
from mlebench_hub.graders.plain.rules import PlainTexts
from mlebench_hub.graders.plain.scorer import PlainScorer
from mlebench_hub.graders.plain.tasks import PLAIN
from mlebench_hub.graders.scorer import Scorer
from mlebench_hub.graders.submission import _parse
from mlebench_hub.graders.table import TableGrader

TASKS = {task.code: task for task in Catalog().tasks}
VACCINE = "biomedical.covid_vaccine"  # its ids are text, and their order counts
TEXT_METRICS = {"id,after": accuracy, "image_id,InChI": mean_edit_distance}
ODD = ["", "nan", "inf", "-1", "-0.5", "1.5", "7", "1.0", "1e15", str(2**62), "True", "é", "2,3"]
IDS = [str, lambda row: f"id_{row}", lambda row: f"{row}.5", lambda row: str(row * 10**12)]


def label(plain, rng):
    """A true value, which is one of two where the metric needs that."""
    if isinstance(plain, PlainTexts):
        rare = ["NA", "", "é"] if plain.header == "id,after" else []
        return rng.choice(["a", "ab", '"b,a"', "07", *rare])
    if plain.cells.kinds == "b":
        return rng.choice(["True", "False"])
    return str(int(max(plain.cells.low, 0)) + rng.randint(0, 1))


def guess(plain, rng):
    if isinstance(plain, PlainTexts) or "f" not in plain.cells.kinds:
        return label(plain, rng)
    return str(max(plain.cells.low, 0) + round(rng.random(), rng.choice([1, 17])))


def odd_cells(plain):
    """With the ends of the range, so that a grader cannot narrow it unnoticed."""
    ends = () if isinstance(plain, PlainTexts) else (plain.cells.low, plain.cells.high)
    return [*ODD, *(str(end + step) for end in ends for step in (-1, 0, 1))]


def mistakes(header, first, second, *rest):
    """Files with the mistakes that real ones have in their ids and columns."""
    yield [header, second, *rest]
    for other_id in (second[0], "unknown", "", f"0{first[0]}"):
        yield [header, [other_id, *first[1:]], second, *rest]
    yield [line[::-1] for line in (header, first, second, *rest)]
    yield [[*line, "more"] for line in (header, first, second, *rest)]


def write(path, lines):
    path.write_text("".join(f"{','.join(line)}\n" for line in lines))
    return path


@pytest.mark.parametrize("code", sorted(PLAIN.keys() - {VACCINE}))
def test_both_graders_are_declared_as_the_plain_rule_is(code):
    """No sample of files would reveal every new check or metric, so these are compared as such."""
    plain = PLAIN[code]
    key, *targets = plain.header.split(",")
    metric = TEXT_METRICS[plain.header] if isinstance(plain, PlainTexts) else plain.metric
    same = TableGrader(key, targets, metric=metric)
    for edition in ("v1", "fixed"):
        grader = find_grader(TASKS[code], edition)
        # The next test compares what these do. The others matter only to files that are not plain.
        left_out = ["cells", "extra_columns", "ordered_columns", "why_no_shuffle"]
        if getattr(plain, "scored", None):
            left_out += ["scored", "answer_columns"]
        expected = replace(same, **{name: getattr(grader, name) for name in left_out})
        assert grader == expected, "Change or delete the task's line in graders/plain/tasks.py."


@pytest.mark.parametrize("code", PLAIN)
def test_both_graders_give_a_plain_files_score_to_the_last_bit(code, tmp_path, monkeypatch):
    task, plain, rng = TASKS[code], PLAIN[code], random.Random(code)
    header = plain.header.split(",")
    if isinstance(plain, PlainTexts):
        monkeypatch.setitem(PLAIN, code, replace(plain, batch_rows=7))

    def is_plain(lines):
        file = write(tmp_path / "submission.csv", lines)
        if (score := quick.exact_score(file)) is not None:
            table = _parse(file.read_bytes())
            assert [scorer.exact_score(table) for scorer in scorers] == [score, score], lines
        return score is not None

    for spell in IDS[1:2] if code == VACCINE else IDS:
        ids = list(map(spell, rng.sample(range(99), 24)))
        rows = [
            [one, *(label(plain, rng) for _ in header[1:]), str(row % 2), str(row % 3 < 2)]
            for row, one in enumerate(ids)
        ]
        answers = write(tmp_path / "answers.csv", [[*header, "u_out", "keep"], *rows])
        quick = PlainScorer.load(task, answers)
        scorers = [Scorer.load(task, find_grader(task, one), answers) for one in ("v1", "fixed")]
        rows = [[one, *(guess(plain, rng) for _ in header[1:])] for one in ids]
        assert is_plain([header, *rows])
        assert is_plain([header, *rng.sample(rows, len(rows))]) == (code != VACCINE)
        assert sum(map(is_plain, mistakes(header, *rows))) <= 1  # `07` is the number 7
    first, *rest = rows  # which is scored in every task
    for column, cell in product(range(1, len(header)), odd_cells(plain)):
        is_plain([header, [*first[:column], cell, *first[column + 1 :]], *rest])
    for cell in odd_cells(plain):
        is_plain([header, *([*row[:-1], cell] for row in rows)])


@pytest.mark.parametrize("edition", ["v1", "fixed"])
@pytest.mark.parametrize("code", ["images.cassava", "biomedical.siim_melanoma"])
def test_the_grade_is_the_same_either_way(code, edition, data_dir, tmp_path, monkeypatch):
    task, header = TASKS[code], PLAIN[code].header.split(",")
    (answers := data_dir / task.id / "prepared" / task.answers).parent.mkdir(parents=True)
    write(answers, [header, ["a", "0"], ["b", "1"], ["c", "1"]])
    lines = [header, ["c", "0"], ["a", "0"], ["b", "1"]]
    files = [write(tmp_path / name, lines) for name in ("plain.csv", "plain.txt", "PLAIN.CSV")]
    files += [write(tmp_path / "short.csv", lines[:-1]), tmp_path / "missing.csv", tmp_path, None]

    def grades():
        judge = Judge(task, data_dir, edition)
        return [judge.grade(file).model_dump(exclude={"created_at"}) for file in files]

    quickly = grades()
    monkeypatch.delitem(PLAIN, code)
    assert quickly == grades()
    assert quickly[0]["score"]


def test_labels_that_change_before_they_are_read_again_are_refused(data_dir, tmp_path):
    task, header = TASKS["images.cassava"], ["image_id", "label"]
    (answers := data_dir / task.id / "prepared" / task.answers).parent.mkdir(parents=True)
    write(answers, [header, ["a", "0"]])
    judge = Judge(task, data_dir, "v1")
    write(answers, [header, ["a", "1"]])

    with pytest.raises(DataError, match="changed during grading"):
        judge.grade(write(tmp_path / "not-plain.csv", [header, ["a", "1.0"]]))
