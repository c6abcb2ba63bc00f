"""How a task is to be loaded."""

from typing import NamedTuple


class LoadOptions(NamedTuple):
    """The arguments of `load` that shape its splits."""

    validation: float | None = None
    folds: int | None = None
    seed: int = 0
    decode: bool = False
