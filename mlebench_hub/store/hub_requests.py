"""Calling the Hub: with retries, a timeout, waits for its rate limits, and errors for users."""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError, wait
from contextlib import suppress
from functools import partial
from json import JSONDecodeError
from typing import TypeVar

import httpx2
import tenacity
from huggingface_hub import constants, errors, get_session

from mlebench_hub import settings
from mlebench_hub.common.parallel import raise_if_cancelled
from mlebench_hub.errors import MLEBenchHubError, RepoError
from mlebench_hub.store.base import ChecksumMismatch, NoAccess, NoRevision

log = logging.getLogger(__name__)

Result = TypeVar("Result")

ATTEMPTS = 6
MAX_RETRY_SECONDS = 60  # the client has its own retries inside some calls
MAX_RATE_LIMIT_SECONDS = 3600  # commits are counted by the hour
TIMEOUT_SECONDS = 300
RETRY_STATUSES = (408, 429, 500, 502, 503, 504)

_backoff = tenacity.wait_exponential(multiplier=0.5, max=8)
# The last two mean that a reply was corrupted on the way.
_NETWORK_ERRORS = (httpx2.TransportError, ConnectionError, JSONDecodeError, UnicodeDecodeError)
_XET_FORBIDDEN = "storage is full, or the token has no such right"
_LOG_IN = "Log in with `hf auth login`, or set HF_TOKEN."


class CommitConflict(RepoError):
    """Someone else committed first."""


def call(repo: str, request: Callable[[], Result], *, is_read: bool = False) -> Result:
    """Run a request that is safe to repeat. A refused read is explained as one."""
    if settings.is_offline() or constants.HF_HUB_OFFLINE:
        raise RepoError(
            f"{repo} is on the Hub, but offline mode is on.",
            hint="Unset MLEBENCH_HUB_OFFLINE and HF_HUB_OFFLINE, or give --repo a folder.",
        )
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(partial(_is_retryable, is_read=is_read)),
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
        if isinstance(error.__cause__, MLEBenchHubError):  # from a file that the client was reading
            raise error.__cause__ from None
        if repo_error := _as_repo_error(repo, error, is_read):
            raise repo_error from None
        if code := re.search(r"\(os error (\d+)\)", str(error)):  # Xet could not use our disk
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from None
        raise


def transfer(repo: str, request: Callable[[], Result], *, is_read: bool = False) -> Result:
    """`call` for an upload or a download, which Ctrl-C need not wait for.

    The client can be interrupted only on the main thread, so a worker uses a daemon thread.
    """
    if threading.current_thread() is threading.main_thread():
        return call(repo, request, is_read=is_read)
    outcome = Future[Result]()

    def unless_cancelled() -> Result:
        if outcome.cancelled():
            raise CancelledError
        return request()

    def run() -> None:
        with suppress(InvalidStateError):  # nobody waits any more
            try:
                outcome.set_result(call(repo, unless_cancelled, is_read=is_read))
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
    response = _response_of(state.outcome.exception() if state.outcome else None)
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


def _is_retryable(error: BaseException, is_read: bool) -> bool:
    if is_read and _is_refused_link(error):
        return True
    if (response := _response_of(error)) is not None:
        is_corrupt_upload = (response.request.method, response.status_code) == ("PUT", 400)
        return response.status_code in RETRY_STATUSES or is_corrupt_upload
    if answer := _xet_status(error):
        return answer[0] in (*RETRY_STATUSES, 400)  # Xet answers a corrupt upload with 400
    return isinstance(error, ChecksumMismatch) or _is_network_error(error)


def _is_refused_link(error: BaseException) -> bool:
    """A download's signed link can expire, and the next attempt gets a new one."""
    if (response := _response_of(error)) is not None:
        is_file = not response.request.url.path.startswith("/api/")
        return (
            response.status_code == 403 and is_file and not isinstance(error, errors.GatedRepoError)
        )
    return (answer := _xet_status(error)) is not None and answer[0] in (401, 403)


def _as_repo_error(repo: str, error: Exception, is_read: bool) -> RepoError | None:
    """None for an error that is not the Hub's. The client's own text can hold signed addresses."""
    if isinstance(error, errors.RevisionNotFoundError):
        return NoRevision(f"{repo} has no such revision.", hint="Check --revision.")
    if isinstance(error, errors.RepositoryNotFoundError):
        message = f"{repo} does not exist, or your token may not read it."
        return NoAccess(message, hint=f"Check --repo. {_LOG_IN}")
    if (response := _response_of(error)) is not None:
        reason = response.headers.get("X-Error-Message") or response.reason_phrase
        return _http_error(repo, response.status_code, reason, is_read)
    if answer := _xet_status(error):
        status, reason = answer
        return _http_error(
            repo, status, _XET_FORBIDDEN if status == 403 and not is_read else reason, is_read
        )
    if isinstance(error, UnicodeEncodeError) and "authorization" in str(error):
        return NoAccess("Your token has a stray character, such as a curly quote.", hint=_LOG_IN)
    if _is_network_error(error):
        return RepoError(
            f"The Hub at {constants.ENDPOINT} cannot be reached, or keeps dropping the connection.",
            hint="Check the network and run the command again; it resumes.",
        )
    return None


def _response_of(error: BaseException | None) -> httpx2.Response | None:
    responses = (getattr(link, "response", None) for link in _chain(error))
    return next((response for response in responses if response is not None), None)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The client wraps the error that matters in others."""
    while error is not None:
        yield error
        error = error.__cause__


def _xet_status(error: BaseException) -> tuple[int, str] | None:
    """Xet's errors have no response. The status is in their text, among addresses and hashes."""
    found = re.search(r"HTTP status \w+ error \((\d{3}) ([^)]*)\)", str(error))
    return (int(found[1]), found[2]) if found else None


def _is_network_error(error: BaseException) -> bool:
    # A download that ended early, and a failed request of Xet, have no error classes.
    if re.search("Consistency check failed|CAS Client Error", str(error)):
        return True
    return any(isinstance(link, _NETWORK_ERRORS) for link in _chain(error))


def _http_error(repo: str, status: int, reason: str, is_read: bool) -> RepoError:
    answer = f"{status}: {reason.rstrip('.')}"
    if status in (409, 412):
        return CommitConflict(f"Others keep committing to {repo} ({answer}).", hint="Push again.")
    if not is_read and status in (402, 403, 413) and re.search("storage|quota", reason.lower()):
        return RepoError(
            f"The Hub refuses {repo} for its storage quota ({answer}).",
            hint="Free accounts get 100 GB of private storage, and replaced shards count until "
            "the repo's history is squashed. Squash it, buy more storage, push fewer tasks, or "
            "give --repo a folder on a shared disk.",
        )
    if status == 401:
        return NoAccess(f"The Hub does not accept your token ({answer}).", hint=_LOG_IN)
    if status == 403:
        message = f"The Hub denies your token access to {repo} ({answer})."
        advice = "Pushing needs a token that may write."
        if is_read:
            advice = "Check that the token may read it, and run the command again; it resumes."
        return NoAccess(message, hint=f"{advice} {_LOG_IN}")
    if status == 429:
        message = f"The Hub's rate limit is reached ({answer})."
        return RepoError(message, hint="Try again later; it resumes.")
    message = f"The Hub failed on {repo} ({answer})."
    return RepoError(message, hint="Run the command again; it resumes.")
