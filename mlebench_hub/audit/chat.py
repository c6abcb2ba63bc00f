"""One question to a language model at an OpenAI-compatible address, and its cached answer."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2
import tenacity
from pydantic import BaseModel, StrictBool

from mlebench_hub import settings
from mlebench_hub.common.files import write_atomically
from mlebench_hub.common.versioned import Versioned
from mlebench_hub.errors import DataError, RepoError, UsageError
from mlebench_hub.groups.known_secrets import blanker_for
from mlebench_hub.groups.models import PROVIDERS
from mlebench_hub.runner.services.model_client import SILENT, ModelClient, ModelFailure

PROVIDER = PROVIDERS["openai"]
TIMEOUT_SECONDS = 300.0
RETRIES = 3
MAX_RETRY_SECONDS = 60
MAX_CONSECUTIVE_FAILURES = 8  # after that, the server is assumed to be down
# Prose has about 4 characters per token, and logs have fewer. A ruler or an indent is one token.
MAX_CHARACTERS_PER_TOKEN = 7
_RULER = re.compile(r"([\W_])\1{3,}")
MIN_CONTEXT = 2048  # tokens; no server cuts a text of fewer characters than this


class Answer(BaseModel, frozen=True):
    reason: str
    quotes: list[str]
    rule_broken: StrictBool


class _CachedAnswer(Versioned, frozen=True):
    answer: Answer
    is_length_checked: bool = False  # the first release also kept answers to a text that was cut


_SCHEMA = Answer.model_json_schema() | {"additionalProperties": False}
_FORMAT = {
    "type": "json_schema",
    "json_schema": {"name": "answer", "strict": True, "schema": _SCHEMA},
}


class Chat:
    """Its errors never quote the server, because its messages may hold the key or the address."""

    def __init__(self, model: str, url: str | None, cache: Path) -> None:
        url = (url or os.environ.get(PROVIDER.url_variable, "")).strip()
        try:
            self._client = ModelClient("openai", url)
        except ValueError:
            raise UsageError(
                "--model needs its server's address, starting with http:// or https://.",
                hint="Give --base-url, such as http://localhost:8000/v1, or set OPENAI_BASE_URL.",
            ) from None
        self.model = model
        self._cache = cache
        self._url = f"{str(httpx2.URL(url)).removesuffix('/')}/"  # the cache's keys have this form
        self._failures: list[RepoError] = []

    def ask(self, instructions: str, text: str, accept: Callable[[Answer], Answer]) -> Answer:
        """`accept` may change an answer, or raise a `RepoError` so that it is not cached."""
        question = json.dumps([self._url, self.model, instructions, text])
        path = self._cache / f"{hashlib.sha256(question.encode()).hexdigest()}.json"
        with suppress(OSError, DataError):
            cached = _CachedAnswer.parse(path.read_bytes(), path, hint="")
            if cached.is_length_checked or cached.answer.rule_broken or len(text) < MIN_CONTEXT:
                return accept(cached.answer)
        reply = self._reply(instructions, text)
        answer = accept(_parse(reply))
        if not answer.rule_broken:  # a breach holds even if the model saw only a part
            _require_whole_prompt(reply, text)
        write_atomically(path, _CachedAnswer(answer=answer, is_length_checked=True).as_bytes())
        return answer

    def _reply(self, instructions: str, text: str) -> bytes:
        if settings.is_offline():
            raise RepoError("The model was not asked: MLEBENCH_HUB_OFFLINE is set.")
        if len(failures := self._failures) >= MAX_CONSECUTIVE_FAILURES:
            raise RepoError(failures[-1].message)
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        body = {"model": self.model, "messages": messages}
        try:
            try:
                reply = self._post(body | {"response_format": _FORMAT})
            except ModelFailure as refusal:
                if refusal.status not in (400, 422):
                    raise
                reply = self._post(body)  # not every server takes a schema
        except ModelFailure as error:
            self._failures.append(failure := _safe_error(error))
            raise failure from None
        self._failures = []
        return reply

    def _post(self, body: dict[str, Any]) -> bytes:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: getattr(error, "is_temporary", False)),
            stop=tenacity.stop_after_attempt(RETRIES + 1),
            wait=_pause,
            reraise=True,
        )
        return retrying(self._client.post, "/chat/completions", body, TIMEOUT_SECONDS)


def _pause(state: tenacity.RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
    return float(min(asked or 2**state.attempt_number / 4, MAX_RETRY_SECONDS))


def _parse(reply: bytes) -> Answer:
    try:
        content = json.loads(reply)["choices"][0]["message"]["content"]
        # Without a schema, models think aloud first and put JSON in a fence.
        content = blanker_for([]).text(content.split("</think>", 1)[-1])  # it may repeat our key
        return Answer.model_validate_json(content[content.index("{") : content.rindex("}") + 1])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise RepoError("The model's reply is not the JSON that it was asked for.") from None


def _require_whole_prompt(reply: bytes, text: str) -> None:
    """Some servers, such as Ollama, cut a long prompt and answer as if they had read all of it."""
    usage = json.loads(reply).get("usage")
    tokens = usage.get("prompt_tokens") if isinstance(usage, dict) else None
    fewest = len(_RULER.sub(r"\1", text)) / MAX_CHARACTERS_PER_TOKEN
    if isinstance(tokens, int | float) and 0 < tokens < fewest:  # 0 means that none were counted
        raise RepoError(
            "The model's server cut the text: it counted far fewer tokens than were sent. "
            "Give the model a longer context, or lower --piece-size."
        )


def _safe_error(error: ModelFailure) -> RepoError:
    if not error.has_answered:
        why = "Timeout" if error.status == SILENT else "the connection failed, or was redirected"
        return RepoError(f"The model's server cannot be reached ({why}).")
    advice = {
        400: " If the model's context is short, lower --piece-size.",
        401: f" Check {PROVIDER.key_variable}.",
        404: " Check --model, and that --base-url ends as the server wants (often /v1).",
    }
    message = f"The model's server answered with the error {error.status}."
    return RepoError(message + advice.get(error.status, ""))
