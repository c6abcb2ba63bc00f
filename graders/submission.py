"""Reading a submission's file, and saying why one cannot be read."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.graders.grader import OTHER_SEPARATORS, MissingColumns, set_index_aside
from mlebench_hub.graders.limits import SubmissionLimits, count_columns
from mlebench_hub.graders.score_result import ScoreResult
from mlebench_hub.graders.scorer import without_warnings
from mlebench_hub.graders.tidying import refuse_decimal_commas, tidy

Score = Callable[[pd.DataFrame], float]

_SIGNATURES = {
    b"\x1f\x8b": "gzip-compressed",
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"PAR1": "Parquet",
    b"\xff\xfe": "UTF-16",
    b"\xfe\xff": "UTF-16",
}
_CSV_HINT = "Save it as plain comma-separated text in UTF-8."


def check_file(path: Path | None) -> Path:
    """Refuse what the reference does not count as a submission at all."""
    if path is None:
        raise InvalidSubmission("No submission was given.", hint="Set submission_path.")
    if not path.exists():
        raise InvalidSubmission(f"There is no file {path.absolute()}.", hint="Check the path.")
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "a pipe or a device"
        raise InvalidSubmission(f"{path} is {kind}, not a file.", hint="Name the .csv file itself.")
    if path.suffix.lower() != ".csv":
        raise InvalidSubmission(f"{quote(path.name)} does not end in .csv.", hint=_CSV_HINT)
    return path


class Submission:
    """A file, parsed once. Raises `InvalidSubmission` if it is past a limit.

    The content is as large as the table, so it is not kept. It is read again to tidy the file.
    """

    def __init__(self, path: Path, limits: SubmissionLimits) -> None:
        self._path, self._limits = path, limits
        self._content: bytes | None = None
        self._content = self._read()
        self._width = count_columns(self._content)
        self._table: pd.DataFrame | None = None
        self.refusal: ScoreResult | None = None  # why `score_leniently` had to try tidying the file

    def score_as_is(self, score: Score) -> float:
        """Score the table that the reference reads."""
        if self._table is None:
            self._table, self._content = _parse(self._read()), None
        table = self._table
        try:
            return score(table)
        except MissingColumns:
            raise
        except InvalidSubmission as refusal:
            # pandas accepts both mistakes silently, and the grader sees only their effects.
            if self._width > len(table.columns):
                cause = "Row 1 has more cells than the header, perhaps from a decimal comma."
                refusal.message = f"{cause} {refusal.message}"
            elif len(empty := table.index[table.isna().all(axis="columns")]):
                refusal.message = f"Row {empty[0] + 1:,} is an empty row. {refusal.message}"
            raise

    def score_leniently(self, score: Score) -> float:
        """Score the file as it is. Only if that is refused, tidy the file and score it again."""
        try:
            return self.score_as_is(score)
        except InvalidSubmission as refusal:
            self.refusal = ScoreResult.refused(refusal)
            names = _required_columns(score)
            if not (tidied := tidy(self._read(), names)):
                raise
        content, separator = tidied
        self._limits.check_content(content, separator)
        table = _parse(content, separator)
        if separator != ",":
            refuse_decimal_commas(table.filter(list(names[1:])))
        del content, tidied
        return score(table)

    def _read(self) -> bytes:
        if self._content is not None:
            return self._content
        self._limits.check_size(self._path.stat().st_size)
        with self._path.open("rb", buffering=0) as file:
            file.seek(0)  # on macOS, /dev/fd/N goes on where the last reader stopped
            content = file.readall()
        self._limits.check_content(content)
        return content


def _required_columns(score: Score) -> Sequence[str]:
    """A grader names all its columns when it refuses a table that has none."""
    try:
        score(pd.DataFrame())
    except MissingColumns as error:
        return error.wanted
    raise AssertionError("A grader scored a table without columns.")


def _parse(content: bytes, separator: str = ",") -> pd.DataFrame:
    try:
        with without_warnings:
            return set_index_aside(read_csv(content, sep=separator, keep_index=True))
    except pd.errors.EmptyDataError:
        raise InvalidSubmission("The file is empty.", hint="Write a header and the rows.") from None
    except (UnicodeDecodeError, pd.errors.ParserError) as error:
        raise _encoding_error(content) or _syntax_error(content, str(error), separator) from None


def _encoding_error(content: bytes) -> InvalidSubmission | None:
    for signature, kind in _SIGNATURES.items():
        if content.startswith(signature):
            return InvalidSubmission(f"The file is {kind}, not UTF-8 text.", hint=_CSV_HINT)
    try:
        content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = f"Line {line:,} is not UTF-8; the encoding may be Latin-1 or Windows-1252."
        return InvalidSubmission(message, hint=_CSV_HINT)
    return None


def _syntax_error(content: bytes, message: str, separator: str) -> InvalidSubmission:
    """Reword the message of pandas' parser."""
    first_line = (re.search(rb"[^\r\n]+", content) or [b""])[0].decode()
    if ragged := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", message):
        expected, line, found = ragged.groups()
        hint = "Put the header first, with no title row, and quote any cell that holds a separator."
        others = [name for other, name in OTHER_SEPARATORS.items() if other in first_line]
        if others and separator == ",":
            hint = f"Separate the columns by commas, not {others[-1]}, and use decimal points."
        return InvalidSubmission(
            f"Line {line} has {found} fields where {expected} are expected, "
            f"judging by the first line, {quote(first_line)}.",
            hint=hint,
        )
    if unclosed := re.search(r"EOF inside string starting at row (\d+)", message):
        return InvalidSubmission(
            f"The quote that opens on line {int(unclosed[1]) + 1} is never closed.",
            hint="Close it, and double any quote inside a cell.",
        )
    return InvalidSubmission(f"The file is not valid CSV: {message.strip()}", hint=_CSV_HINT)
