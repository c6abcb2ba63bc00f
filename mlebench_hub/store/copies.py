"""One-repo copies: others' uploads of a data dir, as `data/<task>/prepared/{public,private}`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.datadir.layout import Side
from mlebench_hub.errors import UsageError
from mlebench_hub.settings import PathLike
from mlebench_hub.store.base import NoAccess, Revision, Store
from mlebench_hub.store.remote import COPY_FOLDER, pin_commits
from mlebench_hub.store.repos import open_store, open_stores, require_store

MAX_PROBED_FOLDERS = 10


def pin_pair_or_copy(
    repo: PathLike | None,
    public_repo: PathLike | None = None,
    private_repo: PathLike | None = None,
    side: Side | None = None,
    revision: str | None = None,
) -> tuple[dict[Side, Revision], str | None]:
    """`pin_commits` for the repos that the user named. Without a pair, `repo` may be a copy."""
    stores = open_stores(repo, public_repo, private_repo)
    if side:
        stores = {side: require_store(stores, side)}
    try:
        return pin_commits(stores, revision)
    except NoAccess as error:
        store = _named_alone(repo, public_repo, private_repo)
        if store is None:
            raise
        if not (head := _head_if_copy(store)):
            message = f"{error.message} Nor is {store.name} a one-repo copy that can be read."
            raise NoAccess(message, hint=error.hint) from None
    return dict.fromkeys(stores, store.revision(revision) if revision else head), None


def refuse_copy(
    repo: PathLike | None,
    public_repo: PathLike | None,
    private_repo: PathLike | None,
    data_dir: Path,
) -> None:
    """Before a push. A new pair of a copy's name would hide that copy from every later pull."""
    pair = open_stores(repo, public_repo, private_repo)
    named: Mapping[Side, PathLike | None] = {"public": public_repo, "private": private_repo}
    suspects = [store for side, store in pair.items() if named[side]]
    store = _named_alone(repo, public_repo, private_repo)
    if store and all(one.visibility() == "missing" for one in pair.values()):
        suspects.append(store)
    for store in suspects:
        # A folder whose data/ is what is being pushed is the user's own, and no repo.
        if Path(store.name, COPY_FOLDER) != data_dir.resolve() and _head_if_copy(store):
            raise UsageError(
                f"{store.name} is a one-repo copy, which keeps the labels beside the data.",
                hint="It can only be pulled from. Push to a --repo of another name.",
            )


def _named_alone(repo: PathLike | None, *by_side: PathLike | None) -> Store | None:
    name = repo or settings.default_repo()
    return open_store(name) if name and not any(by_side) else None


def _head_if_copy(store: Store) -> Revision | None:
    with suppress(NoAccess, PermissionError):
        head = store.revision()
        for name in head.folders(COPY_FOLDER)[:MAX_PROBED_FOLDERS]:
            if "prepared" in head.folders(f"{COPY_FOLDER}{name}/"):
                return head
    return None
