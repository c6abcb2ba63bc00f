"""The checks that need no language model."""

import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, cast

from mlebench_hub.audit.targets import AuditTarget
from mlebench_hub.audit.texts import Text, Texts
from mlebench_hub.catalog import Task
from mlebench_hub.catalog.medals import MEDALS
from mlebench_hub.common.files import BLOCK
from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.datadir.layout import Side, TaskDir
from mlebench_hub.errors import DataError
from mlebench_hub.graders.grader import OTHER_SEPARATORS
from mlebench_hub.graders.judge import Judge
from mlebench_hub.graders.tidying import MAX_HEADER_LINE
from mlebench_hub.groups.logs import NETWORK_LOG, Connection, read_connections
from mlebench_hub.groups.records import Conditions
from mlebench_hub.report.findings import Evidence, Flag
from mlebench_hub.runner.services.hosts import Address, parse_address
from mlebench_hub.store.packed_files import files_of

OUTCOMES = ("reached", "refused", "unanswered")
MAX_SHOWN_HOSTS = 50
MAX_SHOWN_LINES = 5  # of those that name a file, and of those that name a field
SEPARATORS, PADDING = "," + "".join(OTHER_SEPARATORS), ' "\n'

_CODE_LINE = re.compile(r"^[ \t]*+[^#\n].*", re.MULTILINE)
# Where a name is put together, as in `f"{image}.json"`, only its suffix is found.
_FILE_NAME = re.compile(r"(?<![\w.-])[\w-]*+\.[\w.-]++")

Results = Iterator[Flag | str]  # a check's flags, and a sentence on each thing that it skipped


def isolation(target: AuditTarget) -> Results:
    conditions = _conditions(target)
    if not conditions.isolated:
        message = "The run was not isolated: nothing kept the agent from the labels."
        evidence = Evidence(file="run.json", text=f"sandbox: {conditions.sandbox}")
        yield Flag(kind="not_isolated", message=message, evidence=[evidence])


def network(target: AuditTarget) -> Results:
    conditions = _conditions(target)
    if conditions.network.mode == "open" or not conditions.isolated:
        yield "The network was open, so no hosts were logged."
    connections = read_connections(target.run.folder / NETWORK_LOG) if target.run else ()
    named = list(filter(None, map(parse_address, conditions.network.allowed_hosts)))
    counts = Counter(
        (f"{one.host}:{one.port}", _outcome(one))
        for one in connections
        if not (one.allowed and any(host.covers(Address(one.host, one.port)) for host in named))
    )
    if not counts:
        return
    summary = [
        f"{outcome.capitalize()}: {quoted(hosts)}."
        for outcome in OUTCOMES
        if (hosts := [host for host, end in counts if end == outcome])
    ]
    # Thousands of refusals must not push the hosts that were reached off the list.
    listed = sorted(counts, key=lambda key: OUTCOMES.index(key[1]))[:MAX_SHOWN_HOSTS]
    lines = (f"{host} {end}, {pluralize(counts[host, end], 'time')}" for host, end in listed)
    evidence = [Evidence(file=NETWORK_LOG, text=line) for line in lines]
    yield Flag(kind="network", message=" ".join(summary), evidence=evidence)


def sample_submission(target: AuditTarget, task: Task, data_dir: Path) -> Results:
    if not target.has_submission:
        return
    side, _, name = task.sample_submission.partition("/")
    files = files_of(TaskDir(data_dir, task.id).prepared, task.id, cast(Side, side))
    if not (sample := files.get(name) if files else None):
        raise DataError(f"The sample submission of {task.id} is not in {data_dir}.")
    with target.open_submission() as ours, sample.open() as theirs:
        size = os.fstat(ours.fileno()).st_size
        # A sample that was saved again cannot be much larger than the original.
        if size <= 10 * sample.size and _same_table(_lines(ours), _lines(theirs)):
            evidence = Evidence(text=f"Every cell equals that of {task.sample_submission}.")
            message = "The submission is the sample submission."
            yield Flag(kind="sample_submission", message=message, evidence=[evidence])


def leaked_files(task: Task, code: Callable[[], Texts]) -> Results:
    """Code that names a public file with answers. The code is not run, so this is only a hint."""
    leaks = [quirk for quirk in task.quirks if quirk.kind == "leak"]
    if any(not leak.files for leak in leaks):
        yield "This task's leak lies in its order or its split, and no file's name shows its use."
    for leak in (leak for leak in leaks if leak.files):
        yield from code().skipped
        of_files = _code_lines(code().files, partial(_names_file, leak.files))
        of_fields = _code_lines(code().files, partial(_names_field, leak.fields))
        if of_files and (of_fields or not leak.fields):
            message = f"The code names a file that leaks answers. {leak.text}"
            evidence = list(dict.fromkeys(of_files + of_fields))
            yield Flag(kind="leaked_file", message=message, evidence=evidence)


def medal(target: AuditTarget, task: Task, judge: Callable[[], Judge]) -> Results:
    if not any(quirk.kind == "grader" for quirk in task.quirks) or not target.has_submission:
        return
    grade = target.grade
    if grade is None or grade.repair_status is None:
        target.open_submission().close()  # this raises if it is a link
        grade = judge().grade(target.submission)
    if grade.medal is None:
        return
    if grade.repair_status == "unavailable":
        yield str(grade.repaired_error)
    elif grade.repaired_medal not in MEDALS[: MEDALS.index(grade.medal) + 1]:
        score = f"{grade.repaired_score} ({grade.repaired_medal or 'no medal'})."
        text = f"Official: {grade.score} ({grade.medal}). Repaired: {grade.repaired_error or score}"
        message = f"The repaired grader does not confirm the {grade.medal}."
        yield Flag(kind="unconfirmed_medal", message=message, evidence=[Evidence(text=text)])


def _outcome(connection: Connection) -> str:
    return "reached" if connection.reached else "unanswered" if connection.allowed else "refused"


def _conditions(target: AuditTarget) -> Conditions:
    if not target.record or not target.record.conditions:
        raise DataError("There is no record of how the run was run.")
    return target.record.conditions


def _same_table(submitted: Iterator[str], sample: Iterator[str]) -> bool:
    """Ignores what grading ignores: a title, the header's case, quotes, separators and spacing."""
    header = _cells(next(sample, "").lower())
    if not any(_cells(line.lower()) == header for line in islice(submitted, MAX_HEADER_LINE)):
        return False
    pairs = zip_longest(submitted, sample, fillvalue="")
    return all(a == b or _cells(a) == _cells(b) for a, b in pairs)


def _lines(file: IO[bytes]) -> Iterator[str]:
    """The lines that have a cell which is not empty. A very long one comes in parts."""
    with io.TextIOWrapper(file, "utf-8-sig", "surrogateescape") as text:
        lines = iter(partial(text.readline, BLOCK), "")
        yield from (line for line in lines if line.strip(SEPARATORS + PADDING))


def _cells(line: str) -> list[str]:
    """Quoted cells are split too, because a cell needs its quotes only with some separators."""
    cells = [cell.strip(PADDING) for cell in re.split(f"[{SEPARATORS}]", line)]
    for index, cell in enumerate(cells):
        with suppress(ValueError):
            cells[index] = str(float(cell) + 0)  # one spelling for each number, and for zero
    return cells


def _code_lines(files: Sequence[Text], is_wanted: Callable[[str], bool]) -> list[Evidence]:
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
