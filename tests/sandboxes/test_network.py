"""The validator and the proxy, spoken to by real clients on loopback."""

import base64
import os
import socket
import subprocess
from contextlib import contextmanager

import psutil
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from mlebench_hub.errors import UsageError
from mlebench_hub.groups import logs
from mlebench_hub.groups.logs import NetworkLog, read_connections
from mlebench_hub.groups.plan import Network
from mlebench_hub.runner.services import validator
from mlebench_hub.runner.services.hosts import Address, parse_address, parse_host
from mlebench_hub.runner.services.loopback import Loopback
from mlebench_hub.runner.services.site_proxy import site_proxy
from support.engines import require
from support.sandboxes import LABEL, Bench, loopback_server


@pytest.fixture(autouse=True)
def no_site_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def serve(tmp_path):
    @contextmanager
    def serving(*hosts, **changes):
        spec = Bench(None, None, tmp_path).spec("", network=Network("allowlist", hosts), **changes)
        loopback = Loopback(spec.services, spec.scratch, None)
        loopback.url = (
            loopback.variables["VALIDATOR_URL"].replace("localhost", "127.0.0.1") + "/validate"
        )
        loopback.proxies = {"http": loopback.variables["http_proxy"]}
        loopback.attempts = lambda: [
            (line.host, line.allowed, line.reached)
            for line in read_connections(spec.run_dir / "network.jsonl")
        ]
        try:
            yield loopback
        finally:
            loopback.close()
        assert not list(spec.scratch.iterdir())

    return serving


def say(url, message):
    """Send raw bytes to a server of ours, and read until it hangs up."""
    port = int(url.split(":")[2].partition("/")[0])
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        connection.sendall(message.encode())
        return connection.makefile("rb").read().decode()


def test_the_validator_gets_the_very_bytes_that_were_posted(serve, monkeypatch):
    monkeypatch.setattr(validator, "BURST", 1000)
    seen = []
    with serve(validate=lambda path: seen.append((path.name, path.read_bytes()))) as loopback:

        @given(
            st.lists(st.sampled_from([b"\r\n", b"--", b"\0", b"\xff", b"a" * 40_000]), max_size=6)
        )
        def check(pieces):
            files = {"other": b"x", "file": ("../../x.txt", b"".join(pieces))}
            assert requests.post(loopback.url, files=files).json() == {
                "result": "Submission is valid.",
                "is_valid": True,
            }
            assert seen.pop() == ("submission.csv", b"".join(pieces))

        check()


def test_an_upload_may_be_as_large_as_the_limit_and_no_larger(serve):
    form = requests.Request("POST", "http://x", files={"file": b"a" * 2_000_000}).prepare()
    with serve(largest_upload=1000, validate=lambda _: None) as loopback:
        answers = [
            *(
                requests.post(loopback.url, files={"file": b"a" * size})
                for size in (1000, 1001, 10**7)
            ),
            requests.post(
                loopback.url,
                iter([form.body]),
                headers={"Content-Type": form.headers["Content-Type"]},
            ),
        ]
    assert [answer.status_code for answer in answers] == [200, 413, 413, 413]
    assert answers[-1].json()["result"].startswith("Submission invalid! The file is too large")


def test_a_flood_of_validations_is_slowed_but_health_still_answers(serve, monkeypatch):
    monkeypatch.setattr(validator, "REFILL_SECONDS", 3600)
    with serve() as loopback:
        codes = [requests.post(loopback.url, files={"file": b"a"}).status_code for _ in range(22)]
        assert requests.get(loopback.url.replace("validate", "health")).ok
    assert codes == [200] * 20 + [429] * 2


def test_odd_requests_and_a_crash_get_words_that_give_nothing_away(serve):
    with serve(validate=lambda _: {}[LABEL]) as loopback:
        cut_short = {
            "data": b"--b\r\n",
            "headers": {"Content-Type": "multipart/form-data; boundary=b"},
        }
        for request in ({"data": b"id,y"}, {"files": {"wrong": b"a"}}, cut_short):
            assert "field 'file'" in requests.post(loopback.url, **request).json()["result"]
        assert requests.get(loopback.url).status_code == 404
        assert say(loopback.url, "no HTTP at all\r\n\r\n").startswith("HTTP/1.1 400")
        crashed = requests.post(loopback.url, files={"file": b"a"})
    assert crashed.json() == {
        "result": "The validator could not judge this file.",
        "is_valid": False,
    }


def test_a_request_passes_through_whole_and_a_tunnel_too(serve):
    with loopback_server() as server, serve(f"localhost:{server.server_port}") as loopback:
        address, body = f"127.0.0.1:{server.server_port}", b"x" * 300_000
        headers = {"Authorization": "Bearer key", "Host": "other.invalid"}
        answer = requests.post(
            f"http://{address}/v1?a=b", body, headers=headers, proxies=loopback.proxies
        )
        tunnelled = say(
            loopback.proxies["http"],
            f"CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n\r\nGET /inner HTTP/1.0\r\n\r\n",
        )
    assert tunnelled.endswith(answer.text) and answer.text.startswith("hello")
    (line, passed, content), (inner, _, _) = server.requests
    assert (line, inner, content) == ("POST /v1?a=b HTTP/1.1", "GET /inner HTTP/1.0", body)
    assert (passed["Authorization"], passed["Host"]) == ("Bearer key", address)


