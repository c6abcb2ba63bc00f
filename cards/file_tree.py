"""Summing up any number of files in a few lines, such as `train/*/*.dcm`, in one pass."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from mlebench_hub.datadir.contents import FileGroup

ANY = "*"
OTHERS = "(other files)"
MAX_LINES = 40
MAX_DEPTH = 6
# A folder's entries are named only if there are at most so many: at the top, and further down.
MAX_NAMES_AT_TOP, MAX_NAMES_BELOW = 20, 5
MAX_SUFFIXES = 12

_SUFFIX = re.compile(r"(?:\.[a-zA-Z]{1,5}(?=\.(?:gz|zip|7z)$))?\.(?=\d*[a-zA-Z])\w{1,8}$")


@dataclass(slots=True)
class _Files:
    """Those of one folder that share a suffix."""

    count: int = 0
    size: int = 0
    sizes: dict[str, int] = field(default_factory=dict)  # of the first few, by name


@dataclass(slots=True)
class _Folder:
    """Names are dropped as soon as there are too many, so it never grows large."""

    max_names: int
    folders: dict[str, "_Folder"] = field(default_factory=dict)
    files: dict[str, _Files] = field(default_factory=dict)  # by pattern, such as `*.png`

    def subfolder(self, name: str) -> "_Folder":
        if name not in self.folders and ANY not in self.folders:
            if len(self.folders) < self.max_names:
                # Within the test set, a name could be a label.
                is_test = name.lower().startswith("test")
                self.folders[name] = _Folder(0 if is_test else MAX_NAMES_BELOW)
            else:
                merged = _Folder(0)
                for folder in self.folders.values():
                    merged.include(folder)
                self.folders = {ANY: merged}
        return self.folders.get(name) or self.folders[ANY]

    def add(self, name: str, count: int, size: int) -> None:
        suffix = _SUFFIX.search(name, max(len(name) - 12, 0))
        pattern = ANY + suffix[0] if suffix else ANY
        if pattern not in self.files:
            pattern = pattern if len(self.files) < MAX_SUFFIXES else ANY
            self.files.setdefault(pattern, _Files())
        files = self.files[pattern]
        files.count += count
        files.size += size
        if files.count <= self.max_names:
            files.sizes[name] = size

    def include(self, other: "_Folder") -> None:
        for pattern, files in other.files.items():
            self.add(pattern, files.count, files.size)
        for name, folder in other.folders.items():
            self.subfolder(name).include(folder)

    def groups(self, prefix: str = "") -> Iterator[FileGroup]:
        for pattern, files in self.files.items():
            if files.count > self.max_names:
                yield FileGroup(path=prefix + pattern, files=files.count, size=files.size)
            else:
                for name, size in files.sizes.items():
                    yield FileGroup(path=prefix + name, files=1, size=size)
        for name, folder in self.folders.items():
            yield from folder.groups(f"{prefix}{name}/")


def summarize_files(files: Iterable[tuple[str, int]], named: Container[str]) -> list[FileGroup]:
    """Group paths with their sizes. Each file counts once, and those in `named` stand alone."""
    top = folder = _Folder(MAX_NAMES_AT_TOP)
    groups, last_parent = [], ""
    for path, size in files:
        if path in named:
            groups.append(FileGroup(path=path, files=1, size=size))
            continue
        parent, _, name = path.rpartition("/")
        if parent != last_parent:
            folder, last_parent = _descend(top, parent), parent
        folder.add(name, 1, size)
    groups += top.groups()
    groups.sort(key=lambda group: (group.path not in named, "/" in group.path, -group.files))
    shown, rest = sorted(groups[:MAX_LINES], key=lambda group: group.path), groups[MAX_LINES:]
    count, size = sum(one.files for one in rest), sum(one.size for one in rest)
    return [*shown, FileGroup(path=OTHERS, files=count, size=size)] if rest else shown


def _descend(folder: _Folder, path: str) -> _Folder:
    for name in path.split("/", MAX_DEPTH)[:MAX_DEPTH] if path else ():
        folder = folder.subfolder(name)
    return folder
