"""Ctrl-C, kill -9 and rivals, with the real command. tests/test_staging.py tries every step."""

import signal

import pytest

from support.preparing import contents_of, finished, names_in, started

# Each has the command say that it has come to some point, and wait there for a line of input.
IN_RECIPE = "print('paused', flush=True); input()"
IN_COPIES = """
    import time
    from mlebench_hub.prepare.storage import ZipStorage
    blocks = ZipStorage.blocks
    def endless(storage, number):
        if storage.paths[number] == "train/3.bin":
            print("paused", flush=True)
            while True:
                time.sleep(0.01)
                yield b"x"
        yield from blocks(storage, number)
    ZipStorage.blocks = endless
"""
BROKEN_FLOCK = """
    import errno, fcntl
    def fail(*_):
        raise OSError(errno.ENOLCK, "No locks available")
    fcntl.flock = fcntl.lockf = {}
"""


def wait_until_paused(process):
    assert process.stdout.readline() == "paused\n", process.stderr.read()


@pytest.fixture(params=["recipe", "copies"])
def paused_redo(request, toy):
    """A `prepare --force` that stands in the middle of its work, beside a finished tree."""
    toy.prepare()
    before = contents_of(toy.prepared)
    toy.extend_recipe(IN_RECIPE if request.param == "recipe" else "")
    setup = IN_COPIES if request.param == "copies" else ""
    with started("prepare", *toy.arguments, "--force", setup=setup) as process:
        wait_until_paused(process)
        toy.extend_recipe("")
        yield process
    assert contents_of(toy.prepared) == before
    assert names_in(toy.root) == ["prepared", "toy.zip"]


def test_ctrl_c_stops_with_one_sentence(paused_redo):
    paused_redo.send_signal(signal.SIGINT)
    paused_redo.wait(timeout=60)
    done = finished(paused_redo)

    assert done.returncode == 130
    [sentence] = done.stderr.splitlines()
    assert "Interrupted" in sentence


@pytest.mark.parametrize("force", [False, True])
def test_after_a_kill_the_next_run_clears_up_without_waiting(force, paused_redo, toy, caplog):
    caplog.set_level("INFO", "mlebench_hub")
    paused_redo.kill()
    paused_redo.wait()
    assert toy.verify().status == "done"

    assert toy.prepare(force=force).status == ("done" if force else "skipped")
    assert "Waiting" not in caplog.text


@pytest.mark.parametrize("flock", ["fcntl.flock", "fail", "lambda *_: None"])
def test_of_two_runs_at_once_one_works_and_one_waits(flock, toy):
    toy.extend_recipe(IN_RECIPE)
    setup = BROKEN_FLOCK.format(flock)
    with started("prepare", *toy.arguments, setup=setup) as first:
        wait_until_paused(first)
        with started("prepare", *toy.arguments, setup=setup) as second:
            assert "Waiting for another process" in second.stderr.readline()
            first.stdin.write("go on\n")

            assert "1 done" in finished(first).stdout
            assert "1 skipped" in finished(second).stdout
    assert toy.verify().status == "done"
