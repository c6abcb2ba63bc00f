"""Write commands.md from the command line's help texts: `python docs/make_commands_page.py`."""

import inspect
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer

from mlebench_hub.cli import app

PAGE = Path(__file__).with_name("commands.md")

INTRODUCTION = """\
<!-- Written by docs/make_commands_page.py from mlebench_hub/cli/. Change those, not this file. -->

# Commands

This page lists every command of `mlebench-hub` with its flags. `mlebench-hub COMMAND --help` prints
the same text. Flags that several commands take are explained once, under
[Shared flags](#shared-flags)."""

# Words of a help text that are typed as they stand: flags, variables, patterns and placeholders.
LITERAL = re.compile(
    r"--subset \w+|--[a-z][\w=-]*|[A-Z]+(?:_[A-Z]+)+|'\*[^']*'|<cache>[\w/-]*|TASK\[:SEED\]"
)


def render() -> str:
    commands = dict(_commands(typer.main.get_command(app)))
    shared = _shared_rows(commands.values())
    blocks = [
        INTRODUCTION,
        " · ".join(f"[`{name}`](#{name.replace(' ', '-')})" for name in commands),
        *(_section(name, command, shared) for name, command in commands.items()),
        "## Shared flags",
        _table(shared),
    ]
    return "\n\n".join(blocks) + "\n"


def _commands(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{name} ")
        else:
            yield prefix + name, command


def _options(command: Any) -> list[Any]:
    return [one for one in command.params if one.param_type_name == "option"]


def _shared_rows(commands: Iterable[Any]) -> list[str]:
    """A flag with several meanings is shared in its commonest one."""
    uses = Counter((one.opts[0], _row(one)) for command in commands for one in _options(command))
    rows: dict[str, str] = {}
    for (flag, row), count in uses.most_common():
        if count > 1:
            rows.setdefault(flag, row)
    return [rows[flag] for flag in sorted(rows)]


def _section(name: str, command: Any, shared: list[str]) -> str:
    options = _options(command)
    arguments = [one for one in command.params if one not in options]
    own = [_row(one) for one in arguments + options if _row(one) not in shared]
    others = ", ".join(f"`{one.opts[0]}`" for one in options if _row(one) in shared)
    blocks = [f"## {name}", _markdown(inspect.cleandoc(command.help))]
    if own:
        blocks.append(_table(own))
    if others:
        blocks.append(f"Shared flags: {others}.")
    return "\n\n".join(blocks)


def _row(parameter: Any) -> str:
    value = parameter.metavar or ""
    if parameter.param_type_name == "argument":
        spellings = [value]
    else:
        first, *others = *parameter.opts, *parameter.secondary_opts
        spellings = [f"{first} {value}".strip(), *others]
    meaning = _markdown(parameter.help)
    if parameter.default and "Default:" not in meaning:
        default = parameter.opts[0] if parameter.default is True else parameter.default
        meaning += f" Default: `{default}`."
    cells = ", ".join(f"`{one}`" for one in spellings), meaning
    return "| {} | {} |".format(*(cell.replace("|", r"\|") for cell in cells))


def _markdown(text: str) -> str:
    return LITERAL.sub(r"`\g<0>`", text)


def _table(rows: Iterable[str]) -> str:
    return "\n".join(["| Argument or flag | Meaning |", "|---|---|", *rows])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
