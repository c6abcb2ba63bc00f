"""What `run` refuses before it starts, which edition a group keeps, and what it says of that."""

import json
import logging
import shutil

import pytest

import mlebench_hub
from mlebench_hub import MLEBenchHubError
from support.engines import require_engine
from support.recipes import prepare_case
from support.runs import TASK

pytestmark = pytest.mark.usefixtures("no_page")

PIZZA = "random-acts-of-pizza"  # v1 leaks its answers
NOMAD = "nomad2018-predict-transparent-conductors"  # only its grader is repaired
RANZCR = "ranzcr-clip-catheter-line-classification"  # its data is repaired, but does not leak
CACTUS = "aerial-cactus-identification"  # it has no fault


@pytest.fixture
def run(data_dir, tmp_path):
    options = {"data_dir": data_dir, "run_dir": tmp_path / "runs", "sandbox": "process"}
    return lambda tasks, **more: mlebench_hub.run_agent("dummy", tasks, **options, **more)


def grades_of(status):
    return json.loads(status.grading_report.read_text())["competition_reports"]


@pytest.mark.parametrize("dry_run", [False, True])
def test_leaking_data_stops_the_whole_group(dry_run, run, case, data_dir, tmp_path):
    for task in (NOMAD, PIZZA):
        case(task).put_prepared(data_dir)

    with pytest.raises(MLEBenchHubError, match=f"of {PIZZA}, in which the public") as refusal:
        run([NOMAD, PIZZA], dry_run=dry_run)

    assert "--edition fixed --force" in refusal.value.hint and "--edition v1" in refusal.value.hint
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("task", "edition", "other"), [(PIZZA, "v1", "fixed"), (NOMAD, None, "v1")]
)
def test_a_group_keeps_its_edition(task, edition, other, run, case, data_dir, monkeypatch):
    case(task).put_prepared(data_dir)
    group = run(task, edition=edition).path
    monkeypatch.setenv("MLEBENCH_HUB_EDITION", other)

    [resumed] = grades_of(mlebench_hub.resume_runs(group, redo="all"))
    [graded] = mlebench_hub.grade_submissions(group).competition_reports

    assert (resumed["attempt"], resumed["valid_submission"]) == (2, True)
    assert resumed["edition"] == graded.edition == (edition or "fixed")


def test_published_data_that_does_not_leak_runs_and_is_recorded_as_such(run, case, data_dir):
    case(RANZCR).put_prepared(data_dir)

    [grade] = grades_of(run(RANZCR))

    assert (grade["edition"], grade["data_edition"]) == ("fixed", "v1")
    assert grade["score"] == grade["reference_score"] == 0.5 and "nine" in grade["note"]


@pytest.mark.parametrize(
    ("tasks", "edition", "words"),
    [
        ([CACTUS], None, ["will compare with"]),
        ([CACTUS, NOMAD], "v1", ["will compare with"]),
        ([CACTUS, NOMAD], None, ["will not compare", f"the grader of {NOMAD}.", "--edition v1"]),
        ([CACTUS, PIZZA], None, ["will not compare", f"the data of {PIZZA}.", "--edition v1"]),
    ],
)
def test_one_line_says_whether_the_results_will_compare(tasks, edition, words, run, caplog):
    caplog.set_level(logging.INFO, "mlebench_hub")

    run(tasks, edition=edition, dry_run=True)

    [line] = [message for message in caplog.messages if "published leaderboard" in message]
    assert all(word in line for word in words) and CACTUS not in line


def test_unverified_data_is_not_said_to_compare(run, case, data_dir, caplog):
    caplog.set_level(logging.INFO, "mlebench_hub")
    prepare_case(case(NOMAD), data_dir)

    run(NOMAD, edition="v1", dry_run=True)

    assert f"will not compare with the published leaderboard, because {NOMAD}" in caplog.text


@pytest.mark.parametrize("has_listing", [True, False])
def test_answers_among_the_public_files_reach_no_agent(has_listing, lab):
    tree = lab.places["data_dir"] / TASK / "prepared"
    shutil.copy(tree / "private/test.csv", tree / "public/more.csv")
    for record in [] if has_listing else list(tree.glob("*.*.*")):
        record.unlink()

    with pytest.raises(MLEBenchHubError, match=r"more\.csv"):
        lab.run("submit 3")
    assert lab.groups == []


def test_edited_labels_grade_nothing(lab):
    tree = lab.places["data_dir"] / TASK / "prepared"
    shutil.copy(sample := tree / "public/sample_submission.csv", tree / "private/test.csv")

    with pytest.raises(MLEBenchHubError, match=r"private/test\.csv were changed") as refusal:
        mlebench_hub.grade_submission(sample, TASK, **lab.places)
    assert f"prepare --force --task {TASK}" in refusal.value.hint


def test_an_agent_whose_packages_are_missing_does_not_start(lab):
    requirements = lab.agent("") / "requirements.txt"
    requirements.write_text("\ufeff--no-cache-dir\r\npandas>=1 # tables\r\nno-such-package==1\r\n")

    with pytest.raises(MLEBenchHubError, match="needs 'no-such-package==1', which") as refusal:
        lab.run("submit 3")

    assert "agent build" in refusal.value.hint and lab.groups == []
    requirements.write_text("pandas\n")
    assert lab.run("submit 3").is_complete


def test_an_agent_with_a_key_and_no_host_does_not_start(lab, monkeypatch):
    require_engine("bubblewrap")
    monkeypatch.setenv("MODEL_API_KEY", "not-a-real-key")
    config = {"env_vars": {"MODEL_API_KEY": "${{ secrets.MODEL_API_KEY }}"}}

    with pytest.raises(MLEBenchHubError, match="could reach no host") as refusal:
        lab.run("submit 3", config, sandbox="bubblewrap")

    assert "--allow-host" in refusal.value.hint and lab.groups == []
    assert lab.run("submit 3", config, sandbox="bubblewrap", network="none").is_complete


def test_status_names_the_most_refused_hosts(lab, no_page, cli):
    require_engine("bubblewrap")
    script = """
    proxy=${http_proxy#*//}; proxy=${proxy%/}
    for host in other.invalid weights.invalid weights.invalid; do
      (exec 3<>/dev/tcp/${proxy%:*}/${proxy#*:}
       printf 'CONNECT %s:443 HTTP/1.0\\r\\n\\r\\n' $host >&3; cat <&3)
    done
    """
    [run] = lab.run(script, sandbox="bubblewrap", allow_hosts="model.invalid").runs

    assert run.refused_hosts == {"weights.invalid": 2, "other.invalid": 1}
    assert run.grade.facts.refused_hosts == run.refused_hosts
    shown = " ".join(cli("status", lab.group).stdout.split())
    assert "'weights.invalid' (2 times), 'other.invalid' (1 time)" in shown
