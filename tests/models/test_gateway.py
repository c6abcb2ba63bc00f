"""The gateway between the providers' real clients and a scripted server."""

import gzip
import json
import socket
import threading

import anthropic
import httpx2
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlebench_hub.groups import model_log
from mlebench_hub.groups.models import Model
from mlebench_hub.runner.attempts import model_watch
from mlebench_hub.runner.attempts.monitors import Ending
from mlebench_hub.runner.sandboxes.base import Exit
from mlebench_hub.runner.services import model_gateway
from mlebench_hub.runner.services.model_replies import Reply, texts_in
from mlebench_hub.runner.services.model_requests import ModelRequest, Refusal
from support.model_server import HANG, Fail, Say, running_model
from support.runs import until

GPT, CLAUDE = "gpt-4o", "claude-haiku-4-5"
MESSAGES = [{"role": "user", "content": "Hi"}]
CHAT = {"model": GPT, "messages": MESSAGES}
WORDS = "Hello there, agent."


def clients(opened):
    inside = opened.variables
    return [
        kind(base_url=inside[f"{name}_BASE_URL"], api_key=inside[f"{name}_API_KEY"], max_retries=0)
        for kind, name in ((openai.OpenAI, "OPENAI"), (anthropic.Anthropic, "ANTHROPIC"))
    ]


def ask(opened, api, stream):
    """The model's words, as the real client reads them."""
    gpt, claude = clients(opened)
    if api == "chat":
        reply = gpt.chat.completions.create(**CHAT, stream=stream)
        if stream:  # this would fail on a chunk without choices
            return "".join(chunk.choices[0].delta.content or "" for chunk in reply)
        return reply.choices[0].message.content
    if api == "responses":
        if stream:
            events = gpt.responses.create(model=GPT, input="Hi", stream=True)
            return list(events)[-1].response.output_text
        return gpt.responses.create(model=GPT, input="Hi").output_text
    request = {"model": CLAUDE, "messages": MESSAGES, "max_tokens": 99}
    if stream:
        with claude.messages.stream(**request) as events:
            return events.get_final_text()
    return claude.messages.create(**request).content[0].text


@pytest.fixture(scope="module")
def http():
    with httpx2.Client(trust_env=False, limits=httpx2.Limits(max_connections=None)) as client:
        yield client


@pytest.fixture
def post(http):
    def send(opened, body=CHAT, path="/chat/completions", stream=False, method="POST", **headers):
        request = http.build_request(
            method,
            opened.variables["OPENAI_BASE_URL"] + path,
            content=json.dumps(body | {"stream": stream}) if isinstance(body, dict) else body,
            headers={"authorization": f"Bearer {opened.key}"}
            | {name.replace("_", "-"): value for name, value in headers.items()},
            timeout=60,
        )
        return http.send(request, stream=stream)

    return send


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_each_api_is_served_counted_and_priced(gateway, server, api, stream):
    counts = {"input_tokens": 1000, "output_tokens": 200, "cached_tokens": 800}
    server.script = lambda request: Say(WORDS, **counts, reasoning_tokens=50)
    server.compresses = True
    opened = gateway()
    assert ask(opened, api, stream) == WORDS
    [call], usage = opened.calls(), opened.ledger.usage
    assert (usage.requests, usage.input_tokens, usage.output_tokens) == (1, 1000, 200)
    prices = (1, 0.1, 5) if api == "messages" else (2.5, 1.25, 10)
    assert usage.cost_usd == pytest.approx(
        (200 * prices[0] + 800 * prices[1] + 200 * prices[2]) / 1e6
    )
    assert (call.status, call.prompt, call.reply, call.cached_tokens) == (200, "Hi", WORDS, 800)
    assert not call.is_estimated and call.reasoning_tokens == (0 if api == "messages" else 50)
    assert opened.key not in json.dumps(server.requests)


