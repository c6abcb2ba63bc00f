"""What an agent's config requires: a model that it can call, and a program of the host."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import mlebench_hub
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.agents import find_agent
from support.engines import require, require_engine
from support.preparing import put
from support.runs import lab, no_page  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_page")

PROGRAMS = ("claude-code", "codex", "mini-swe-agent", "openhands")
NEEDS_TOOL = {"requires": {"program": "some-tool"}}


def refusal(lab, agent, **options):  # noqa: F811
    with pytest.raises(UsageError) as caught:
        mlebench_hub.run_agent(
            agent, sandbox="bubblewrap", run_dir=lab.root / "runs", **lab.places, **options
        )
    assert not lab.groups
    return str(caught.value)


def executable(path, text):
    put(path, text.encode())
    path.chmod(0o755)
    return path


def test_a_shipped_agent_is_refused_with_the_flag_or_the_program_that_it_needs(lab, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PATH", "")
    for agent, provider in zip(
        PROGRAMS, ("anthropic", "openai", "openai", "anthropic"), strict=True
    ):
        assert f"--model {provider}/NAME" in refusal(lab, agent)
        said = refusal(lab, agent, models=f"{provider}/m")
        assert find_agent(agent).variant.requires.install in said and "--mount" in said
    for agent, other, own in [
        ("codex", "anthropic", "openai"),
        ("aide", "anthropic", "openai"),
        ("claude-code", "openai", "anthropic"),
    ]:
        assert f"--model {own}/NAME" in refusal(lab, agent, models=[f"{other}/m", f"{own}/m"])


def test_aide_is_refused_where_it_is_not_installed(lab):  # noqa: F811
    require_engine("bubblewrap")
    said = refusal(lab, "aide", models="openai/m", model_url="http://127.0.0.1:9/v1")
    assert "needs the module aide" in said and "AIDE_PYTHON" in said


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_image_has_the_version_that_the_hint_names(name):
    agent = find_agent(name)
    texts = [path.read_text() for path in (agent.dockerfile, *agent.folder.glob("pins.txt"))]
    assert agent.variant.requires.install.split()[-1] in " ".join(texts).split()


@pytest.mark.parametrize("sandbox", ["bubblewrap", "process"])
def test_a_python_program_on_path_keeps_its_own_environment(lab, monkeypatch, sandbox):  # noqa: F811
    require_engine(sandbox)
    venv = lab.root / "tools/venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    put(next(venv.glob("lib/*/site-packages")) / "only_here.py", b"print(4)")
    script = executable(venv / "bin/some-tool", f"#!{venv}/bin/python\nimport only_here\n")
    (lab.root / "tools/some-tool").symlink_to(script)
    monkeypatch.setenv("PATH", f"{lab.root}/tools{os.pathsep}{os.environ['PATH']}")

    lab.run('! python -c "import only_here" && submit "$(some-tool)"', NEEDS_TOOL, sandbox=sandbox)

    assert lab.grades[0]["score"] == lab.score_of(4)


@pytest.mark.parametrize("is_mounted", [False, True])
def test_a_node_program_gets_its_packages_and_node_and_nothing_beside_them(
    lab,  # noqa: F811
    monkeypatch,
    is_mounted,
):
    require(node := os.environ.get("MLEBENCH_HUB_TEST_NODE"), "MLEBENCH_HUB_TEST_NODE")
    require_engine("bubblewrap")
    project = lab.root / "project"
    put(project / "notes.txt", b"private")
    put(project / "node_modules/other/index.js", b"console.log(4)")
    script = executable(project / "node_modules/tool/a.js", "#!/usr/bin/env node\nrequire('other')")
    (links := project / "node_modules/.bin").mkdir()
    (links / "some-tool").symlink_to(script)
    first = [Path(node).parent, *([] if is_mounted else [links])]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, [*first, os.environ["PATH"]])))

    lab.run(
        f'[ ! -e {project}/notes.txt ] && submit "$(some-tool)"',
        NEEDS_TOOL,
        sandbox="bubblewrap",
        mounts=[f"{project}:/tools"] if is_mounted else [],
    )

    assert lab.grades[0]["score"] == lab.score_of(4)


@pytest.mark.parametrize(
    ("folder", "first_line", "reason"),
    [
        ("bin", "#!/gone/bin/python3.12", "/gone/bin/python3.12 is missing"),
        ("bin", f"#!{sys.executable}", "not in a Python environment of its own"),
        ("shims", "#!/usr/bin/env bash", "version manager"),
    ],
)
def test_a_program_that_could_not_start_inside_is_refused(
    lab,  # noqa: F811
    monkeypatch,
    folder,
    first_line,
    reason,
):
    monkeypatch.setenv("PATH", str(executable(lab.root / folder / "some-tool", first_line).parent))
    assert reason in refusal(lab, lab.agent("some-tool", NEEDS_TOOL))
