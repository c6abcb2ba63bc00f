"""A Dockerfile, as both builders read it."""

import io
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import NamedTuple, Self

from docker.utils.build import exclude_paths
from dockerfile_parse import DockerfileParser

from mlebench_hub.common.files import link_or_copy, read_user_text
from mlebench_hub.common.secrets import is_key_file
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.sandboxes.home import blank_configs
from mlebench_hub.runner.sandboxes.result_search import results_in

MAX_DOCKERFILE_LENGTH = 1 << 18  # characters


class Instruction(NamedTuple):
    name: str
    value: str
    line: int


@dataclass(frozen=True)
class Dockerfile:
    path: Path  # its folder is not always the context
    text: str
    context: Path
    arguments: Mapping[str, str]
    keys_in_config: frozenset[str] = field(default=frozenset(), repr=False)  # to be blanked

    @classmethod
    def read(cls, path: Path, context: Path, arguments: Mapping[str, str]) -> Self:
        text = read_user_text(path)
        if len(text) > MAX_DOCKERFILE_LENGTH:
            raise UsageError(f"{path} is over the limit of 256 KiB.", hint="Move steps to scripts.")
        dockerfile = cls(path, text, context, arguments)
        if not dockerfile.parents:
            raise UsageError(f"{path} has no FROM line.", hint="Start it with FROM mlebench-env")
        return dockerfile

    @property
    def instructions(self) -> list[Instruction]:
        return [
            Instruction(step["instruction"], step["value"].strip(), step["startline"] + 1)
            for step in self._parser().structure
            if step["instruction"] != "COMMENT"
        ]

    @property
    def parents(self) -> list[str]:
        """What each stage starts from: an image, `scratch`, or an earlier stage's name."""
        return [name.removesuffix(":latest") for name in self._parser().parent_images]

    @property
    def needed_images(self) -> list[str]:
        from_lines = (step.value.split() for step in self.instructions if step.name == "FROM")
        stages = {words[-1] for words in from_lines if len(words) > 1 and words[-2].upper() == "AS"}
        return [name for name in self.parents if name not in {"scratch", *stages}]

    def context_files(self) -> list[str]:
        """The files and folders that its steps can copy, by their paths in the context."""
        if not any(step.name in ("COPY", "ADD") for step in self.instructions):
            return []
        ignore_file = self.context / ".dockerignore"
        lines = read_user_text(ignore_file).splitlines() if ignore_file.is_file() else []
        patterns = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
        names = exclude_paths(str(self.context), patterns)
        kept, left_out = [], set[PurePath]()
        for name in sorted(names):  # a folder comes before its files
            path = self.context / name
            if left_out.isdisjoint(path.parents):
                if is_key_file(path) or results_in(path):
                    left_out.add(path)
                else:
                    kept.append(name)
        return kept

    def copy_context(self, copy: Path, scratch: Path) -> None:
        """`scratch` holds the copy, and may itself be inside the context."""
        names = self.context_files()
        copy.mkdir(parents=True)
        for name in names:
            source = self.context / name
            if source.is_relative_to(scratch.resolve()):
                continue
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink():
                shutil.copy(source, copy / name, follow_symlinks=False)
            elif source.is_file():
                link_or_copy(source, copy / name)
            elif source.is_dir():
                (copy / name).mkdir(exist_ok=True)
        blank_configs(copy, self.keys_in_config)

    def with_parent(self, old: str, new: str) -> Self:
        parser = self._parser()
        parser.parent_images = [new if name == old else name for name in self.parents]
        return replace(self, text=parser.content)

    def _parser(self) -> DockerfileParser:
        # Docker skips a blank line inside an instruction, but the parser only skips a comment.
        text = "".join(f"{line if line.strip() else '#'}\n" for line in self.text.split("\n"))
        return DockerfileParser(fileobj=io.BytesIO(text.encode()), build_args=dict(self.arguments))
