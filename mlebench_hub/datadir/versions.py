"""Refusing labels that belong to another version of the data."""

import os
from collections.abc import Mapping
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import digest_of
from mlebench_hub.datadir.layout import Side, Tree
from mlebench_hub.datadir.stamps import (
    DataVersion,
    data_digest,
    read_listing,
    read_stamp,
    stamped_version,
)
from mlebench_hub.errors import DataError

_HINT = "Pull both sides from one pair of repos at one revision, or use another data dir."


def version_on_disk(task: Task, tree: Tree, side: Side) -> DataVersion:
    """Read the stamp's version. What it does not record is taken from the side's files."""
    stamp, listing = read_stamp(tree, side), tree.listing(side)
    version = stamped_version(task, stamp)
    is_listed_whole = side == "public" and listing.is_file() and not tree.partial.exists()
    if is_listed_whole and stamp and version.data_digest is None:
        digest = data_digest(stamp.content, read_listing(listing))
        version = version.model_copy(update={"data_digest": digest})
    sample = tree.root / task.sample_submission
    if version.test_ids is None and task.sample_submission.startswith(side) and sample.is_file():
        return version.model_copy(update={"test_ids": digest_of(sample)})
    return version


def check_versions(task: Task, versions: Mapping[Side, DataVersion]) -> None:
    if len(versions) == 2 and (why := versions["public"].difference(versions["private"], task)):
        raise DataError(f"The labels belong to another version of the data ({why}).", hint=_HINT)


def require_pair(task: Task, tree: Tree) -> None:
    """Refuse labels that name other data than the data beside them."""
    labels = stamped_version(task, read_stamp(tree, "private"))
    if labels.data_digest and os.access(tree.stamp("public"), os.R_OK):
        check_versions(task, {"public": version_on_disk(task, tree, "public"), "private": labels})


def check_ids(sample: Path, answers: Path) -> None:
    """For sides that record no version: the sample submission must have the answers' ids."""
    from mlebench_hub.formats.csv_reader import read_csv  # pandas is slow to import

    if not (sample.is_file() and answers.is_file() and answers.suffix == ".csv"):
        return
    try:
        wanted, answered = read_csv(sample.read_bytes()), read_csv(answers.read_bytes())
    except ValueError:
        return  # grading says what is wrong with such a file
    # The id is the first column of both in which the sample does not repeat one dummy value.
    shared = (name for name in wanted.columns if name in answered and wanted[name].nunique() > 1)
    name = next(shared, None)
    if name is not None and not answered[name].isin(wanted[name]).all():
        message = "The labels belong to another version of the data (their test ids differ)."
        raise DataError(message, hint=_HINT)
