"""A recorded case as a data dir, without the many media files that no validator reads."""

import tarfile

import zstandard

from mlebench_hub.catalog import Catalog
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.stamps import ContentDigest, DataVersion, Stamp, write_stamp
from support.cases import CASES, Case


def lay_out_tables(task_id, data_dir):
    """The task, and its case. The submissions lie beside `prepared/`."""
    with (
        zstandard.open(CASES / task_id / "case.tar.zst") as stream,
        tarfile.open(fileobj=stream, mode="r|") as archive,
    ):
        archive.extractall(data_dir / task_id, members=filter(_is_table_or_scan, archive))
    return Catalog().get(task_id), Case(task_id, data_dir / task_id)


def _is_table_or_scan(member):
    is_near_the_top = member.name.count("/") <= 2
    return not member.name.startswith("raw") and (is_near_the_top or "/scans/" in member.name)


def stamp_edition(task, data_dir, edition):
    stamp = Stamp.of(task.id, DataVersion(edition=edition), ContentDigest())
    write_stamp(TaskDir(data_dir, task.id).prepared, "private", stamp)
