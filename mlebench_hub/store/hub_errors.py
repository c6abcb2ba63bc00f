"""The Hub client's errors: which ones are worth a retry, and the messages for users."""

import re
from collections.abc import Iterator
from json import JSONDecodeError

import httpx2
from huggingface_hub import constants, errors

from mlebench_hub.errors import RepoError
from mlebench_hub.store.base import ChecksumMismatch, NoAccess, NoRevision

RETRY_STATUSES = (408, 429, 500, 502, 503, 504)

# The last two mean that a reply was corrupted on the way.
_NETWORK_ERRORS = (httpx2.TransportError, ConnectionError, JSONDecodeError, UnicodeDecodeError)
_XET_FORBIDDEN = "storage is full, or the token has no such right"
_LOG_IN = "Log in with `hf auth login`, or set HF_TOKEN."


class CommitConflict(RepoError):
    """Someone else committed first."""


def is_retryable(error: BaseException) -> bool:
    if (response := response_of(error)) is not None:
        is_corrupt_upload = (response.request.method, response.status_code) == ("PUT", 400)
        return response.status_code in RETRY_STATUSES or is_corrupt_upload
    if answer := _xet_status(error):
        return answer[0] in (*RETRY_STATUSES, 400)  # Xet answers a corrupt upload with 400
    return isinstance(error, ChecksumMismatch) or _is_network_error(error)


def as_repo_error(repo: str, error: Exception) -> RepoError | None:
    """None for an error that is not the Hub's. The client's own text can hold signed addresses."""
    if isinstance(error, errors.RevisionNotFoundError):
        return NoRevision(f"{repo} has no such revision.", hint="Check --revision.")
    if isinstance(error, errors.RepositoryNotFoundError):
        message = f"{repo} does not exist, or your token may not read it."
        return NoAccess(message, hint=f"Check --repo. {_LOG_IN}")
    if (response := response_of(error)) is not None:
        reason = response.headers.get("X-Error-Message") or response.reason_phrase
        return _http_error(repo, response.status_code, reason)
    if answer := _xet_status(error):
        status, reason = answer
        return _http_error(repo, status, _XET_FORBIDDEN if status == 403 else reason)
    if isinstance(error, UnicodeEncodeError) and "authorization" in str(error):
        return NoAccess("Your token has a stray character, such as a curly quote.", hint=_LOG_IN)
    if _is_network_error(error):
        return RepoError(
            f"The Hub at {constants.ENDPOINT} cannot be reached, or keeps dropping the connection.",
            hint="Check the network and run the command again; it resumes.",
        )
    return None


def response_of(error: BaseException | None) -> httpx2.Response | None:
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
    if "Consistency check failed" in str(error):  # a download that ended early
        return True
    return any(isinstance(link, _NETWORK_ERRORS) for link in _chain(error))


def _http_error(repo: str, status: int, reason: str) -> RepoError:
    answer = f"{status}: {reason.rstrip('.')}"
    if status in (409, 412):
        return CommitConflict(f"Others keep committing to {repo} ({answer}).", hint="Push again.")
    if status in (402, 403, 413) and re.search("storage|quota", reason.lower()):
        return RepoError(
            f"The Hub refuses {repo} for its storage quota ({answer}).",
            hint="Free accounts get 100 GB of private storage. Buy more, push fewer tasks, "
            "or give --repo a folder on a shared disk.",
        )
    if status == 401:
        return NoAccess(f"The Hub does not accept your token ({answer}).", hint=_LOG_IN)
    if status == 403:
        message = f"The Hub denies your token access to {repo} ({answer})."
        return NoAccess(message, hint=f"Pushing needs a token that may write. {_LOG_IN}")
    if status == 429:
        message = f"The Hub's rate limit is reached ({answer})."
        return RepoError(message, hint="Try again later; it resumes.")
    message = f"The Hub failed on {repo} ({answer})."
    return RepoError(message, hint="Run the command again; it resumes.")
