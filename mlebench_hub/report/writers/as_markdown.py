"""GitHub's Markdown."""

import re
from collections.abc import Iterable

from mlebench_hub.report.views.document import MAX_PARAGRAPH, MAX_TEXT, Document, Table, one_line

# Markup, maths, and what makes a link of a bare address. No user's text starts a line.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$]|(?<=\w):(?=//)|(?<=www)\.")


def as_markdown(document: Document) -> str:
    blocks = [f"# {escape(document.title)}", escape(document.summary)]
    blocks += [escape(answer.text) for answer in document.answers]
    blocks += [f"> **Warning:** {escape(warning)}" for warning in document.warnings]
    for table in document.filled_tables:
        blocks.append(f"## {escape(table.title)}")
        if table.rows:
            blocks += [escape(table.caption), _table(table)]
        blocks += map(escape, table.notes)
    blocks += [f"**Methods.** {escape(text, MAX_PARAGRAPH)}" for text in document.methods]
    return "\n\n".join(blocks) + "\n"


def escape(text: str, limit: int = MAX_TEXT) -> str:
    return _SPECIAL.sub(r"\\\g<0>", one_line(text, limit))


def _table(table: Table) -> str:
    rule = _row("--:" if name in table.numbers else ":--" for name in table.header)
    header, *rows = (_row(map(escape, row)) for row in (table.header, *table.rows))
    return "\n".join([header, rule, *rows])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
