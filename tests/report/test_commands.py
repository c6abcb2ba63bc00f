import json
import subprocess
import sys

import pytest
from matplotlib.figure import Figure

from mlebench_hub import MLEBenchHubError, build_report, compare_runs
from mlebench_hub.cli.documents import print_document
from mlebench_hub.report.output import document_of, require_replaceable
from support.gradings import BIO8, entry, graded, write, write_example


@pytest.fixture
def runs(tmp_path):
    """Three seeds of Bio8, with the same two golds in each."""
    for seed in range(3):
        entries = [entry(task, "gold" if task in BIO8[:2] else None, seed=seed) for task in BIO8]
        write(tmp_path / "runs" / f"{seed}.json", entries)
    return tmp_path / "runs"


def test_the_table_ends_with_the_medal_rates(cli, runs):
    done = cli("report", runs, "--subset", "Bio8")
    assert (done.returncode, done.stderr) == (0, "")
    assert "0.0 to 62.5" in done.stdout
    row, _, headline = done.stdout.splitlines()[-6:-3]
    assert headline.startswith("How good? 25.0% of tasks with a medal")
    assert row.split()[:4] == ["Bio8", "8", "3", "0"] and "25.00 ± 0.00" in row


@pytest.mark.parametrize(
    ("options", "start"),
    [
        (["--output", "out/r.MD"], "# Medal report"),
        (["--output", "out/r.txt"], "Scores by task"),
        (["--output", "out/r.txt", "--format", "CSV"], "subset,scope,measure"),
    ],
)
def test_the_format_follows_the_output_unless_given(cli, runs, tmp_path, options, start):
    done = cli("report", runs, "-s", "bio8", *options)
    assert (done.returncode, done.stdout) == (0, "")
    assert (tmp_path / options[1]).read_text(encoding="utf-8").startswith(start)


def test_an_unreadable_file_fails_the_command_but_not_the_report(cli, runs):
    (runs / "cut.json").write_text("{")
    done = cli("report", runs, "--json")
    assert done.returncode == 1
    assert "cut.json is not valid JSON" in done.stderr and "Warning: Missing runs" in done.stderr
    assert json.loads(done.stdout)["inputs"]["runs"] == 24


def test_only_a_wanted_subset_without_figures_fails_the_command(cli, runs):
    assert cli("report", runs, "--no-pad-missing").returncode == 0
    done = cli("report", runs, "--no-pad-missing", "-s", "bio8", "-s", "biomedical")
    assert done.returncode == 1
    assert "No figures for Biomedical. 4 of its 12 tasks had no run." in done.stderr
    report = build_report(runs, subsets=["bio8", "biomedical"], pad_missing=False)
    [error] = report.errors(every_subset=True)
    assert error in done.stderr and report.errors() == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--output", "runs/0.json"], "is not overwritten"),
        (["--output", "runs", "--json"], "not a plain file"),
        (["--output", "report.docx"], "Add --format"),
        (["--json", "--format", "csv"], "contradicts"),
        (["--max-seeds", "0"], "at least one"),
    ],
)
def test_bad_options_are_refused_and_lose_nothing(cli, runs, options, words):
    before = (runs / "0.json").read_bytes()
    done = cli("report", runs, "-s", "bio8", *options)
    assert done.returncode == 2 and words in done.stderr
    assert (runs / "0.json").read_bytes() == before


def test_a_name_cannot_steer_the_terminal(cli, tmp_path):
    done = cli("report", write(tmp_path / "a.json", [graded("[red]\x1b[2J", 0.5)]))
    assert "\x1b" not in done.stdout + done.stderr
    assert r"[red]\x1b[2J" in done.stdout


def test_compare_names_the_tasks_won_and_lost(cli, tmp_path):
    a, b = write_example(tmp_path / "a"), write_example(tmp_path / "b", seed=1)
    done = cli("compare", a, b, "--figures", "figures")
    assert done.returncode == 0
    assert "Tasks won" in done.stdout and "Tasks lost" in done.stdout
    assert (tmp_path / "figures" / "difference.pdf").is_file()
    assert cli("compare", a, b, "--format", "csv").stdout.startswith("subset,measure,a,b,")


def test_text_formats_load_no_heavy_library(runs):
    code = (
        "import sys, mlebench_hub;"
        f"mlebench_hub.build_report({str(runs)!r}).render('markdown');"
        "print({'matplotlib', 'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("group.json", '{"format_version": 1, "setup": {}}'),
        ("audit.json", '{"format_version": 1, "kind": "audit"}'),
        ("submission.csv", "subset,label\n1,0\n"),
        ("paper.tex", "\\documentclass{article}"),
        ("README.md", "# Medal report\n\nMy own notes."),
        ("notes.txt", "3 runs to go\n"),
        ("index.html", "<!DOCTYPE html><title>Lab</title>"),
    ],
)
def test_output_replaces_no_file_of_the_users(cli, runs, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    command = ["compare", runs] if name.endswith(".csv") else ["report"]
    done = cli(*command, runs, "-s", "bio8", "-o", name)
    assert done.returncode == 2 and "is not overwritten" in done.stderr
    assert (tmp_path / name).read_text() == text


def test_every_format_may_replace_an_earlier_output(runs, tmp_path, capsys):
    for result in (build_report(runs, subsets="bio8"), compare_runs(runs, runs, subsets="bio8")):
        print_document(document_of(result))
        formats = ("json", "markdown", "latex", "csv", "task-csv", "html")
        for text in (capsys.readouterr().out, *map(result.render, formats), ""):
            (tmp_path / "out").write_text(text)
            require_replaceable(tmp_path / "out", "--output")
            (tmp_path / "out").write_text(f"My own {text} notes.\n")
            with pytest.raises(MLEBenchHubError):
                require_replaceable(tmp_path / "out", "--output")


@pytest.mark.parametrize("name", ["difference.svg", "difference.pdf"])
def test_figures_replace_only_earlier_figures(runs, tmp_path, name):
    comparison = compare_runs(runs, runs, subsets="bio8")
    assert comparison.save_figures(tmp_path) == comparison.save_figures(tmp_path)
    Figure().savefig(tmp_path / name)
    own = (tmp_path / name).read_bytes()
    with pytest.raises(MLEBenchHubError, match="is not overwritten"):
        comparison.save_figures(tmp_path)
    assert (tmp_path / name).read_bytes() == own
