"""The small request that shows whether a model can be called."""

import json
import time
from typing import Any

from mlebench_hub.groups.models import Model
from mlebench_hub.runner.services.model_client import (
    UNKNOWN_MODEL,
    UNREACHABLE,
    ModelClient,
    ModelFailure,
)

RETRY_DELAYS = (0.5, 1.5)

_WORDS = "Reply with OK."
_MESSAGES = {"messages": [{"role": "user", "content": _WORDS}]}
# Some models have only one of OpenAI's APIs, and some refuse the older name of the limit.
_REQUESTS: dict[str, list[tuple[str, dict[str, Any]]]] = {
    "anthropic": [("/messages", _MESSAGES | {"max_tokens": 16})],
    "openai": [
        ("/chat/completions", _MESSAGES | {"max_tokens": 16}),
        ("/chat/completions", _MESSAGES | {"max_completion_tokens": 16}),
        ("/responses", {"input": _WORDS, "max_output_tokens": 16}),
        ("/embeddings", {"input": _WORDS}),
    ],
}


def probe(client: ModelClient, model: Model, timeout: float) -> ModelFailure | None:
    """Why the model cannot be called now, or None if it can."""
    failures = []
    for route, body in _REQUESTS[model.provider]:
        try:
            reply = client.post(route, {"model": model.name, **body}, timeout)
        except ModelFailure as failure:
            failures.append(failure)
            if (
                failure.is_temporary
                or failure.status == 401
                or UNKNOWN_MODEL.search(failure.reason)
            ):
                return failure
        else:
            return _failure_in(client, reply)
    return failures[0]


def probe_with_retries(client: ModelClient, model: Model, timeout: float) -> ModelFailure | None:
    """One busy moment of the server should not stop a group."""
    start = time.monotonic()
    for pause in (0, *RETRY_DELAYS):
        time.sleep(pause)
        failure = probe(client, model, timeout)
        is_slow = time.monotonic() - start > min(timeout, 5)
        if failure is None or not failure.is_temporary or is_slow:
            break
    return failure


def _failure_in(client: ModelClient, reply: bytes) -> ModelFailure | None:
    if reply.lstrip().startswith((b"data:", b"event:", b":")):  # some servers always stream
        return None
    try:
        return client.failure(200, reply) if json.loads(reply).get("error") else None
    except (ValueError, AttributeError, RecursionError):
        return ModelFailure(UNREACHABLE, "the reply is not that of a model", has_answered=False)
