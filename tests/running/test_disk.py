"""The limit on a run's disk, and disks that fill up."""

import os

import pytest

import mlebench_hub
from mlebench_hub.errors import DataError, UsageError
from support.engines import image_for, uses_docker
from support.preparing import small_disk

pytestmark = pytest.mark.usefixtures("no_page")

SANDBOXES = [pytest.param("docker", marks=uses_docker), "apptainer", "bubblewrap", "process"]
# Seed 1 fills the disk once seed 2 is at work, and seed 2 submits only after that.
TWO_AT_ONCE = """
runs=$(dirname "$(dirname "$(readlink -f "$LOGS_DIR")")")
if [ -e "$runs/../calm" ]; then submit 3; exit; fi
case $SEED in
  1) until ls "$runs"/*/logs/at-work; do sleep 0.05; done
     submit 3; cat /dev/zero > "PLACE/big"; sleep 1;;
  2) touch "$LOGS_DIR/at-work"; while echo more >> "$LOGS_DIR/$RANDOM"; do sleep 0.02; done
     submit 3;;
  *) submit 3;;
esac
"""


@pytest.fixture
def small_runs(lab):
    with small_disk(lab.root / "runs", "size=40m") as disk:
        yield disk


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_run_that_passes_its_limit_is_stopped_and_graded(lab, sandbox, monkeypatch):
    script = """
    submit 3
    places=("${TMPDIR:-/tmp}" "$LOGS_DIR" "$HOME")
    for place in "${places[@]}"; do head -c $((SEED * 1000000)) /dev/zero > "$place/big"; done
    [ $SEED = 1 ] || hang
    """
    engine = {"sandbox": sandbox, "image": image_for(sandbox, monkeypatch)}
    (lab.agent("") / "weights.bin").write_bytes(os.urandom(6 << 20))  # not written by the run

    status = lab.run(script, n_seeds=2, n_workers=2, disk_limit="5M", **engine)

    assert [run.status for run in status.runs] == ["finished", "out_of_disk"]
    assert [run.grade.score for run in status.runs] == [lab.score_of(3)] * 2
    conditions = lab.records[1].conditions
    assert conditions.limits.disk == 5 << 20
    assert "a disk limit of 5 MiB instead of 4095 GiB" in conditions.deviations


def test_the_default_is_the_standard_machine_s_and_a_resume_keeps_it(lab):
    lab.run("submit 3")
    assert lab.records[0].conditions.limits.disk == 4095 << 30
    with pytest.raises(UsageError, match="keeps its disk"):
        mlebench_hub.resume_runs(lab.group, disk_limit="1G")


@pytest.mark.parametrize("place", ["$LOGS_DIR", "$TMPDIR"])
def test_a_full_disk_is_nobody_s_result(lab, small_runs, place):
    status = lab.run(TWO_AT_ONCE.replace("PLACE", place), n_seeds=4, n_workers=2)

    assert [run.status for run in status.runs[:2]] == ["disk_fault"] * 2
    assert all(run.grade is None or run.grade.valid_submission for run in status.runs)
    assert not status.is_complete

    for big in small_runs.glob("*/*/logs/big"):
        big.unlink()
    (small_runs / "calm").touch()
    resumed = mlebench_hub.resume_runs(lab.group)
    assert [run.grade.score for run in resumed.runs] == [lab.score_of(3)] * 4


def test_a_run_past_its_limit_leaves_room_for_the_others(lab, small_runs):
    script = TWO_AT_ONCE.replace("PLACE", "$LOGS_DIR").replace(
        "while echo", "while [ ! -e $runs/../calm ] && echo"
    )
    script = script.replace("sleep 1;;", "touch $runs/../calm; sleep 1;;")

    lab.run(script, n_seeds=2, n_workers=2, disk_limit="8M")
    (small_runs / "calm").touch()
    status = mlebench_hub.resume_runs(lab.group)

    assert [run.status for run in status.runs] == ["out_of_disk", "finished"]
    assert [run.grade.score for run in status.runs] == [lab.score_of(3)] * 2
    assert "logs/big" in status.runs[0].detail
    assert 7 << 20 < (lab.runs[0].folder / "logs/big").stat().st_size <= 8 << 20


def test_nothing_starts_without_room(lab, small_runs):
    (small_runs / "other").write_bytes(bytes(38 << 20))
    with pytest.raises(DataError, match=r"needs about .* free"):
        lab.run("submit 3")
    assert not lab.groups

    status = lab.run("submit 3", run_dir=lab.root / "elsewhere", scratch_dir=small_runs)
    assert status.counts == {"disk_fault": 1}
