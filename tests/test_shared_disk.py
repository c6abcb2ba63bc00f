"""A data dir that runs are reading, that several users share, or that cannot be written to."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import datasets
import pytest

import mlebench_hub
from mlebench_hub.common import locks
from mlebench_hub.datadir import staging
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.readers import current_readers
from mlebench_hub.errors import DataError
from mlebench_hub.groups.grading import current_grading
from support.custom_tasks import make_task
from support.installs import die, die_before_change, exit_code_of, files_of, in_child, install
from support.preparing import contents_of, make_read_only, names_in, put, small_disk
from support.runs import TASK, Lab, no_page, until  # noqa: F401
from support.users import GRADERS, LAB, User, lab_folder

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
    pytest.mark.usefixtures("no_page"),
]


@dataclass
class Site(Lab):
    """A task, a repo that holds it, and a data dir."""

    @property
    def folder(self):
        return TaskDir(self.root / "data", TASK)

    @property
    def labels(self):
        return self.folder.prepared.side("private")

    @property
    def description(self):
        return (self.folder.prepared.side("public") / "description.md").read_text()

    def publish(self, description, new_rows=False):
        (self.root / TASK / "description.md").write_text(description)
        if new_rows:
            with (self.root / TASK / "raw/all.csv").open("a") as table:
                table.write(f"{description},7,3\n")
        source = self.places | {"data_dir": self.root / "source"}
        assert mlebench_hub.prepare_tasks(**source, force=True)[0].ok
        assert self.push(**source).ok

    def push(self, **options):
        options = {"repo": str(self.root / "repo"), **self.places, **options}
        return mlebench_hub.push_tasks(TASK, **options)[0]

    def pull(self, **options):
        options = {"repo": str(self.root / "repo"), **self.places, **options}
        return mlebench_hub.pull_tasks(TASK, **options)[0]

    def prepare(self, **options):
        return mlebench_hub.prepare_tasks(**self.places, **options)[0]

    def verify(self):
        return mlebench_hub.verify_tasks(**self.places)[0]

    def load(self, **options):
        repo = str(self.root / "repo")
        return len(mlebench_hub.load(TASK, repo=repo, **self.places, **options)["train"])

    def status_of_run(self, name="runs"):
        options = {"sandbox": "process", "run_dir": self.root / name, **self.places}
        mlebench_hub.run_agent(self.root / "agent", **options)
        [record] = self.root.glob(f"{name}/*/*/run.json")
        return json.loads(record.read_text())["status"]


def make_site(root, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", root / "cache")
    make_task(root)
    site = Site(root)
    site.agent("submit 3")
    site.publish("first")
    return site


@pytest.fixture
def site(tmp_path, monkeypatch):
    return make_site(tmp_path, monkeypatch)


@pytest.fixture
def shared_root():
    with lab_folder() as root:
        yield root


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """Use each command once, since other users may not be able to import from our Python."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        site = make_site(tmp_path_factory.mktemp("imported"), monkeypatch)
        monkeypatch.setattr("mlebench_hub.report.pages.write_page", current_grading)
        site.load(validation=0.5), site.verify(), site.status_of_run()


@pytest.fixture
def shared(shared_root, imported, monkeypatch):
    if not User(61001)(os.access, sys.executable, os.X_OK):  # it starts an agent's sandbox
        monkeypatch.setattr(sys, "executable", shutil.which("python3", path=os.defpath))
    monkeypatch.chdir(shared_root)
    monkeypatch.setenv("HOME", str(shared_root))
    (shared_root / "tmp").mkdir()
    (shared_root / "tmp").chmod(0o1777)
    monkeypatch.setattr(tempfile, "tempdir", str(shared_root / "tmp"))
    return make_site(shared_root, monkeypatch)


def test_no_command_replaces_the_data_of_a_running_agent(site, caplog):
    site.pull()
    site.publish("second")
    with ThreadPoolExecutor() as pool:
        script = 'touch "$LOGS_DIR/hanging"; await go; submit 3'
        running = pool.submit(site.run, script, time_limit="60s")
        [run] = until(site.hanging)
        try:
            refused = [site.pull(), site.pull(packed=True, force=True), site.prepare(force=True)]
            assert site.load() == 16
            labels = site.pull(side="private", force=True)
        finally:
            (run / "logs/go").touch()
        running.result()

    for message in [*(outcome.message for outcome in refused), caplog.text]:
        assert f"in use by the run {run.name}" in message
        assert f"on {socket.gethostname()}, process {os.getpid()}" in message
    assert (labels.status, site.description) == ("done", "first")
    assert [record.status for record in site.records] == ["finished"]
    assert (site.pull().status, site.description) == ("done", "second")
    assert names_in(site.folder.root) == ["prepared"]


