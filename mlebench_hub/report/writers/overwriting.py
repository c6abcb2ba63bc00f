"""A report, a comparison or a plot may overwrite an earlier one, but no other file."""

import re
from pathlib import Path

from mlebench_hub.errors import UsageError

_SUMMARY = rb"(?:[\d,]+ runs? from [\d,]+ grading reports?, edition |A is [\d,]+ runs? from )"
_TITLE = rb"(?:Medal report|Comparison of A and B)"
_STARTS = (
    rb'\{\s*"format_version": \d+,\s*"kind": "(?:report|comparison)"',
    rb"# %b\s+%b" % (_TITLE, _SUMMARY),
    rb"%% Needs \\usepackage\S+\s+%% %b" % _SUMMARY,
    rb"subset,(?:scope,measure,mean|measure,a,b),",
    rb"(?:agent,)?task,seed,attempt,submitted,valid,error,score,",
    rb"\s*<!DOCTYPE html>(?s:.{,400})<title>%b</title>" % _TITLE,
)
_END_OF_TABLES = rb"\n%b.*\s*\Z" % _SUMMARY
_SAMPLE_SIZE = 1 << 16  # bytes


def require_replaceable(path: Path, option: str) -> None:
    if not path.exists():
        return
    hint = f"Give {option} another name, or move the file away."
    if not path.is_file():
        raise UsageError(f"{path} is not a plain file.", hint=hint)
    with path.open("rb") as file:
        start = file.read(_SAMPLE_SIZE)
        file.seek(max(0, path.stat().st_size - _SAMPLE_SIZE))
        end = file.read()
    if start and not (_is_plot if option == "--figures" else _is_document)(start, end):
        raise UsageError(
            f"{path} is not an earlier output of `report` or `compare`, and is not overwritten.",
            hint=hint,
        )


def _is_document(start: bytes, end: bytes) -> bool:
    return bool(re.match(b"|".join(_STARTS), start) or re.search(_END_OF_TABLES, end))


def _is_plot(start: bytes, end: bytes) -> bool:
    """Our plots are Matplotlib files without the date that Matplotlib adds by default."""
    if start.startswith(b"%PDF"):
        return b"/Producer (Matplotlib" in end and b"/CreationDate" not in end
    return b'<g id="figure_1">' in start and b"<metadata>" not in start
