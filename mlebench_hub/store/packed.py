"""Reading and writing `public.packed`: a public side kept as a small repo with one task."""

from mlebench_hub.common.files import FileRecord, safe_path
from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.layout import Tree
from mlebench_hub.datadir.manifest import SUMS
from mlebench_hub.errors import DataError
from mlebench_hub.store.index import parse_sums


def packed_records(tree: Tree) -> list[FileRecord]:
    """The files that SHA256SUMS lists, sorted. It states no sizes, so those on disk are used."""
    path, hint = tree.packed / SUMS, "Run `mlebench-hub pull --force` for this task."
    if not path.is_file():
        raise DataError(f"{path} is missing.", hint=hint)
    sums, malformed = parse_sums(path.read_bytes())
    if malformed:
        raise DataError(f"{path} is damaged at the line {quote(malformed[0])}.", hint=hint)
    files = {name: tree.packed / safe_path(name) for name in sorted(sums)}
    return [
        FileRecord(name, file.stat().st_size if file.exists() else 0, sums[name])
        for name, file in files.items()
    ]
