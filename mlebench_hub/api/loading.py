"""Loading a task as a `datasets` dataset. It needs only `public/`."""

from numbers import Integral, Real
from typing import TYPE_CHECKING

from mlebench_hub import settings
from mlebench_hub.catalog.editions import edition_name
from mlebench_hub.catalog.lookup import Paths
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.errors import UsageError
from mlebench_hub.loaders.load import load_task, pull_public
from mlebench_hub.settings import PathLike

if TYPE_CHECKING:
    from datasets import DatasetDict


def load(
    task: str,
    *,
    data_dir: PathLike | None = None,
    repo: PathLike | None = None,
    edition: str | None = None,
    validation: float | None = None,
    seed: int = 0,
    task_dirs: Paths = (),
) -> "DatasetDict":
    """A task's `train` and `test` splits, with typed labels and with media left on disk.

    Args:
        task: A task's id, such as "spaceship-titanic".
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        repo: "ORG/NAME" on the Hub, or a folder, from which the public side is pulled first. A
            copy on disk is loaded instead in offline mode, or if the pull fails.
        edition: "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION. If it is set, data of the other
            edition is refused. Only "v1" loads the columns and files that leak test answers.
        validation: The share of train, between 0 and 1, that becomes a `validation` split. It is
            stratified by class, and keeps patients and other groups on one side.
        seed: Chooses the rows of that split.
        task_dirs: Folders of custom tasks. Defaults to MLEBENCH_HUB_TASK_DIR.

    Returns:
        The splits, all with the same features. The labels of `test` are None.

    Raises:
        UsageError: An argument is wrong, or no validation split can be made.
        DataError: The public side is missing, packed, damaged, outdated or of the other edition.
        RepoError: The pull failed, and there is no copy on disk.
    """
    if validation is not None and not (isinstance(validation, Real) and 0 < validation < 1):
        hint = "Give validation=0.1 for a tenth of train, or None for no such split."
        raise UsageError(f"validation={validation!r} is not a share between 0 and 1.", hint=hint)
    if not isinstance(seed, Integral):
        raise UsageError(f"seed={seed!r} is not a whole number.", hint="Give one, such as seed=0.")
    edition, root = edition_name(edition), settings.data_dir(data_dir)
    if repo is not None:
        pull_public(task, open_catalog(task_dirs, root), root, repo, edition)
    chosen = open_catalog(task_dirs, root).get(task)  # the pull may have brought its definition
    folder = TaskDir(root, chosen.id)
    return load_task(chosen, folder, edition, validation and float(validation), int(seed))
