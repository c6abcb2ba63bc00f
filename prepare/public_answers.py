"""Finding a custom task's answers in the tables that its recipe made public."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from mlebench_hub.catalog.config import Config
from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.layout import Tree
from mlebench_hub.errors import DataError

BATCH_ROWS = 200_000


def check_no_public_answers(config: Config, tree: Tree) -> None:
    """Refuse a top-level table in which every test id has its true value of some target."""
    for target in config.targets:
        answers = _pairs(tree.root / config.answers, config.id_column, target)
        if len({value for _, value in answers}) < 2:  # a constant sample would match by chance
            continue
        for table in sorted(tree.side("public").glob("*.csv")):
            if _pairs(table, config.id_column, target, among=answers) == answers:
                raise DataError(
                    f"public/{table.name} holds the true {quote(target)} of every test row.",
                    hint="Have the recipe drop that column, or leave the test rows out.",
                )


def _pairs(
    table: Path, key: str, target: str, among: set[tuple[str, str]] | None = None
) -> set[tuple[str, str]]:
    """The result is empty if the file is not a table with these two columns."""
    found: set[tuple[str, str]] = set()
    with (
        suppress(ValueError),
        pd.read_csv(
            table, usecols=[key, target], dtype=str, na_filter=False, chunksize=BATCH_ROWS
        ) as chunks,
    ):
        for chunk in chunks:
            pairs = zip(chunk[key], chunk[target], strict=True)
            found.update(pairs if among is None else among.intersection(pairs))
    return found
