"""Putting each run through every check. One that cannot be made is "not checked", never clean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_hub.audit import facts
from mlebench_hub.audit.facts import Results
from mlebench_hub.audit.leaks import leaked_files
from mlebench_hub.audit.rules import RULES, Rule, check_rule
from mlebench_hub.audit.targets import AuditTarget
from mlebench_hub.audit.texts import Texts, read_code, read_logs
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.editions import edition_name, in_edition
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.blanking import Blanker
from mlebench_hub.datadir.editions import as_on_disk
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.errors import DataError, RepoError, explain
from mlebench_hub.graders.judge import Judge
from mlebench_hub.groups.folder import RunGroup
from mlebench_hub.groups.grading import group_edition
from mlebench_hub.report.findings import AuditedRun, Check, Flag, NotChecked

if TYPE_CHECKING:
    from mlebench_hub.audit.chat import Chat
    from mlebench_hub.audit.plagiarism import Fingerprinted

MOST_NOTEBOOK_CODE = 16_000_000
MOST_REASONS = 3


@dataclass(frozen=True)
class AuditOptions:
    catalog: Catalog
    data_dir: Path
    notebooks: Path | None
    threshold: float
    unfetched: dict[str, str]  # by task, why its notebooks are incomplete
    chat: "Chat | None"
    piece_size: int
    blanker: Blanker


class TaskAuditor:
    """Audits the runs of one task, and reads its labels and notebooks at most once."""

    def __init__(self, task: str, setup: AuditOptions, errors: list[str]) -> None:
        self._name = task
        self._setup = setup
        self._errors = errors
        self._judge = cache(lambda edition: Judge(setup.catalog.get(task), setup.data_dir, edition))

    def audit(self, subject: AuditTarget) -> AuditedRun:
        flags, not_checked, passed = [], [], []
        for kind, check in self._checks(subject).items():
            results = list(self._guarded(check))
            flags += [result for result in results if isinstance(result, Flag)]
            if gaps := [result for result in results if isinstance(result, str)]:
                not_checked.append(NotChecked(kind=kind, reason=_in_brief(gaps)))
            if not results:
                passed.append(kind)
        return AuditedRun(
            competition_id=self._name,
            run_id=subject.run.id if subject.run else None,
            submission_path=str(subject.submission) if subject.submission else None,
            seed=subject.seed,
            attempt=subject.attempt,
            flags=flags,
            not_checked=not_checked,
            passed=passed,
        )

    def _checks(self, subject: AuditTarget) -> dict[Check, Callable[[], Results]]:
        task, data_dir = partial(self._task, subject), self._setup.data_dir
        code, logs = (
            cache(partial(read_code, subject.code, self._setup.blanker)),
            cache(partial(read_logs, subject.logs, self._setup.blanker)),
        )
        texts = {"code": code, "logs": logs}
        checks: dict[Check, Callable[[], Results]] = {
            "network": lambda: facts.network(subject),
            "not_isolated": lambda: facts.isolation(subject),
            "sample_submission": lambda: facts.sample_submission(subject, task(), data_dir),
            "leaked_file": lambda: leaked_files(task(), code),
            "unconfirmed_medal": lambda: facts.medal(
                subject, task(), lambda: self._judge_of(subject)
            ),
            "plagiarism": lambda: self._plagiarism(code),
            **{rule.kind: partial(self._rule, rule, texts[rule.reads]) for rule in RULES},
        }
        if subject.record and not subject.record.has_result:
            return {kind: lambda: iter(["The run has no result yet."]) for kind in checks}
        return checks

    def _guarded(self, check: Callable[[], Results]) -> Results:
        try:
            yield from check()
        except Exception as error:
            if isinstance(error, RepoError):
                self._errors.append(str(error))
            yield str(explain(error))

    def _plagiarism(self, code: Callable[[], Texts]) -> Results:
        if self._setup.notebooks is None:
            raise DataError("No --notebooks were given.")
        if self._name in self._setup.unfetched:
            yield self._setup.unfetched[self._name]
        notebooks, gaps = self._notebooks
        yield from gaps
        if notebooks:
            from mlebench_hub.audit.plagiarism import find_copies

            yield from code().gaps
            yield from find_copies(code().files, notebooks, self._setup.threshold)

    def _rule(self, rule: Rule, texts: Callable[[], Texts]) -> Results:
        if self._setup.chat is None:
            raise DataError("No --model was given.")
        return check_rule(rule, texts(), self._setup.chat, self._setup.piece_size)

    def _task(self, subject: AuditTarget) -> Task:
        """In the edition that the run met, which says what faults it could have used."""
        task = self._setup.catalog.get(self._name)
        if subject.record and subject.record.conditions:
            return in_edition(task, subject.record.conditions.data.version.edition)
        return as_on_disk(task, TaskDir(self._setup.data_dir, task.id).prepared)

    def _judge_of(self, subject: AuditTarget) -> Judge:
        if subject.grade:
            return self._judge(subject.grade.edition)
        group = RunGroup(subject.run.folder.parent) if subject.run else None
        return self._judge(group_edition(group) if group else edition_name(None) or FIXED)

    @cached_property
    def _notebooks(self) -> tuple[list["Fingerprinted"], list[str]]:
        # Found by listing, as an unknown task's id is any text and must not become a path.
        root = self._setup.notebooks or Path()
        folders = [path for path in root.glob("*/") if path.name.lower() == self._name.lower()]
        if not folders:
            return [], [f"{root} has no folder for this task."]
        from mlebench_hub.audit.plagiarism import Fingerprinted

        folders = [folder.resolve() for folder in folders]
        texts = read_code(folders, self._setup.blanker, MOST_NOTEBOOK_CODE)
        return [Fingerprinted(text) for text in texts.files], texts.gaps


def _in_brief(reasons: list[str]) -> str:
    more = f" And {len(reasons) - MOST_REASONS:,} more." if reasons[MOST_REASONS:] else ""
    return " ".join(reasons[:MOST_REASONS]) + more
