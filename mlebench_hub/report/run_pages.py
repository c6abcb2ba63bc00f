"""Keeping the page of each ended attempt up to date, and linking to those pages."""

import hashlib
import logging
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from mlebench_hub import __version__
from mlebench_hub.common.files import write_atomically
from mlebench_hub.errors import DataError, MLEBenchHubError, explain
from mlebench_hub.graders.records import Grade
from mlebench_hub.groups.agent_files import open_agent_file
from mlebench_hub.groups.folder import ATTEMPTS, RUN_PAGE, RunFolder, RunGroup, read_plan
from mlebench_hub.groups.grading import grades_by_attempt, newest_grading
from mlebench_hub.groups.known_secrets import blanker_for
from mlebench_hub.groups.records import RunRecord
from mlebench_hub.report.inputs.run_files import RunFiles
from mlebench_hub.report.views.document import RunLink
from mlebench_hub.report.views.run_summary import outcome

log = logging.getLogger(__name__)

MAX_PAGE_BYTES = 8 << 20

GradedAttempt = tuple[RunRecord, Grade | None]


def link_run_pages(groups: Iterable[RunGroup], report: Path) -> list[RunLink]:
    """Update the groups' run pages, and return a link from `report` to each page that exists.

    The paths must be real ones, or a relative link could lead elsewhere.
    """
    links = []
    for group in groups:
        way = Path(os.path.relpath(group.folder, report.parent))
        for record, grade in update_run_pages(group, will_have_report=report == group.html_report):
            href = quote(os.fsencode(way / record.run_id / RUN_PAGE))
            names = (group.folder.name, record.run_id, record.task, record.seed)
            links.append(RunLink(*names, outcome(record, grade), href))
    return links


def update_run_pages(group: RunGroup, will_have_report: bool = False) -> list[GradedAttempt]:
    """Returns the runs whose current attempt has a page. A failure must not cost the report."""
    try:
        return _GroupPages(group, will_have_report).update() if group.has_plan else []
    except (MLEBenchHubError, OSError) as error:
        log.warning("The runs of %s have no pages. %s", group.folder, explain(error))
        return []


class _GroupPages:
    def __init__(self, group: RunGroup, will_have_report: bool) -> None:
        self._group = group
        self._setup = read_plan(group).setup
        self._has_report = will_have_report or group.html_report.exists()
        self._blanker = blanker_for([group.folder])
        self._grades = grades_by_attempt((newest_grading(group) or (None, None))[1])

    def update(self) -> list[GradedAttempt]:
        pages = []
        for run in self._group.runs():
            with suppress(DataError):  # `status` and the report name a damaged record
                record = run.read_record()
                grade = self._grades.get((run.id, record.attempt)) if record.has_result else None
                if self._update_run(run, record, grade):
                    pages.append((record, grade))
        return sorted(pages, key=lambda page: (page[0].task, page[0].seed))

    def _update_run(self, run: RunFolder, record: RunRecord, grade: Grade | None) -> bool:
        if record.status in ("pending", "running"):  # its files are not yet free of secrets
            return False
        earlier_pages = []
        for earlier in record.earlier_attempts:
            archive = RunFolder(run.folder / ATTEMPTS / str(earlier.attempt))
            with suppress(DataError):
                if self._update_page(archive, archive.read_record(), None, is_earlier=True):
                    earlier_pages.append(earlier.attempt)
        return self._update_page(run, record, grade, earlier_pages)

    def _update_page(
        self,
        run: RunFolder,
        record: RunRecord,
        grade: Grade | None,
        earlier_pages: Collection[int] = (),
        is_earlier: bool = False,
    ) -> bool:
        """Whether there is now a page of this very attempt."""
        path, page = run.folder / RUN_PAGE, b""
        with suppress(OSError), open_agent_file(run.folder, RUN_PAGE) as file:
            page = file.read(MAX_PAGE_BYTES)
        attempt = f"attempt {record.attempt}, {'earlier' if is_earlier else 'last'}"
        if not os.access(run.folder, os.W_OK):  # a colleague's
            return f'content="{attempt}'.encode() in page
        try:
            files = RunFiles(run.folder, self._blanker)
            # Grading again changes only these fields, if the result stays the same.
            result = grade and grade.model_dump_json(exclude={"created_at", "submission_path"})
            shown = (record.model_dump_json(), result, files.state, earlier_pages, self._has_report)
            stamp = f"{attempt}, {hashlib.sha256(ascii((__version__, shown)).encode()).hexdigest()}"
            if stamp.encode() in page and not self._blanker.is_in([page]):
                return True
            from mlebench_hub.report.writers.as_run_page import as_run_page  # loads Jinja

            text = as_run_page(
                *(self._setup, record, grade, files),
                stamp=stamp,
                is_earlier=is_earlier,
                has_report=self._has_report,
                earlier_pages=earlier_pages,
            )
            write_atomically(path, text.encode(errors="backslashreplace"), files.page_mode)
            if run.read_record() == record:  # or the next attempt has begun meanwhile
                return True
        except OSError as error:
            log.warning("%s was not written. %s", path, explain(error))
        with suppress(OSError):
            path.unlink()
        return False
