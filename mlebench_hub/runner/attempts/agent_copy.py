"""The one copy of its agent that a group keeps, so that all of its runs have the same code.

The copy holds no key. A file in which one was typed is blanked there, and each attempt takes that
file from the agent's own folder, provided that nothing but the key differs.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import mlebench_hub
from mlebench_hub.common.files import digest_of, read_blocks, walk, write_atomically
from mlebench_hub.common.secrets import (
    HIDDEN,
    MIN_KEY_LENGTH,
    Blanker,
    is_secret_name,
    secrets_in_folder,
)
from mlebench_hub.errors import DataError
from mlebench_hub.groups.folder import RunGroup
from mlebench_hub.groups.plan import AgentCopy, Setup
from mlebench_hub.runner.agents import Agent, agent_of
from mlebench_hub.runner.agents.folder import CONFIG_NAMES
from mlebench_hub.runner.sandboxes import home

MAX_SEARCHED_BYTES = 16 << 20  # nobody types a key into a larger file
LIBRARY_PARTS = ("api", "catalog", "common", "datadir", "formats", "graders", "loaders", "prepare")


def keep_agent(group: RunGroup, setup: Setup, hidden: Sequence[Path]) -> AgentCopy:
    agent, copy = agent_of(setup), _folder(group, setup)
    home.remove(copy.parent)  # what a killed command left
    copy.parent.mkdir(0o750)
    home.copy_agent(agent.folder, copy, [*hidden, group.folder])
    for config in filter(os.path.islink, (copy / name for name in CONFIG_NAMES)):
        write_atomically(config, (agent.folder / config.name).read_bytes())
    home.blank_configs(copy, keys=())  # no agent is given the key of its git remote
    keys = {os.environ.get(name, "") for name in agent.host_variables if is_secret_name(name)}
    keys |= agent.keys_in_config | agent.model_keys.keys() | secrets_in_folder(agent.folder)
    blanker = Blanker(key for key in keys if len(key) >= MIN_KEY_LENGTH)
    blanked = [name for name, path in _small_files(copy) if blanker.is_in(read_blocks(path))]
    for path in (copy / name for name in blanked):
        _rewrite(path, b"".join(blanker.blocks(read_blocks(path))))
    if agent.variant.requires.library:
        _copy_library(copy / mlebench_hub.__name__)
    return AgentCopy(digest=_digest(copy), files_with_keys=blanked)


def _copy_library(into: Path) -> None:
    """What `load`, `make_submission` and `evaluate` need, which no image has."""
    package = Path(mlebench_hub.__file__).parent
    # The competitions' recipes stay out, as they tell how each test set was drawn.
    unwanted = shutil.ignore_patterns("__pycache__", "recipes")
    if into.is_symlink():
        into.unlink()
    home.remove(into)  # an older copy, in a folder that was taken from a run group
    into.mkdir()
    for module in package.glob("*.py"):
        shutil.copyfile(module, into / module.name)
    for part in LIBRARY_PARTS:
        shutil.copytree(package / part, into / part, ignore=unwanted)
    _blank_catalog(into / "catalog" / "data")


def _blank_catalog(data: Path) -> None:
    """No agent is told a task's leaks and faults, its medals' scores, or its answers' MD5s."""
    notes = (data / "notes.toml").read_text("utf-8")
    blanked = re.sub(r"(?m)^(text|repair) = .*", r'\1 = "Not shown to agents."', notes)
    write_atomically(data / "notes.toml", blanked.encode())
    facts = json.loads((data / "facts.json").read_bytes())
    for task in facts.values():
        task |= {"top_score": None, "thresholds": None, "md5s": dict.fromkeys(task["md5s"], "")}
    write_atomically(data / "facts.json", json.dumps(facts).encode())


def kept_agent(group: RunGroup, setup: Setup, scratch: Path) -> Agent:
    """The group's agent. If it has files with keys, it is put together in `scratch`."""
    if setup.agent_copy is None:  # a plan that has no group yet, or a group of an earlier release
        return agent_of(setup)
    folder = _folder(group, setup)
    if not folder.is_dir() or _digest(folder) != setup.agent_copy.digest:
        raise DataError(
            f"The group's copy of its agent, {folder}, is missing or was changed.",
            hint="Restore it, or start a new group.",
        )
    if names := setup.agent_copy.files_with_keys:
        folder = shutil.copytree(folder, scratch / folder.name, symlinks=True)
        for name in names:
            _restore_keys(folder / name, setup.agent_folder / name)
    agent = agent_of(setup.model_copy(update={"agent": f"{folder}:{setup.agent_id}"}))
    left_out = secrets_in_folder(setup.agent_folder)  # those of a `.env` are still blanked in logs
    return replace(agent, keys_in_config=agent.keys_in_config | left_out)


def has_changed(group: RunGroup, setup: Setup) -> bool:
    """Whether a file of the group's copy now has other content in the agent's own folder."""
    with_keys = setup.agent_copy.files_with_keys if setup.agent_copy else []
    return any(
        (original := setup.agent_folder / name).is_file() and digest_of(original) != digest_of(path)
        for name, path in _small_files(_folder(group, setup))
        if name not in with_keys and not name.startswith(".git/")
    )


def _restore_keys(copy: Path, original: Path) -> None:
    content = original.read_bytes() if os.access(original, os.R_OK) else b""
    lines = zip_longest(copy.read_bytes().split(b"\n"), content.split(b"\n"), fillvalue=b"")
    if not all(_is_same_but_for_keys(kept, typed) for kept, typed in lines):
        raise DataError(
            f"{original} has changed or is gone, and it holds a key, which a group does not keep.",
            hint="Put the file back as it was, or start a new group.",
        )
    _rewrite(copy, content)


def _is_same_but_for_keys(kept: bytes, typed: bytes) -> bool:
    parts = kept.split(HIDDEN.encode())
    return kept == typed or bool(re.fullmatch(b".+".join(map(re.escape, parts)), typed))


def _rewrite(path: Path, content: bytes) -> None:
    write_atomically(path, content, path.stat().st_mode & 0o777)


def _folder(group: RunGroup, setup: Setup) -> Path:
    """It keeps its name, because an agent's config and its image are named after its folder."""
    return group.agent_copy / setup.agent_folder.name


def _small_files(folder: Path) -> Iterator[tuple[str, Path]]:
    for name, entry in walk(folder):
        if entry.is_file(follow_symlinks=False) and entry.stat().st_size <= MAX_SEARCHED_BYTES:
            yield name, Path(entry.path)


def _digest(folder: Path) -> str:
    """Two checkouts of the same code have the same digest, so git's own files do not count."""
    digest = hashlib.sha256()
    for name, entry in walk(folder):
        is_code = {".git", "__pycache__"}.isdisjoint(name.split("/"))
        if is_code and not entry.is_dir(follow_symlinks=False):
            content = os.readlink(entry) if entry.is_symlink() else digest_of(entry.path)
            digest.update(os.fsencode(f"{name}\0{content}\0"))
    return f"sha256:{digest.hexdigest()}"
