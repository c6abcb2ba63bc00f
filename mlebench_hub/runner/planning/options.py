"""From the options of `run` to a plan, for a new group and for one that is resumed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlebench_hub import settings
from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.editions import edition_name
from mlebench_hub.catalog.lookup import Names, Paths, as_names, folders_of
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.wording import one_of, quote
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import Network, Placement, Plan, Setup, plan_runs
from mlebench_hub.groups.records import now
from mlebench_hub.runner.agents import find_agent
from mlebench_hub.runner.agents.overrides import Settings, parse_settings
from mlebench_hub.runner.agents.variables import warn_of_changes
from mlebench_hub.runner.executors import choose_placement, executor_of
from mlebench_hub.runner.executors.base import PlacementOptions
from mlebench_hub.runner.machine.gpus import ALL_GPUS
from mlebench_hub.runner.planning import limits
from mlebench_hub.runner.planning.container_config import ContainerConfig, read_container_config
from mlebench_hub.runner.planning.edition import tasks_on_v1_data
from mlebench_hub.runner.planning.models import ModelOptions, model_fields
from mlebench_hub.runner.planning.obfuscation import read_obfuscated
from mlebench_hub.runner.sandboxes import default_engine, find_engine
from mlebench_hub.runner.sandboxes.mounts import parse_mount
from mlebench_hub.runner.services.hosts import parse_host
from mlebench_hub.settings import PathLike

# The only fields of `Setup` that a resume can change. A model's server often gets a new node.
MAY_MOVE = ("data_dir", "task_dirs", "model_servers", "model_patience")
MAX_NAME_LENGTH = 100


class RunOptions(PlacementOptions, limits.LimitOptions, ModelOptions, total=False):
    """The keywords of `run_agent`, which documents them. Absent or None means not given."""

    name: str | None
    subsets: Names | None
    n_seeds: int | None
    first_seed: int | None
    data_dir: PathLike | None
    task_dirs: Paths | None
    agent_dirs: Paths | None
    settings: Settings | None
    run_dir: PathLike | None
    edition: str | None
    sandbox: str | None
    image: str | None
    mounts: Names | None
    network: str | None
    allow_hosts: Names | None
    container_config: PathLike | None
    obfuscated: PathLike | None
    retain: bool | None
    profile: str | None
    dry_run: bool | None


def make_plan(agent: PathLike, tasks: Names, options: RunOptions) -> Plan:
    catalog = open_catalog(options.get("task_dirs") or (), options.get("data_dir"))
    chosen = catalog.require(tasks, options.get("subsets") or ())
    found = find_agent(agent, options.get("agent_dirs") or ())
    config, placement = _container_config(options), choose_placement(options)
    given, executor = _setup_fields(options, config), executor_of(placement)
    found = found.configured(given.get("settings", {}), given.get("model_servers", ()))
    found = found.with_variables(variables := found.read_variables())
    has_profile, cluster = "profile" in given, placement.cluster
    asked = limits.gpus_asked_for(options, config, cluster)
    placement, gpus = executor.choose_gpus(options, placement, asked, has_profile)
    default = limits.default_limits(found, has_profile, options)
    name, image = options.get("sandbox") or executor.default_sandbox, options.get("image")
    engine = find_engine(name) if name else default_engine(image, found)
    data_dir, edition = (
        settings.data_dir(options.get("data_dir")),
        edition_name(given.get("edition")),
    )
    derived: dict[str, Any] = {
        "agent_id": found.id,
        "agent": found.locator,
        "agent_config": found.public_config,
        "variables": variables,
        "obfuscated": read_obfuscated(options.get("obfuscated"), [task.id for task in chosen]),
        "sandbox": engine.name,
        "image": engine.find_image(image, found),
        "limits": limits.choose_limits(options, config, cluster, gpus, default),
        "data_dir": data_dir,
        "task_dirs": list(dict.fromkeys([*catalog.custom_folders, *folders_of(chosen)])),
        "edition": edition or FIXED,
        "v1_data": tasks_on_v1_data(chosen, data_dir, edition),
    }
    runs = plan_runs([task.id for task in chosen], _seeds(options, range(1, 2)))
    return Plan(created_at=now(), setup=Setup(**given | derived), placement=placement, runs=runs)


def resume_plan(earlier: Plan, agent: PathLike | None, tasks: Names, options: RunOptions) -> Plan:
    """The options may repeat what the group was started with. Only its places may change."""
    setup, config = earlier.setup, _container_config(options)
    given = _setup_fields(options, config, setup)
    if agent and agent != setup.agent_id:
        given["agent"] = find_agent(agent, options.get("agent_dirs") or ()).locator
    if image := options.get("image"):
        given["image"] = find_engine(setup.sandbox).find_image(image, find_agent(setup.agent))
    if texts := read_obfuscated(options.get("obfuscated"), earlier.task_ids):
        _require_same("instructions and descriptions", texts, setup.obfuscated)
    warn_of_changes(setup.variables)
    placement = _keeping_limits(earlier, options, config)
    for name in given.keys() - MAY_MOVE:
        _require_same(name, given[name], getattr(setup, name))
    setup = setup.model_copy(update=given)
    if tasks or options.get("subsets"):
        chosen = setup.catalog().select(tasks, options.get("subsets") or ())
        _require_same("tasks", {task.id for task in chosen}, set(earlier.task_ids))
    seeds = range(earlier.runs[0].seed, earlier.runs[-1].seed + 1)
    _require_same("seeds", _seeds(options, seeds), seeds)
    return earlier.model_copy(update={"setup": setup, "placement": placement})


def _keeping_limits(earlier: Plan, options: RunOptions, config: ContainerConfig) -> Placement:
    """The new placement. A flag or a file that gives other limits than the group's is refused."""
    kept, placement = earlier.setup.limits, choose_placement(options, earlier.placement)
    has_moved = placement.executor != earlier.placement.executor
    cluster = choose_placement(options, Placement(executor=placement.executor)).cluster
    for name in ("cpus", "memory"):
        size, limit = getattr(cluster, name), getattr(kept, name)
        # A file may repeat what a flag overrode, and may size the first jobs of unlimited runs.
        if size and (size == getattr(earlier.placement.cluster, name) or (has_moved and not limit)):
            cluster = cluster.model_copy(update={name: limit})
    gpus, executor = limits.gpus_asked_for(options, config, cluster), executor_of(placement)
    if gpus == ALL_GPUS:
        gpus = len(placement.gpus) or executor.choose_gpus(options, placement, gpus, False)[1]
    gpus = kept.gpus if gpus is None else gpus
    for name, value in limits.choose_limits(options, config, cluster, gpus, kept):
        _require_same(name.removesuffix("_seconds"), value, getattr(kept, name))
    return executor.choose_gpus(options, placement, gpus, False)[0] if has_moved else placement


