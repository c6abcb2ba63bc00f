"""The checks that keep labels, keys and data that may not be shared out of public places."""

import fnmatch
import re

from mlebench_hub.catalog import Task
from mlebench_hub.datadir.layout import Side
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.store.base import Store
from mlebench_hub.store.inventory import Inventory


def check_visibility(stores: dict[Side, Store], data_may_be_public: bool) -> None:
    """Asking the Hub for a private repo leaves an existing public one public, so we must look."""
    if stores["private"].visibility() == "public":
        raise RepoError(
            f"{stores['private'].name} is public, and labels go only to a private repo.",
            hint="Make it private in its settings on the Hub, or choose another name.",
        )
    if not data_may_be_public and stores["public"].visibility() == "public":
        raise RepoError(
            f"{stores['public'].name} is public, and most competitions forbid redistribution.",
            hint="Make it private in its settings on the Hub. If you do hold the rights, "
            "add --public --i-have-redistribution-rights.",
        )


def check_no_secrets_in(public: Inventory, task: Task) -> None:
    """Without a listing, only its name can show that a file is not part of the task."""
    patterns = (".env", ".env.*", "*.env", "kaggle.json", f"{task.id.lower()}*.zip*")
    is_suspicious = re.compile("|".join(map(fnmatch.translate, patterns))).match
    for file in public.files:
        if not file.recorded and is_suspicious(file.path.rpartition("/")[2].lower()):
            raise DataError(
                f"public/{file.path} is not part of the task, and may hold labels or keys.",
                hint=f"Move it out of {public.root}.",
            )
