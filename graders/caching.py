"""A cache that lasts for one block, so that a task's two graders do their common work once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
import pandas as pd

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

# The function, the arguments and the result of each call. Each thread has its own list.
_calls: ContextVar[list[tuple[object, tuple[Any, ...], Any]]] = ContextVar("calls")


@contextmanager
def cache_scope() -> Iterator[None]:
    """Within this block, `scoped_cache` functions remember their results."""
    token = _calls.set([])
    try:
        yield
    finally:
        _calls.reset(token)


def scoped_cache(function: Callable[[*Arguments], Result]) -> Callable[[*Arguments], Result]:
    """Cache a pure function that a grader calls only a few times. Never modify its result."""

    @wraps(function)
    def call(*arguments: *Arguments) -> Result:
        calls = _calls.get([])
        result: Result
        for called, earlier, result in calls:
            if called is function and all(map(_same, earlier, arguments)):
                return result
        result = function(*arguments)
        calls.append((function, arguments, result))
        return result

    return call


def _same(first: object, second: object) -> bool:
    """Arrays, columns, names and paths are compared by value, and all else by identity."""
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    if isinstance(first, pd.Series) and isinstance(second, pd.Series):
        return first.equals(second)
    return isinstance(first, str | tuple | Path) and first == second
