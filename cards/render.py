"""Filling the cards' templates."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import yaml

from mlebench_hub.catalog.builtin import builtin_tasks
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.wording import format_size
from mlebench_hub.datadir.layout import Side
from mlebench_hub.datadir.manifest import Manifest

CARD_MARK = "<!-- Written by mlebench-hub at each push; edits are overwritten. -->"


@dataclass(frozen=True)
class Pair:
    """The two repos, as a reader of their cards would name them."""

    public: str
    private: str

    @property
    def flags(self) -> str:
        name = self.public.removesuffix("-Public")
        if self.private == f"{name}-Private" and name != self.public:
            return shlex.join(["--repo", name])
        return shlex.join(["--public-repo", self.public, "--private-repo", self.private])


def render_card(manifests: list[Manifest], side: Side, pair: Pair) -> str:
    manifests = sorted(manifests, key=lambda manifest: manifest.task.lower())
    repo = pair.public if side == "public" else pair.private
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(text=as_markdown_text, size=format_size, shell=shlex.quote)
    differing = {task.id for task in builtin_tasks() if task.fixed_data}
    editions = {one.task: one.version.edition for one in manifests if one.task in differing}
    configs = [config for manifest in manifests if (config := _config(manifest))]
    return environment.get_template(f"{side}.md").render(
        metadata=yaml.safe_dump(_metadata(side, configs), sort_keys=False),
        mark=CARD_MARK,
        side=side,
        pair=pair,
        repo=repo,
        on_hub=not repo.startswith("/"),
        manifests=manifests,
        editions=editions,
        is_fixed=FIXED in editions.values(),
        example=min(manifests, key=lambda manifest: (manifest.about.is_custom, manifest.size)),
        loadable=[config["config_name"] for config in configs],
    )


def as_markdown_text(value: object) -> str:
    """Escape a task's own text, so that it is not read as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|#!&$~])", r"\\\1", " ".join(str(value).split()))


def _metadata(side: Side, configs: list[dict[str, Any]]) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "pretty_name": "MLE-bench data" if side == "public" else "MLE-bench labels",
        "license": "other",
        "license_name": "competition-rules",
        "tags": ["mle-bench", "kaggle", "benchmark"],
    }
    if side == "private" or not configs:
        metadata["viewer"] = False
    return metadata | ({"configs": configs} if configs else {})


def _config(manifest: Manifest) -> dict[str, Any] | None:
    """A config for `load_dataset`. A card's must all be of one format: Parquet, or else CSV."""
    files = {table.split: table.path for table in manifest.tables}
    if manifest.side == "private":
        answers = f"{manifest.task}/{manifest.about.answers}"
        is_loose = any(file.path == answers for file in manifest.files)
        files = {"test": answers} if is_loose and answers.endswith(".csv") else {}
    data_files = [{"split": split, "path": path} for split, path in files.items()]
    return {"config_name": manifest.task, "data_files": data_files} if files else None
