"""Fetching a small file that is not on Kaggle."""

import logging
from pathlib import Path
from urllib.parse import urlsplit

from mlebench_hub import settings
from mlebench_hub.errors import RepoError

TIMEOUT_SECONDS = 20


class Unreachable(RepoError):
    """The host did not answer, or offline mode is on."""


def download(url: str, path: Path, *, sha256: str | None = None, hint: str = "") -> None:
    """Save `url` as `path`, whole and with the right digest, or not at all."""
    if settings.is_offline():
        raise Unreachable(
            f"{path.name} must be downloaded, but MLEBENCH_HUB_OFFLINE is set.",
            hint=f"Unset it. {hint}".strip(),
        )
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    host = urlsplit(url).hostname  # a mirror's address may hold a password
    advice = f"Try again later. {hint}".strip()
    try:
        pooch.retrieve(url, sha256, fname=path.name, path=path.parent, downloader=downloader)
    except requests.HTTPError as error:
        message = f"Cannot download {path.name} from {host}: error {error.response.status_code}."
        raise RepoError(message, hint=advice) from None
    except requests.RequestException:
        raise Unreachable(f"Cannot reach {host} for {path.name}.", hint=advice) from None
    except ValueError:
        message = f"{path.name} from {host} does not have the published SHA-256."
        raise RepoError(message, hint=advice) from None
