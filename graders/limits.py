"""How large a submission may be. Grading and the agents' validator have the same limits."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Self

from mlebench_hub.catalog import Task
from mlebench_hub.common.wording import format_size
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.content import Content, count_byte

if TYPE_CHECKING:
    from mlebench_hub.graders.scorer import Scorer

MB = MILLION = 1_000_000
MAX_COLUMNS = 10_000
CUSTOM_BYTES_PER_ROW = 100_000
LARGE_TASKS = (
    # A row may hold many boxes, or a mask
    "3d-object-detection-for-autonomous-vehicles",
    "google-research-identify-contrails-reduce-global-warming",
    "hubmap-kidney-segmentation",
    "siim-covid19-detection",
    "uw-madison-gi-tract-image-segmentation",
    "vesuvius-challenge-ink-detection",
    "vinbigdata-chest-xray-abnormalities-detection",
    # The test set has very many rows, and a file may repeat their text or their other columns
    "billion-word-imputation",
    "bms-molecular-translation",
    "denoising-dirty-documents",
    "facebook-recruiting-iii-keyword-extraction",
    "h-and-m-personalized-fashion-recommendations",
    "icecube-neutrinos-in-deep-ice",
    "tabular-playground-series-dec-2021",
    "text-normalization-challenge-english-language",
    "text-normalization-challenge-russian-language",
)

_ROW = re.compile(rb'(?=[^ \t\r\n])(?:"[^"]*+"|[^"\r\n]++|")++')
_ENDS = (b"\n", b"\r")
_QUOTED = re.compile(rb'"[^"]*+"')
_SIZE_HINT = "Write only the rows and columns of the sample submission."


@dataclass(frozen=True)
class SubmissionLimits:
    """Past these limits, a submission is refused before it is parsed."""

    size: int
    line_length: int
    lines: int
    cells: int

    @classmethod
    def of(cls, scorer: "Scorer") -> Self:
        """The validator has only decoy answers, so nothing here may depend on the real labels."""
        task = scorer.task
        if not task.custom:
            return cls.of_builtin(task)
        config, targets = task.custom.config, task.custom.config.targets
        if task.fork or config.may_have_class_columns:  # the config may not name them all
            targets = [name for name in scorer.answers.columns if name != config.group]
        return cls._usual(len(scorer.answers), len(targets))  # as in a decoy

    @classmethod
    def of_builtin(cls, task: Task) -> Self:
        if task.id in LARGE_TASKS:
            return cls(3000 * MB, 250 * MB, lines=30 * MILLION, cells=200 * MILLION)
        return cls._usual()

    @classmethod
    def _usual(cls, custom_rows: int = 0, targets: int = 0) -> Self:
        return cls(
            size=300 * MB + custom_rows * CUSTOM_BYTES_PER_ROW,
            line_length=25 * MB,
            lines=3 * MILLION + 2 * custom_rows,
            cells=20 * MILLION + 10 * custom_rows * (1 + targets),
        )

    def check_size(self, size: int) -> None:
        if size > self.size:
            found, limit = format_size(size), format_size(self.size)
            message = f"The file is {found}, over this task's limit of {limit}."
            raise InvalidSubmission(message, hint=_SIZE_HINT)

    def check_content(self, content: Content, separator: str = ",") -> None:
        self._check_line_lengths(content)
        columns = count_columns(content, separator.encode())
        if columns > MAX_COLUMNS:
            raise InvalidSubmission(
                f"The file is over the limit of {MAX_COLUMNS:,} columns.",
                hint="Write each prediction on a line of its own.",
            )
        # pandas pads short rows, so a small file with a wide header can make a huge table.
        max_lines = min(self.lines, self.cells // columns)
        if len(content) > max_lines and any(count_byte(content, end) > max_lines for end in _ENDS):
            message = f"The file is over this task's limit of {max_lines:,} lines of this width."
            raise InvalidSubmission(message, hint=_SIZE_HINT)

    def _check_line_lengths(self, content: Content) -> None:
        start = 0
        while (reach := start + self.line_length + 1) <= len(content):
            last_break = content.rfind(b"\n", start, reach)
            if last_break < 0:
                last_break = content.rfind(b"\r", start, reach)
            if last_break < 0:
                line = content[:start].count(b"\n") + 1
                raise InvalidSubmission(
                    f"Line {line:,} is over this task's limit of {format_size(self.line_length)}.",
                    hint="Write each row of the sample submission on a line of its own.",
                )
            start = last_break + 1


def count_columns(content: Content, separator: bytes = b",") -> int:
    """The header or the first row sets the table's width. A later, wider row is an error."""
    rows = islice(_ROW.finditer(content), 2)
    return max((_QUOTED.sub(b"", row[0]).count(separator) for row in rows), default=0) + 1
