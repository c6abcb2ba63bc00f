"""A Dockerfile's steps as a shell script, for Apptainer, which reads no Dockerfiles.

The script runs inside the parent image, since only a shell there can expand its variables.
spython's converter is unsuitable: it drops an ARG without a default, and copies before any RUN.
"""

import json
import re
import shlex
from collections.abc import Iterator

from dockerfile_parse.util import WordSplitter

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.images.dockerfile import Dockerfile, Instruction

# The runner decides the command, the user and the mounts; Apptainer builds as one user.
_IGNORED = (
    *("CMD", "ENTRYPOINT", "EXPOSE", "FROM", "HEALTHCHECK", "LABEL", "MAINTAINER", "STOPSIGNAL"),
    *("USER", "VOLUME"),
)
_IGNORED_FLAGS = ("--chown=", "--link", "--mount=type=cache", "--network=")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_PIECE = re.compile(r"""('[^']*'|\\.)|"((?:\\.|[^"\\])*)"|([^'"\\]+)""")
_NOT_A_PLAIN_FILE = re.compile(r"://|^git@|\.(tar(\.\w+)?|tgz|tbz2|txz)$")


class _Untranslatable(Exception):
    """Its message names the feature that has no translation."""


def as_shell(dockerfile: Dockerfile) -> str:
    """The script calls the functions of `data/steps.sh`."""
    if len(dockerfile.parents) > 1 or dockerfile.parents == ["scratch"]:
        raise _unsupported(f"{dockerfile.path} has several stages, or none with a parent")
    given = dockerfile.arguments.items()
    proxies = {name: value for name, value in given if name.lower().endswith("_proxy")}
    lines = [f"export {name}={shlex.quote(value)}" for name, value in proxies.items()]
    for step in dockerfile.instructions:
        try:
            commands = list(_translate(step, dockerfile))
        except _Untranslatable as feature:
            raise _unsupported(f"{dockerfile.path}, line {step.line}, has {feature}") from None
        if commands:
            lines += [f"echo {shlex.quote(f'Line {step.line}: {step.name}')}", *commands]
    return "\n".join(lines) + "\n"


def shell_word(text: str) -> str:
    """Quote a Dockerfile's word, in which only quotes and variables work as in a shell."""

    def piece(match: re.Match[str]) -> str:
        expanding = match[2] or match[3] or ""
        return match[1] or '"' + re.sub(r"(?<!\\)(`|\$(?![A-Za-z_{]))", r"\\\1", expanding) + '"'

    if _PIECE.sub("", text):
        raise _Untranslatable("a quote that is not closed")
    return _PIECE.sub(piece, text) or '""'


def _translate(step: Instruction, dockerfile: Dockerfile) -> Iterator[str]:
    if step.name in _IGNORED:
        return
    value = _without_flags(step.value)
    if step.name == "RUN":
        exec_form = _json_list(value)
        yield f"_in_workdir {shlex.join(exec_form)}" if exec_form else f"_run {shlex.quote(value)}"
    elif step.name == "SHELL" and (shell := _json_list(value)):
        yield f'_run() {{ _in_workdir {shlex.join(shell)} "$1"; }}'
    elif step.name == "WORKDIR":
        yield f"_workdir {shell_word(value)}"
    elif step.name in ("COPY", "ADD"):
        yield _copy(step.name, _json_list(value) or _words(value))
    elif step.name == "ENV":
        yield from _environment(value)
    elif step.name == "ARG":
        yield from _arguments(value, dockerfile)
    else:
        raise _Untranslatable(f"the instruction {quote(step.name)}")


def _without_flags(value: str) -> str:
    while value.startswith("--"):
        flag, _, value = value.partition(" ")
        value = value.lstrip()
        if not flag.startswith(_IGNORED_FLAGS):
            raise _Untranslatable(f"the flag {quote(flag)}")
    if re.search(r"(^|\s)<<-?['\"]?[A-Za-z]", value):
        raise _Untranslatable("a here-document")
    return value


def _copy(instruction: str, paths: list[str]) -> str:
    if len(paths) < 2:
        raise _Untranslatable(f"{instruction} without a target")
    *sources, target = paths
    if instruction == "ADD" and any(map(_NOT_A_PLAIN_FILE.search, sources)):
        raise _Untranslatable("ADD of an address or an archive")
    return " ".join(["_copy", *map(shell_word, [target, *sources])])


def _environment(value: str) -> Iterator[str]:
    words = _words(value)
    if words and "=" not in words[0]:  # the old form: ENV NAME all the rest
        words = [f"{words[0]}={value.removeprefix(words[0]).strip()}"]
    settings = dict(map(_assignment, words))
    yield " ".join(["export", *(f"{name}={shell_word(text)}" for name, text in settings.items())])
    yield from (f'_keep {name} "${name}"' for name in settings)


def _arguments(value: str, dockerfile: Dockerfile) -> Iterator[str]:
    for name, default in map(_assignment, _words(value)):
        if name in dockerfile.arguments:
            yield f"export {name}={shlex.quote(dockerfile.arguments[name])}"
        elif default:
            yield f"export {name}={shell_word(default)}"


def _assignment(word: str) -> tuple[str, str]:
    name, _, text = word.partition("=")
    if not _NAME.fullmatch(name):
        raise _Untranslatable(f"the variable {quote(name)}")
    return name, text


def _words(value: str) -> list[str]:
    return list(WordSplitter(value).split(dequote=False))


def _json_list(value: str) -> list[str]:
    try:
        parsed = json.loads(value)
    except (ValueError, RecursionError):
        return []
    return [str(item) for item in parsed] if isinstance(parsed, list) else []


def _unsupported(feature: str) -> UsageError:
    return UsageError(
        f"{feature}, which cannot be built for Apptainer.",
        hint="Write it with plain RUN and COPY; or build it with Docker elsewhere, and convert it "
        "with `docker save` and `apptainer build NAME.sif docker-archive:FILE`.",
    )
