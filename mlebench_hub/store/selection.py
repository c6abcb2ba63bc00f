"""The patterns of `pull --include`, and which shards hold the files that they match."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from mlebench_hub.common.space import Space
from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.manifest import Shard, ShardPart
from mlebench_hub.errors import UsageError

MAX_PATTERN_LENGTH = 1000
MAX_PARTS = 100
MAX_NAMED_FILES = 10  # a larger group of like files is described by its common start and end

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
            # No pattern has a NUL, so only a `*` matches it, and that would match any text.
            is_all = bool(self._only_stars.match(f"{part.start}\0{part.end}"))
            is_all = self.matches(part.start) if is_named else is_all
            if is_all or (not is_named and any(_may_match(g, shard, part) for g in self._globs)):
                files, size = files + part.file_count, size + part.size
                is_exact &= is_all
        return Amount(files, size, is_exact)

    def shards_with(
        self, shards: Sequence[Shard], loose: Iterable[str]
    ) -> tuple[set[int], set[int]]:
        """The numbers of the shards to search, and of those that are left out on a guess.

        Where a manifest names only a shard's first and last file, `*.csv` could be anywhere. Such
        a pattern is looked for inside folders only if it matches a known name there.
        """
        ends = (path for shard in shards for path in (shard.first, shard.last))
        for_top = [pattern for pattern in self.patterns if re.fullmatch(r"\*[^/]*", pattern)]
        unseen = Selection(for_top).unmatched(path for path in (*ends, *loose) if "/" in path)
        rest = Selection(pattern for pattern in self.patterns if pattern not in unseen)
        possible = {number for number, shard in enumerate(shards) if self.amount_in(shard).files}
        guessed = {
            number
            for number, shard in enumerate(shards)
            if number in possible and not shard.parts and not rest.amount_in(shard).files
            if "/" in _common_start([shard.first, shard.last])
        }
        return possible - guessed, guessed


def describe_members(members: Sequence[tuple[str, int]]) -> list[ShardPart] | None:
    """Sum up a shard's paths and sizes in a few parts, each of files with like names."""
    groupings: list[Callable[[str], str]] = [lambda path: path[: path.find("/") + 1], lambda _: ""]
    for folder_of in groupings:
        groups = defaultdict[tuple[str, str], list[tuple[str, int]]](list)
        for member in members:
            dot = member[0].rfind(".")
            suffix = member[0][dot:] if dot > member[0].rfind("/") else ""
            groups[folder_of(member[0]), suffix].append(member)
        if len(groups) <= MAX_PARTS:
            return [part for (_, end), group in groups.items() for part in _parts_of(group, end)]
    return None


def _parts_of(group: list[tuple[str, int]], end: str) -> Iterator[ShardPart]:
    if len(group) <= MAX_NAMED_FILES:
        yield from (ShardPart(start=path, file_count=1, size=size) for path, size in group)
        return
    start = _common_start([path.removesuffix(end) for path, _ in group])
    yield ShardPart(start=start, end=end, file_count=len(group), size=sum(s for _, s in group))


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
