"""The page of one attempt at a run. Like the report, it needs no network and no script."""

from collections.abc import Collection

from mlebench_hub.common.quantities import format_dollars, format_duration
from mlebench_hub.common.wording import format_size
from mlebench_hub.graders.records import Grade
from mlebench_hub.groups.folder import ATTEMPTS, RUN_PAGE
from mlebench_hub.groups.plan import Setup
from mlebench_hub.groups.records import RunRecord
from mlebench_hub.report.inputs.run_files import RunFiles
from mlebench_hub.report.views import run_summary
from mlebench_hub.report.views.document import MAX_TEXT, number, printable
from mlebench_hub.report.writers.as_html import ENVIRONMENT

KIB = 1 << 10
MAX_CALL_TEXT = 3000


def as_run_page(
    setup: Setup,
    record: RunRecord,
    grade: Grade | None,
    files: RunFiles,
    *,
    stamp: str,
    is_earlier: bool,
    has_report: bool,
    earlier_pages: Collection[int],
) -> str:
    def line(text: str, limit: int = MAX_TEXT) -> str:
        return printable(files.plain(text), limit).replace("\n", " ")

    def shortened(text: str) -> str:
        text, half = files.plain(text), MAX_CALL_TEXT // 2
        return text if len(text) <= MAX_CALL_TEXT else f"{text[:half]}\n[cut]\n{text[-half:]}"

    return ENVIRONMENT.get_template("run.html").render(
        record=record,
        grade=grade,
        files=files,
        stamp=stamp,
        is_earlier=is_earlier,
        has_report=has_report,
        earlier_pages={n: f"{ATTEMPTS}/{n}/{RUN_PAGE}" for n in earlier_pages},
        current_page=f"../../{RUN_PAGE}",
        summary=run_summary,
        facts=run_summary.facts(setup, record, grade),
        log=files.console and files.excerpt(files.console, 16 * KIB, 48 * KIB, is_log=True),
        code=files.excerpts(files.code, 32 * KIB, 8 * KIB, budget=96 * KIB),
        logs=files.excerpts(files.logs, 2 * KIB, 8 * KIB, budget=32 * KIB),
        line=line,
        shortened=shortened,
        number=number,
        size=format_size,
        duration=format_duration,
        dollars=format_dollars,
    )
