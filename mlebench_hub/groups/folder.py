"""A run group on disk: the reference's layout, with our records beside its folders."""

import json
import os
import re
import shlex
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlebench_hub.common.files import read_user_text, write_atomically
from mlebench_hub.common.locks import exclusive
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import DataError, UsageError
from mlebench_hub.groups.plan import Plan
from mlebench_hub.groups.records import RunRecord
from mlebench_hub.settings import PathLike

METADATA, PLAN, RECORD = "metadata.json", "group.json", "run.json"
RUN_DIR = "runs"
RUN_PAGE = "run.html"
SUBMISSION = "submission/submission.csv"
RUN_NAME = "*_????????-????-????-????-????????????"  # a glob for the task's id and a UUID
OUTPUTS = ("submission", "logs", "code")  # in /home for the agent, and in the run's folder for us
ATTEMPTS = "attempts"
MAX_LABEL_BYTES = 48  # of each part of a group's folder name
GRADING_NAME = re.compile(r"\d[\dA-Z-]+_grading_report\.json")  # a time, as `grade` writes it
EARLIER_GRADINGS = "earlier-gradings"


@dataclass(frozen=True)
class RunFolder:
    """One run's folder. The agent wrote `submission/`, `logs/` and `code/`: see `agent_files`."""

    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def task(self) -> str:
        return self.id.rpartition("_")[0] or self.id

    @property
    def snapshots(self) -> Path:
        return self.folder / "snapshots"

    @property
    def lock(self) -> Path:
        """Held by whoever runs it or changes its record."""
        return self.folder / ".lock"

    @property
    def cancel_request(self) -> Path:
        return self.folder / ".cancel"

    @property
    def reserve(self) -> Path:
        """Holds some room on the disk while the run goes on."""
        return self.folder / ".reserve"

    def read_record(self) -> RunRecord:
        """Only the runs of our own groups have one."""
        path, hint = self.folder / RECORD, "Restore it, or run it again with --resume and --redo."
        if not path.is_file():
            raise DataError(f"{path} is missing.", hint=hint)
        return RunRecord.parse(path.read_bytes(), path, hint)

    def write_record(self, record: RunRecord) -> None:
        write_atomically(self.folder / RECORD, record.as_bytes())


@dataclass(frozen=True)
class RunGroup:
    folder: Path

    @property
    def label(self) -> str:
        """Its folder's name without the time."""
        return self.folder.name.partition("_run-group_")[2] or self.folder.name

    @property
    def has_plan(self) -> bool:
        """True if `run` started it. The reference's groups have no plan and no records."""
        return (self.folder / PLAN).is_file()

    @property
    def lock(self) -> Path:
        """Held while the group is run on a workstation, or while its jobs are submitted."""
        return self.folder / ".running.lock"

    @property
    def agent_copy(self) -> Path:
        """Hidden, because scripts take each visible folder of a group for a run."""
        return self.folder / ".agent"

    @property
    def html_report(self) -> Path:
        return self.folder / "report.html"

    @property
    def grading_reports(self) -> list[Path]:
        """Those that `grade` wrote, the newest first."""
        folders = (self.folder, self.folder / EARLIER_GRADINGS)
        paths = (path for folder in folders for path in folder.glob("*_grading_report.json"))
        dated = (path for path in paths if GRADING_NAME.fullmatch(path.name))
        return sorted(dated, key=lambda path: path.name, reverse=True)

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.folder / run_id)

    def runs(self) -> list[RunFolder]:
        """Those in the metadata, which the reference writes only if its group runs to the end."""
        if (self.folder / METADATA).exists():
            return [self.run(name) for name in self.read_metadata()["runs"]]
        folders = sorted(self.folder.glob(RUN_NAME))
        return [RunFolder(folder) for folder in folders if folder.is_dir()]

    def records(self) -> list[RunRecord]:
        """Those that can be read."""
        records = []
        for run in self.runs():
            with suppress(DataError):
                records.append(run.read_record())
        return records

    def read_metadata(self) -> dict[str, Any]:
        path = self.folder / METADATA
        hint = "Delete it, and the runs are found by their folders."
        try:
            metadata = json.loads(read_user_text(path))
        except (ValueError, RecursionError) as error:
            raise DataError(f"{path} is not valid JSON ({error}).", hint=hint) from None
        if not isinstance(metadata, dict) or not isinstance(metadata.get("runs"), dict):
            raise DataError(f"{path} has no mapping 'runs'.", hint=hint)
        for name in metadata["runs"]:
            if "/" in name or "\0" in name or name in ("", ".", ".."):
                raise DataError(f"{path} lists {quote(name)}, which is no run's id.", hint=hint)
        return metadata


