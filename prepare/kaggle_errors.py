"""Errors from Kaggle, with messages that never quote a token or a signed link."""

from collections.abc import Callable
from pathlib import Path

import requests

from mlebench_hub.catalog import Task
from mlebench_hub.errors import RepoError

StatusToError = Callable[[int], RepoError]  # what an HTTP status such as 403 means for one request

RULES_ON_DATA_TAB = (
    "detecting-insults-in-social-commentary",
    "the-icml-2013-whale-challenge-right-whale-redux",
)
_GET_A_TOKEN = (
    "Create a token at https://www.kaggle.com/settings/api, and put it in KAGGLE_API_TOKEN or "
    "~/.kaggle/access_token (a kaggle.json works too)."
)


class RulesNotAccepted(RepoError):
    """The account may not download this competition yet."""


class BadCredentials(RepoError):
    """There are no credentials, or Kaggle rejects them."""


class NotAvailable(RepoError):
    """A notebook, or a list of them, is private or gone."""


class TransientError(RepoError):
    """An error that may go away by itself, perhaps after `wait` seconds."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message, hint="Run the command again later; a download resumes.")
        self.wait = wait


class KaggleUnreachable(TransientError):
    """The connection failed or timed out."""


def rules_link(task: Task) -> str:
    if task.id not in RULES_ON_DATA_TAB:
        return str(task.rules_url)
    data_tab = f"{str(task.rules_url).removesuffix('rules')}data"
    return f"{task.rules_url} (these can be accepted only from the Data tab: {data_tab})"


def transient_error(response: requests.Response, status: int) -> TransientError:
    seconds = response.headers.get("Retry-After", "")
    wait = float(seconds) if seconds.isdecimal() else 0
    if status != 429:
        return TransientError(f"Kaggle answered with the error {status}.", wait)
    asked = f", and asks for a wait of {wait:,.0f} s" if wait else ""
    return TransientError(f"This account has reached Kaggle's rate limit{asked}.", wait)


def translate_error(error: Exception, refused: StatusToError | None) -> RepoError:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.json()["code"] if error.response.ok else error.response.status_code
        if status in (408, 429) or status >= 500:
            return transient_error(error.response, status)
        if status == 401 or refused is None:
            return _credentials_refused(token_source() or "username and key")
        return refused(status)
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return KaggleUnreachable(f"Cannot reach Kaggle ({type(error).__name__}).")
    if isinstance(error, requests.RequestException):
        return TransientError(f"Kaggle's answer cannot be read ({type(error).__name__}).")
    if isinstance(error, ImportError):
        return RepoError(f"Kaggle's client cannot be loaded: {error}.", hint="Reinstall kaggle.")
    return BadCredentials(
        f"Kaggle's client failed with {type(error).__name__} on the credentials.",
        hint="Check that the token is one line of plain text, and that ~/.kaggle (or "
        "KAGGLE_CONFIG_DIR) exists and can be read.",
    )


def not_available(status: int) -> RepoError:
    return NotAvailable(f"Kaggle answered with the error {status}.")


def download_refused(task: Task, status: int) -> RepoError:
    if status == 403:
        return RulesNotAccepted(
            "Kaggle refuses the download, as this account has not accepted the rules.",
            hint=f"Accept them at {rules_link(task)} and run the command again. "
            "Kaggle may ask for a verified phone number first.",
        )
    return RepoError(
        f"Kaggle answered the download with the error {status}.",
        hint="Check on Kaggle that the competition still has its data.",
    )


def no_credentials(key_file: Path) -> BadCredentials:
    if source := token_source():
        return _credentials_refused(source)
    if key_file.exists():
        return BadCredentials(
            f"No Kaggle credentials can be read from {key_file}.",
            hint='It must be JSON without a BOM, with a "username" and a "key".',
        )
    return BadCredentials("No Kaggle credentials were found.", hint=_GET_A_TOKEN)


def _credentials_refused(what: str) -> BadCredentials:
    return BadCredentials(
        f"Kaggle refused the credentials ({what}): they are wrong or have expired.",
        hint=_GET_A_TOKEN,
    )


def token_source() -> str | None:
    from kagglesdk.kaggle_env import get_access_token_from_env

    token, source = get_access_token_from_env()
    return f"the token in {source}" if token else None
