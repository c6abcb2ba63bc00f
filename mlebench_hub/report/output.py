"""From a result to a format. Matplotlib is imported only for the formats that draw."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_hub.common.files import write_atomically
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.report.model import Comparison, Report
from mlebench_hub.report.views.comparison_tables import comparison_document
from mlebench_hub.report.views.document import CONDITIONS, Document
from mlebench_hub.report.views.report_tables import report_document
from mlebench_hub.report.writers.as_csv import as_csv, as_task_csv
from mlebench_hub.report.writers.as_latex import as_latex
from mlebench_hub.report.writers.as_markdown import as_markdown
from mlebench_hub.report.writers.overwriting import require_replaceable

if TYPE_CHECKING:
    from mlebench_hub.report.views.drawing import Plot


def document_of(result: Report | Comparison) -> Document:
    return report_document(result) if isinstance(result, Report) else comparison_document(result)


def render(result: Report | Comparison, format: str) -> str:
    match format.lower():
        case "json":
            return f"{result.model_dump_json(indent=2)}\n"
        case "markdown":
            return as_markdown(document_of(result))
        case "latex":
            return as_latex(document_of(result))
        case "csv":
            return as_csv(result)
        case "task-csv":
            return as_task_csv(result)
        case "html":
            from mlebench_hub.report.writers.as_html import as_html

            report = result if isinstance(result, Report) else None
            return as_html(document_of(result), _plots(result), report)
    raise UsageError(
        f"There is no format {quote(format)}.",
        hint="Choose json, markdown, latex, csv, task-csv or html.",
    )


def save_figures(result: Report | Comparison, folder: Path) -> list[Path]:
    plots = _plots(result)
    files = {folder / f"{plot.name}.{suffix}": plot for plot in plots for suffix in ("svg", "pdf")}
    for file in files:
        require_replaceable(file, "--figures")
    for file, plot in files.items():
        write_atomically(file, plot.as_file(file.suffix[1:]))
    return list(files)


def _plots(result: Report | Comparison) -> list["Plot"]:
    from mlebench_hub.report.views.subset_plots import bar_plots, comparison_plots, curve_plots
    from mlebench_hub.report.views.task_plots import task_plots

    if isinstance(result, Comparison):
        plots = comparison_plots(result)
    else:
        plots = [*bar_plots(result), *task_plots(result), *curve_plots(result)]
    kinds = {notice.kind for notice in result.warnings}
    warning = " ".join(text for kind, text in CONDITIONS.items() if kind in kinds)
    return [replace(plot, warning=warning) for plot in plots]