def test_a_run_that_starts_during_an_update_waits_for_it(site, caplog):
    caplog.set_level("INFO", "mlebench_hub")
    with ThreadPoolExecutor() as pool:
        with staging.locked(site.folder), staging.updating(site.folder, ["public"]):
            running = pool.submit(site.status_of_run)
            until(lambda: "Waiting for the update" in caplog.text)
            (site.root / "source" / TASK / "prepared").rename(site.folder.prepared.root)

        assert running.result() == "finished"


def test_the_wait_for_an_update_can_be_stopped(data_dir):
    folder, stop = TaskDir(data_dir, TASK), threading.Event()
    threading.Timer(0.1, stop.set).start()
    with staging.locked(folder), staging.updating(folder, ["public"]):  # noqa: SIM117
        with staging.in_use(folder, "run", stop.is_set):
            assert stop.is_set()


@pytest.mark.parametrize("host", ["elsewhere", f"{socket.gethostname()}?pidns-1"])
def test_a_killed_run_blocks_no_longer_than_its_lease(host, data_dir):
    folder = TaskDir(data_dir, TASK)
    install(folder, files_of(b"old"))

    def read_and_die():
        with staging.in_use(folder, "run"):
            die()

    exit_code_of(in_child(read_and_die))
    [lease] = folder.root.glob(".reader-*")
    record = lease.read_text()
    assert current_readers(folder) == []

    ours = next(line for line in record.splitlines() if line.startswith("host="))
    lease.write_text(record.replace(ours, f"host={host}"))
    with pytest.raises(DataError, match="in use by the run run"):
        install(folder, files_of(b"new"))
    os.utime(lease, (0, time.time() - locks.LEASE_SECONDS))
    install(folder, files_of(b"new"))
    assert contents_of(folder.root) == {f"prepared/{name}": b"new" for name in files_of(b"")}


def test_a_half_finished_install_waits_for_runs_and_is_finished_by_the_next(data_dir):
    folder = TaskDir(data_dir, TASK)
    install(folder, files_of(b"old"))
    with staging.in_use(folder, "first"):
        for name, content in files_of(b"new").items():
            put(folder.root / staging.READY / name, content)
        staging.clean_up(folder)
        with pytest.raises(DataError, match="in use"), staging.locked(folder):
            pass
        with staging.in_use(folder, "second"):
            assert contents_of(folder.prepared.root) == files_of(b"old")

    with staging.in_use(folder, "third"):
        assert contents_of(folder.prepared.root) == files_of(b"new")


def test_labels_are_replaced_beside_a_run_without_moving_its_data(tmp_path):
    old, data = files_of(b"old"), files_of(b"old", ["public"])
    new = old | files_of(b"new", ["private"])
    for step in itertools.count():
        install(folder := TaskDir(tmp_path / str(step), TASK), old)

        def doomed(folder=folder, step=step):
            die_before_change(step, ["os.rename"])
            install(folder, files_of(b"new", ["private"]))

        with staging.in_use(folder, "run"):
            code = exit_code_of(in_child(doomed))
            found = contents_of(folder.prepared.root)
            assert found.items() >= data.items()
            assert found in (old, new) or "private/a" not in found
        with staging.locked(folder):
            assert contents_of(folder.prepared.root) in ((old, new) if code else (new,))
        if code == 0:
            break


@pytest.mark.parametrize("state", ["read-only", "full", "out of inodes"])
def test_commands_with_nothing_to_do_need_not_write(state, site):
    with small_disk(site.folder.data_dir, "size=256k,nr_inodes=40") as disk:
        site.pull()
        with suppress(OSError):
            for number in range(40 if state == "out of inodes" else 1):
                put(disk / f"filler-{number}", bytes(1 << 20 if state == "full" else 0))
        if state == "read-only":
            put(site.folder.root / ".scratch-left" / "file", b"")
            make_read_only(disk)

        outcomes = [site.pull(), site.prepare(), site.verify()]

        assert [outcome.status for outcome in outcomes] == ["skipped", "skipped", "done"]
        assert site.load() == 16
        assert site.status_of_run() == "finished"


