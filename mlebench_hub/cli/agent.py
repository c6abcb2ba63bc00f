from dataclasses import asdict

import typer

import mlebench_hub
from mlebench_hub.cli import options
from mlebench_hub.cli.console import print_json, print_table, say
from mlebench_hub.cli.options import argument, flag, keywords, option
from mlebench_hub.common.wording import format_size
from mlebench_hub.errors import UsageError

app = typer.Typer(
    help="List agents, and build their images.", no_args_is_help=True, rich_markup_mode=None
)


@app.command("list")
def list_(agent_dir: options.AgentDirs = None, as_json: options.Json = False) -> None:
    """List the agents in --agent-dir and ./agents, and the shipped ones."""
    agents = mlebench_hub.list_agents(agent_dirs=agent_dir or ())
    if as_json:
        print_json([agent.summary for agent in agents])
    else:
        print_table(
            ("Agent", "Image", "Secrets", "Folder"),
            ((a.id, a.image, ", ".join(a.host_variables) or None, a.folder) for a in agents),
        )


@app.command()
def build(
    context: typer.Context,
    agent: str = argument("AGENT", "An agent's id or folder, or mlebench-env for the base image."),
    sandbox: str = option("NAME", "Build for docker or for apptainer.", default="docker"),
    image: str | None = option(
        "IMAGE", "The name or .sif file of the result. Default: the folder's name."
    ),
    slim: bool = flag("Use the smaller base image, which has fewer libraries.", "--slim"),
    base: str | None = option("IMAGE", "Use this image in place of mlebench-env."),
    parent: str | None = option("IMAGE", "Build mlebench-env again, from this image.", "--from"),
    build_arg: list[str] | None = option(
        "NAME=VALUE", "A value for an ARG of the Dockerfile. Repeatable."
    ),
    network: str | None = option("NAME", "Docker's network during the build, such as host."),
    agent_dirs: options.AgentDirs = None,
    as_json: options.Json = False,
) -> None:
    """Build an agent's image, after the base image mlebench-env if that is missing."""
    build_args = dict(map(_name_and_value, build_arg or ()))
    built = mlebench_hub.build_agent_image(**keywords(context, "build_arg"), build_args=build_args)
    if as_json:
        print_json(asdict(built))
    else:
        say(f"Built {built.name} ({format_size(built.size)}).")


def _name_and_value(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    if not has_value or not name.strip().isidentifier():
        raise UsageError("A --build-arg is not NAME=VALUE.", hint="Write it as in VERSION=1.2")
    return name.strip(), value