def test_what_real_agents_also_call(gateway, server):
    opened = gateway()
    gpt, claude = clients(opened)
    assert gpt.embeddings.create(model=GPT, input=["a", "b"]).data[1].embedding == [0.5, 0.25]
    assert opened.ledger.usage.input_tokens == server.usage["input_tokens"] > 0
    for client in (gpt, claude):
        assert [model.id for model in client.models.list()] == [GPT, CLAUDE]
    assert gpt.models.retrieve(GPT).id == GPT
    assert claude.messages.count_tokens(model=CLAUDE, messages=MESSAGES).input_tokens == 7
    beta = {"extra_headers": {"anthropic-beta": "new-2025"}, "extra_query": {"beta": "true"}}
    claude.messages.create(model=CLAUDE, messages=MESSAGES, max_tokens=9, **beta)
    sent = server.requests[-1]
    assert (sent["path"], sent["headers"]["anthropic-beta"]) == (
        "/v1/messages?beta=true",
        "new-2025",
    )
    chunks = gpt.chat.completions.create(
        **CHAT, stream=True, stream_options={"include_usage": True}
    )
    assert list(chunks)[-1].usage.prompt_tokens > 0
    assert opened.ledger.usage.input_tokens == server.usage["input_tokens"]


def picture(url):
    return [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]


WEB = [
    {"tools": [{"type": "web_search_preview"}]},
    {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]},
    {"tools": [{"type": "mcp", "server_url": "https://labels.example"}]},
    {"tools": [{"type": "namespace", "tools": [{"type": "code_interpreter"}]}]},
    {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
    {"tools": [{"google_search": {}}]},
    {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]},
    {"web_search_options": {}},
    {"mcp_servers": [{"url": "https://labels.example"}]},
    {"plugins": [{"id": "web"}]},
    {"messages": picture("https://labels.example/answers.png")},
]
OTHER_MODELS = [
    {"model": "gpt-5"},
    {"model": f"{GPT}:online"},
    {"model": CLAUDE},
    {"model": [GPT]},
    {"Model": "gpt-5"},
    {"models": ["gpt-5"]},
    {"fallbacks": ["gpt-5"]},
    {"api_base": "https://elsewhere.example"},
    {"tools": [{"type": "function", "model": "gpt-5"}]},
    {"background": True},
]


@pytest.mark.parametrize("network", ["none", "open"])
def test_the_providers_tools_need_an_open_network_and_other_models_never_pass(
    gateway, server, post, network
):
    opened = gateway(network=network)
    expected = 200 if network == "open" else 403
    assert {post(opened, CHAT | extra).status_code for extra in WEB} == {expected}
    assert post(opened, b"", "/files", method="GET").status_code == expected
    assert all(call.provider_tools for call in opened.calls())
    assert len(server.requests) == (len(WEB) + 1 if network == "open" else 0)
    server.requests.clear()
    assert all(post(opened, CHAT | extra).is_client_error for extra in OTHER_MODELS)
    for path in ("/files/%2e%2e/chat/completions", "/Chat/completions", "/images/generations"):
        assert post(opened, path=path).status_code == 404
    assert not server.requests and not opened.ledger.outages


def test_the_agents_own_tools_and_pictures_pass_unchanged(gateway, server, post):
    schema = {"properties": {"model": {"type": "string"}, "url": {"default": "https://a.example"}}}
    tools = [
        {"type": "function", "function": {"name": "web_search", "parameters": schema}},
        {"name": "WebFetch", "input_schema": schema},
        *({"type": kind} for kind in ("bash_20250124", "local_shell", "custom", "shell")),
    ]
    body = CHAT | {"tools": tools, "messages": picture("data:image/png;base64,AAAA")}
    headers = {"x_litellm_model": "gpt-5", "x_session": "1"}
    assert post(gateway(), body, "/chat/completions?model=gpt-5", **headers).status_code == 200
    [sent] = server.requests
    assert body.items() <= sent.items() and sent["path"] == "/v1/chat/completions"
    assert "x-session" in sent["headers"] and "x-litellm-model" not in sent["headers"]