@pytest.mark.parametrize("umask", [0o022, 0o077, 0o002], ids=oct)
def test_users_share_the_data_and_the_labels_stay_closed(umask, shared):
    alice, bob = User(61001, umask=umask), User(61002, umask=umask)
    assert alice(shared.pull).status == "done"
    assert alice(shared.load, validation=0.25) == 12
    labels = contents_of(shared.labels)

    assert bob(shared.pull).status == "skipped"
    assert bob(shared.prepare).status == "skipped"
    assert "belong to user 61001" in bob(shared.verify).warnings[0]
    assert [bob(shared.load, validation=share) for share in (0.25, 0.5)] == [12, 8]
    assert bob(shared.status_of_run) == "finished"
    for refused in (
        bob(shared.pull, side="private", force=True),
        bob(shared.prepare, force=True),
        bob(shared.push),
    ):
        assert "you may not read them" in refused.message

    shared.publish("second")
    assert (bob(shared.pull, force=True).status, shared.description) == ("done", "second")
    assert bob(shared.load) == 16
    assert contents_of(shared.labels) == labels
    assert not bob(os.access, shared.labels / "test.csv", os.R_OK)
    assert alice(shared.verify).status == "done"
    assert alice(shared.prepare, force=True).status == "done"
    assert names_in(shared.folder.root) == ["prepared"]


@pytest.mark.parametrize("group", [LAB, GRADERS])
def test_opened_labels_stay_open_to_their_group_through_updates(group, shared):
    alice, bob = (User(uid, (LAB, GRADERS), 0o077) for uid in (61001, 61002))
    carol = User(61003)
    alice(shared.pull)
    paths = "*/prepared/private*"
    commands = f"chgrp -R {group} {paths} && chmod -R g+rwX {paths}"
    alice(subprocess.check_call, commands, shell=True, cwd=shared.folder.data_dir)

    def can_grade():
        return "private" in mlebench_hub.sides_on_disk(task, data_dir=shared.folder.data_dir)

    task = mlebench_hub.get_task(TASK, task_dirs=shared.root / TASK)
    shared.publish("second", new_rows=True)
    for user, update in ((bob, shared.pull), (alice, lambda: shared.prepare(force=True))):
        assert user(update).status == "done"
        assert [one(can_grade) for one in (alice, bob, carol)] == [True, True, group == LAB]
        assert not User(61004, ())(os.access, shared.labels / "test.csv", os.R_OK)
    assert names_in(shared.folder.root) == ["prepared"]

    repo = str(shared.root / "their-repo")
    assert alice(shared.push, repo=repo, tag="one").status == "done"
    assert bob(shared.push, repo=repo, tag="two", force=True).status == "done"
    assert alice(shared.pull, repo=repo, revision="two", force=True).status == "done"


def test_another_users_run_is_named_and_their_leftovers_stop_nobody(shared):
    alice, bob = User(61001, umask=0o077), User(61002, umask=0o077)
    folder = shared.folder
    alice(shared.pull, side="public")
    shared.publish("second")
    with staging.in_use(folder, "ours"):
        assert "the run ours (root on " in bob(shared.pull).message

    def killed():
        with staging.locked(folder), staging.scratch_in(folder) as scratch:
            put(scratch / "labels", b"secret")
            put(folder.root / staging.WORK_FOLDER / "part", b"secret")
            with staging.in_use(folder, "theirs"), staging.updating(folder, []):
                die()

    alice(killed)

    assert (bob(shared.pull).status, shared.description) == ("done", "second")
    assert alice(shared.pull).status == "skipped"
    assert names_in(folder.root) == ["prepared"]


def test_an_install_killed_at_any_step_is_finished_by_a_user_without_the_labels(shared_root):
    alice, bob = User(61001, umask=0o077), User(61002, umask=0o077)
    old = files_of(b"old")
    new = old | files_of(b"new", ["public"])

    def doomed(folder, step):
        die_before_change(step, ["os.rename"])
        install(folder, files_of(b"new", ["public"]))
        return "survived"

    def recover(folder):
        with staging.locked(folder):
            pass

    for first, second in ((alice, bob), (bob, alice)):
        for step in itertools.count():
            folder = TaskDir(shared_root, f"task-{first.uid}-{step}")
            alice(install, folder, old)
            survived = first(doomed, folder, step)
            second(recover, folder)
            assert contents_of(folder.prepared.root) in ((new,) if survived else (old, new))
            if survived:
                break