def test_an_allowed_server_that_is_down_is_logged_as_not_reached(serve):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with serve(address) as loopback:
            assert requests.get(f"http://{address}", proxies=loopback.proxies).status_code == 502
    assert loopback.attempts() == [("127.0.0.1", True, False)]


def test_the_site_s_proxy_gets_the_allowed_requests_and_no_others(serve, monkeypatch):
    with loopback_server() as site, serve("*.model.invalid") as loopback:
        monkeypatch.setenv("HTTP_PROXY", f"http://me:p%40ss@127.0.0.1:{site.server_port}")
        monkeypatch.setenv("https_proxy", f"me:p%40ss@127.0.0.1:{site.server_port}")
        ours = loopback.proxies["http"]
        get = "GET http://{}/ HTTP/1.1\r\nHost: a\r\n\r\n".format
        connect = "CONNECT {}:443 HTTP/1.1\r\nHost: a\r\n\r\n".format
        assert "hello" in say(ours, get("a.model.invalid") + get("labels.invalid"))
        assert "hello" in say(ours, connect("B.Model.Invalid."))
        for refused in (connect("badmodel.invalid"), get("a.model.invalid@labels.invalid")):
            assert say(ours, refused).startswith("HTTP/1.1 403")
    assert [line for line, _, _ in site.requests] == [
        *("GET http://a.model.invalid/ HTTP/1.1", "CONNECT b.model.invalid:443 HTTP/1.1")
    ]
    credentials = {headers["Proxy-Authorization"] for _, headers, _ in site.requests}
    assert credentials == {f"Basic {base64.b64encode(b'me:p@ss').decode()}"}
    assert loopback.attempts()[2:] == [
        ("badmodel.invalid", False, False),
        ("labels.invalid", False, False),
    ]


def test_node_s_fetch_goes_through_the_proxy(serve):
    node = os.environ.get("MLEBENCH_HUB_TEST_NODE")
    require(node, "Node.js 24 or later, named by MLEBENCH_HUB_TEST_NODE")
    with loopback_server() as server, serve(f"127.0.0.1:{server.server_port}") as loopback:
        script = (
            f"fetch('http://127.0.0.1:{server.server_port}').then(r => r.text()).then(console.log)"
        )
        printed = subprocess.check_output([node, "-e", script], env=loopback.variables, text=True)

    assert printed.startswith("hello") and loopback.attempts() == [("127.0.0.1", True, True)]


@pytest.mark.parametrize("through_site", [False, True])
def test_a_silent_call_is_kept_alive_outside(serve, monkeypatch, through_site):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        monkeypatch.setenv("https_proxy", f"127.0.0.1:{port}")
        target = "model.invalid:443" if through_site else f"127.0.0.1:{port}"
        with serve(target) as loopback, socket.socket() as agent:
            agent.connect(("127.0.0.1", int(loopback.proxies["http"].rpartition(":")[2])))
            agent.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
            with server.accept()[0] as call:
                call.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                assert b" 200 " in agent.recv(100)
                open_now = psutil.Process().net_connections()
                [number] = [
                    one.fd
                    for one in open_now
                    if one.laddr == call.getpeername() and one.raddr == call.getsockname()
                ]
                with socket.socket(fileno=os.dup(number)) as outside:
                    assert outside.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
                    assert outside.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) <= 60


def test_no_proxy_and_the_host_s_own_servers_bypass_the_site_s_proxy(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".lab.invalid, 10.0.0.0/8")
    hosts = ("gpu1.lab.invalid", "10.1.2.3", "localhost", "model.invalid")
    chosen = [site_proxy("https", Address(host, 443)) for host in hosts]
    assert [proxy and proxy.port for proxy in chosen] == [None, None, None, 3128]


def test_a_full_log_still_names_each_host_that_was_reached(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LOG_BYTES", 1)
    log = NetworkLog(path := tmp_path / "network.jsonl")
    for host, reached in (("a", False), ("b", False), ("c", True), ("c", True)):
        log.add(host, 443, allowed=reached, reached=reached)
    with path.open("a") as stream:
        stream.write('{"cut short')
    assert [attempt.host for attempt in read_connections(path)] == ["a", "c"]


@pytest.mark.parametrize(
    ("typed", "tidy"),
    [
        (" API.Example.org.:443 ", "api.example.org:443"),
        ("[0::1]:80", "[::1]:80"),
        ("*.a.b", "*.a.b"),
    ],
)
def test_a_host_is_tidied(typed, tidy):
    assert parse_host(typed) == tidy


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("https://api.example.org/v1?key=sk", r"v1' is not .* --allow-host api.example.org$"),
        ("localhost:5000", "validator"),
        *((typed, "HOST:PORT") for typed in ("", "*", "a:0", "a:70000", "a:http", "a,b", "a b")),
    ],
)
def test_what_is_no_host_is_refused(typed, words):
    with pytest.raises(UsageError, match=words):
        parse_host(typed)


@given(st.text("ab.:[]*1F@/ \n", max_size=12))
def test_an_address_reads_back_as_itself(text):
    if address := parse_address(text):
        assert parse_address(str(address)) == address