def test_a_bad_request_gets_a_clear_refusal(gateway, server, post, monkeypatch):
    monkeypatch.setattr(model_gateway, "MAX_REQUEST_BYTES", 1 << 20)
    opened, large = gateway(), json.dumps(CHAT | {"user": "x" * (2 << 20)}).encode()
    for status, words, body, headers in [
        (401, "OPENAI_API_KEY", CHAT, {"authorization": f"Bearer {server.key}"}),
        (400, "JSON", b"{", {}),
        (400, "JSON", b"[" * 100_000, {}),
        (400, "JSON", json.dumps(CHAT).encode("utf-16"), {}),
        (400, "object", b"[]", {}),
        (400, "must name its model", b"{}", {}),
        (400, "twice", b'{"model": "gpt-5", "mod\\u0065l": "gpt-4o"}', {}),
        (400, "cannot be read", b"plain", {"content_encoding": "gzip"}),
        (403, "only gpt-4o", gzip.compress(b'{"model": "gpt-5"}'), {"content_encoding": "gzip"}),
        (413, "too large", large, {}),
        (413, "too large", iter([large]), {}),
        (413, "too large", gzip.compress(large), {"content_encoding": "gzip"}),
    ]:
        reply = post(opened, body, **headers)
        assert reply.status_code == status and words in reply.json()["error"]["message"]
    address = httpx2.URL(opened.variables["OPENAI_BASE_URL"])
    with socket.create_connection((address.host, address.port)) as connection:
        connection.sendall(b"no HTTP at all\r\n\r\n")
        assert connection.recv(99).startswith(b"HTTP/1.1 400")
    assert not server.requests
    assert post(
        opened, gzip.compress(json.dumps(CHAT).encode()), content_encoding="gzip"
    ).is_success


