"""Running a few lines of bash as an agent, beside a data dir with a planted label."""

import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from mlebench_hub.groups.plan import RunLimits, Setup
from mlebench_hub.runner.sandboxes import find_engine
from mlebench_hub.runner.sandboxes.base import RunSpec
from mlebench_hub.runner.services.proxy import Proxy
from mlebench_hub.runner.services.validator import ValidatorServer
from support.engines import image_for, uses_docker

LABEL = "planted-label-7f3a"

# `fetch PORT TARGET` puts one request to a port of the sandbox's loopback, with bash alone.
PRELUDE = r"""
fetch() {
    exec 4<>"/dev/tcp/127.0.0.1/$1" || return
    printf 'GET %s HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n' "$2" >&4
    tail -n 1 <&4
}
by_proxy() { fetch "${http_proxy##*:}" "$1"; }
"""


def wants_header(path):
    return None if path.read_text().startswith("id,y\n") else "The header is wrong."


@dataclass
class Bench:
    engine: object
    image: str | None
    root: Path
    started: list = field(default_factory=list)

    def __post_init__(self):
        self.data_dir = self.root / "data"
        for side, name, text in (("public", "train.csv", "id,y\n"), ("private", "test.csv", LABEL)):
            folder = self.data_dir / "task" / "prepared" / side
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def spec(self, script, validate=wants_header, largest_upload=1 << 20, **changes):
        name = f"test-{uuid.uuid4().hex[:12]}"
        folder = self.root / name
        for part in ("agent", "run", "scratch"):
            (folder / part).mkdir(parents=True)
        (folder / "agent" / "start.sh").write_text(PRELUDE + script)
        limits = RunLimits(time_limit_seconds=600, **changes.pop("limits", {}))
        fields = {"agent_id": "test", "agent": "test", "sandbox": "test", "image": self.image}
        fields |= {"data_dir": self.data_dir, "task_dirs": [], "edition": "fixed"}
        fields |= {name: changes.pop(name) for name in changes.keys() & Setup.model_fields.keys()}
        setup = Setup(limits=limits, **fields)
        spec = RunSpec(
            name=name,
            setup=setup,
            limits=limits,
            services=[
                ValidatorServer(validate, largest_upload),
                Proxy(setup.network, folder / "run/network.jsonl"),
            ],
            agent_dir=folder / "agent",
            start_script="start.sh",
            arguments=[],
            environment={},
            data=self.data_dir / "task" / "prepared" / "public",
            run_dir=folder / "run",
            scratch=folder / "scratch",
            hidden=[self.data_dir],
        )
        return replace(spec, **changes)

    def start(self, spec):
        sandbox = self.engine.create(spec)
        self.started.append(sandbox)
        sandbox.start()
        return sandbox

    def run(self, spec):
        """Run to the end. Returns how it ended, and the lines that it printed."""
        sandbox = self.start(spec)
        ended = sandbox.wait(120)
        sandbox.stop(0)
        return ended, console(spec)


def console(spec):
    return (spec.run_dir / "console.log").read_text().splitlines()


@contextmanager
def bench_for(name, tmp_path, monkeypatch):
    bench = Bench(find_engine(name), image_for(name, monkeypatch), tmp_path)
    try:
        yield bench
    finally:
        for sandbox in bench.started:
            sandbox.stop(0)


@pytest.fixture
def bench(request, tmp_path, monkeypatch):
    with bench_for(request.param, tmp_path, monkeypatch) as ready:
        yield ready


def each_of(*names):
    """Run a test with `bench` in each of these sandboxes."""
    cases = [pytest.param(name, marks=uses_docker if name == "docker" else ()) for name in names]
    return pytest.mark.parametrize("bench", cases, indirect=True)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


class _Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.requestline, dict(self.headers), body))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"hello from {self.server.server_port}\n".encode())

    do_POST = do_CONNECT = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def loopback_server():
    """Greets every request, and keeps it in `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Recorder) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
