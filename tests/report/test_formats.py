"""Each format is well formed, and text from users' files stays text in it."""

import csv
import io
import os
import re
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
from mlebench_hub.report.writers import as_markdown
from support.gradings import BIO8, entry, graded, write, write_example

AWKWARD = [
    '<script>document.title="ran"</script>',
    '"><img src=x onerror=alert(1)></svg>',
    r"$\frac{$ and $x^2$",
    r"\input{other} 100% #1 & a_b ~^ }",
    "[link](other.html) | **b** `c` &amp;",
    "=1+1",
    "naïve þ 数据 🙂",
    "two\nlines \x1b[31m\x00",
]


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
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    links = [value for name, value in page.attributes if name in ("href", "xlink:href", "src")]
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))
    assert links and {link.removeprefix("#") for link in links} <= set(ids)
    assert "Medals over time" not in page.texts  # no run has snapshots
    for text in AWKWARD:  # a plot's label, three tables' rows, and why the run was invalid
        assert page.texts.count(one_line(text)) == 5


def test_markdown_keeps_text_as_text(awkward):
    page = from_markdown(awkward.render("markdown"))
    assert not {"script", "img", "a", "code"} & set(page.tags)
    for text in AWKWARD:
        assert page.texts.count(one_line(text)) == 4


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
    page = Page(build_report(write(tmp_path / "a.json", runs)).render("html"))
    assert page.texts.count(str(2**63)) == 2  # above each of two grids


def test_the_same_runs_give_the_same_page(awkward, awkward_html):
    assert awkward.render("html") == awkward_html


@pytest.mark.skipif(
    not shutil.which("chromium") and not os.environ.get("MLEBENCH_HUB_REQUIRE_SHARED"),
    reason="needs chromium on PATH",
)
def test_a_browser_draws_every_plot_and_runs_nothing(tmp_path):
    folder = write_example(tmp_path / "runs")
    write(folder / "awkward.json", [graded(text, None, error=text, seed=1) for text in AWKWARD])
    # The page forbids scripts. Lift that, to measure it and to see that none of its text runs.
    html = re.sub("<meta http-equiv[^>]*>", "", build_report(folder).render("html"))
    probe = """<script>document.body.dataset.seen = JSON.stringify([
        document.title,
        [...document.querySelectorAll("svg")].filter(svg => svg.clientHeight > 80).length,
        document.documentElement.scrollWidth <= innerWidth,
    ])</script>"""
    page = tmp_path / "report.html"
    page.write_text(html.replace("</body>", f"{probe}</body>"), encoding="utf-8")
    command = [
        "chromium",
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={tmp_path / 'profile'}",
        *("--window-size=1100,900", "--dump-dom", page.as_uri()),
    ]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    assert dict(Page(dom).attributes)["data-seen"] == '["Medal report",4,true]'
