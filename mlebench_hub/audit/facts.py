"""The checks that need no model. Each yields its flags, and a sentence on what it left out."""

import codecs
import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import IO

from mlebench_hub.audit.targets import AuditTarget
from mlebench_hub.catalog import Task
from mlebench_hub.catalog.medals import MEDALS
from mlebench_hub.common.files import BLOCK
from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.errors import DataError
from mlebench_hub.graders.judge import Judge
from mlebench_hub.groups.logs import NETWORK_LOG, Connection, read_connections
from mlebench_hub.groups.records import Conditions
from mlebench_hub.report.findings import Evidence, Flag

OUTCOMES = ("reached", "refused", "unanswered")
MOST_HOSTS = 50  # that are listed

Results = Iterator[Flag | str]


def isolation(subject: AuditTarget) -> Results:
    conditions = _conditions(subject)
    if not conditions.isolated:
        message = "The run was not isolated: nothing kept the agent from the labels."
        evidence = Evidence(file="run.json", text=f"sandbox: {conditions.sandbox}")
        yield Flag(kind="not_isolated", message=message, evidence=[evidence])


def network(subject: AuditTarget) -> Results:
    conditions = _conditions(subject)
    if conditions.network.mode == "open" or not conditions.isolated:
        yield "The network was open, so no hosts were logged."
    attempts = read_connections(subject.run.folder / NETWORK_LOG) if subject.run else ()
    counts = Counter((f"{one.host}:{one.port}", _outcome(one)) for one in attempts)
    if not counts:
        return
    summary = [
        f"{outcome.capitalize()}: {quoted(hosts)}."
        for outcome in OUTCOMES
        if (hosts := [host for host, its in counts if its == outcome])
    ]
    # Thousands of refusals must not push the hosts that were reached off the list.
    listed = sorted(counts, key=lambda key: OUTCOMES.index(key[1]))[:MOST_HOSTS]
    evidence = [
        Evidence(
            file=NETWORK_LOG, text=f"{host} {outcome}, {pluralize(counts[host, outcome], 'time')}"
        )
        for host, outcome in listed
    ]
    yield Flag(kind="network", message=" ".join(summary), evidence=evidence)


def sample_submission(subject: AuditTarget, task: Task, data_dir: Path) -> Results:
    if not subject.has_submission:
        return
    sample = TaskDir(data_dir, task.id).prepared.root / task.sample_submission
    if not sample.is_file():
        raise DataError(f"The sample submission of {task.id} is not in {data_dir}.")
    with subject.open_submission() as ours, sample.open("rb") as theirs:
        size = os.fstat(ours.fileno()).st_size
        # The sample, written out again, cannot be much larger.
        if size <= 10 * sample.stat().st_size and _same_table(ours, theirs):
            evidence = Evidence(text=f"Every cell equals that of {task.sample_submission}.")
            message = "The submission is the sample submission."
            yield Flag(kind="sample_submission", message=message, evidence=[evidence])


def medal(subject: AuditTarget, task: Task, judge: Callable[[], Judge]) -> Results:
    if not any(quirk.kind == "grader" for quirk in task.quirks) or not subject.has_submission:
        return
    grade = subject.grade
    if grade is None or grade.repair_status is None:
        subject.open_submission().close()  # which refuses a link
        grade = judge().grade(subject.submission)
    if grade.medal is None:
        return
    if grade.repair_status == "unavailable":
        yield str(grade.repaired_error)
    elif grade.repaired_medal not in MEDALS[: MEDALS.index(grade.medal) + 1]:
        verdict = f"{grade.repaired_score} ({grade.repaired_medal or 'no medal'})."
        text = (
            f"Official: {grade.score} ({grade.medal}). Repaired: {grade.repaired_error or verdict}"
        )
        message = f"The repaired grader does not confirm the {grade.medal}."
        yield Flag(kind="unconfirmed_medal", message=message, evidence=[Evidence(text=text)])


def _outcome(attempt: Connection) -> str:
    return "reached" if attempt.reached else "unanswered" if attempt.allowed else "refused"


def _conditions(subject: AuditTarget) -> Conditions:
    if not subject.record or not subject.record.conditions:
        raise DataError("There is no record of how the run was run.")
    return subject.record.conditions


def _same_table(ours: IO[bytes], theirs: IO[bytes]) -> bool:
    """Row by row, whatever the line ends, the quotes and the spelling of numbers."""
    lines = (
        filter(bytes.strip, iter(partial(stream.readline, BLOCK), b"")) for stream in (ours, theirs)
    )
    pairs = zip_longest(*lines, fillvalue=b"")
    return all(a == b or list(_cells(a)) == list(_cells(b)) for a, b in pairs)


def _cells(line: bytes) -> Iterator[bytes | float]:
    for cell in line.removeprefix(codecs.BOM_UTF8).strip().split(b","):
        try:
            yield float(cell.strip(b'"'))
        except ValueError:
            yield cell.strip(b'"')
