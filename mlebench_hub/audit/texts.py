"""Reading code and logs that an agent wrote: only plain files, and only up to a size limit."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mlebench_hub.common.secrets import Blanker
from mlebench_hub.common.wording import format_size, quote, valid_utf8
from mlebench_hub.errors import DataError
from mlebench_hub.groups.agent_files import open_agent_file
from mlebench_hub.report.findings import Excerpt

NOTEBOOK_SUFFIXES = (".ipynb", ".irnb", ".ijlnb")
CODE_SUFFIXES = (".py", ".r", ".rmd", ".jl", ".sh", *NOTEBOOK_SUFFIXES)
MAX_ENTRIES = 10_000
MAX_CODE, MAX_LOGS, MAX_NOTEBOOK = 4_000_000, 64_000_000, 32_000_000  # bytes
READ_FACTOR = 16  # bytes read per byte kept; notebooks are mostly pictures, which are dropped
MAX_EXCERPT = 1500  # characters


@dataclass(frozen=True)
class Text:
    name: str
    content: str

    def excerpt(self, start: int, end: int) -> Excerpt:
        """The lines that hold `content[start:end]`, as far as there is room."""
        room = max(MAX_EXCERPT - (end - start), 0) // 2
        head = self.content[max(start - room, 0) : start].rpartition("\n")[2]
        tail = self.content[end : end + room].partition("\n")[0]
        text = head + self.content[start : min(end, start + MAX_EXCERPT)] + tail
        return Excerpt(file=self.name, line=self.content.count("\n", 0, start) + 1, text=text)


@dataclass
class Texts:
    """The files that were read, and a sentence on each that was not."""

    files: list[Text] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


class _Cell(BaseModel):
    cell_type: str
    source: str | list[str] = ""


class _Notebook(BaseModel):
    cells: list[_Cell]


def read_texts(
    roots: Sequence[Path], blanker: Blanker, what: str, limit: int, more: Sequence[Text] = ()
) -> Texts:
    """Read folders or files. Code is the scripts and the notebooks' code cells; logs are all."""
    suffixes = CODE_SUFFIXES if what == "code" else ("",)
    texts = Texts(list(more))
    read_budget = READ_FACTOR * limit
    for root in filter(os.path.lexists, roots):
        for path in _files(root, suffixes, texts.skipped):
            name = blanker.message(valid_utf8(path.relative_to(root.parent)))
            is_notebook = what == "code" and path.suffix.lower() in NOTEBOOK_SUFFIXES
            try:
                content = _content(path, min(MAX_NOTEBOOK if is_notebook else limit, read_budget))
                read_budget -= len(content)
                text = _code_cells(_decoded(content)) if is_notebook else _decoded(content)
                if len(text) > limit:
                    raise DataError("its code is beyond the limit")
            except (DataError, OSError) as error:
                reason = getattr(error, "strerror", None) or error
                texts.skipped.append(f"{quote(name)} was not read: {valid_utf8(reason)}.")
                continue
            limit -= len(text)
            if text.strip():
                texts.files.append(Text(name, blanker.message(text)))
    if not texts.files and not texts.skipped:
        where = f"found in {valid_utf8(roots[0])}" if roots else f"given as {what}_path"
        texts.skipped.append(f"No {what} {where}.")
    return texts


def _content(path: Path, limit: int) -> bytes:
    with open_agent_file(path.parent, path.name) as stream:
        if (size := os.fstat(stream.fileno()).st_size) > limit:
            raise DataError(f"its {format_size(size)} are beyond the limit")
        return stream.read(size)


def _files(root: Path, suffixes: tuple[str, ...], skipped: list[str]) -> Iterator[Path]:
    """The wanted files and every link, the shallowest first."""
    if root.is_symlink() or not root.is_dir():
        yield root
        return
    folders, room = [root], MAX_ENTRIES
    for folder in folders:
        try:
            with os.scandir(folder) as scan:
                entries = sorted(islice(scan, room + 1), key=lambda entry: entry.name)
        except OSError as error:
            skipped.append(f"{quote(valid_utf8(folder.name))} was not read: {error.strerror}.")
            continue
        for entry in entries[:room]:
            if entry.is_dir(follow_symlinks=False):
                folders.append(Path(entry))
            elif entry.is_symlink() or entry.name.lower().endswith(suffixes):
                yield Path(entry)
        if (room := room - len(entries)) < 0:
            skipped.append(f"Only the first {MAX_ENTRIES:,} files and folders were looked at.")
            return


def _decoded(content: bytes) -> str:
    if b"\0" in content[:1024]:
        raise DataError("it is not UTF-8 text")
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def _code_cells(text: str) -> str:
    try:
        cells = _Notebook.model_validate_json(text).cells
    except ValidationError:
        raise DataError("it is not a Jupyter notebook of format 4") from None
    return "\n".join("".join(cell.source) for cell in cells if cell.cell_type == "code")
