"""Opening the pair of repos that the user named."""

import os
import re
from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.layout import Side
from mlebench_hub.errors import UsageError
from mlebench_hub.settings import PathLike
from mlebench_hub.store.base import Store
from mlebench_hub.store.folder import FolderStore

SUFFIXES: dict[Side, str] = {"public": "-Public", "private": "-Private"}
NAME_INSIDE_A_FOLDER = "mlebench"


def open_stores(
    repo: PathLike | None, public_repo: PathLike | None = None, private_repo: PathLike | None = None
) -> dict[Side, Store]:
    """The store of each side that is named, by itself or as one of a pair. Sends no request."""
    pair = repo or settings.default_repo()
    named: dict[Side, PathLike | None] = {"public": public_repo, "private": private_repo}
    stores = {
        side: open_store(location)
        for side in SUFFIXES
        if (location := named[side] or (pair and _repo_of_side(pair, side)))
    }
    if not stores:
        hint = "Give --repo ORG/NAME or a folder, or set MLEBENCH_HUB_REPO."
        raise UsageError("No repo was named.", hint=hint)
    if len(stores) == 2:
        _check_separate(stores["public"], stores["private"])
    return stores


def require_store(stores: dict[Side, Store], side: Side) -> Store:
    if side not in stores:
        raise UsageError(f"No repo was named for the {side} side.", hint=f"Add --{side}-repo.")
    return stores[side]


def _as_folder(location: PathLike) -> Path | None:
    if isinstance(location, os.PathLike) or location.startswith((".", "/", "~")):
        return Path(location).expanduser().resolve()
    return None


def _repo_of_side(pair: PathLike, side: Side) -> PathLike:
    folder = _as_folder(pair)
    name = re.sub("(-Public|-Private)$", "", str(folder or str(pair).strip()))
    if folder is None:
        _check_hub_name(name)
        return name + SUFFIXES[side]
    has_pair_beside = any(Path(name + suffix).exists() for suffix in SUFFIXES.values())
    if folder.is_dir() and not has_pair_beside:  # such as a mount point, with no room beside it
        return folder / (NAME_INSIDE_A_FOLDER + SUFFIXES[side])
    return Path(name + SUFFIXES[side])


def open_store(location: PathLike) -> Store:
    if folder := _as_folder(location):
        return FolderStore(folder)
    from mlebench_hub.store.hub import HubStore  # the client takes half a second to import

    _check_hub_name(name := str(location).strip())
    return HubStore(name)


def _check_hub_name(name: str) -> None:
    part = r"\w(?:[\w.-]{0,94}\w)?"
    if not re.fullmatch(f"{part}/{part}", name, re.ASCII) or "--" in name or ".." in name:
        raise UsageError(
            f"{quote(name)} is not the name of a repo.",
            hint="Write ORG/NAME for the Hub, or start a folder's path with ./ or /.",
        )


def _check_separate(public: Store, private: Store) -> None:
    data, labels = Path(public.name.lower()), Path(private.name.lower())
    if labels.is_relative_to(data) or data.is_relative_to(labels):
        hint = "Name two separate repos, neither inside the other."
        raise UsageError("The data and the labels would share a repo.", hint=hint)
