"""The patterns of `pull --include`, and which shards hold the files that they match."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mlebench_hub.common.space import Space
from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.manifest import Manifest, Shard, ShardPart
from mlebench_hub.errors import UsageError
from mlebench_hub.store.shards import Member

MAX_PATTERN_LENGTH = 1000
MAX_PARTS = 100
MAX_NAMED_FILES = 10  # a larger group of like files is described by its common start and end
# Their folders hold tables beside the media, as in train/metadata.json.
MIXED_FOLDERS = (
    "herbarium-2020-fgvc7",
    "herbarium-2021-fgvc8",
    "hubmap-kidney-segmentation",
    "mlsp-2013-birds",
    "seti-breakthrough-listen",
    "smartphone-decimeter-2022",
    "vesuvius-challenge-ink-detection",
)

_WILDCARDS = re.compile(r"[*?\[\]]")


class Amount(NamedTuple):
    files: int
    size: int
    is_exact: bool = True  # otherwise, it is an upper bound

    @classmethod
    def of(cls, sizes: Iterable[int]) -> "Amount":
        space = Space.of_files(sizes)
        return cls(space.inodes, space.size)


def check_patterns(patterns: Iterable[str]) -> tuple[str, ...]:
    """The patterns as the user typed them, each once."""
    for pattern in (checked := tuple(dict.fromkeys(patterns))):
        if not (pattern.strip() and pattern.isprintable() and len(pattern) <= MAX_PATTERN_LENGTH):
            hint = "Write a path within public/, such as 'train.csv', 'test/' or '*.csv'."
            raise UsageError(f"--include {quote(pattern)} is not a pattern.", hint=hint)
    return checked


class Selection:
    """As in `hf download --include`, `*` also matches `/`. A folder stands for its files."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = tuple(dict.fromkeys(patterns))
        self._globs = [glob for pattern in self.patterns for glob in _globs_of(pattern)]
        self._any = _compiled(self._globs)
        self._only_stars = _compiled(glob for glob in self._globs if not {"?", "["} & set(glob))

    def matches(self, path: str) -> bool:
        return self._any.match(path) is not None

    def covers(self, pattern: str) -> bool:
        """Whether every path that fits `pattern` is sure to match. Its only wildcard is `*`."""
        if "*" not in pattern:
            return self.matches(pattern)
        # No pattern has a NUL, so only a `*` matches it, and that would match any text.
        return self._only_stars.match(pattern.replace("*", "\0")) is not None

    def unmatched(self, paths: Iterable[str]) -> list[str]:
        """The patterns that match none of the paths."""
        left = {pattern: Selection([pattern]) for pattern in self.patterns}
        for path in filter(self.matches, paths):
            if not (left := {key: one for key, one in left.items() if not one.matches(path)}):
                break
        return list(left)

    def amount_in(self, shard: Shard) -> Amount:
        """How much of a shard is selected, as far as its manifest tells."""
        start = _common_start([shard.first, shard.last])
        whole = ShardPart(start=start, file_count=shard.file_count, size=shard.unpacked_size)
        files, size, is_exact = 0, 0, True
        for part in shard.parts or [whole]:
            is_named = part.file_count == 1
            pattern = f"{part.start}*{part.end}"
            is_all = self.matches(part.start) if is_named else self.covers(pattern)
            if is_all or (not is_named and any(_may_match(g, shard, part) for g in self._globs)):
                files, size = files + part.file_count, size + part.size
                is_exact &= is_all
        return Amount(files, size, is_exact)


def described_shards(manifest: Manifest) -> list[Shard]:
    """The shards, with the `parts` that release 0.1.0 did not record, where they are certain.

    A built-in recipe fills each of its folders with one kind of file, except in the tasks of
    `MIXED_FOLDERS`. Of any other tree nothing is known, so a match could be in any shard.
    """
    is_from_recipe = manifest.description is not None and not manifest.about.is_custom
    if not is_from_recipe or manifest.task in MIXED_FOLDERS:
        return manifest.shards

    def described(shard: Shard) -> Shard:
        end = os.path.splitext(shard.first)[1]
        start = _common_start([shard.first.removesuffix(end), shard.last.removesuffix(end)])
        if shard.parts or "/" not in start or shard.file_count == 1 or not shard.last.endswith(end):
            return shard
        part = ShardPart(
            start=start, end=end, file_count=shard.file_count, size=shard.unpacked_size
        )
        return shard.model_copy(update={"parts": [part]})

    return list(map(described, manifest.shards))


def describe_members(members: Sequence[Member]) -> list[ShardPart] | None:
    """Sum up a shard's sorted files in a few parts, each of files with like names."""
    for by_folder in (True, False):
        groups = defaultdict[tuple[str, str], list[Member]](list)
        for member in members:
            path = member.path
            dot = path.rfind(".")
            suffix = path[dot:] if dot > path.rfind("/") else ""
            groups[path[: path.find("/") + 1] if by_folder else "", suffix].append(member)
        if len(groups) <= MAX_PARTS:
            return [part for (_, end), group in groups.items() for part in _parts_of(group, end)]
    return None


def _parts_of(group: Sequence[Member], end: str) -> list[ShardPart]:
    if len(group) <= MAX_NAMED_FILES:
        return [ShardPart(start=file.path, file_count=1, size=file.size) for file in group]
    shortest = min(len(file.path) for file in group)  # in which start and end must not overlap
    start = _common_start([group[0].path, group[-1].path])[: shortest - len(end)]
    size = sum(file.size for file in group)
    return [ShardPart(start=start, end=end, file_count=len(group), size=size)]


def _globs_of(pattern: str) -> set[str]:
    """`public/` and `./` may come first, and `**/` may stand for no folder at all."""
    path = re.sub(r"^\.?/", "", pattern.strip())
    globs = set()
    for glob in (path, path.replace("**/", ""), re.sub(r"^(prepared/)?public(/|$)", "", path)):
        if glob.endswith("/") or not glob:
            globs.add(f"{glob}*")
        else:
            globs |= {glob} if _WILDCARDS.search(glob) else {glob, f"{glob}/*"}
    return globs


def _compiled(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")


def _may_match(glob: str, shard: Shard, part: ShardPart) -> bool:
    """Compare the text before the first wildcard, and after the last."""
    pieces = _WILDCARDS.split(glob)
    head, tail = pieces[0], pieces[-1]
    if len(pieces) == 1 and not (shard.first <= glob <= shard.last and glob.startswith(part.start)):
        return False
    return (
        shard.first[: len(head)] <= head <= shard.last[: len(head)]
        and (head.startswith(part.start) or part.start.startswith(head))
        and (tail.endswith(part.end) or part.end.endswith(tail))
    )


def _common_start(paths: list[str]) -> str:
    return os.path.commonprefix(paths)  # noqa: RUF071 (it may end within a name)
