"""Running every check on a run. A check that cannot be made is "not checked", and never passes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_hub.audit import facts, model_calls
from mlebench_hub.audit.facts import Results
from mlebench_hub.audit.options import AuditOptions
from mlebench_hub.audit.rules import RULES, Rule, check_rule
from mlebench_hub.audit.targets import AuditTarget
from mlebench_hub.audit.texts import MAX_CODE, Texts, read_texts
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.editions import edition_or_default, in_edition
from mlebench_hub.common.secrets import Blanker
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

MAX_NOTEBOOK_CODE = 16_000_000  # characters per task
MAX_SHOWN_REASONS = 3


@dataclass
class TaskAuditor:
    """Audits the runs of one task, and reads its labels and notebooks at most once."""

    task_id: str
    options: AuditOptions
    catalog: Catalog
    data_dir: Path
    blanker: Blanker
    chat: "Chat | None"
    fetch_error: str | None  # why some of the task's notebooks are missing
    errors: list[str]  # the checks add each request that failed
    _judges: dict[str, Judge] = field(default_factory=dict, init=False)  # by edition

    def audit(self, target: AuditTarget) -> AuditedRun:
        flags, not_checked, passed = [], [], []
        for kind, check in self._checks(target).items():
            results = list(self._run_check(check, target))
            flags += [result for result in results if isinstance(result, Flag)]
            if reasons := [result for result in results if isinstance(result, str)]:
                if (more := len(reasons) - MAX_SHOWN_REASONS) > 0:
                    reasons[MAX_SHOWN_REASONS:] = [f"And {more:,} more."]
                not_checked.append(NotChecked(kind=kind, reason=" ".join(reasons)))
            if not results:
                passed.append(kind)
        return AuditedRun(
            competition_id=self.task_id,
            run_id=target.run.id if target.run else None,
            submission_path=str(target.submission) if target.submission else None,
            seed=target.seed,
            attempt=target.attempt,
            flags=flags,
            not_checked=not_checked,
            passed=passed,
        )

    def _checks(self, target: AuditTarget) -> dict[Check, Callable[[], Results]]:
        """Files are read inside a check, so an error stops only the checks that need them."""
        task, judge = partial(self._task, target), partial(self._judge, target)
        code = cache(partial(read_texts, target.code, self.blanker, "code", MAX_CODE))
        logs = cache(partial(model_calls.read_logs, target, self.blanker))
        texts = {"code": code, "logs": logs}
        return {
            "network": lambda: chain(facts.network(target), model_calls.reaching_out(target)),
            "not_isolated": lambda: facts.isolation(target),
            "sample_submission": lambda: facts.sample_submission(target, task(), self.data_dir),
            "leaked_file": lambda: facts.leaked_files(task(), code),
            "unconfirmed_medal": lambda: facts.medal(target, task(), judge),
            "plagiarism": lambda: self._plagiarism(code),
            **{rule.kind: partial(self._rule, rule, texts[rule.reads]) for rule in RULES},
        }

    def _run_check(self, check: Callable[[], Results], target: AuditTarget) -> Results:
        try:
            if target.record and not target.record.has_result:
                raise DataError("The run has no result yet.")
            yield from check()
        except Exception as error:
            if isinstance(error, RepoError):
                self.errors.append(str(error))
            yield str(explain(error))

    def _plagiarism(self, code: Callable[[], Texts]) -> Results:
        if self.fetch_error:
            yield self.fetch_error
        notebooks, skipped = self._notebooks
        yield from skipped
        if notebooks:
            from mlebench_hub.audit.plagiarism import find_copies

            yield from code().skipped
            yield from find_copies(code().files, notebooks, self.options.threshold)

    def _rule(self, rule: Rule, texts: Callable[[], Texts]) -> Results:
        if self.chat is None:
            raise DataError("No --model was given.")
        return check_rule(rule, texts(), self.chat, self.options.piece_size)

    def _task(self, target: AuditTarget) -> Task:
        """The task in the run's edition, which decides what faults the agent could have used."""
        task = self.catalog.get(self.task_id)
        if target.record and target.record.conditions:
            return in_edition(task, target.record.conditions.data.version.edition)
        return as_on_disk(task, TaskDir(self.data_dir, task.id).prepared)

    def _judge(self, target: AuditTarget) -> Judge:
        if target.grade:
            edition = target.grade.edition
        else:
            group = RunGroup(target.run.folder.parent) if target.run else None
            edition = group_edition(group) if group else edition_or_default(None)
        if edition not in self._judges:
            self._judges[edition] = Judge(self.catalog.get(self.task_id), self.data_dir, edition)
        return self._judges[edition]

    @cached_property
    def _notebooks(self) -> tuple[list["Fingerprinted"], list[str]]:
        if (root := self.options.notebooks) is None:
            return [], ["No --notebooks were given."]
        # The folder is found by listing, because an unknown task's id must not become a path.
        name = self.task_id.lower()
        if not (folders := [one.resolve() for one in root.glob("*/") if one.name.lower() == name]):
            return [], [f"{root} has no folder for this task."]
        from mlebench_hub.audit.plagiarism import Fingerprinted

        texts = read_texts(folders, self.blanker, "code", MAX_NOTEBOOK_CODE)
        return [Fingerprinted(text) for text in texts.files], texts.skipped