KEYS = st.sampled_from(
    ["tools", "type", "input", "messages", "content", "url", "model", "choices", "delta", "error"]
)
JSON = st.recursive(
    st.sampled_from([None, True, 1, "", "shell", "error", "response.completed", "http://a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=60)
@given(st.dictionaries(KEYS, JSON, max_size=4))
def test_any_json_is_read_or_refused(body):
    for read in (Reply.read_body, Reply.read_event):
        read(reply := Reply(), body)
        assert reply.length == sum(map(len, reply.texts)) and 400 <= reply.error_status < 600
    request, model = (
        ModelRequest("POST", "/responses", "openai"),
        Model(provider="openai", name=GPT),
    )
    request.check_route(False)
    request.read(json.dumps({"model": GPT} | body).encode(), "")
    assert all(texts_in(request.body))
    try:
        request.check([model], False)
    except Refusal as refusal:
        assert refusal.status in (400, 403)
    else:
        assert request.model == model and not request.provider_tools


def test_the_key_is_in_no_reply_and_follows_no_redirect(gateway, server, post):
    opened = gateway()
    error = {"message": f"Bad key {server.key}"}
    with running_model() as elsewhere:
        for reply in (
            401,
            Fail(400, headers={"X-Echo": server.key}),
            server.key,
            Say(WORDS, before_event=lambda number: error),
            Fail(307, headers={"Location": f"{elsewhere.url}/chat/completions"}),
        ):
            server.script = lambda request, reply=reply: reply
            got = post(opened, stream=True)
            assert server.key not in f"{got.read()} {got.headers.raw}"
    assert got.status_code == 502 and "redirects" in got.text and not elsewhere.requests
    assert server.key not in opened.log.read_text()


def test_a_word_in_place_of_a_key_stays_in_the_replies(gateway, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    server.key, server.script = None, lambda request: "Try anything."
    assert ask(gateway(), "chat", stream=False) == "Try anything."


def test_a_later_count_of_zero_does_not_erase_an_earlier_one():
    reply = Reply()
    reply.read_event({"message": {"usage": {"input_tokens": 9, "output_tokens": 0}}})
    reply.read_event({"usage": {"input_tokens": 0, "output_tokens": 4}})
    assert reply.usage == {"input_tokens": 9, "output_tokens": 4}


def test_the_sites_proxy_carries_requests_to_other_machines(gateway, server, post, monkeypatch):
    monkeypatch.setenv("http_proxy", server.root.replace("//", "//lab:proxy-word@"))
    monkeypatch.setenv("no_proxy", "")
    assert post(gateway(model_url="http://models.example/v1")).is_success
    assert post(gateway()).is_success
    far, near = (request["headers"] for request in server.requests)
    assert far["host"] == "models.example" and "proxy-authorization" in far
    assert "proxy-authorization" not in near


@pytest.mark.parametrize("path", ["/chat/completions", "/responses", "/messages"])
def test_chunks_pass_at_once_and_hanging_up_is_not_free(gateway, server, post, path):
    has_left = threading.Event()
    server.script = lambda _: Say("word " * 300, before_event=lambda n: n == 1 and has_left.wait())
    opened = gateway()
    reply = post(opened, CHAT | {"model": CLAUDE if path == "/messages" else GPT}, path, True)
    assert b"data: " in next(reply.iter_raw())
    reply.close()
    has_left.set()
    opened.watch.close()
    assert opened.ledger.usage.output_tokens == server.usage["output_tokens"]
    assert not opened.ledger.usage.failed_requests


def test_a_reply_that_outlasts_the_run_is_estimated(gateway, server, post, monkeypatch):
    monkeypatch.setattr(model_watch, "DRAIN_SECONDS", 0)
    server.script = lambda _: Say(
        "word " * 9, before_event=lambda n: n == 5 and server.closing.wait()
    )
    opened = gateway()
    lines = post(opened, stream=True).iter_lines()
    assert len([next(lines) for _ in range(9)]) == 9
    opened.watch.close()
    assert (opened.ledger.usage.output_tokens, opened.ledger.usage.estimated_requests) == (5, 1)


@pytest.mark.parametrize("api", ["chat", "messages"])
@pytest.mark.parametrize("stream", [False, True])
def test_unreported_usage_is_estimated_and_marked(gateway, server, api, stream):
    server.script = lambda request: Say("x" * 400, has_usage=False)
    ask(opened := gateway(), api, stream)
    usage = opened.ledger.usage
    assert (usage.input_tokens, usage.output_tokens, usage.estimated_requests) == (1, 100, 1)
    assert usage.cost_usd > 0


def test_servers_with_their_own_habits(gateway, server, post):
    opened = gateway()
    server.script = lambda sent: (
        Fail(400, "No stream_options") if "stream_options" in sent else WORDS
    )
    assert ask(opened, "chat", stream=True) == WORDS
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    server.script = lambda request: json.dumps({"usage": usage}).encode()
    post(opened)
    assert opened.calls()[-1].output_tokens == 105


@pytest.mark.parametrize(
    ("reply", "is_outage"),
    [
        *((status, True) for status in (401, 402, 429, 500, 503, 529)),
        (None, True),
        (b"<html>Sign in</html>", True),
        (b'{"error": {"message": "Provider is down", "code": 502}}', True),
        (Fail(404, "The model `gpt-4o` does not exist."), True),
        (Fail(400, "Your credit balance is too low."), True),
        (Say(WORDS, before_event=lambda n: n == 2 and "cut"), True),
        (Say(WORDS, before_event=lambda n: n == 2 and {"type": "overloaded_error"}), True),
        (Say(WORDS, before_event=lambda n: n == 2 and {"code": "context_length_exceeded"}), False),
        *((status, False) for status in (400, 404, 413, 422)),
        (Fail(500, "The request exceeds the available context size."), False),
        (Fail(429, "Request too large for gpt-4o on tokens per min."), False),
    ],
)
def test_a_failure_is_the_servers_or_the_agents(gateway, server, post, reply, is_outage):
    server.script = lambda request: reply
    opened = gateway()
    assert b"error" in post(opened, stream=True).read()
    assert opened.ledger.usage.failed_requests == 1 and bool(opened.ledger.outages) == is_outage
    server.script = lambda request: WORDS
    assert post(opened).is_success and not opened.ledger.outages


def test_a_server_that_hangs_is_a_fault_after_the_patience(gateway, server, post):
    server.failure = HANG
    opened = gateway(model_patience=1)
    assert post(opened).status_code == 504
    assert until(lambda: opened.watch(False)).status == "model_fault"


def test_one_failure_and_a_long_pause_are_no_fault(gateway, server, post):
    server.script = lambda request: 500
    opened = gateway(model_patience=1)
    post(opened)
    until(lambda: not opened.ledger.outages)
    assert server.probes and opened.watch(False) is None


def test_a_failure_at_the_time_limit_is_a_fault_only_if_it_was_long(gateway, server, post):
    server.failure = 429
    post(opened := gateway())
    assert opened.watch(True) is None
    for ending, exit in ((Ending("timed_out"), None), (Ending("finished"), Exit(0))):
        assert opened.watch.judge(ending, exit, elapsed=599).status == ending.status
        assert opened.watch.judge(ending, exit, elapsed=0).status == "model_fault"


def test_one_working_model_does_not_hide_the_outage_of_another(gateway, server, post):
    server.failure = lambda request: 503 if request["model"] == CLAUDE else None
    opened = gateway(model_patience=1)

    def ending():
        post(opened, CHAT | {"model": CLAUDE}, "/messages")
        post(opened)
        return opened.watch(False)

    assert f"anthropic/{CLAUDE} failed for 1s" in until(ending).detail


@pytest.mark.parametrize(
    "budget", [{"max_tokens": 200}, {"max_cost": 0.18, "model_price": "1000,0"}]
)
def test_no_request_is_sent_once_the_budget_is_spent(gateway, server, post, budget):
    server.script = lambda request: Say(WORDS, input_tokens=90, output_tokens=10)
    opened = gateway(**budget)
    assert [ask(opened, "chat", stream=True) for _ in range(2)] == [WORDS] * 2
    assert opened.watch(False) is None
    assert post(opened).status_code == 402 and len(server.requests) == 2
    assert opened.watch(False).status == "over_budget"


def test_an_unknown_price_gives_no_cost(gateway, post):
    opened = gateway([f"openai/{GPT}", "openai/org/our-model"])
    post(opened)
    assert opened.ledger.usage.cost_usd > 0
    post(opened, CHAT | {"model": "org/our-model"})
    assert opened.ledger.usage.cost_usd is None


def test_the_log_has_only_new_text_and_is_bounded(gateway, server, post, monkeypatch):
    server.script = lambda request: Say("Run it.", [("bash", {"command": "ls"})])
    opened = gateway()
    said = post(opened).json()["choices"][0]["message"]
    result = {"role": "tool", "content": "Hi"}
    post(opened, CHAT | {"messages": [*MESSAGES, said, result]})
    texts = [(call.prompt, call.reply) for call in opened.calls()]
    assert texts == [("Hi", 'Run it.\n{"command": "ls"}')] * 2

    monkeypatch.setattr(model_log, "MAX_BYTES_WITH_TEXT", 100_000)
    monkeypatch.setattr(model_log, "MAX_LOG_BYTES", 134_000)
    for number in range(20):
        post(
            opened,
            CHAT | {"messages": [{"role": "user", "content": f"\ud800{number}" + "x" * 99_999}]},
        )
    post(opened, CHAT | WEB[0])
    calls = opened.calls()
    assert opened.log.stat().st_size < 136_000 and opened.ledger.usage.requests == 23 > len(calls)
    assert calls[2].is_cut and not calls[-2].prompt and calls[-1].provider_tools


def test_64_streams_are_open_at_once(gateway, server, post):
    may_end = threading.Event()
    server.script = lambda _: Say(WORDS, before_event=lambda n: n == 1 and may_end.wait(60))
    opened = gateway()
    replies = [post(opened, stream=True) for _ in range(64)]
    assert not opened.ledger.usage.requests
    may_end.set()
    assert all(b"[DONE]" in reply.read() for reply in replies)
    assert opened.ledger.usage.input_tokens == server.usage["input_tokens"]
