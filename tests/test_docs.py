"""The manual's commands and examples are run as written, on the recorded cases."""

import json
import re
import runpy
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import mlebench_hub
from mlebench_hub.cli import app
from mlebench_hub.runner.agents import find_agent
from support.cases import ROOT
from support.engines import require, require_engine
from support.manual import PAGES, WALK_THROUGHS, blocks, commands
from support.recipes import fixed_tree
from support.table_tasks import TableTask

SPACESHIP = "spaceship-titanic"

# What these need is not at hand, so they are only parsed. Their own tests run them on stand-ins.
NEEDS_MORE = re.compile(
    r"\b(aide|doctor|agent build)\b|--agent-dir|--sandbox docker"
    r"|--executor slurm|--fetch-notebooks|--model|--gpus all|--lite$|<group>"
)


def runnable(page):
    return [words for words in commands(page) if not NEEDS_MORE.search(" ".join(words))]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", PAGES[page].read_text()):
        file, _, anchor = link.partition("#")
        target = PAGES[page].parent / (file or page)
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page_and_the_api_page_every_name():
    readme, api = PAGES["README.md"].read_text(), PAGES["python-api.md"].read_text()
    assert [page for page in PAGES if f"{page})" not in readme] == ["README.md"]
    assert [name for name in mlebench_hub.__all__ if f"`{name}`" not in api] == []


def test_the_list_of_commands_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_commands_page.py"))
    page = PAGES["commands.md"].read_text(encoding="utf-8")
    assert page == script["render"](), "Run `python docs/make_commands_page.py`."


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_every_command_parses(page):
    for words in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command, words = command.commands[words[0]], words[1:]
        assert command.make_context(command.name, words).params


class Reader:
    """Someone who has the files that a page takes for granted, and types what it shows."""

    def __init__(self, page, case, data_dir):
        self.text = "".join(blocks(page, "sh", "bash", "python"))
        self.case = case
        self.data_dir = data_dir
        self.group = None
        named = [task.id for task in mlebench_hub.list_tasks() if task.id in self.text]
        subsets = ["bio8"] if "bio8" in self.text else []
        chosen = mlebench_hub.list_tasks([SPACESHIP, *named], subsets=subsets)
        self.tasks = [task.id for task in chosen]

    def lay_out_data(self):
        for recorded in map(self.case, self.tasks):
            recorded.put_zip(Path("data-v1"))
            if mlebench_hub.get_task(recorded.task).fixed_data:
                fixed_tree(recorded, self.data_dir)
            else:
                recorded.put_prepared(self.data_dir)
            if recorded.task == SPACESHIP:
                shutil.copy(recorded.submission("good"), "submission.csv")
        if "ORG/NAME" in self.text:
            pushed = mlebench_hub.push_tasks(self.tasks, repo="ORG/NAME")
            assert all(outcome.ok for outcome in pushed)

    def lay_out_files(self):
        lines = [{"competition_id": SPACESHIP, "submission_path": "submission.csv"}]
        lines += [{"competition_id": task, "submission_path": None} for task in self.tasks]
        Path("submissions.jsonl").write_text("\n".join(map(json.dumps, lines)))
        Path("weights").mkdir()
        if "runs/ours" in self.text:
            for folder in ("runs/ours", "runs/baseline"):
                mlebench_hub.grade_submissions("submissions.jsonl").save(folder)
        if "sweep.toml" in self.text:
            Path("sweep.toml").write_text(blocks("sweeps.md", "toml")[0])
            for agent in map(Path, ("first-agent", "second-agent")):
                shutil.copytree(find_agent("dummy").folder, agent)
                (agent / "config.yaml").write_text(f"{agent}: {{kwargs: {{agent.steps: 1}}}}")
        if "GROUP" in self.text:
            run_dir = "runs/bio8" if "runs/bio8" in self.text else "runs"
            status = mlebench_hub.run_agent("dummy", SPACESHIP, sandbox="process", run_dir=run_dir)
            self.group = status.path

    def type(self, words):
        stand_ins = {"GROUP": self.group, "baseline": "dummy"}  # the quicker agent
        words = [str(stand_ins.get(word, word)).replace("~/", "./") for word in words]
        if words[0] in ("prepare", "verify") and "--task-dir" not in words:
            words.append("--skip-verification")  # the recorded cases are not Kaggle's data
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, (words, result.output)


def write_custom_task():
    (table, config), (recipe,) = (blocks("custom-tasks.md", kind) for kind in ("toml", "python"))
    TableTask(Path(), config=table)
    Path("churn/raw").mkdir(parents=True)
    Path("churn/task.toml").write_text(config)
    Path("churn/recipe.py").write_text(recipe)
    rows = [f"{number},{number % 7},{number % 2}\n" for number in range(100)]
    Path("churn/raw/data.csv").write_text("id,age,left\n" + "".join(rows))


OTHER_PAGES = [page for page in PAGES if page not in WALK_THROUGHS]  # see test_walk_throughs.py


@pytest.mark.parametrize(
    "page", [page for page in OTHER_PAGES if runnable(page) or blocks(page, "python")]
)
def test_a_reader_can_follow_the_page(page, case, data_dir, hub, tmp_path, monkeypatch):
    reader = Reader(page, case, data_dir)
    if any(words[0] == "run" for words in runnable(page)):
        require_engine("bubblewrap")
    if "torch" in reader.text:
        require(find_spec("torch"), "PyTorch")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLEBENCH_HUB_DATA_DIR", str(data_dir))
    reader.lay_out_data()
    reader.lay_out_files()
    write_custom_task()

    for words in runnable(page):
        reader.type(words)
    for example in blocks(page, "python"):
        exec(example.replace('"baseline"', '"dummy"').replace("n_seeds=3", "n_seeds=1"), {})
