"""An agent's folder, and the variants that it holds."""

import codecs
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from mlebench_hub.common.secrets import long_typed_secrets, secrets_in_file
from mlebench_hub.common.wording import quote, quoted
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.agents.agent import Agent
from mlebench_hub.runner.agents.config import parse_variant, read_entries, unknown_settings

CONFIG_NAMES = ("config.yaml", "config.yml")


def is_agent_folder(path: Path) -> bool:
    return any((path / name).is_file() for name in ("start.sh", *CONFIG_NAMES))


class AgentFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        configs = [self.path / name for name in CONFIG_NAMES]
        self._config = next((config for config in configs if config.is_file()), configs[0])

    @cached_property
    def entries(self) -> dict[str, Any]:
        """A folder has one default variant if its config is missing or defines no agents."""
        entries = read_entries(self._config) if self._config.is_file() else {}
        return entries or {self.path.name: None}

    @cached_property
    def _keys_in_config(self) -> frozenset[str]:
        if not any(self.entries.values()):  # the config defines no agents, so it is left alone
            return frozenset()
        entries = list(self.entries.values())
        return frozenset(long_typed_secrets(entries) | secrets_in_file(self._config))

    def matching_id(self, name: str) -> str | None:
        """The id that is `name`, in any letter case."""
        matches = (agent_id for agent_id in self.entries if agent_id.lower() == name.lower())
        return name if name in self.entries else next(matches, None)

    def choose(self, variant: str = "") -> Agent:
        """The variant of that name, as `aide/dev` or `dev`; with no name, the main one."""
        main = [agent_id for agent_id in self.entries if "/" not in agent_id] or [*self.entries]
        if variant:
            families = dict.fromkeys(agent_id.partition("/")[0] for agent_id in self.entries)
            names = [variant, *(f"{family}/{variant}" for family in families)]
        else:
            names = main if len(main) == 1 else [self.path.name]
        if agent_id := next(filter(None, map(self.matching_id, names)), None):
            return self.agent(agent_id)
        problem = f"no variant {quote(variant)}" if variant else "no main variant"
        raise UsageError(
            f"{self.path} has {problem}; it has {quoted(self.entries, limit=10)}.",
            hint=f"Name one, as in {self.path}:{next(iter(self.entries))}",
        )

    def agent(self, agent_id: str) -> Agent:
        variant = parse_variant(agent_id, self.entries[agent_id], self._config)
        start = self._file(variant.start)
        if start is None:
            raise UsageError(
                f"{self.path} has no start script {quote(variant.start)}.",
                hint="Add it, or correct `start` in config.yaml.",
            )
        _check_script(start)
        dockerfile = self._file(variant.dockerfile or "Dockerfile")
        start_script = start.relative_to(self.path).as_posix()
        keys, unknown = self._keys_in_config, unknown_settings(self.entries[agent_id])
        return Agent(agent_id, self.path, start_script, dockerfile, variant, keys, unknown)

    def _file(self, written: str) -> Path | None:
        """The reference's paths start with the folder's name, which a copy may have changed."""
        path = PurePosixPath(written.strip().replace("\\", "/"))
        for candidate in (path, PurePosixPath(*path.parts[1:])):
            found = self.path / candidate
            if ".." not in path.parts and found.is_relative_to(self.path) and found.is_file():
                return found
        return None


def _check_script(script: Path) -> None:
    with script.open("rb") as stream:
        head = stream.read(1 << 16)
    if head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE)) or b"\r\n" in head:
        raise UsageError(
            f"{script} has Windows line endings (CRLF) or a BOM, which bash cannot run.",
            hint="Convert it with dos2unix, or save it as plain UTF-8 with LF endings.",
        )
