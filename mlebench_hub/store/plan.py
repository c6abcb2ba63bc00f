"""Deciding which files of a side are stored loose, and how the rest are cut into shards."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ByteSize, Field, TypeAdapter, ValidationError

from mlebench_hub.common.lazy_files import LazyFile
from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.manifest import Manifest, StoredFile
from mlebench_hub.errors import UsageError
from mlebench_hub.store.inventory import Inventory, LocalFile
from mlebench_hub.store.shards import Member, tar_size

Layout = Literal["auto", "loose", "archive"]
AnyFile = LocalFile | LazyFile | StoredFile

DEFAULT_SHARD_SIZE = 1_000_000_000
SMALL_TASK_FILES = 500
SMALL_TASK_SIZE = 500_000_000

# The Hub allows 10,000 files per folder. Small files are sent inside a commit as base64, up to 1 GB
# per commit.
HUB_MAX_FILES = 10_000
HUB_INLINE_BELOW = 10_000_000
HUB_MAX_INLINE_SIZE = 700_000_000
HUB_MAX_SHARD_SIZE = 50_000_000_000  # the client's limit on a download without Xet
HUB_RESERVED_NAMES = {".git", ".cache", ".gitignore", ".gitattributes"}


@dataclass(frozen=True)
class PushPlan:
    layout: Literal["loose", "archive"]
    shard_size: int
    loose: list[LocalFile]
    shards: list[list[LocalFile]]
    warnings: tuple[str, ...] = ()


def parse_size(size: int | str) -> int:
    """A count of bytes, written like `500MB`, `1.5 GiB` or `1000000`."""
    try:
        return int(TypeAdapter(Annotated[ByteSize, Field(gt=0)]).validate_python(size))
    except ValidationError:
        hint = "Write it like 500MB or 2GB."
        raise UsageError(f"{quote(size)} is not a size.", hint=hint) from None


def make_plan(
    inventory: Inventory,
    layout: Layout,
    shard_size: int | None,
    earlier: Manifest | None,
    on_hub: bool,
) -> PushPlan:
    """Plan a side. Options that are not given follow the earlier push, so its files can stay."""
    files = inventory.files
    shard_size = shard_size or (earlier.shard_size if earlier else DEFAULT_SHARD_SIZE)
    exceeded = _exceeded_hub_limit(files) if on_hub else None
    if layout == "auto":
        largest = min(SMALL_TASK_SIZE, shard_size)
        is_small = len(files) <= SMALL_TASK_FILES and inventory.size <= largest
        layout = "loose" if is_small and not exceeded else "archive"
        if earlier and (earlier.file_count, earlier.shard_size) == (len(files), shard_size):
            layout = earlier.layout
    if layout == "loose" and not exceeded:
        return PushPlan("loose", shard_size, files, [])

    # Preparing stores some large files loose that would fit into a shard.
    was_loose = loose_files_of(earlier, shard_size)
    loose = [file for file in files if file.size > shard_size or file.path in was_loose]
    rest = (file for file in files if file.size <= shard_size and file.path not in was_loose)
    shards = list(split(rest, shard_size, earlier))
    if on_hub:
        check_hub_limits(loose, len(shards), shard_size)
    warnings = (f"Stored as shards, not loose: {exceeded}.",) if layout == "loose" else ()
    return PushPlan("archive", shard_size, loose, shards, warnings)


def loose_files_of(earlier: Manifest | None, shard_size: int) -> set[str]:
    """The files that an earlier push stored beside shards of this size."""
    if not earlier or (earlier.layout, earlier.shard_size) != ("archive", shard_size):
        return set()
    return {file.path.removeprefix(earlier.prefix) for file in earlier.files}


def split(
    files: Iterable[Member], shard_size: int, earlier: Manifest | None, max_files: int | None = None
) -> Iterator[list[Member]]:
    """Fill shards in order. Cutting also where the last push did confines a change to its shard."""
    is_same_size = earlier is not None and earlier.shard_size == shard_size
    cuts = {shard.first for shard in earlier.shards[1:]} if earlier and is_same_size else set()
    shard: list[Member] = []
    size = 0
    for file in files:
        added = tar_size(file.size)
        if shard and (size + added > shard_size or file.path in cuts or len(shard) == max_files):
            yield shard
            shard, size = [], 0
        shard.append(file)
        size += added
    if shard:
        yield shard


def _exceeded_hub_limit(loose: Sequence[AnyFile]) -> str | None:
    if len(loose) > HUB_MAX_FILES:
        return f"{len(loose):,} files are more than the Hub's limit of {HUB_MAX_FILES:,}"
    if sum(file.size for file in loose if file.size < HUB_INLINE_BELOW) > HUB_MAX_INLINE_SIZE:
        return "its small files are more than the Hub takes in one commit"
    for file in loose:
        if HUB_RESERVED_NAMES.intersection(file.path.split("/")):
            return f"the Hub reserves a name in {file.path}"
    return None


def check_hub_limits(loose: Sequence[AnyFile], shard_count: int, shard_size: int) -> None:
    if shard_size > HUB_MAX_SHARD_SIZE:
        raise UsageError("A shard on the Hub may be 50 GB at most.", hint="Lower --shard-size.")
    exceeded = _exceeded_hub_limit(loose)
    if shard_count > HUB_MAX_FILES:
        exceeded = f"{shard_count:,} shards are more than the Hub's limit of {HUB_MAX_FILES:,}"
    if exceeded:
        raise UsageError(f"The shards are too small: {exceeded}.", hint="Raise --shard-size.")
