"""Removing the codes with which a program's output steers a terminal."""

import re

_CODES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours, and moves of the cursor
    r"|\x1b[\]PX^_][^\x07\x1b\n]*"  # titles, links and the clipboard, up to their terminator
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)


def without_escapes(text: str) -> str:
    """Of the control characters, only tabs, line feeds and carriage returns stay."""
    return _CODES.sub("", text)