def leaves_gpus_to_profile(options: RunOptions, plan: Plan) -> bool:
    asked = limits.gpus_asked_for(options, _container_config(options), plan.placement.cluster)
    return bool(plan.setup.profile) and asked is None and options.get("gpus") is None


def _setup_fields(
    options: RunOptions, config: ContainerConfig, earlier: Setup | None = None
) -> dict[str, Any]:
    """The fields of `Setup` that the options give directly. A new run option is added here."""
    edition, sandbox, profile = (
        options.get("edition"),
        options.get("sandbox"),
        options.get("profile"),
    )
    data_dir, task_dirs = options.get("data_dir"), options.get("task_dirs")
    network = _network(options.get("network"), as_names(options.get("allow_hosts") or ()))
    if not earlier or config.docker_arguments != earlier.container_config:
        config = config.without_overruled(is_network_chosen=bool(network or earlier))
    fields = {
        "name": _name(options.get("name")),
        "edition": None if edition is None else edition_name(edition),
        "sandbox": find_engine(sandbox).name if sandbox else None,
        "profile": one_of("profile", profile, ["standard"]) if profile else None,
        "network": network,
        "mounts": list(map(parse_mount, as_names(options.get("mounts") or ()))) or None,
        "container_config": config.docker_arguments if options.get("container_config") else None,
        "retain": options.get("retain") or None,
        "settings": parse_settings(options.get("settings") or ()) or None,
        **model_fields(options, earlier),
        "data_dir": settings.data_dir(data_dir) if data_dir else None,
        "task_dirs": Catalog(task_dirs).custom_folders if task_dirs else None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _name(text: str | None) -> str | None:
    if text is not None and not (0 < len(text.strip()) <= MAX_NAME_LENGTH and text.isprintable()):
        hint = f"Give one line of at most {MAX_NAME_LENGTH} characters."
        raise UsageError(f"{quote(text)} cannot be a group's name.", hint=hint)
    return text and text.strip()


def _container_config(options: RunOptions) -> ContainerConfig:
    path = options.get("container_config")
    return read_container_config(Path(path).expanduser()) if path else ContainerConfig()


def _network(mode: str | None, hosts: Sequence[str]) -> Network | None:
    hint = "Choose none or open, or name hosts with --allow-host."
    is_open = one_of("network mode", mode or "none", ["none", "open"], hint) == "open"
    if hosts and is_open:
        raise UsageError("--allow-host means nothing with --network open.", hint="Give only one.")
    if hosts:
        return Network("allowlist", tuple(dict.fromkeys(map(parse_host, hosts))))
    return Network("open" if is_open else "none") if mode else None


def _seeds(options: RunOptions, default: range) -> range:
    first, count = options.get("first_seed"), options.get("n_seeds")
    first = default.start if first is None else first
    return range(first, first + (len(default) if count is None else count))


def _require_same(name: str, given: object, earlier: object) -> None:
    if given != earlier:
        raise UsageError(
            f"A resumed group keeps its {name.replace('_', ' ')}, so that its runs compare.",
            hint="Leave that option out, or start a new group. --redo chooses runs to repeat.",
        )