def is_group(folder: Path) -> bool:
    if "_run-group_" in folder.absolute().name and folder.is_dir():
        return True
    metadata = folder / METADATA
    return metadata.is_file() and '"run_group"' in read_user_text(metadata)


def open_group(path: PathLike) -> RunGroup:
    """A group of ours or of the reference's, by its folder, `metadata.json` or name in ./runs."""
    if not os.path.exists(path) and is_group(Path(RUN_DIR, path)):
        path = Path(RUN_DIR, path)
    folder = Path(os.path.abspath(Path(path).expanduser()))
    if folder.name == METADATA:
        folder = folder.parent
    if is_group(folder):
        return RunGroup(folder)
    newest = max(folder.glob("*_run-group_*"), default=None)
    raise UsageError(
        f"{folder} is not a run group." if folder.exists() else f"There is no folder {folder}.",
        hint=f"Did you mean {newest}?" if newest else "Give the folder that `run` printed.",
    )


def groups_in(run_dir: PathLike) -> list[RunGroup]:
    """The groups that `run` started there, the oldest first. A group holds none."""
    folder = Path(os.path.abspath(Path(run_dir).expanduser()))
    plans = [] if is_group(folder) else sorted(folder.glob(f"*/{PLAN}"))
    return [RunGroup(plan.parent) for plan in plans if is_group(plan.parent)]


def resume_command(folders: Iterable[Path]) -> str:
    flags = (f"--resume {shlex.quote(str(folder))}" for folder in folders)
    return f"mlebench-hub run {' '.join(flags)}"


def create_group(run_dir: Path, plan: Plan, labels: Sequence[str] = ()) -> RunGroup:
    """Its folder is named after its agent, the `labels` and its own name."""
    run_dir.mkdir(parents=True, exist_ok=True)
    label = folder_label([plan.setup.agent_id, *labels, plan.setup.name or ""])
    group = RunGroup(_new_folder(run_dir, label))
    for planned in plan.runs:
        group.run(planned.run_id).write_record(RunRecord(**dict(planned)))
    write_plan(group, plan)
    update_metadata(group, plan, {})
    return group


def read_plan(group: RunGroup) -> Plan:
    path = group.folder / PLAN
    if not group.has_plan:
        raise UsageError(
            f"{group.folder} has no {PLAN}, so `mlebench-hub run` did not start it.",
            hint="`grade` and `report` can still read it.",
        )
    return Plan.parse(path.read_bytes(), path, hint="Restore it from a backup.")


def write_plan(group: RunGroup, plan: Plan) -> None:
    write_atomically(group.folder / PLAN, plan.as_bytes())


def update_metadata(group: RunGroup, plan: Plan, changes: Mapping[str, bool]) -> None:
    """Keep the reference's `metadata.json` up to date, for the tools that read it."""
    path = group.folder / METADATA
    with exclusive(group.folder / ".metadata.lock"):
        runs = {planned.run_id: {"success": False} for planned in plan.runs}
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            runs |= json.loads(path.read_bytes())["runs"]
        runs |= {run_id: {"success": success} for run_id, success in changes.items()}
        created_at = group.folder.name.partition("_run-group_")[0]
        metadata = {"run_group": group.folder.name, "created_at": created_at, "runs": runs}
        write_atomically(path, f"{json.dumps(metadata, indent=4)}\n".encode())


def folder_label(parts: Iterable[str]) -> str:
    """Any texts, as a short part of a folder's name."""
    safe = (re.sub(r"[^\w.-]", "-", part).encode()[:MAX_LABEL_BYTES] for part in parts if part)
    return b"_".join(safe).decode(errors="ignore")


def _new_folder(run_dir: Path, label: str) -> Path:
    while True:
        timestamp = time.strftime("%Y-%m-%dT%H-%M-%S-GMT", time.gmtime())
        try:
            (folder := run_dir / f"{timestamp}_run-group_{label}").mkdir()
        except FileExistsError:
            time.sleep(0.1)
        else:
            return folder
