"""Finding each row's files in the raw data, and naming their copies so that they say nothing."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain
from urllib.parse import quote as as_file_name

from mlebench_hub.catalog.config import COLUMN_IN_PATH
from mlebench_hub.common.wording import pluralize, quote, quoted
from mlebench_hub.formats.suffixes import DICOM, NIFTI, PICTURES, suffix_of
from mlebench_hub.prepare.from_table.rows import Rows, loose_form, natural_order
from mlebench_hub.prepare.source import File, Source

_HIDDEN = re.compile(r"(^|/)(\.|__MACOSX/|Thumbs\.db$|desktop\.ini$|DICOMDIR$)")


class FileFinder:
    """A row's path is a file, a folder of files, or a pattern with `*`."""

    def __init__(self, raw: Source, rows: Rows, template: str, never: Collection[str]) -> None:
        self._raw, self._rows, self._never = raw, rows, never
        self.left_out: list[str] = []
        self._template = template if raw.glob("raw/**/*") else template.removeprefix("raw/")
        pieces = COLUMN_IN_PATH.split(self._template)
        self._literals, self._columns = pieces[::2], pieces[1::2]

    def find_all(self) -> list[list[File]]:
        for name in self._columns:
            self._rows.require_filled(name)
        cells = zip(*(self._rows[name] for name in self._columns), strict=True)
        paths = [self._fill(row) for row in cells]
        named = set(paths)
        found = [
            [one for one in self._find(path, named) if one not in self._never] for path in paths
        ]
        if missing := [row for row, files in enumerate(found) if not files]:
            raise self._missing([paths[row] for row in missing], self._rows.ids[missing[0]])
        return [list(map(self._raw.file, files)) for files in found]

    def _fill(self, cells: Sequence[str]) -> str:
        path = "".join(chain(*zip(self._literals, [*cells, ""], strict=True)))
        return path.replace("\\", "/").removeprefix("./").rstrip("/")

    def _find(self, path: str, named: set[str]) -> list[str]:
        if path in self._raw:
            return [path]
        if "*" in self._template:
            return self._by_pattern.get(path, [])
        if in_folder := self._raw.glob(f"{path}/**/*"):
            paths = [file.path for file in in_folder if not _HIDDEN.search(file.path, len(path))]
            return self._without_extras([one for one in paths if one not in self._never])
        alike = self._by_loose_form.get(loose_form(path), [])
        return alike if len(alike) == 1 and alike[0] not in named else []

    def _without_extras(self, paths: list[str]) -> list[str]:
        """A report or a preview beside the scans may show the label, and would not decode."""
        suffixes = [suffix_of(path) or _unwritten_suffix(self._raw.file(path)) for path in paths]
        kind = next((one for one in (DICOM, NIFTI, PICTURES) if set(one) & set(suffixes)), suffixes)
        kept = [path for path, suffix in zip(paths, suffixes, strict=True) if suffix in kind]
        if kind == DICOM and len(series := sorted(set(map(os.path.dirname, kept)))) > 1:
            problem = f"has a row with several DICOM series: {quoted(series)}"
            hint = 'They would decode as one volume. Name one, as in files = "scans/{id}/T1".'
            raise self._rows.error(problem, hint)
        self.left_out += sorted(set(paths).difference(kept))
        return kept

    @cached_property
    def _by_pattern(self) -> dict[str, list[str]]:
        """One pass over the raw files, however many rows there are."""
        literals = (re.escape(one).replace(r"\*", "[^/]*") for one in self._literals)
        values = (sorted(set(self._rows[name]), key=len)[-1] for name in self._columns)
        fields = ("(.+)" if "/" in longest else "([^/]+)" for longest in values)
        pattern = re.compile("".join(chain(*zip(literals, [*fields, ""], strict=True))))
        found = defaultdict(list)
        for path in self._raw.storage.paths:
            if (match := pattern.fullmatch(path)) and not _HIDDEN.search(path):
                found[self._fill(match.groups())].append(path)
        return found

    @cached_property
    def _by_loose_form(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._raw.storage.paths:
            found[loose_form(path)].append(path)
        return found

    def _missing(self, paths: list[str], first_id: str) -> Exception:
        hint = "Add them, remove those rows, or correct the path in task.toml."
        stem = loose_form(os.path.splitext(os.path.basename(paths[0]))[0])
        alike = (
            one for one in self._by_loose_form if f"/{stem}." in f"/{one}" or f"/{stem}/" in one
        )
        others = (self._by_loose_form[one][0] for one in alike)
        if other := next((one for one in others if one not in self._never), None):
            hint = f"There is {quote(other)}. {hint}"
        problem = (
            f"names files that are missing from the raw data, for {pluralize(len(paths), 'row')} "
            f"such as {quote(first_id)}: {quoted(paths)}"
        )
        return self._rows.error(problem, hint)


def _unwritten_suffix(file: File) -> str:
    """Scanners save DICOM files without one."""
    with file.open() as stream:
        return ".dcm" if stream.read(132)[128:] == b"DICM" else ""


def column_for(files: Sequence[Sequence[File]], taken: Collection[str]) -> str:
    suffix = suffix_of(files[0][0].name) or _unwritten_suffix(files[0][0])
    name = "image" if suffix in (*PICTURES, *DICOM, *NIFTI) else "file"
    while name in taken:
        name += "_path"
    return name


def new_paths(
    template: str, ids: Sequence[str], files: Sequence[Sequence[File]], leaks: Callable[..., bool]
) -> tuple[list[str], dict[str, File]]:
    """Each row's path in `public/`, named after its id, and the files to copy by their paths."""
    first, _, rest = template.removeprefix("raw/").partition("/")
    is_plain = rest and re.fullmatch(r"[\w -]+", first) and first != "masks"
    folder, is_one_each = first if is_plain else "files", all(len(own) == 1 for own in files)
    is_numbered = not is_one_each and any(map(leaks, _summaries_of_names(files)))
    default = _unwritten_suffix(files[0][0])
    by_source: dict[str, str] = {}  # rows may share their files
    copies: dict[str, File] = {}
    for key, own in zip(ids, files, strict=True):
        if own[0].path in by_source:
            continue
        if is_one_each:
            path = path_for(folder, key, suffix_of(own[0].name) or default)
            copies[path] = own[0]
        else:
            path = path_for(folder, key, "")
            copies |= {f"{path}/{name}": file for name, file in _names(own, is_numbered, default)}
        by_source[own[0].path] = path
    return [by_source[own[0].path] for own in files], copies


def path_for(folder: str, key: str, suffix: str) -> str:
    """An id that is a file's name keeps its suffix."""
    name = key if re.fullmatch(r"\w[\w .+=,()-]*", key) else as_file_name(key, safe="")
    return f"{folder}/{name}{'' if name.lower().endswith(suffix) else suffix}"


def _flat_names(files: Sequence[File]) -> list[str]:
    shared = os.path.commonpath([os.path.dirname(file.path) for file in files])
    return [file.path.removeprefix(f"{shared}/").replace("/", "_") for file in files]


def _summaries_of_names(files: Sequence[Sequence[File]]) -> Iterator[list[str]]:
    """Each row's first name, and then all the words in its names."""
    names = list(map(_flat_names, files))
    yield [own[0] for own in names]
    yield [" ".join(sorted(set(re.findall(r"[^\W\d_]+", " ".join(own))))) for own in names]


def _names(files: Sequence[File], is_numbered: bool, default: str) -> Iterator[tuple[str, File]]:
    names = _flat_names(files)
    for number, place in enumerate(natural_order(names), start=1):
        suffix = suffix_of(names[place])
        name = f"{number:04}{suffix}" if is_numbered else names[place]
        yield name + ("" if suffix else default), files[place]
