"""Small pieces of the sentences that users read."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING, TypeVar

from mlebench_hub.errors import UsageError

if TYPE_CHECKING:
    from pydantic import ValidationError

MAX_QUOTE_LENGTH = 80

Choice = TypeVar("Choice", bound=str)


def quote(value: object) -> str:
    """Show a value on one short line, with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= MAX_QUOTE_LENGTH else f"{text[:MAX_QUOTE_LENGTH]}...")


def quoted(values: Iterable[object], limit: int = 3) -> str:
    """List the first few values, as in `'a', 'b', 'c' and 4 more`."""
    values = list(values)
    shown = ", ".join(quote(value) for value in values[:limit])
    return f"{shown} and {len(values) - limit:,} more" if len(values) > limit else shown


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_size(size: float) -> str:
    import humanize

    return humanize.naturalsize(size)


def did_you_mean(typed: str, names: Iterable[str]) -> str:
    """Propose the names that contain or resemble a mistyped one; empty if there are none."""
    by_lower_case = {name.lower(): name for name in names}
    typed = typed.lower()
    close = [name for name in by_lower_case if typed and typed in name]
    close = close or get_close_matches(typed, by_lower_case)
    shown = " or ".join(by_lower_case[name] for name in close[:3])
    return f"Did you mean {shown}?" if close else ""


def one_of(what: str, typed: object, choices: Collection[Choice], hint: str = "") -> Choice:
    """The choice that a user typed, in any letter case. Anything else raises `UsageError`."""
    for choice in choices:
        if choice.lower() == str(typed).strip().lower():
            return choice
    hint = hint or f"Choose from {', '.join(choices)}."
    raise UsageError(f"There is no {what} {quote(typed)}.", hint=hint)


def first_error(error: "ValidationError") -> str:
    """Name the first field that a file gets wrong, as in `thresholds.gold: field required`."""
    first = error.errors()[0]
    place = ".".join(str(part) for part in first["loc"])
    reason = first["msg"].removeprefix("Value error, ")
    reason = reason[0].lower() + reason[1:]
    return f"{place}: {reason}" if place else reason


def valid_utf8(value: object) -> str:
    """Escape the bytes of a file name that are not UTF-8, so that it can be written as text."""
    return str(value).encode(errors="backslashreplace").decode()


def last_lines(output: str) -> str:
    """The end of a program's output, on one line, for an error message."""
    return " ".join(" ".join(output.strip().splitlines()[-2:]).split())[-400:].rstrip(".")
