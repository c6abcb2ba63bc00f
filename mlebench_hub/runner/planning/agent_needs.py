"""What a folder that was written for another runner needs, as far as its files show it."""

import logging
import re
from importlib.util import find_spec
from pathlib import Path

from mlebench_hub.common.secrets import reference
from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.models import inside_variables
from mlebench_hub.groups.plan import OBFUSCATED_FILES, Setup
from mlebench_hub.runner.agents import Agent
from mlebench_hub.runner.images.dockerfile import Dockerfile

log = logging.getLogger(__name__)

MAX_SCRIPT_LENGTH = 1 << 20  # characters

_STARTS_DAEMON = re.compile(r"\bdockerd\b|\bdocker (re)?start\b(?! +[\w$\"'-])|start docker\b")
_AWAITED_FILE = re.compile(r"\b(?:while|until)\b[^\n;]*\s-[efsS]\s+\S*?([\w.-]+)[\"']?[\s;]")
_CONDITION = re.compile(r"^\s|\b(if|test|case)\b|\[|&&|\|\|")
_OBFUSCATED_FILE = re.compile("|".join(map(re.escape, OBFUSCATED_FILES)))
_SCRIPTS = (".sh", ".py")
_CHOOSES_PYTHON = re.compile(r"PATH|PYTHONPATH|\w+_PYTHON")
_IMAGES_PYTHON = Path("/opt/conda/envs/agent")  # the runner may itself be inside the agent's image


def check_needs(agent: Agent, setup: Setup) -> None:
    """Refuse a folder that cannot work, and name each of its settings that has no effect."""
    start = _commands(agent.folder / agent.start_script)
    _check_entrypoint(agent, start)
    if setup.obfuscated is None and _reads_obfuscated_texts(agent, start):
        raise UsageError(
            f"{agent.id} reads the obfuscated instructions, which this project does not ship.",
            hint="Name their folder with --obfuscated DIR, or choose another variant.",
        )
    _check_settings(agent, setup)
    if unknown := agent.unknown_settings:
        log.warning(
            "The config of %s sets %s, which has no effect here. Limits, images and mounts are "
            "options of `run`.",
            *(agent.id, quoted(unknown, limit=len(unknown))),
        )
    if names := _replaced_variables(agent, setup):
        log.info("The runner sets %s itself, in place of the config's values.", ", ".join(names))


def check_module(agent: Agent, setup: Setup) -> None:
    """Without an image, the agent gets this Python, unless its variables choose another one."""
    module = agent.variant.requires.module
    if not module or setup.image or any(map(_CHOOSES_PYTHON.fullmatch, agent.variant.env_vars)):
        return
    if not (find_spec(module) or _IMAGES_PYTHON.is_dir()):
        install = agent.variant.requires.install
        first = f"Run `{install}`. Or build" if install else "Build"
        raise UsageError(
            f"{agent.id} needs the module {module}, which this Python lacks, and it has no image.",
            hint=f"{first} an image with `mlebench-hub agent build` and pass --sandbox docker. "
            "Or install it in another Python, and add --mount ENVIRONMENT "
            f"--set env_vars.{module.upper()}_PYTHON=ENVIRONMENT/bin/python.",
        )


def _check_settings(agent: Agent, setup: Setup) -> None:
    """A setting that the runner overrules would be in the records, and not in the run."""
    flags = dict.fromkeys(inside_variables(setup.model_servers), "--model and --model-url")
    flags |= {"SEED": "--first-seed", "COMPETITION_ID": "--task"}
    own_limit = str(agent.variant.env_vars.get("TIME_LIMIT_SECS"))
    if own_limit.isdecimal() and int(own_limit) != setup.limits.time_limit_seconds:
        flags["TIME_LIMIT_SECS"] = "--time-limit"
    for key, value in setup.settings.items():
        name = re.sub(r"^env(_vars)?\.", "", key)
        if name in flags and key not in agent.variant.kwargs and value != reference(name):
            raise UsageError(
                f"--set {key} would have no effect, because the runner sets {name}.",
                hint=f"Leave it out, and use {flags[name]}.",
            )


def _check_entrypoint(agent: Agent, start: str) -> None:
    """No ENTRYPOINT is run, because the reference's starts a validator next to the labels."""
    entrypoint, scripts = _entrypoint(agent)
    if any(script.name in start for script in scripts):  # the start script runs it
        return
    commands = "\n".join([entrypoint, *map(_commands, scripts)])
    if _STARTS_DAEMON.search(commands) and not _STARTS_DAEMON.search(start):
        need = "start a Docker daemon as root"
    elif awaited := [name for name in _AWAITED_FILE.findall(start) if name in commands]:
        need = f"write the file {awaited[0]}"
    else:
        if scripts:
            log.warning("The ENTRYPOINT of %s, %s, is not run.", agent.id, scripts[0].name)
        return
    raise UsageError(
        f"{agent.id} cannot work here: it needs its image's ENTRYPOINT to {need}, and no "
        "ENTRYPOINT is run.",
        hint=f"Move that step into {agent.start_script}, which runs without root, or choose an "
        "agent from `mlebench-hub agent list`.",
    )


def _entrypoint(agent: Agent) -> tuple[str, list[Path]]:
    """The Dockerfile's ENTRYPOINT, and the folder's other scripts than `start` that it names."""
    if agent.dockerfile is None or "ENTRYPOINT" not in _commands(agent.dockerfile).upper():
        return "", []
    steps = Dockerfile.read(agent.dockerfile, agent.folder, {}).instructions
    entrypoint = next((step.value for step in reversed(steps) if step.name == "ENTRYPOINT"), "")
    names = [Path(word).name for word in _words(entrypoint)]
    for words in (_words(step.value) for step in steps if step.name in ("COPY", "ADD")):
        is_copied = len(words) > 1 and Path(words[-1]).name in names
        names += [word for word in words[:-1] if is_copied or Path(word).name in names]
    paths = dict.fromkeys(agent.folder / name for name in names)
    start = agent.folder / agent.start_script
    return entrypoint, [path for path in paths if path != start and path.is_file()]


def _reads_obfuscated_texts(agent: Agent, start: str) -> bool:
    """Many scripts name these files, and read them only if a setting such as OBFUSCATE is on."""
    settings = agent.variant.kwargs | agent.variant.env_vars
    if _OBFUSCATED_FILE.search(str(settings)):
        return True
    switches = [str(value).lower() for key, value in settings.items() if "obfusc" in key.lower()]
    if {"true", "1", "yes", "on"}.intersection(switches):
        others = (_commands(path) for path in agent.folder.glob("*") if path.suffix in _SCRIPTS)
        return any(map(_OBFUSCATED_FILE.search, (start, *others)))
    lines = list(filter(_OBFUSCATED_FILE.search, start.splitlines()))
    return bool(lines) and "OBFUSCATE" not in start and not any(map(_CONDITION.search, lines))


def _replaced_variables(agent: Agent, setup: Setup) -> list[str]:
    ours = {"CUDA_VISIBLE_DEVICES", "NO_PROXY"}
    ours |= set() if setup.network.mode == "none" else {"HTTP_PROXY", "HTTPS_PROXY"}
    return [name for name in agent.variant.env_vars if name.upper() in ours]


def _commands(script: Path) -> str:
    """Its text without the comments."""
    if not script.is_file():
        return ""
    with script.open(encoding="utf-8", errors="replace") as stream:
        return re.sub(r"(?m)(^|[ \t])#.*", "", stream.read(MAX_SCRIPT_LENGTH))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s\"'\[\],;&]{1,255}", text)
