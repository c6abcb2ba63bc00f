"""Code that names a public file which holds answers. The code is not run, so this is a hint."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from functools import partial
from itertools import islice

from mlebench_hub.audit.facts import Results
from mlebench_hub.audit.texts import Text, Texts
from mlebench_hub.catalog import Task
from mlebench_hub.report.findings import Evidence, Flag

MAX_SHOWN_LINES = 5  # of those that name a file, and of those that name a field

_CODE_LINE = re.compile(r"^[ \t]*+[^#\n].*", re.MULTILINE)
# Where a name is put together, as in `f"{image}.json"`, only its suffix is found.
_FILE_NAME = re.compile(r"(?<![\w.-])[\w-]*+\.[\w.-]++")


def leaked_files(task: Task, code: Callable[[], Texts]) -> Results:
    leaks = [quirk for quirk in task.quirks if quirk.kind == "leak"]
    if any(not leak.files for leak in leaks):
        yield "This task's leak lies in its order or its split, and no file's name shows its use."
    for leak in (leak for leak in leaks if leak.files):
        yield from code().skipped
        of_files = _lines(code().files, partial(_names_file, leak.files))
        of_fields = _lines(code().files, partial(_names_field, leak.fields))
        if of_files and (of_fields or not leak.fields):
            message = f"The code names a file that leaks answers. {leak.text}"
            evidence = list(dict.fromkeys(of_files + of_fields))
            yield Flag(kind="leaked_file", message=message, evidence=evidence)


def _lines(files: Sequence[Text], is_wanted: Callable[[str], bool]) -> list[Evidence]:
    found = (
        Evidence(**dict(file.excerpt(*line.span())))
        for file in files
        for line in _CODE_LINE.finditer(file.content)
        if is_wanted(line[0])
    )
    return list(islice(found, MAX_SHOWN_LINES))


def _names_file(patterns: Sequence[str], line: str) -> bool:
    """By its whole name, or by its suffix in a line that mentions the test set."""
    wanted = [pattern.rpartition("/")[2] for pattern in patterns]
    names = _FILE_NAME.findall(line)
    if "test" not in line.lower():
        return not set(wanted).isdisjoint(names)
    return any(
        pattern.endswith(name) if name.startswith(".") else fnmatch(name, pattern)
        for name in names
        for pattern in wanted
    )


def _names_field(fields: Sequence[str], line: str) -> bool:
    return not set(fields).isdisjoint(re.findall(r"\w+", line))
