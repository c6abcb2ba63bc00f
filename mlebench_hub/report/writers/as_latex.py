"""LaTeX tables, to be input by a paper or copied into one."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from mlebench_hub.report.views.document import MAX_PARAGRAPH, MAX_TEXT, Document, Table, one_line

PREAMBLE = r"% Needs \usepackage{booktabs,graphicx,longtable}"
MAX_COLUMN_WIDTH = 80  # in characters; a longer cell wraps

_COMMANDS = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after a row's end, these would be its options
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}
# Beyond ASCII and these accented letters, pdfLaTeX stops unless a paper has set up more fonts.
_NOT_IN_EVERY_FONT = re.compile(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿ]")


def as_latex(document: Document) -> str:
    comments = [document.summary, *(answer.text for answer in document.answers)]
    comments += [f"Warning: {warning}" for warning in document.warnings]
    blocks = ["\n".join([PREAMBLE, *(f"% {escape(comment)}" for comment in comments)])]
    for table in document.filled_tables:
        if not table.rows:
            blocks += (f"% {escape(note)}" for note in table.notes)
        else:
            lines = _long_table(table) if table.is_detail else _floating_table(table)
            blocks.append("\n".join(lines))
    blocks += [
        rf"\paragraph{{Methods.}} {escape(text, MAX_PARAGRAPH)}" for text in document.methods
    ]
    return "\n\n".join(blocks) + "\n"


def escape(text: str, limit: int = MAX_TEXT) -> str:
    commands = "".join(_COMMANDS.get(char, char) for char in one_line(text, limit))
    without_dashes = re.sub("-(?=-)", "-{}", commands)
    return _NOT_IN_EVERY_FONT.sub(lambda match: f"(U+{ord(match[0]):04X})", without_dashes)


def _floating_table(table: Table) -> Iterator[str]:
    columns = "".join("r" if name in table.numbers else "l" for name in table.header)
    yield r"\begin{table}[!htbp]"
    yield r"\centering\setlength{\belowcaptionskip}{4pt}"
    yield _caption(table)
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{{columns}}}"
    yield from [*_head(table), *map(_row, table.rows), r"\bottomrule"]
    yield r"\end{tabular}}"
    yield r"\end{table}"


def _long_table(table: Table) -> Iterator[str]:
    yield r"\begingroup\scriptsize\setlength{\tabcolsep}{2pt}"
    yield rf"\begin{{longtable}}{{{_wrapping_columns(table)}}}"
    yield rf"{_caption(table)} \\"
    yield from [*_head(table), r"\endfirsthead", *_head(table), r"\endhead"]
    yield from (_row(row, start=r"\raggedright ") for row in table.rows)
    yield r"\bottomrule"
    yield r"\end{longtable}"
    yield r"\endgroup"


def _wrapping_columns(table: Table) -> str:
    """Share the line: numbers by their longest cell, and text, which can wrap, by its average."""
    needs = []
    for name, *cells in zip(table.header, *table.rows, strict=True):
        lengths = [len(cell) for cell in cells]
        typical = max(lengths) if name in table.numbers else fmean(lengths)
        needs.append(min(max(typical, *map(len, name.split())), MAX_COLUMN_WIDTH) + 3)
    return "".join(rf"p{{\dimexpr{need / sum(needs):.3f}\linewidth-2\tabcolsep}}" for need in needs)


def _caption(table: Table) -> str:
    text = " ".join(map(escape, [f"{table.title}.", table.caption, *table.notes]))
    return rf"\caption{{{text}}}\label{{tab:mlebench-{table.name}}}"


def _head(table: Table) -> list[str]:
    return [r"\toprule", _row(table.header), r"\midrule"]


def _row(cells: Sequence[str], start: str = "") -> str:
    # In a ragged cell, \\ would only break the line.
    end = r"\tabularnewline" if start else r"\\"
    return f"{' & '.join(start + escape(cell) for cell in cells)} {end}"
