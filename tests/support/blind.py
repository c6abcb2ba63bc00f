"""A recorded case as a data dir, without the many media files that no validator reads."""

from mlebench_hub.catalog import Catalog
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.stamps import ContentDigest, DataVersion, Stamp, write_stamp
from support.cases import CASES, Case, unpack


def lay_out_tables(task_id, data_dir):
    """The task, and its case. The submissions lie beside `prepared/`."""
    unpack(CASES / task_id / "case.tar.zst", data_dir / task_id, _is_table_or_scan)
    return Catalog().get(task_id), Case(task_id, data_dir / task_id)


def _is_table_or_scan(name):
    is_near_the_top = name.rstrip("/").count("/") <= 2
    return not name.startswith("raw") and (is_near_the_top or "/scans/" in name)


def stamp_edition(task, data_dir, edition):
    stamp = Stamp.of(task.id, DataVersion(edition=edition), ContentDigest())
    write_stamp(TaskDir(data_dir, task.id).prepared, "private", stamp)
