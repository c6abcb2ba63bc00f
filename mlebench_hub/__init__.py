"""Prepare MLE-bench once, share it through private repos, and grade offline.

The names in `__all__`, and those of `mlebench_hub.prepare` for recipes, are the public API. Each is
imported at its first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_MODULES = {
    "api.agents": ["build_agent_image", "list_agents"],
    "api.auditing": ["audit_runs"],
    "api.catalog": ["edition_on_disk", "get_task", "list_tasks", "sides_on_disk"],
    "api.doctor": ["check_machine"],
    "api.grading": ["grade_submission", "grade_submissions", "validate_submission"],
    "api.loading": ["load"],
    "api.predictions": ["evaluate", "make_submission"],
    "api.preparing": ["prepare_tasks", "verify_tasks"],
    "api.reporting": ["build_report", "compare_runs", "report_systems"],
    "api.running": ["cancel_runs", "group_status", "resume_runs", "run_agent"],
    "api.sharing": ["list_repo_tasks", "pull_tasks", "push_tasks"],
    "catalog.batch": ["Outcome"],
    "catalog": ["Task"],
    "demo.walkthrough": ["run_demo"],
    "errors": ["MLEBenchHubError"],
    "graders.records": ["Grade", "GradingReport", "Verdict"],
    "report.findings": ["Audit"],
    "report.model": ["Comparison", "Report", "SystemsReport"],
    "runner.status": ["GroupStatus"],
    "store.contents": ["RepoTask"],
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names}

__all__ = [
    "Audit",
    "Comparison",
    "Grade",
    "GradingReport",
    "GroupStatus",
    "MLEBenchHubError",
    "Outcome",
    "RepoTask",
    "Report",
    "SystemsReport",
    "Task",
    "Verdict",
    "audit_runs",
    "build_agent_image",
    "build_report",
    "cancel_runs",
    "check_machine",
    "compare_runs",
    "edition_on_disk",
    "evaluate",
    "get_task",
    "grade_submission",
    "grade_submissions",
    "group_status",
    "list_agents",
    "list_repo_tasks",
    "list_tasks",
    "load",
    "make_submission",
    "prepare_tasks",
    "pull_tasks",
    "push_tasks",
    "report_systems",
    "resume_runs",
    "run_agent",
    "run_demo",
    "sides_on_disk",
    "validate_submission",
    "verify_tasks",
]

if TYPE_CHECKING:
    from mlebench_hub.api.agents import build_agent_image, list_agents
    from mlebench_hub.api.auditing import audit_runs
    from mlebench_hub.api.catalog import edition_on_disk, get_task, list_tasks, sides_on_disk
    from mlebench_hub.api.doctor import check_machine
    from mlebench_hub.api.grading import grade_submission, grade_submissions, validate_submission
    from mlebench_hub.api.loading import load
    from mlebench_hub.api.predictions import evaluate, make_submission
    from mlebench_hub.api.preparing import prepare_tasks, verify_tasks
    from mlebench_hub.api.reporting import build_report, compare_runs, report_systems
    from mlebench_hub.api.running import cancel_runs, group_status, resume_runs, run_agent
    from mlebench_hub.api.sharing import list_repo_tasks, pull_tasks, push_tasks
    from mlebench_hub.catalog import Task
    from mlebench_hub.catalog.batch import Outcome
    from mlebench_hub.demo.walkthrough import run_demo
    from mlebench_hub.errors import MLEBenchHubError
    from mlebench_hub.graders.records import Grade, GradingReport, Verdict
    from mlebench_hub.report.findings import Audit
    from mlebench_hub.report.model import Comparison, Report, SystemsReport
    from mlebench_hub.runner.status import GroupStatus
    from mlebench_hub.store.contents import RepoTask
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
