"""How large a submission may be. Past these limits it is refused before it is parsed."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Self

from mlebench_hub.catalog import Task
from mlebench_hub.common.wording import format_size
from mlebench_hub.errors import InvalidSubmission

MB = MILLION = 1_000_000
MAX_COLUMNS = 10_000

TASKS_WITH_LARGE_FILES = (
    "h-and-m-personalized-fashion-recommendations",  # it lists all customers, not just the buyers
    "hubmap-kidney-segmentation",  # a row is a mask of tens of millions of pixels, or more
    "vesuvius-challenge-ink-detection",  # the same
)

_ROW = re.compile(rb'(?=[^ \t\r\n])(?:"[^"]*+"|[^"\r\n]++|")++')
_QUOTED = re.compile(rb'"[^"]*+"')
_SIZE_HINT = "Write only the rows and columns of the sample submission."


@dataclass(frozen=True)
class SubmissionLimits:
    size: int
    line_length: int
    lines: int
    cells: int

    @classmethod
    def of(cls, task: Task, answers_size: int) -> Self:
        is_large = task.id in TASKS_WITH_LARGE_FILES
        return cls(
            size=(1000 if is_large else 300) * MB + 10 * answers_size,
            line_length=(250 if is_large else 25) * MB,
            lines=3 * MILLION + answers_size,
            cells=20 * MILLION + 10 * answers_size,
        )

    def check_size(self, size: int) -> None:
        if size > self.size:
            found, limit = format_size(size), format_size(self.size)
            message = f"The file is {found}, over this task's limit of {limit}."
            raise InvalidSubmission(message, hint=_SIZE_HINT)

    def check_content(self, content: bytes, separator: str = ",") -> None:
        self._check_line_lengths(content)
        columns = count_columns(content, separator.encode())
        if columns > MAX_COLUMNS:
            raise InvalidSubmission(
                f"The file is over the limit of {MAX_COLUMNS:,} columns.",
                hint="Write each prediction on a line of its own.",
            )
        # pandas pads short rows, so a small file with a wide header can make a huge table.
        max_lines = min(self.lines, self.cells // columns)
        if len(content) > max_lines and max(map(content.count, (b"\n", b"\r"))) > max_lines:
            message = f"The file is over this task's limit of {max_lines:,} lines of this width."
            raise InvalidSubmission(message, hint=_SIZE_HINT)

    def _check_line_lengths(self, content: bytes) -> None:
        start = 0
        while (reach := start + self.line_length + 1) <= len(content):
            last_break = content.rfind(b"\n", start, reach)
            if last_break < 0:
                last_break = content.rfind(b"\r", start, reach)
            if last_break < 0:
                line = content.count(b"\n", 0, start) + 1
                raise InvalidSubmission(
                    f"Line {line:,} is over this task's limit of {format_size(self.line_length)}.",
                    hint="Write each row of the sample submission on a line of its own.",
                )
            start = last_break + 1


def count_columns(content: bytes, separator: bytes = b",") -> int:
    """The header or the first row sets the table's width. A later, wider row is an error."""
    rows = islice(_ROW.finditer(content), 2)
    return max((_QUOTED.sub(b"", row[0]).count(separator) for row in rows), default=0) + 1
