"""Progress bars. The library reports to them; they show only when the command line asks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

Advance = Callable[[int], None]

_display: "Progress | None" = None


@contextmanager
def bar(description: str, total: int | None = None) -> Iterator[Advance]:
    """Track a step of `total` bytes. Any thread may call the result with the bytes it finished."""
    display = _display
    if display is None:
        yield lambda _: None
        return
    step = display.add_task(description, total=total)
    display.start()
    try:
        yield lambda amount: display.advance(step, amount)
    finally:
        display.remove_task(step)
        if not display.tasks:
            display.stop()


@contextmanager
def showing_bars() -> Iterator[None]:
    """Draw the bars on standard error, if that is a terminal."""
    global _display
    if sys.stderr.isatty():
        from rich import console, progress

        _display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
    try:
        yield
    finally:
        _display = None
