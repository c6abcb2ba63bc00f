"""Calling the Hub: with retries, a timeout, and waits for its rate limits."""

import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, InvalidStateError, wait
from contextlib import suppress
from typing import TypeVar

import httpx2
import tenacity
from huggingface_hub import constants, get_session

from mlebench_hub import settings
from mlebench_hub.common.parallel import raise_if_cancelled
from mlebench_hub.errors import MLEBenchHubError, RepoError
from mlebench_hub.store.hub_errors import as_repo_error, is_retryable, response_of

log = logging.getLogger(__name__)

Result = TypeVar("Result")

ATTEMPTS = 6
MAX_RETRY_SECONDS = 60  # the client has its own retries inside some calls
MAX_RATE_LIMIT_SECONDS = 3600  # commits are counted by the hour
TIMEOUT_SECONDS = 300

_backoff = tenacity.wait_exponential(multiplier=0.5, max=8)


def call(repo: str, request: Callable[[], Result]) -> Result:
    """Run a request that is safe to repeat."""
    if settings.is_offline() or constants.HF_HUB_OFFLINE:
        raise RepoError(
            f"{repo} is on the Hub, but offline mode is on.",
            hint="Unset MLEBENCH_HUB_OFFLINE and HF_HUB_OFFLINE, or give --repo a folder.",
        )
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_retryable),
        wait=_seconds_to_wait,
        stop=_should_stop,
        before=_set_timeout,
        reraise=True,
    )
    try:
        return retrying(request)
    except MLEBenchHubError:
        raise
    except Exception as error:
        if repo_error := as_repo_error(repo, error):
            raise repo_error from None
        raise


def transfer(repo: str, request: Callable[[], Result]) -> Result:
    """`call` for an upload or a download, which Ctrl-C need not wait for.

    The client can be interrupted only on the main thread, so a worker uses a daemon thread.
    """
    if threading.current_thread() is threading.main_thread():
        return call(repo, request)
    outcome = Future[Result]()

    def unless_cancelled() -> Result:
        if outcome.cancelled():
            raise CancelledError
        return request()

    def run() -> None:
        with suppress(InvalidStateError):  # nobody waits any more
            try:
                outcome.set_result(call(repo, unless_cancelled))
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        while not wait([outcome], timeout=0.2).done:
            raise_if_cancelled()
        return outcome.result()
    finally:
        outcome.cancel()


def _set_timeout(_: tenacity.RetryCallState) -> None:
    session = get_session()
    if session.timeout.read is None:  # the client's default, which can hang a push for ever
        session.timeout = httpx2.Timeout(TIMEOUT_SECONDS)


def _rate_limit_seconds(state: tenacity.RetryCallState) -> int | None:
    response = response_of(state.outcome.exception() if state.outcome else None)
    if response is None or response.status_code != 429:
        return None
    if reset := re.search(r";\s*t=(\d+)", response.headers.get("RateLimit", "")):
        return int(reset[1])
    retry_after = response.headers.get("Retry-After", "")
    return int(retry_after) if retry_after.isdecimal() else None


def _seconds_to_wait(state: tenacity.RetryCallState) -> float:
    seconds = _rate_limit_seconds(state)
    if seconds and 10 < seconds <= MAX_RATE_LIMIT_SECONDS:
        log.info("The Hub's rate limit is reached; waiting %d seconds.", seconds)
    return seconds or _backoff(state)


def _should_stop(state: tenacity.RetryCallState) -> bool:
    if state.attempt_number >= ATTEMPTS:
        return True
    if seconds := _rate_limit_seconds(state):
        return seconds > MAX_RATE_LIMIT_SECONDS
    return state.attempt_number > 2 and (state.seconds_since_start or 0) > MAX_RETRY_SECONDS
