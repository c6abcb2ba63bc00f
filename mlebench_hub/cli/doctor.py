from dataclasses import asdict

import typer

import mlebench_hub
from mlebench_hub.cli import options
from mlebench_hub.cli.console import print_json, print_table


def doctor(
    data_dir: options.DataDir = None, repo: options.Repo = None, as_json: options.Json = False
) -> None:
    """Say what works on this machine, and how to fix the rest."""
    checks = mlebench_hub.check_machine(data_dir=data_dir, repo=repo)
    if as_json:
        print_json([asdict(check) for check in checks])
    else:
        rows = ((check.name, check.status, f"{check.message} {check.hint}") for check in checks)
        print_table(("Check", "Status", "Details"), rows)
    raise typer.Exit(1 if any(check.status == "failed" for check in checks) else 0)
