"""Orders and draws that are the same every time, but that no seed or name gives away."""

import hashlib
import random
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import TypeVar

from mlebench_hub.common import progress
from mlebench_hub.common.parallel import for_each_file
from mlebench_hub.prepare import File

Item = TypeVar("Item")


def in_hash_order(items: Sequence[Item], files: Sequence[File]) -> list[Item]:
    """The items, sorted by the SHA-256 of the file that each has at the same position."""
    digests = _digests(files)
    return [items[place] for place in sorted(range(len(items)), key=digests.__getitem__)]


def random_from(unpublished: Iterable[File]) -> random.Random:
    """A generator that only someone who has all of these files can replay."""
    seed = hashlib.sha256(b"".join(_digests(list(unpublished)))).digest()
    return random.Random(int.from_bytes(seed))


def _digests(files: Sequence[File]) -> list[bytes]:
    def digest(file: File) -> bytes:
        sha256 = hashlib.sha256()
        for block in file.blocks():
            sha256.update(block)
        advance(file.size)
        return sha256.digest()

    with (
        progress.bar("Hashing the test files", sum(file.size for file in files)) as advance,
        closing(for_each_file(digest, files, lambda file: file.size)) as digests,
    ):
        return list(digests)
