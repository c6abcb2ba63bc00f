"""Agents and their images."""

from collections.abc import Mapping

from mlebench_hub.catalog.lookup import Paths
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.agents import Agent, find_agent, lookup
from mlebench_hub.runner.images import find_builder
from mlebench_hub.runner.images.building import BASE, Image, build_agent, build_base
from mlebench_hub.settings import PathLike


def list_agents(*, agent_dirs: Paths = ()) -> list[Agent]:
    """The agents in `agent_dirs` and `./agents`, and the shipped ones, each variant apart."""
    return lookup.all_agents(agent_dirs)


def build_agent_image(
    agent: PathLike,
    *,
    sandbox: str = "docker",
    image: str | None = None,
    base: str | None = None,
    parent: str | None = None,
    build_args: Mapping[str, str] | None = None,
    network: str | None = None,
    agent_dirs: Paths = (),
) -> Image:
    """Build an agent's image, after the base image `mlebench-env` if that is missing.

    The agent `mlebench-env` is the base alone. `image` names the result; `base` is an image to
    use in place of `mlebench-env`; `parent` is one to build `mlebench-env` from, anew.
    """
    if base and (parent or agent == BASE):
        raise UsageError(f"With --base, {BASE} is not built.", hint="Use either --base or --from.")
    found = None if agent == BASE else find_agent(agent, agent_dirs)
    builder = find_builder(sandbox, network)
    if found is None:
        return build_base(builder, image or BASE, parent, build_args or {})
    return build_agent(builder, found, image or found.image, base, parent, build_args or {})
