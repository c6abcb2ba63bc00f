import gc
import os
import shutil
import signal
import tarfile
import tempfile

import pytest
from hypothesis import settings

from support.cases import Case
from support.command import run_command
from support.hub import Hub

# The clients read these when imported. No test may see a real account or leave this machine.
_FOR_THE_TESTS = ("MLEBENCH_HUB_REQUIRE_SHARED", "MLEBENCH_HUB_DEBUG", "MLEBENCH_HUB_TEST_")
_HUB = Hub()
_HOME = tempfile.TemporaryDirectory(prefix="mlebench-hub-tests-")
for name in [name for name in os.environ if name.startswith(("MLEBENCH_HUB_", "HF_", "KAGGLE_"))]:
    if not name.startswith(_FOR_THE_TESTS):
        del os.environ[name]
os.environ.update(
    DOCKER_HOST=f"unix://{_HOME.name}/no-daemon.sock",
    HF_HOME=_HOME.name,
    HF_ENDPOINT=_HUB.url,
    HF_TOKEN="hf_write",
    HF_HUB_DISABLE_PROGRESS_BARS="1",
    HF_HUB_DISABLE_XET="1",
    HF_XET_CLIENT_RETRY_BASE_DELAY="1ms",
    HF_HUB_DISABLE_UPDATE_CHECK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    MLEBENCH_HUB_OFFLINE="1",
)

# The archives are our own, and Python before 3.11.4 takes no `filter` argument.
tarfile.TarFile.extraction_filter = staticmethod(lambda member, _: member)

# As the command does: the collector would scan the objects of pandas and its kin again and again.
gc.set_threshold(100_000)

# A shell's background job ignores Ctrl-C, and the commands that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def tmp_path(tmp_path):
    """Removed after each test, as some cases have tens of thousands of files."""
    yield tmp_path
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture
def edition_v1(monkeypatch):
    """Ask for the published benchmark, as a user who compares with the literature would."""
    monkeypatch.setenv("MLEBENCH_HUB_EDITION", "v1")


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty stand-in Hub, which this process and those that it starts talk to."""
    monkeypatch.delenv("MLEBENCH_HUB_OFFLINE")
    monkeypatch.setenv("MLEBENCH_HUB_REFERENCE_URL", _HUB.url)
    _HUB.start(tmp_path / "hub")
    yield _HUB
    _HUB.shutdown()


@pytest.fixture
def case(tmp_path):
    """Unpack a task's recorded case."""
    return lambda task: Case.unpack(task, tmp_path / "cases" / task)


@pytest.fixture
def cli(tmp_path, data_dir):
    """Run the real command in a process of its own. No run may end in a traceback."""

    def run(*arguments, env=None):
        done = run_command(
            list(map(str, arguments)),
            cwd=tmp_path,
            env={**os.environ, "MLEBENCH_HUB_DATA_DIR": str(data_dir), **(env or {})},
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
