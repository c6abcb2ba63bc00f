"""Asking Kaggle, through its own client, for a competition's zip and its notebooks.

The client prints, calls `exit` and has no timeouts, and its errors quote tokens and signed links.
This module shields the rest of the program from all of that.
"""

import io
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial, partialmethod
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast
from unittest.mock import patch

import requests
import tenacity

from mlebench_hub.catalog import Task
from mlebench_hub.errors import RepoError
from mlebench_hub.prepare import kaggle_errors as errors

log = logging.getLogger(__name__)

Result = TypeVar("Result")

TIMEOUT_SECONDS = (10, 60)  # to connect, and between two bytes
ATTEMPTS = 5
FIRST_WAIT_SECONDS = 1.0
MAX_WAIT_SECONDS = 60  # of all attempts together

_patching = threading.Lock()


class Notebook(NamedTuple):
    source: str
    language: str
    is_script: bool


class Kaggle:
    """A client for one batch. It remembers errors, so that the batch waits for each only once."""

    def __init__(self) -> None:
        self._api: Any = None
        self._permanent_error: RepoError | None = None
        self._max_attempts = ATTEMPTS

    def with_retries(self, step: Callable[[], Result]) -> Result:
        """Run a step that talks to Kaggle, and retry it for a while after a transient error."""
        if self._permanent_error:
            raise self._permanent_error
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(errors.TransientError),
            wait=_seconds_to_wait,
            stop=self._should_give_up,
            before_sleep=_log_wait,
            reraise=True,
        )
        try:
            result = retrying(step)
        except (errors.BadCredentials, errors.KaggleUnreachable) as error:
            self._permanent_error = error
            raise
        except errors.TransientError:
            self._max_attempts = 1
            raise
        self._max_attempts = ATTEMPTS
        return result

    def link_to_zip(self, task: Task) -> requests.PreparedRequest:
        """The request that fetches the zip. Its address is a secret, and expires."""

        def ask(client: Any) -> Any:
            from kagglesdk.competitions.types import competition_api_service

            request = competition_api_service.ApiDownloadDataFilesRequest()
            request.competition_name = task.id
            return client.competitions.competition_api_client.download_data_files(request)

        with self._call(ask, partial(errors.download_refused, task), allow_redirects=False) as sent:
            return cast(requests.PreparedRequest, sent.next or sent.request)

    def most_voted_notebooks(self, task: Task, count: int) -> list[str]:
        """Their names, as `author/name`. Kaggle lists at most 100 at once."""

        def ask(client: Any) -> Any:
            from kagglesdk.kernels.types import kernels_api_service, kernels_enums

            request = kernels_api_service.ApiListKernelsRequest()
            request.competition, request.page, request.page_size = task.id, 1, count
            request.group = kernels_enums.KernelsListViewType.EVERYONE
            request.sort_by = kernels_enums.KernelsListSortType.VOTE_COUNT
            request.language = request.kernel_type = request.output_type = "all"
            return client.kernels.kernels_api_client.list_kernels(request)

        kernels = getattr(self._call(ask, errors.not_available), "kernels", None) or ()
        return [kernel.ref for kernel in kernels if kernel.ref][:count]

    def notebook(self, name: str) -> Notebook:
        def ask(client: Any) -> Any:
            from kagglesdk.kernels.types.kernels_api_service import ApiGetKernelRequest

            request = ApiGetKernelRequest()
            request.user_name, _, request.kernel_slug = name.partition("/")
            return client.kernels.kernels_api_client.get_kernel(request)

        blob = getattr(self._call(ask, errors.not_available), "blob", None)
        if not blob or not blob.source:
            raise errors.NotAvailable("Kaggle sent no code.")
        return Notebook(blob.source, blob.language.lower(), blob.kernel_type.lower() == "script")

    def _call(
        self, ask: Callable[[Any], Any], refused: errors.StatusToError, **options: Any
    ) -> Any:
        def send() -> Any:
            with _shielded(refused, **options), self._api.build_kaggle_client() as client:
                if errors.token_source() and not client.api_token:
                    # The client chose the key over an expired token, but would send the token.
                    client.http_client()._session.auth = (client.username, client.password)
                return ask(client)

        if self._api is not None:
            with suppress(errors.BadCredentials):  # a login's token can expire during a long batch
                return send()
        self._api = _sign_in()
        return send()

    def _should_give_up(self, state: tenacity.RetryCallState) -> bool:
        is_last = state.attempt_number >= self._max_attempts
        return is_last or state.idle_for + state.upcoming_sleep > MAX_WAIT_SECONDS


def _sign_in() -> Any:
    with _shielded():
        from kaggle import KaggleApi

        api = KaggleApi()
        # With VERBOSE set it would print the credentials, and a whole download.
        api.args = [flag for flag in api.args if flag != "--verbose"]
        try:
            api.authenticate()
        except SystemExit:
            raise errors.no_credentials(Path(api.config)) from None
        return api


@contextmanager
def _shielded(refused: errors.StatusToError | None = None, **options: object) -> Iterator[None]:
    """Run the client silently and with timeouts, and translate its errors."""
    # The client has no option for a timeout, and sends a request as soon as it is imported.
    with _patching:
        send = partialmethod(requests.Session.send, timeout=TIMEOUT_SECONDS, **options)
        try:
            with (
                patch.object(requests.Session, "send", send),
                patch.object(sys, "stdin", io.StringIO()),  # its `exit()` closes standard input
                redirect_stdout(io.StringIO()),
            ):
                yield
        except RepoError:
            raise
        except Exception as error:
            raise errors.translate_error(error, refused) from None


def _seconds_to_wait(state: Any) -> float:
    backoff = FIRST_WAIT_SECONDS * 2 ** (state.attempt_number - 1)
    return float(state.outcome.exception().wait or backoff)


def _log_wait(state: Any) -> None:
    log.info("%s Trying again in %.0f s.", state.outcome.exception().message, state.upcoming_sleep)
