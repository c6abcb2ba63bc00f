from typing import Annotated, Literal

import typer

import mlebench_hub
from mlebench_hub.cli import options
from mlebench_hub.cli.console import finish_batch


def push(
    task: options.Tasks = None,
    subset: options.Subsets = None,
    repo: options.Repo = None,
    private: Annotated[
        bool,
        typer.Option("--private/--public", help="The data repo's visibility. Labels stay private."),
    ] = True,
    i_have_redistribution_rights: Annotated[
        bool, typer.Option("--i-have-redistribution-rights", help="Needed for --public.")
    ] = False,
    layout: Annotated[
        Literal["auto", "loose", "archive"],
        typer.Option(
            case_sensitive=False, help="Plain files or tar.zst shards; auto chooses by size."
        ),
    ] = "auto",
    shard_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="A shard's size before compression. Default: 1GB."),
    ] = None,
    tag: Annotated[
        str | None, typer.Option(metavar="NAME", help="Tag the result in both repos.")
    ] = None,
    public_repo: options.PublicRepo = None,
    private_repo: options.PrivateRepo = None,
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dir: options.TaskDirs = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Send even what the repos already have, or replace a task's other edition.",
        ),
    ] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Send prepared tasks to a data repo and a labels repo."""
    outcomes = mlebench_hub.push_tasks(
        task or (),
        subsets=subset or (),
        repo=repo,
        public_repo=public_repo,
        private_repo=private_repo,
        edition=edition,
        data_dir=data_dir,
        task_dirs=task_dir or (),
        layout=layout,
        shard_size=shard_size,
        tag=tag,
        public=not private,
        i_have_redistribution_rights=i_have_redistribution_rights,
        force=force,
        dry_run=dry_run,
    )
    finish_batch(outcomes, as_json)
