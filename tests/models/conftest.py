from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from mlebench_hub.groups.model_log import read_model_calls
from mlebench_hub.groups.plan import Network, RunLimits, Setup
from mlebench_hub.runner.attempts.model_watch import ModelGate, ModelWatch
from mlebench_hub.runner.planning.models import model_fields
from mlebench_hub.runner.services.loopback import Loopback
from support.engines import dockerd
from support.model_server import running_model
from support.runs import lab, no_page
from support.slurm import slurm

__all__ = ["dockerd", "lab", "no_page", "slurm"]


@pytest.fixture
def server(monkeypatch):
    """A scripted server that takes only the host's key, which is the same for both providers."""
    with running_model() as server:
        server.key, server.script = "real-key-0123456789", lambda request: "Hello there, agent."
        for provider in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{provider}_API_KEY", server.key)
            monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
        yield server


@pytest.fixture
def gateway(server, tmp_path):
    """Open a run's gateway without a sandbox."""

    def open_gateway(
        models=("openai/gpt-4o", "anthropic/claude-haiku-4-5"), network="none", **more
    ):
        fields = model_fields({"models": models, **more}, None)
        setup = Setup.model_construct(
            network=Network(network),
            limits=RunLimits(time_limit_seconds=600),
            **{name: value for name, value in fields.items() if value is not None},
        )
        watch = ModelWatch(setup, ModelGate(setup, is_checked=True), tmp_path, [], [])
        loopback = Loopback([watch.gateway], tmp_path, None)
        watch.start(lambda usage: None)
        stack.callback(watch.close)
        stack.callback(loopback.close)
        return SimpleNamespace(
            watch=watch,
            ledger=watch.ledger,
            variables=loopback.variables,
            key=watch.gateway.key,
            calls=lambda: list(read_model_calls(tmp_path)),
            log=tmp_path / "model.jsonl",
        )

    with ExitStack() as stack:
        yield open_gateway
