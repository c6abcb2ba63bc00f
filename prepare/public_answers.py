"""Finding a task's answers among the files that its recipe made public."""

from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import pandas as pd

from mlebench_hub.catalog.config import Config
from mlebench_hub.common.files import digest_of
from mlebench_hub.common.lazy_files import LazyFile, LazyFolder
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import DataError
from mlebench_hub.store.packing import NewSide

BATCH_ROWS = 200_000


def check_no_public_answers(config: Config, answers: LazyFile, public: LazyFolder) -> None:
    """Refuse a top-level table in which every test id has its true value of some target."""
    names = sorted(name for name in public.names_in("") if name.endswith(".csv"))
    for target in config.targets:
        pairs = _pairs(answers, config.id_column, target)
        if len({value for _, value in pairs}) < 2:  # a constant sample would match by chance
            continue
        for table in filter(None, map(public.get, names)):
            if _pairs(table, config.id_column, target, among=pairs) == pairs:
                raise DataError(
                    f"public/{table.path} holds the true {quote(target)} of every test row.",
                    hint="Have the recipe drop that column, or leave the test rows out.",
                )


def check_no_copy_of_answers(answers: Path, public: NewSide) -> None:
    """`push` and `run` search a tree for such a copy, but they do not look into shards."""
    size, digest = answers.stat().st_size, cache(partial(digest_of, answers))
    for file in public.with_size(size.__eq__):
        if file.digest() == digest():
            message = f"public/{file.path} is a copy of the answers."
            raise DataError(message, hint="Fix the recipe that wrote it.")


def _pairs(
    table: LazyFile, key: str, target: str, among: set[tuple[str, str]] | None = None
) -> set[tuple[str, str]]:
    """The result is empty if the file is not a table with these two columns."""
    found: set[tuple[str, str]] = set()
    with (
        suppress(ValueError),
        pd.read_csv(
            table.open(), usecols=[key, target], dtype=str, na_filter=False, chunksize=BATCH_ROWS
        ) as chunks,
    ):
        for chunk in chunks:
            pairs = zip(chunk[key], chunk[target], strict=True)
            found.update(pairs if among is None else among.intersection(pairs))
    return found
