"""Each format is well formed, and text from users' files stays text in it."""

import csv
import io
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mlebench_hub import build_report, compare_runs
from mlebench_hub.report.views.document import one_line
from mlebench_hub.report.views.plots import report_plots
from mlebench_hub.report.views.task_plots import in_pages
from mlebench_hub.report.writers import as_markdown
from mlebench_hub.report.writers.as_figure import as_figure
from support.gradings import AWKWARD, BIO8, entry, graded, write


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    runs = [graded(text, 0.85) for text in AWKWARD]
    runs += [graded(text, None, error=text) for text in AWKWARD]
    return build_report(write(tmp_path_factory.mktemp("awkward") / "a.json", runs))


@pytest.fixture(scope="module")
def awkward_html(awkward):
    return awkward.render("html")


def from_markdown(text):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


def test_html_stands_alone_and_keeps_text_as_text(awkward_html):
    page = Page(awkward_html)
    assert not {"img", "link", "iframe"} & set(page.tags) and page.tags.count("script") == 1
    links = [value for name, value in page.attributes if name in ("href", "xlink:href", "src")]
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))
    assert links and {link.removeprefix("#") for link in links} <= set(ids)
    assert "Medals over time" not in page.texts  # no run has snapshots
    for text in AWKWARD:  # a plot's label, four tables' rows, and why the run was invalid
        assert page.texts.count(one_line(text)) == 6


def test_markdown_keeps_text_as_text(awkward):
    page = from_markdown(awkward.render("markdown"))
    assert not {"script", "img", "a", "code"} & set(page.tags)
    for text in AWKWARD:
        assert page.texts.count(one_line(text)) == 5


@given(st.text("\\`*_[]()<>|&~$#!-+:/. \nwa1;", min_size=1).filter(str.strip))
def test_any_text_survives_a_markdown_cell(text):
    page = from_markdown(f"| {as_markdown.escape(text)} |\n| - |")
    assert page.tags == ["table", "thead", "tr", "th"]
    assert "".join(page.texts).strip() == one_line(text)


def test_latex_keeps_text_as_text(awkward):
    latex = awkward.render("latex")
    assert r"\textbackslash{}input\{other\} 100\% \#1 \& a\_b" in latex
    assert "naïve (U+00FE) (U+6570)(U+636E) (U+1F642)" in latex
    assert r"\input" not in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_latex_compiles(awkward, tmp_path):
    bio8 = write(tmp_path / "a.json", [entry(task, "gold") for task in BIO8])
    results = [awkward, build_report(bio8, data_dir=tmp_path), compare_runs(bio8, bio8)]
    body = "\n".join(result.render("latex") for result in results)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}"
        f"\\begin{{document}}\n{body}\\end{{document}}",
        encoding="utf-8",
    )
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]


def test_csv_holds_full_precision_and_no_formula(awkward):
    renamed = awkward.subsets[0].model_copy(update={"name": '=SUM(1,"2")'})
    text = awkward.model_copy(update={"subsets": [renamed]}).render("csv")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {row["subset"] for row in rows} == {'\'=SUM(1,"2")'}
    figures = {row["measure"]: row for row in rows if row["scope"] == "all_tasks"}
    assert (figures["silver"]["mean"], figures["silver"]["standard_error"]) == ("50.0", "50.0")
    assert figures["pass@2"]["mean"] == "100.0"


@pytest.mark.filterwarnings("error")
def test_figures_are_saved_as_svg_and_pdf(awkward, tmp_path):
    files = awkward.save_figures(tmp_path / "figures")
    assert {file.name for file in files} == {
        f"{name}.{suffix}"
        for name in ("subsets", "tasks", "pass-at-k")
        for suffix in ("svg", "pdf")
    }
    for file in files:
        if file.suffix == ".svg":
            assert ElementTree.parse(file).getroot().tag.endswith("svg")
        else:
            assert file.read_bytes().startswith(b"%PDF") and b"Type3" not in file.read_bytes()


@pytest.mark.filterwarnings("error")
def test_long_seeds_and_many_tasks_fit_their_plots(tmp_path):
    runs = [graded(f"task-{number}", 0.85, seed=2**63) for number in range(41)]
    report = build_report(write(tmp_path / "a.json", runs))
    pages = list(in_pages(next(plot for plot in report_plots(report) if plot.name == "tasks")))
    assert [page.name for page in pages] == ["tasks-other", "tasks-other-2"]
    assert str(2**63).encode() in as_figure(pages[1], "svg")


def test_the_same_runs_give_the_same_page(awkward, awkward_html):
    assert awkward.render("html") == awkward_html
