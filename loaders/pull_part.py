"""Which part of a side a pull takes: all of it, or what `--include` matches."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from mlebench_hub.common.files import walk
from mlebench_hub.common.space import Space
from mlebench_hub.common.wording import format_size, quote, quoted
from mlebench_hub.datadir.manifest import Shard
from mlebench_hub.datadir.stamps import space_for_listing
from mlebench_hub.errors import UsageError
from mlebench_hub.store.remote import RemoteSide
from mlebench_hub.store.selection import Amount, Selection, described_shards

log = logging.getLogger(__name__)

MAX_QUIET_SEARCHES = 3  # shards


class Part:
    """The loose files and the shards that hold what the patterns match. None takes everything."""

    def __init__(self, remote: RemoteSide, patterns: Iterable[str] | None) -> None:
        self.remote = remote
        self.selection = None if patterns is None else Selection(patterns)
        self.loose = {path: remote.loose[path] for path in sorted(remote.loose) if self.has(path)}
        self._described = described_shards(remote.manifest) if remote.manifest else []
        amounts = enumerate(map(self.amount_in, range(len(remote.shards))))
        self.shards = [n for n, one in amounts if not (self.selection and one) or one.files]

    def has(self, path: str) -> bool:
        return self.selection is None or self.selection.matches(path)

    def amount_in(self, number: int) -> Amount | None:
        """None for an archive made by hand, which does not say what it holds."""
        if not self.remote.manifest:
            return None
        shard = self._described[number]
        whole = Amount(shard.file_count, shard.unpacked_size)
        return self.selection.amount_in(shard) if self.selection else whole

    def shards_to_search(self) -> list[Shard]:
        """Those that are fetched only because the repo does not say what they hold."""
        shards = (self._described[number] for number in self.shards if self._described)
        unlisted = (shard for shard in shards if not shard.parts)
        return [shard for shard in unlisted if not (self.has(shard.first) or self.has(shard.last))]

    def space_for(self, number: int) -> Space:
        """To unpack a shard. An archive made by hand takes at least its own size."""
        manifest, amount = self.remote.manifest, self.amount_in(number)
        if not (manifest and amount):
            return Space(self.remote.shards[number].size)
        shard, listings = manifest.shards[number], space_for_listing(2 * amount.files)
        if amount.files == shard.file_count:
            return shard.unpacked_space + listings
        return Space.of_totals(amount.size, amount.files) + listings


def check_before_download(remote: RemoteSide, patterns: Sequence[str]) -> tuple[str, ...]:
    """Like `check_matches`, for what is known before any shard is opened."""
    unmatched = Selection(patterns).unmatched(remote.loose)
    unmatched = [pattern for pattern in unmatched if not Part(remote, [pattern]).shards]
    if len(searched := Part(remote, patterns).shards_to_search()) > MAX_QUIET_SEARCHES:
        log.warning(  # at once, so that the user can still stop the download
            "The repo does not list the files in %d shards of %s, so the pull searches all their "
            "%s. To avoid that, give whole names, such as 'train.csv', or have the task pushed "
            "again with --force.",
            len(searched),
            remote.task_id,
            format_size(sum(shard.size for shard in searched)),
        )
    return _report(unmatched, patterns)


def check_matches(public: Path, patterns: Sequence[str]) -> tuple[str, ...]:
    """A warning for each pattern that matches no file. Raises `UsageError` if none matches."""
    paths = (path for path, entry in walk(public) if entry.is_file())
    return _report(Selection(patterns).unmatched(paths), patterns)


def _report(unmatched: Sequence[str], patterns: Sequence[str]) -> tuple[str, ...]:
    if len(unmatched) == len(patterns):
        raise UsageError(
            f"No file matches --include {quoted(unmatched)}.",
            hint="Write a path within public/, in quotes, such as '*.csv' or 'test/'.",
        )
    return tuple(f"No file matches --include {quote(pattern)}." for pattern in unmatched)
