"""Time what the model gateway adds to a request, and measure its memory with 64 open streams."""

import argparse
import http.client
import json
import multiprocessing
import statistics
import sys
import tempfile
import threading
import time
from multiprocessing.connection import Connection
from pathlib import Path
from urllib.parse import urlsplit

import psutil

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.model_server import Say, running_model

STREAMS, STREAM_PROMPT_BYTES = 64, 1 << 20
MODEL = "gpt-4o"


def serve_gateway(url: str, parent: Connection) -> None:
    """In a process of its own, as the runner is, with its log and its prices."""
    from mlebench_hub.groups.plan import Setup
    from mlebench_hub.runner.attempts.model_watch import ModelGate, ModelWatch
    from mlebench_hub.runner.planning.models import model_fields
    from mlebench_hub.runner.services.loopback import Loopback

    fields = model_fields({"models": f"openai/{MODEL}", "model_url": url}, None)
    setup = Setup.model_construct(**{name: value for name, value in fields.items() if value})
    with tempfile.TemporaryDirectory() as folder:
        watch = ModelWatch(setup, ModelGate(setup, is_checked=True), Path(folder), [], [])
        parent.send(Loopback([watch.gateway], Path(folder), None).variables)
        parent.recv()


def send(url: str, key: str, body: bytes) -> http.client.HTTPResponse:
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("POST", "/v1/chat/completions", body, {"Authorization": f"Bearer {key}"})
    response = connection.getresponse()
    if response.status != 200:
        raise SystemExit(response.read().decode())
    return response


def conversation(turn: int, size: int, stream: bool) -> bytes:
    """As an agent sends it: the same history, and one new message."""
    texts = [f"{number} {'word ' * 200}" for number in (*range(size // 1000), -turn)]
    messages = [{"role": "user", "content": text} for text in texts]
    return json.dumps({"model": MODEL, "messages": messages, "stream": stream}).encode()


def medians(urls: list[str], key: str, size: int, stream: bool, count: int) -> list[float]:
    """Milliseconds for each address. They take turns, so that load affects them alike."""
    times: list[list[float]] = [[] for _ in urls]
    for turn in range(count):
        body = conversation(turn, size, stream)
        for url, own in zip(urls, times, strict=True):
            start = time.perf_counter()
            send(url, key, body).read()
            own.append(1000 * (time.perf_counter() - start))
    return list(map(statistics.median, times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=300)
    count = parser.parse_args().requests
    ours, theirs = multiprocessing.Pipe()
    with running_model() as server:
        spawn = multiprocessing.get_context("spawn")
        child = spawn.Process(target=serve_gateway, args=(server.url, theirs), daemon=True)
        child.start()
        inside = ours.recv()
        url, key = inside["OPENAI_BASE_URL"], inside["OPENAI_API_KEY"]
        server.script = lambda request: "word " * 20
        process, may_end = psutil.Process(child.pid), threading.Event()
        print("| Request | Direct, ms | Through the gateway | Added | The gateway's CPU time |")
        print("|---|---|---|---|---|")
        for size, stream in ((0, False), (100_000, False), (0, True)):
            used = sum(process.cpu_times()[:2])
            direct, through = medians([server.url, url], key, size, stream, count)
            cpu = 1000 * (sum(process.cpu_times()[:2]) - used) / count
            name = f"{size // 1000 or 1} KB{', streamed in 24 chunks' if stream else ''}"
            print(f"| {name} | {direct:.1f} | {through:.1f} | {through - direct:.1f} | {cpu:.1f} |")
            server.requests.clear()

        server.script = lambda _: Say("word " * 500, before_event=lambda n: n and may_end.wait())
        before = process.memory_info().rss
        bodies = (conversation(turn, STREAM_PROMPT_BYTES, True) for turn in range(STREAMS))
        streams = [send(url, key, body) for body in bodies]
        added = (process.memory_info().rss - before) / 1e6
        may_end.set()
        whole = sum(b"[DONE]" in stream.read() for stream in streams)
        print(f"\n{whole} open streams, each with a prompt of 1 MB, added {added:.0f} MB.")
        ours.send(None)
        child.join()


if __name__ == "__main__":
    main()
