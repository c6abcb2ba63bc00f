"""A file that is scored without pandas has that very score from the graders of both editions."""

import random
from dataclasses import replace

import pytest

from mlebench_hub.catalog import Catalog
from mlebench_hub.errors import DataError
from mlebench_hub.graders.judge import Judge, find_grader
from mlebench_hub.graders.plain.rules import PlainTexts
from mlebench_hub.graders.plain.scorer import PlainScorer
from mlebench_hub.graders.plain.tasks import PLAIN
from mlebench_hub.graders.scorer import Scorer
from mlebench_hub.graders.submission import _parse

TASKS = {task.code: task for task in Catalog().tasks}
ODD = ["", "nan", "inf", "-0.5", "1.5", "0", "7", "101", "1.0", "1e308", "True", "é", '"1"', "2,3"]
IDS = [str, lambda row: f"id_{row}", lambda row: f"{row}.5", lambda row: str(row * 10**12)]


def labels(plain, rng):
    """A true value, which is one of two where the metric needs that."""
    if isinstance(plain, PlainTexts):
        rare = ["NA", "", "é"] if plain.header == "id,after" else []
        return rng.choice(["a", "ab", '"b,a"', "07", *rare])
    if plain.cells.kinds == "b":
        return rng.choice(["True", "False"])
    return str(int(max(plain.cells.low, 0)) + rng.randint(0, 1))


def guess(plain, rng):
    if isinstance(plain, PlainTexts) or "f" not in plain.cells.kinds:
        return labels(plain, rng)
    return str(max(plain.cells.low, 0) + round(rng.random(), rng.choice([1, 17])))


def spoil(lines, rng):
    """Make one of the mistakes that real files have."""
    row, other = rng.sample(range(1, len(lines)), 2)
    match rng.randrange(8):
        case 0:
            del lines[row]
        case 1:
            lines[row][0] = rng.choice([lines[other][0], "unknown", "", f"0{lines[row][0]}"])
        case 2:
            lines[:] = [line[::-1] for line in lines]
        case 3:
            lines[:] = [[*line, "more"] for line in lines]
        case 4:
            cell = rng.choice(ODD)
            lines[1:] = [[*line[:-1], cell] for line in lines[1:]]
        case _:
            lines[row][rng.randrange(1, len(lines[0]))] = rng.choice(ODD)


def write(path, lines):
    path.write_text("".join(f"{','.join(line)}\n" for line in lines))
    return path


@pytest.mark.parametrize("code", PLAIN)
def test_both_graders_give_a_plain_files_score_to_the_last_bit(code, tmp_path, monkeypatch):
    task, plain, rng, taken = TASKS[code], PLAIN[code], random.Random(code), 0
    header = plain.header.split(",")
    is_vaccine = code == "biomedical.covid_vaccine"  # its ids are text, and their order counts
    if isinstance(plain, PlainTexts):
        monkeypatch.setitem(PLAIN, code, replace(plain, batch_rows=7))
    for spell in IDS[1:2] if is_vaccine else IDS:
        ids = list(map(spell, rng.sample(range(99), 24)))
        rows = [
            [one, *(labels(plain, rng) for _ in header[1:]), str(row % 2), str(row % 3 > 0)]
            for row, one in enumerate(ids)
        ]
        answers = write(tmp_path / "answers.csv", [[*header, "u_out", "keep"], *rows])
        quick = PlainScorer.load(task, answers)
        scorers = [Scorer.load(task, find_grader(task, one), answers) for one in ("v1", "fixed")]
        for trial in range(60 if is_vaccine else 15):
            rows = [[one, *(guess(plain, rng) for _ in header[1:])] for one in ids]
            lines = [header, *(rng.sample(rows, len(rows)) if trial % 2 else rows)]
            if trial > 3:
                spoil(lines, rng)
            file = write(tmp_path / "submission.csv", lines)
            if (score := quick.exact_score(file)) is not None:
                table = _parse(file.read_bytes())
                assert [scorer.exact_score(table) for scorer in scorers] == [score, score], lines
                taken += 1
            elif trial <= 3:
                assert trial % 2 and is_vaccine
    assert taken < 55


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
