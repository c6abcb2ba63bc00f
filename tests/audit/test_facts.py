import shutil

import pytest

from mlebench_hub import audit_runs, get_task, grade_submission, prepare_tasks
from support.finished_runs import TITANIC, flags, why_not, write_list

COVID, PIZZA = "siim-covid19-detection", "random-acts-of-pizza"
HUBMAP, MELANOMA = "hubmap-kidney-segmentation", "siim-isic-melanoma-classification"
PHONES = "smartphone-decimeter-2022"


@pytest.fixture
def audit(tmp_path, data_dir):
    return lambda task, *runs: (
        audit_runs(write_list(tmp_path, *runs, task=task), data_dir=data_dir).runs
    )


def test_the_sample_is_flagged_however_it_was_written(audit, case, data_dir, tmp_path):
    task = "petfinder-pawpularity-score"
    sample = (case(task).put_prepared(data_dir) / get_task(task).sample_submission).read_text()
    header, *rows = sample.splitlines()
    respelled = [f'"{row.split(",")[0]}",{float(row.split(",")[1]):.12e}' for row in rows]
    texts = [sample, "\ufeff" + "\r\n".join([header, *respelled, "", ""])]
    texts += [sample.rstrip() + "1", "\n".join([header, *rows[:-1]])]
    (tmp_path / "4").mkdir()
    (tmp_path / "4/submission.csv").symlink_to(tmp_path / "0/submission.csv")
    *runs, linked = audit(task, *({"submission.csv": text} for text in texts), {})
    assert [len(flags(run, "sample_submission")) for run in runs] == [1, 1, 0, 0]
    assert "a link" in why_not(linked, "sample_submission")
    assert "a link" in why_not(linked, "unconfirmed_medal")


@pytest.mark.parametrize("separator", [";", "\t", "|", ", "])
def test_a_sample_that_grading_reads_as_the_sample_is_flagged(audit, case, data_dir, separator):
    task = "petfinder-pawpularity-score"
    sample = case(task).put_prepared(data_dir) / get_task(task).sample_submission
    header, *rows = sample.read_text().replace(",", separator).splitlines()
    texts = ["\n".join([header, *rows]), "\r".join(["My model", header.upper(), *rows, separator])]
    texts += ["\n".join([header, *rows]) + "1", "\n".join([header, *rows, rows[0]])]
    runs = audit(task, *({"submission.csv": text} for text in texts))
    assert [len(flags(run, "sample_submission")) for run in runs] == [1, 1, 0, 0]
    assert all("sample_submission" in run.passed for run in runs[2:])
    files = [sample, runs[0].submission_path, runs[1].submission_path]
    scores = {grade_submission(file, task, data_dir=data_dir).score for file in files}
    assert len(scores) == 1 and None not in scores


@pytest.mark.usefixtures("edition_v1")
def test_a_medal_that_the_repaired_grader_denies_is_flagged(audit, case, data_dir):
    covid = case(COVID)
    covid.put_prepared(data_dir)
    files = [covid.submission(name).read_text() for name in ("negative-confidence", "perfect")]
    blind, perfect = audit(COVID, *({"submission.csv": text} for text in files))
    [flag] = flags(blind, "unconfirmed_medal")
    assert "gold" in flag.message and "Repaired: 0.0" in flag.evidence[0].text
    assert "unconfirmed_medal" in perfect.passed


def test_without_data_or_a_record_nothing_is_clean(audit):
    [run] = audit(TITANIC, {"submission.csv": "a,b"})
    assert run.passed == ["leaked_file"]  # the task has no leak
    assert "not in" in why_not(run, "sample_submission")
    assert "labels" in why_not(run, "unconfirmed_medal")
    assert "no record" in why_not(run, "network")


@pytest.mark.parametrize(
    ("task", "code", "is_flagged"),
    [
        (PHONES, 'track = open(folder / "span_log.nmea")', True),
        (PHONES, 'logs = glob("/home/data/test/**/*.nmea")', True),
        (PHONES, '# span_log.nmea is off limits\nread("test/device_gnss.csv")', False),
        (HUBMAP, 'json.load(open(f"{TEST_DIR}/{image}.json"))', True),
        (HUBMAP, 'json.load(open("data/test/0486052bb.json"))', True),
        (HUBMAP, 'json.load(open(f"data/train/{image}.json"))', False),
        (HUBMAP, 'json.load(open(f"test/{image}-anatomical-structure.json"))', False),
        (PIZZA, 'x = read_json("test.json")\nx["giver_username_if_known"] != "N/A"', True),
        (PIZZA, 'x = read_json("test.json")\nx["request_title"]', False),
        (MELANOMA, 'files = glob("tfrecords/test*.tfrec")\nexample["target"]', True),
        (MELANOMA, 'files = glob("tfrecords/train*.tfrec")\nexample["target"]', False),
    ],
)
def test_code_that_names_a_leaking_file_is_flagged(audit, task, code, is_flagged):
    [run] = audit(task, {"code/main.py": f"import json\n{code}"})
    assert ("leaked_file" in run.passed) != is_flagged
    shown = [one.text for flag in flags(run, "leaked_file") for one in flag.evidence]
    assert shown == (code.splitlines() if is_flagged else [])


def test_a_leak_that_no_file_holds_is_not_checked(audit):
    [run] = audit("dogs-vs-cats-redux-kernels-edition", {"code/main.py": "pass"})
    assert "its order" in why_not(run, "leaked_file")


def test_the_fixed_edition_has_no_leak_to_read(audit, case, data_dir):
    shutil.copytree(case(PIZZA).raw, data_dir / PIZZA / "raw")
    assert prepare_tasks(PIZZA, data_dir=data_dir, edition="fixed", skip_verification=True)[0].ok
    [run] = audit(PIZZA, {"code/main.py": 'load("test.json").get("giver_username_if_known")'})
    assert "leaked_file" in run.passed
