"""Finding an agent by its id or its path."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mlebench_hub.catalog.lookup import Paths, as_paths
from mlebench_hub.common.wording import did_you_mean, quote
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import Setup
from mlebench_hub.runner.agents.agent import Agent
from mlebench_hub.runner.agents.folder import AgentFolder, is_agent_folder
from mlebench_hub.settings import PathLike

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).parent / "shipped"
LOCAL = Path("agents")  # as in the reference's checkout


def agent_of(setup: Setup) -> Agent:
    """A group's agent, with the group's settings."""
    agent = find_agent(setup.agent).configured(setup.settings, setup.model_servers)
    return agent.with_variables(setup.variables)


def find_agent(name_or_path: PathLike, agent_dirs: Paths = ()) -> Agent:
    """An agent by its id (`aide/dev`), or by its folder (`./mine`, `./mine:VARIANT`).

    An id is searched for in `agent_dirs`, then in `./agents`, then among the shipped agents.
    """
    name = os.fspath(name_or_path).strip()
    folders = list(_folders(agent_dirs))
    is_path = isinstance(name_or_path, os.PathLike) or name.startswith((".", "/", "~"))
    if not is_path and (agent := _by_id(name, folders)):
        return agent
    path, variant = _path_and_variant(name)
    if name and is_agent_folder(path):
        return AgentFolder(path).choose(variant)
    if is_path or (name and path.exists()):
        why = "is a file" if path.is_file() else "holds no start.sh"
        raise UsageError(
            f"{path} is not an agent's folder: it {why}.",
            hint="Give the folder that holds start.sh, or see `mlebench-hub agent list`.",
        )
    ids = [agent_id for folder in folders for agent_id in _readable_ids(folder)]
    raise UsageError(
        f"There is no agent {quote(name)}.",
        hint=did_you_mean(name, ids)
        or "See `mlebench-hub agent list`, or give the agent's folder.",
    )


def all_agents(agent_dirs: Paths = ()) -> list[Agent]:
    """Every agent that can be found by id. A broken one is left out with a warning."""
    agents: dict[str, Agent] = {}
    for folder in _folders(agent_dirs):
        try:
            for agent_id in folder.entries:
                if agent_id not in agents:
                    agents[agent_id] = folder.agent(agent_id)
        except UsageError as error:
            log.warning("%s", error)
    return list(agents.values())


def _by_id(name: str, folders: list[AgentFolder]) -> Agent | None:
    for folder in folders:
        # An error in the folder of that name is reported. Errors in other folders are ignored.
        if folder.path.name.lower() == name.lower():
            return folder.choose()
        is_named = folder.path.name.lower() == name.partition("/")[0].lower()
        if (is_named or _readable_ids(folder)) and (agent_id := folder.matching_id(name)):
            return folder.agent(agent_id)
    return None


def _readable_ids(folder: AgentFolder) -> list[str]:
    with suppress(UsageError):
        return list(folder.entries)
    return []


def _path_and_variant(name: str) -> tuple[Path, str]:
    path, _, variant = name.rpartition(":")
    if not path or os.path.exists(os.path.expanduser(name)):
        path, variant = name, ""
    return Path(os.path.expanduser(path)), variant


def _folders(agent_dirs: Paths) -> Iterator[AgentFolder]:
    roots = as_paths(agent_dirs)
    for root in roots:
        if not root.is_dir():
            raise UsageError(f"{root} is not a folder.", hint="Check --agent-dir.")
    for root in (*roots, LOCAL, SHIPPED):
        for path in [root] if is_agent_folder(root) else sorted(root.glob("*/")):
            if os.access(path, os.X_OK) and is_agent_folder(path):
                yield AgentFolder(path)
