"""Finding agents, and reading their configs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub.common import secrets
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.agents import find_agent

CONFIG = """\
vars:
  limit: &limit 86400

defaults: &defaults
  start: solver/start.sh
  dockerfile: solver/Dockerfile
  kwargs_type: omegaconf
  env_vars: &env_vars
    TIME_LIMIT_SECS: *limit

solver: &solver
  <<: *defaults
  kwargs:
    agent.steps: 500
    copy_data: False
  env_vars:
    <<: *env_vars
    MY_API_KEY: ${{ secrets.MY_KEY }}

solver/dev:
  <<: *solver
  kwargs_type: argparse
  kwargs: {steps: 8, version: 2024-08-01, note: two words}
"""
FILES = {"config.yaml": CONFIG, "Dockerfile": "FROM mlebench-env\n"}


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("MY_KEY", "from-the-host")


@pytest.mark.parametrize(
    "saved",
    [CONFIG, "\ufeff" + CONFIG.replace("\n", "\r\n"), "\n\n" + CONFIG.replace("\n", "  \n\n")],
    ids=["clean", "windows", "loose"],
)
def test_a_folder_in_the_reference_form_works_unchanged(folder, saved):
    root = folder("agents/solver", FILES | {"config.yaml": saved})

    agent, dev = find_agent("solver"), find_agent("solver/dev")

    assert (agent.id, agent.folder, agent.image) == ("solver", root, "solver")
    assert (agent.start_script, agent.dockerfile) == ("start.sh", root / "Dockerfile")
    assert agent.arguments() == ["agent.steps=500", "copy_data=False"]
    assert agent.environment() == {"TIME_LIMIT_SECS": "86400", "MY_API_KEY": "from-the-host"}
    assert dev.arguments() == ["--steps", "8", "--version", "2024-08-01", "--note", "two words"]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("./My Copy", "solver"),
        ("My Copy/", "solver"),
        ("./My Copy:dev", "solver/dev"),
        ("./My Copy:solver/dev", "solver/dev"),
    ],
)
def test_a_renamed_folder_is_found_by_its_path(folder, typed, found):
    folder("My Copy", FILES)

    agent = find_agent(typed)

    assert (agent.id, agent.start_script, agent.image) == (found, "start.sh", "my-copy")
    assert find_agent(agent.locator) == agent


@pytest.mark.parametrize("config", [None, "", "mine:\n", "learning_rate: 0.1\n"])
def test_a_bare_folder_is_an_agent(folder, config):
    agent = find_agent(folder(files={"config.yaml": config}))

    assert (agent.id, agent.arguments(), agent.environment()) == ("mine", [], {})


def test_agent_dirs_come_before_the_checkout_and_that_before_the_shipped(folder):
    assert find_agent(" Dummy ").folder.parent.name == "shipped"
    local = folder("agents/dummy")
    assert find_agent("dummy").folder == local
    given = folder("lab/dummy")
    assert find_agent("dummy", [given.parent]).folder == find_agent("dummy", given).folder == given


def test_a_broken_agent_is_in_nobody_elses_way(folder, caplog):
    folder("agents/broken", {"config.yaml": "broken: [\n"})
    folder("agents/solver", FILES)

    ids = [agent.id for agent in mlebench_hub.list_agents()]

    assert ids == [
        "solver",
        "solver/dev",
        "aide",
        "aide/dev",
        "aide/local",
        "baseline",
        "claude-code",
        "codex",
        "dummy",
        "mini-swe-agent",
        "openhands",
        "vision",
    ]
    assert "broken/config.yaml, line 2" in caplog.text
    assert find_agent("solver/dev").id == "solver/dev"
    with pytest.raises(UsageError, match="not valid YAML"):
        find_agent("broken/dev")


BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 30)}]}}\n" for n in range(1, 7)
)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"start.sh": "true\r\n"}, "Windows line endings"),
        ({"start.sh": "\ufefftrue\n"}, "a BOM"),
        ({"start.sh": None}, "holds no start.sh"),
        ({"config.yaml": "mine:\n  start: run.sh"}, "has no start script 'run.sh'"),
        ({"config.yaml": "mine:\n  start: ../mine/start.sh"}, "has no start script"),
        ({"config.yaml": "mine:\n\tkwargs: {}"}, "line 2, is not valid YAML"),
        ({"config.yaml": "mine:\n  env_var: {A: b}"}, "Did you mean env_vars"),
        ({"config.yaml": "mine:\n  env_vars: [A=b]"}, "env_vars: input should be"),
        ({"config.yaml": "mine:\n  kwargs_type: json"}, "'omegaconf' or 'env'"),
        ({"config.yaml": "kwargs: {a: 1}"}, "Write a line `mine:`"),
        ({"config.yaml": "mine:\n  env_vars:\n    A: ${{ secret.A }}"}, "'A' needs the form"),
        ({"config.yaml": "mine: 3"}, "has no settings"),
        ({"config.yaml": "- mine"}, "names no agent"),
        ({"config.yaml": "mine/a:\nmine/b:"}, "no main variant"),
        ({"config.yaml": "mine: !!python/object/apply:os.getcwd []"}, "not valid YAML"),
        ({"config.yaml": BOMB}, "expand past the limit"),
        ({"config.yaml": "mine: &loop {kwargs: *loop}"}, "nested more than 20"),
        ({"config.yaml": "[" * 100_000}, "nested more than 20"),
        ({"config.yaml": "#" * 300_000}, "limit of 256 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_folder_is_refused_in_words(folder, files, words):
    with pytest.raises(UsageError, match=words):
        find_agent(folder(files=files))


def test_an_unknown_name_gets_a_suggestion(folder):
    with pytest.raises(UsageError, match="Did you mean baseline"):
        find_agent("basline")
    with pytest.raises(UsageError, match="no variant 'fast'; it has 'solver', 'solver/dev'"):
        find_agent(f"{folder('solver', FILES)}:fast")


def test_an_unset_secret_and_ungranted_privileges_are_refused(folder, monkeypatch):
    agent = find_agent(folder("solver", {"config.yaml": CONFIG + "  privileged: true\n"}))
    privileged = find_agent("./solver:dev")
    with pytest.raises(UsageError, match="I_ACCEPT_RUNNING_PRIVILEGED_CONTAINERS=true"):
        privileged.require_runnable()
    monkeypatch.setenv("I_ACCEPT_RUNNING_PRIVILEGED_CONTAINERS", "True")
    privileged.require_runnable()

    monkeypatch.delenv("MY_KEY")
    for step in (agent.environment, agent.require_runnable):
        with pytest.raises(UsageError, match="needs MY_KEY"):
            step()


def test_no_secret_is_recorded_or_listed(folder, cli):
    entry = {
        "kwargs": {"llm": {"api_key": "typed-nested"}, "max_tokens": 4096, "tokenizer": "bert"},
        "env_vars": {
            "OPENAI_API_KEY": "typed-plainly",
            "HEADER": "Bearer ${{secrets.MY_KEY}}",
            "SERVER": "https://me:typed-in-address@example.org/v1",
        },
    }
    agent = find_agent(folder("agents/mine", {"config.yaml": json.dumps({"mine": entry})}))

    listed = cli("agent", "list", "--json").stdout

    assert agent.environment()["HEADER"] == "Bearer from-the-host"
    assert {*agent.secrets()} == {
        "from-the-host",
        "typed-nested",
        "typed-plainly",
        "typed-in-address",
    }
    assert not any(secret in listed + repr(agent) for secret in agent.secrets())
    assert json.loads(listed)[0]["config"] == agent.public_config
    assert agent.public_config["kwargs"] == entry["kwargs"] | {"llm": {"api_key": "[secret]"}}


@given(st.text("ABCXYZ019-_", min_size=12), st.sampled_from(["HF_TOKEN", "db.password", "apiKey"]))
def test_whatever_stands_under_a_secret_key_is_hidden(value, key):
    config = {"outer": [{key: value}], "plain": 1}

    assert secrets.without_secrets(config) == {"outer": [{key: "[secret]"}], "plain": 1}
    assert list(secrets.typed_secrets(config)) == [value]
