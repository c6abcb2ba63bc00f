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
from mlebench_hub.loaders.options import LoadOptions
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
    folds: int | None = None,
    seed: int = 0,
    decode: bool = False,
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
        folds: Adds a column `fold` to train, from 0 to `folds` - 1, for cross-validation. Folds are
            stratified and keep groups whole too. They divide the rows that `validation` leaves.
        seed: Chooses the rows of that split, and of the folds.
        decode: Give DICOM, NIfTI and audio as arrays instead of paths, when a row is read. It needs
            the extra `decode`.
        task_dirs: Folders of custom tasks. Defaults to MLEBENCH_HUB_TASK_DIR.

    Returns:
        The splits, with the same features except for `fold`. The labels of `test` are None. Each
        can be given to a PyTorch `DataLoader` as it is.

    Raises:
        UsageError: An argument is wrong, the extra is missing, or no validation split or folds can
            be made.
        DataError: The public side is missing, packed, damaged, outdated or of the other edition,
            or `pull --include` left out files that the rows are read from.
        RepoError: The pull failed, and there is no copy on disk.
    """
    if validation is not None and not (isinstance(validation, Real) and 0 < validation < 1):
        hint = "Give validation=0.1 for a tenth of train, or None for no such split."
        raise UsageError(f"validation={validation!r} is not a share between 0 and 1.", hint=hint)
    if folds is not None and not (isinstance(folds, Integral) and int(folds) >= 2):
        hint = "Give folds=5 for five folds, or None for no column `fold`."
        raise UsageError(f"folds={folds!r} is not a whole number of 2 or more.", hint=hint)
    if not isinstance(seed, Integral):
        raise UsageError(f"seed={seed!r} is not a whole number.", hint="Give one, such as seed=0.")
    edition, root = edition_name(edition), settings.data_dir(data_dir)
    if repo is not None:
        pull_public(task, open_catalog(task_dirs, root), root, repo, edition)
    chosen = open_catalog(task_dirs, root).get(task)  # the pull may have brought its definition
    folder = TaskDir(root, chosen.id)
    options = LoadOptions(validation and float(validation), folds and int(folds), int(seed), decode)
    return load_task(chosen, folder, edition, options)
