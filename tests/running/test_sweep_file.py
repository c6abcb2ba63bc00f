"""From a sweep file and flags to the grid of groups. Nothing is run."""

import json

import pytest
import typer.main

import mlebench_hub
from mlebench_hub.cli import app
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.planning.sweep import combinations, folder_labels, make_plans

MODELS = """
model-url = "http://localhost:1/v1"
models = [
  "openai/gpt-4o",
  {name = "openai/Qwen/small", url = "http://localhost:2/v1", price = [1, 2.5]},
  ["openai/gpt-4o", "anthropic/claude-sonnet-4-5"],
]
"""


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Writes a sweep file for the agents ./a and ./b."""
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "start.sh").touch()
        config = {"kwargs": {"agent.steps": 1, "fast": False}}
        (tmp_path / name / "config.yaml").write_text(json.dumps({name: config}))

    def write(text, head='agents = ["./a", "./b"]\ntask = "spaceship-titanic"\n'):
        (tmp_path / "sweep.toml").write_bytes((head + text).encode())
        return tmp_path / "sweep.toml"

    return write


def plans_of(path, agents=(), tasks=(), **flags):
    return make_plans(combinations(agents, tasks, {"sandbox": "process", **flags}, path))


def setups(path, agents=("./a",), **flags):
    return [plan.setup for plan in plans_of(path, agents, **flags)]


@pytest.mark.parametrize(
    "text",
    [
        "settings = {agent.steps = [5, 9], fast = [true, false]}",
        '[settings]\r\n"agent.steps" = [5, 9]\r\nfast = [true, false]\r\n',
        "[[Settings]]\nagent.steps = 5\nfast = [true, false]\n"
        "[[Settings]]\nagent.steps = 9\nfast = [true, false]",
    ],
)
def test_settings_are_multiplied_out(sweep, text):
    assert [(plan.setup.agent_id, plan.setup.settings) for plan in plans_of(sweep(text))] == [
        (agent, {"agent.steps": steps, "fast": fast})
        for agent in "ab"
        for steps in "59"
        for fast in ("true", "false")
    ]


def test_models_are_an_axis_and_each_has_its_server_and_price(sweep):
    first, second, both = setups(sweep(MODELS))
    assert [len(one.models) for one in (first, second, both)] == [1, 1, 2]
    assert [one.model_servers["openai"].url[-4] for one in (first, second, both)] == list("121")
    assert not first.model_prices and second.model_prices["openai/Qwen/small"].output == 2.5


def test_a_price_without_a_name_leaves_the_listed_prices_of_other_groups_alone(sweep):
    listed, own = setups(sweep('models = ["openai/gpt-4o", "openai/mine"]\nmodel_price = "1,2"'))
    assert not listed.model_prices and list(own.model_prices) == ["openai/mine"]


def test_flags_win_over_the_file(sweep):
    path = sweep(
        f'{MODELS}n-seeds = 3\ntime_limit = "1h"\nretain = true\nallow-host = "example.org"\n'
        "[settings]\nagent.steps = [5, 9]\nfast = true"
    )
    flags = {"models": ["openai/Qwen/small"], "settings": ["agent.steps=2"], "retain": False}
    [plan] = plans_of(path, ["./b"], subsets=["bio8"], n_seeds=1, network="none", **flags)
    setup = plan.setup
    assert (setup.agent_id, len(plan.runs), setup.network.mode) == ("b", 8, "none")
    assert setup.settings == {"agent.steps": "2", "fast": "true"}
    assert setup.retain and setup.limits.time_limit_seconds == 3600
    assert setup.model_servers["openai"].url == "http://localhost:2/v1"
    moved = setups(sweep(MODELS), model_url="http://localhost:3/v1")
    assert {one.model_servers["openai"].url for one in moved} == {"http://localhost:3/v1"}


def test_every_flag_of_run_is_a_key_but_for_those_about_the_command_itself(sweep):
    flags = [
        flag for one in typer.main.get_command(app).commands["run"].params for flag in one.opts
    ]
    unknown = set()
    for flag in (flag[2:] for flag in flags if flag.startswith("--")):
        try:
            combinations((), (), {}, sweep(f'{flag} = "1"', head=""))
        except UsageError as error:
            unknown |= {flag} if "is unknown" in error.message else set()
    assert unknown == {"sweep", "resume", "redo", "json"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("n_seed = 1\nn-seeds = 2", "given twice"),
        ("time_limt = 1", "Did you mean time_limit"),
        ('models = [{name = "openai/a", ulr = "x"}]', "Did you mean url"),
        ('model = ["openai/a", "openai/b"]', "can mean two things"),
        ("models = []", "models is empty"),
        ("models = [[]]", "not a model"),
        ("models = [3]", "not a model"),
        ('models = ["gpt-4o"]', "openai/gpt-4o"),
        ('models = ["openai/a", {name = "openai/a", url = "http://localhost:1"}]', "twice"),
        ('settings = ["fast=true"]', "not a table"),
        ("settings = {fast = []}", "neither a value"),
        ("settings = {fsat = 1}", "Did you mean fast"),
        ("n_seeds = [1, 2]", "n_seeds cannot be"),
        ("n_seeds = true", "n_seeds cannot be"),
        ("mount = [{a = 1}]", "mounts cannot be"),
        ('name = "a\\nb"', "cannot be a group's name"),
        ("n_seeds: 2", "not valid TOML"),
        ("n_seeds = 6000", "10,000 runs at most"),
        (f"settings = {{fast = {list(range(129))}}}", "258 combinations"),
        ("[settings]\n" + "".join(f"k{n} = [1, 2]\n" for n in range(60)), "the limit is 256"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named(sweep, text, words):
    with pytest.raises(UsageError, match=words):
        plans_of(sweep(text))


def test_two_agents_with_one_id_are_refused(sweep, tmp_path):
    (other := tmp_path / "old" / "a").mkdir(parents=True)
    (other / "start.sh").touch()
    with pytest.raises(UsageError, match="a report would mix"):
        plans_of(sweep(""), ["./a", other])


def test_folder_names_show_what_differs_and_never_collide(sweep):
    text = 'models = ["openai/x/m", "openai/n"]\nsettings = {agent.steps = [5, 9], fast = true}'
    assert folder_labels(plans_of(sweep(text), ["./a"]))[1] == ["m", "steps-9"]
    labels = folder_labels(plans_of(sweep('settings = {fast = ["a b", "a/b"]}'), ["./a"]))
    assert [own[-1] for own in labels] == ["1", "2"]


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        ({"max_cost": 4}, [8, 8, 8]),
        ({"max_tokens": 100_000}, [2, 0.5, 3]),
        ({"max_tokens": 100_000, "max_cost": 1.25}, [2, 0.5, 2.5]),
        ({}, [None] * 3),
    ],
)
def test_the_highest_cost_follows_from_the_budgets(sweep, budget, expected):
    options = {"sweep": sweep(MODELS), "n_seeds": 2, "sandbox": "process", "dry_run": True}
    groups = mlebench_hub.run_agent("./a", **options, **budget)
    assert [group.highest_cost_usd for group in groups] == expected
    assert all(bool(group.why_cost_is_unknown) != bool(budget) for group in groups)


def test_a_dry_run_prints_the_grid(sweep, cli, tmp_path):
    flags = ["run", "--sweep", sweep(MODELS), "--n-seeds", 2, "--profile", "standard", "--dry-run"]
    shown = cli(*flags, "--max-cost", 5, "--n-workers", 4)
    assert shown.returncode == 0 and "12 runs in 6 run groups" in shown.stdout
    assert "cost is $60.00" in shown.stdout and "288 GPU-hours, and 72h with 4" in shown.stdout
    assert "openai/gpt-4o and anthropic/claude-sonnet-4-5" in shown.stdout
    assert len(set(shown.stderr.splitlines())) == len(shown.stderr.splitlines())
    grid = json.loads(cli(*flags, "--json").stdout)
    assert (len(grid["groups"]), grid["gpu_hours"], grid["highest_cost_usd"]) == (6, 288, None)
    assert "No budget" in grid["why_cost_is_unknown"] and not (tmp_path / "runs").exists()
