"""Each submission counts once, by its current grade, and one without a grade is no failure."""

import json
import os

import pytest

from mlebench_hub import build_report, compare_runs, grade_submissions
from support.gradings import graded, write
from support.runs import TASK

GOLD, NONE = 0.95, 0.1


def scores(report):
    return [run.score for _, run in report.runs]


def on_day(day, task, score, path, **more):
    return graded(task, score, submission_path=path, created_at=f"2026-01-0{day}", **more)


def not_graded(task, path="u.csv"):
    return [{"line": 1, "competition_id": task, "submission_path": path, "error": "No labels."}]


@pytest.fixture
def grade_list(lab):
    """Write constant predictions to some files, and grade all files so far into one folder."""
    sample = (lab.root / "data" / TASK / "prepared/public/sample_submission.csv").read_text()
    times = iter(range(1, 100))

    def grade(**constants):
        for name, constant in constants.items():
            (file := lab.root / f"{name}.csv").write_text(sample.replace(",0", f",{constant}"))
            os.utime(file, (0, next(times)))
        files = sorted(lab.root.glob("*.csv"))
        lines = [json.dumps({"competition_id": TASK, "submission_path": str(one)}) for one in files]
        (lab.root / "list.jsonl").write_text("\n".join(lines))
        report = grade_submissions(lab.root / "list.jsonl", **lab.places).model_dump_json()
        (lab.root / "graded").mkdir(exist_ok=True)
        (lab.root / "graded" / f"{next(times):02}.json").write_text(report)
        return [score - lab.score_of(0) for score in scores(build_report(lab.root / "graded"))]

    return grade


def test_a_list_that_is_graded_again_counts_once(grade_list):
    assert grade_list(a=3, b=3) == [3, 3]
    assert grade_list() == [3, 3]
    assert grade_list(b=5, c=6) == [3, 5, 6]


def test_runs_that_wrote_to_the_same_path_in_turn_all_count(grade_list):
    grade_list(a=3)
    assert grade_list(a=3) == [3, 3]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([("t", GOLD, "./t.csv"), ("u", None, "None")], [GOLD, None]),
        ([("t", NONE, "t.csv"), ("u", None, "None")], [GOLD, NONE, None, None]),
        ([("t", GOLD, "2/t.csv"), ("u", None, "None")], [GOLD, GOLD, None, None]),
    ],
)
def test_older_reports_repeat_if_paths_and_scores_agree(tmp_path, later, expected):
    write(tmp_path / "1.json", [on_day(1, "t", GOLD, "t.csv"), on_day(1, "u", None, "None")])
    write(tmp_path / "2.json", [on_day(2, *run) for run in later])
    report = build_report(tmp_path)
    assert scores(report) == expected and report.inputs.runs == len(expected)


def test_a_run_without_a_grade_gives_no_figure_until_it_has_one(cli, tmp_path):
    folder = tmp_path / "runs"
    write(folder / "1.json", [on_day(1, "t", GOLD, "t.csv")], not_graded=not_graded("u"))
    done = cli("report", folder, "--format", "csv")
    assert done.returncode == 1 and "No labels. Then grade them again" in done.stderr
    assert done.stdout.splitlines()[1:] == ["custom,,,,,,,2,,,not_graded,,,,,0"]
    assert compare_runs(folder, folder).subsets[0].refusal.reason == "not_graded"
    assert build_report(folder, tasks="t").subsets[0].figures.rates["gold"].mean == 100

    write(folder / "2.json", [on_day(2, "t", GOLD, "t.csv"), on_day(2, "u", GOLD, "u.csv")])
    report = build_report(folder)
    assert report.subsets[0].figures.rates["gold"].per_seed == [100]
    assert {notice.kind for notice in report.warnings}.isdisjoint({"not_graded", "padded"})


@pytest.mark.parametrize(
    "more",
    [
        {"not_graded": not_graded("U")},
        {"not_graded": not_graded(None)},
        {"not_graded": not_graded("mistyped")},
        {"competition_reports": [graded("u", GOLD) | {"gold_medal": "perhaps"}]},
        {"format_version": 99},
    ],
)
def test_no_lost_grade_is_padded(tmp_path, more):
    runs = [graded("t", GOLD, seed=1), graded("t", GOLD, seed=2), graded("u", GOLD, seed=1)]
    write(tmp_path / "a.json", runs)
    write(tmp_path / "b_grading_report.json", [], **more)
    assert build_report(tmp_path, tasks=["t", "u"]).subsets[0].refusal.reason == "not_graded"
    for rule in ({"pad_missing": False}, {"max_seeds": 1}):
        figures = build_report(tmp_path, tasks=["t", "u"], **rule).subsets[0].figures
        assert figures.rates["gold"].per_seed == [100]


@pytest.mark.parametrize("has_digest", [True, False])
def test_a_group_is_graded_again_once_its_labels_are_mended(lab, no_page, has_digest):
    tree = lab.root / "data" / TASK / "prepared"
    answers, right = tree / "private/test.csv", lab.score_of(3)
    for listing in tree.glob("private.*"):  # as in a tree that the reference prepared
        listing.unlink()
    good = answers.read_text()
    answers.write_text(good.replace("\nr", "\nother"))
    lab.run("submit 3")
    [first] = lab.group.glob("*_grading_report.json")
    if not has_digest:
        first.write_text(first.read_text().replace("labels_sha256", "unknown"))
    assert scores(build_report(lab.group)) == [None]

    answers.write_text(good)
    os.utime(first, (0, 0))
    assert scores(build_report(lab.group)) == [right]
    assert build_report(lab.group).inputs.files == build_report(lab.group).inputs.files
    assert len(list(lab.group.glob("*grading_report*.json"))) == 1
    assert (lab.group / "earlier-gradings" / first.name).is_file()


def test_a_group_of_the_first_release_shows_that_it_was_not_isolated(lab, no_page):
    lab.run("submit 3")
    [file] = lab.group.glob("*_grading_report.json")
    file.write_text(file.read_text().replace('"isolated"', '"unknown"'))
    assert build_report(lab.group).subsets[0].figures.not_isolated_runs == 1
