"""Checks of the Kaggle and Hub accounts, and of the repos. No message quotes a token."""

import os
from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.doctor.checks import Finding, from_error
from mlebench_hub.errors import RepoError
from mlebench_hub.settings import PathLike

SMALL_TASK = "spaceship-titanic"
_OFFLINE_HINT = "Unset MLEBENCH_HUB_OFFLINE and HF_HUB_OFFLINE to try it."
_LOGIN_HINT = "Log in with `hf auth login`, or set HF_TOKEN."


def kaggle() -> Finding:
    source = _kaggle_credentials()
    if source is None:
        return Finding(
            "missing",
            "No credentials were found. Only `prepare` needs them.",
            "Create a token at https://www.kaggle.com/settings/api, and put it in "
            "KAGGLE_API_TOKEN or ~/.kaggle/access_token.",
        )
    if settings.is_offline():
        return Finding(
            "unchecked", f"Credentials are in {source}; offline mode is on.", _OFFLINE_HINT
        )

    from mlebench_hub.catalog import Catalog
    from mlebench_hub.prepare.kaggle_client import Kaggle
    from mlebench_hub.prepare.kaggle_errors import RulesNotAccepted, TransientError

    try:
        Kaggle().link_to_zip(Catalog().get(SMALL_TASK))  # only its address, not the zip
    except RulesNotAccepted:
        return Finding("ok", "Kaggle knows the account. Accept each task's rules to download it.")
    except TransientError as error:
        return Finding("unchecked", error.message, "Check the network, and try again.")
    return Finding("ok", "Kaggle accepts the credentials.")


def hub() -> Finding:
    import httpx2
    from huggingface_hub import constants, errors, whoami

    # Not the client's `get_token`, which may go online to renew one.
    variables = ("HF_OIDC_RESOURCE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")
    source = _first_set(*variables) or _first_file(Path(constants.HF_TOKEN_PATH))
    if source is None:
        return Finding("missing", "No token was found. Repos on the Hub need one.", _LOGIN_HINT)
    if settings.is_offline() or constants.HF_HUB_OFFLINE:
        return Finding("unchecked", f"A token is in {source}; offline mode is on.", _OFFLINE_HINT)
    try:
        account = whoami()
    except errors.HfHubHTTPError as error:
        if error.response.status_code in (401, 403):
            return Finding("failed", f"The Hub refuses the token in {source}.", _LOGIN_HINT)
        message = f"The Hub answered with the error {error.response.status_code}."
        return Finding("unchecked", message, "Try again later.")
    except (httpx2.LocalProtocolError, errors.LocalTokenNotFoundError, UnicodeError):
        return Finding(
            "failed", f"The token in {source} is not one line of plain text.", _LOGIN_HINT
        )
    except (httpx2.HTTPError, ValueError):
        return Finding("unchecked", "The Hub cannot be reached.", "Check the network.")
    role = account.get("auth", {}).get("accessToken", {}).get("role")
    note = ", with a token that can pull but not push" if role == "read" else ""
    return Finding("ok", f"Logged in as {account['name']}{note}.")


def repos(repo: PathLike) -> Finding:
    from mlebench_hub.store.repos import open_stores

    stores = open_stores(repo)
    try:
        seen = {side: store.visibility() for side, store in stores.items()}
    except RepoError as error:
        return from_error("unchecked", error)
    if seen["private"] == "public":
        message = f"{stores['private'].name} holds the labels, and anyone can read it."
        return Finding("failed", message, "Make it private now.")
    if missing := [stores[side].name for side in seen if seen[side] == "missing"]:
        message = f"Cannot find, or may not read, {' and '.join(missing)}."
        return Finding("missing", message, "Check --repo; `push` creates both repos.")
    return Finding("ok", f"{stores['public'].name} and {stores['private'].name} can be read.")


def _kaggle_credentials() -> str | None:
    """Look where Kaggle's client does, without importing it, since that sends a request."""
    home = Path.home() / ".kaggle"
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "kaggle"
    config = Path(os.environ.get("KAGGLE_CONFIG_DIR") or (home if home.exists() else config))
    return (
        _first_set("KAGGLE_API_TOKEN")
        or _first_file(home / "access_token", home / "access_token.txt")
        or _first_set("KAGGLE_KEY")
        or _first_file(config / "kaggle.json", home / "credentials.json")
    )


def _first_set(*variables: str) -> str | None:
    return next((name for name in variables if os.environ.get(name)), None)


def _first_file(*paths: Path) -> str | None:
    return next((str(path) for path in paths if path.is_file()), None)
