"""From a result to its files. Matplotlib is imported only to save figures."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from mlebench_hub.common.files import real_path, write_atomically
from mlebench_hub.common.wording import one_of
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.folder import RunGroup
from mlebench_hub.report.model import AnyResult, Comparison, Report, SystemsReport
from mlebench_hub.report.views.comparison_tables import comparison_document
from mlebench_hub.report.views.document import CONDITIONS, Document, RunLink
from mlebench_hub.report.views.plots import Plot, comparison_plots, report_plots, systems_plots
from mlebench_hub.report.views.report_tables import report_document
from mlebench_hub.report.views.system_tables import systems_document
from mlebench_hub.report.writers.as_csv import as_csv, as_task_csv
from mlebench_hub.report.writers.as_latex import as_latex
from mlebench_hub.report.writers.as_markdown import as_markdown
from mlebench_hub.report.writers.for_leaderboard import leaderboard_files

WRITERS: dict[str, Callable[[AnyResult], str]] = {
    "json": lambda result: f"{result.model_dump_json(indent=2)}\n",
    "markdown": lambda result: as_markdown(document_of(result)),
    "latex": lambda result: as_latex(document_of(result)),
    "csv": as_csv,
    "task-csv": as_task_csv,
    "html": lambda result: _as_page(result),
}

# How the earlier outputs that may be overwritten start or end.
_SUMMARY = rb"(?:[\d,]+ runs? from [\d,]+ grading reports?, edition |A is [\d,]+ runs? from )"
_TITLE = rb"(?:Medal report|Comparison of A and B)"
_STARTS = (
    rb'\{\s*"format_version": \d+,\s*"kind": "(?:report|comparison|systems)"',
    rb"# %b\s+%b" % (_TITLE, _SUMMARY),
    rb"%% Needs \\usepackage\S+\s+%% %b" % _SUMMARY,
    rb"(?:system,)?subset,(?:scope,measure,mean|measure,a,b),",
    rb"(?:agent,|system,)?task,seed,attempt,submitted,valid,error,score,",
    rb"\s*<!DOCTYPE html>(?s:.{,400})<title>%b</title>" % _TITLE,
)


_END_OF_TABLES = rb"\n%b.*\s*\Z" % _SUMMARY
_SAMPLE_SIZE = 1 << 16  # bytes


def document_of(result: AnyResult) -> Document:
    if isinstance(result, SystemsReport):
        return systems_document(result)
    return report_document(result) if isinstance(result, Report) else comparison_document(result)


def render(result: AnyResult, format: str) -> str:
    return WRITERS[one_of("format", format, WRITERS)](result)


def render_for_file(result: AnyResult, format: str, path: Path) -> str:
    """An HTML file also links to the pages of its groups' runs, which are brought up to date."""
    sides = [result.a, result.b] if isinstance(result, Comparison) else [result.inputs]
    folders = (real_path(file).parent for side in sides for file in side.files)
    groups = [group for group in map(RunGroup, dict.fromkeys(folders)) if group.has_plan]
    if format != "html" or not groups:
        return render(result, format)
    from mlebench_hub.report.run_pages import link_run_pages  # loads pandas

    return _as_page(result, link_run_pages(groups, real_path(path.parent) / path.name))


def save_figures(result: AnyResult, folder: Path) -> list[Path]:
    from mlebench_hub.report.views.task_plots import in_pages
    from mlebench_hub.report.writers.as_figure import as_figure

    plots = [page for plot in _plots(result) for page in in_pages(plot)]
    files = {folder / f"{plot.name}.{suffix}": plot for plot in plots for suffix in ("svg", "pdf")}
    for file in files:
        require_replaceable(file, "--figures")
    for file, plot in files.items():
        write_atomically(file, as_figure(plot, file.suffix[1:]))
    return list(files)


def save_leaderboard(report: Report, folder: Path) -> list[Path]:
    files = leaderboard_files(report)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        message = f"{folder} is not an empty folder, and nothing in it is overwritten."
        raise UsageError(message, hint="Give --leaderboard a new folder.")
    for name, text in files.items():
        write_atomically(folder / name, text.encode())
    return [folder / name for name in files]


def require_replaceable(path: Path, option: str) -> None:
    """A report, a comparison or a plot may overwrite an earlier one, but no other file."""
    if not path.exists():
        return
    hint = f"Give {option} another name, or move the file away."
    if not path.is_file():
        raise UsageError(f"{path} is not a plain file.", hint=hint)
    start, end = read_ends(path)
    if start and not (_is_plot if option == "--figures" else is_document)(start, end):
        raise UsageError(
            f"{path} is not an earlier output of `report` or `compare`, and is not overwritten.",
            hint=hint,
        )


def read_ends(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as file:
        start = file.read(_SAMPLE_SIZE)
        file.seek(max(0, path.stat().st_size - _SAMPLE_SIZE))
        return start, file.read()


def _as_page(result: AnyResult, run_links: Sequence[RunLink] = ()) -> str:
    from mlebench_hub.report.writers.as_html import as_html

    return as_html(result, document_of(result), _plots(result), run_links)


def _plots(result: AnyResult) -> list[Plot]:
    if isinstance(result, SystemsReport):
        plots = systems_plots(result)
    else:
        plots = report_plots(result) if isinstance(result, Report) else comparison_plots(result)
    kinds = {notice.kind for notice in result.warnings}
    warning = " ".join(text for kind, text in CONDITIONS.items() if kind in kinds)
    return [replace(plot, warning=warning) for plot in plots]


def is_document(start: bytes, end: bytes) -> bool:
    return bool(re.match(b"|".join(_STARTS), start) or re.search(_END_OF_TABLES, end))


def _is_plot(start: bytes, end: bytes) -> bool:
    """Our plots are Matplotlib files without the date that Matplotlib adds by default."""
    if start.startswith(b"%PDF"):
        return b"/Producer (Matplotlib" in end and b"/CreationDate" not in end
    return b'<g id="figure_1">' in start and b"<metadata>" not in start
