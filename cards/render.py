"""Filling the cards' templates."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mlebench_hub.cards.contents import describe_manifest
from mlebench_hub.cards.sections import (
    Section,
    can_load,
    format_call,
    format_listing,
    literal,
    sections_of,
)
from mlebench_hub.catalog.builtin import builtin_tasks
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.escapes import without_escapes
from mlebench_hub.common.wording import format_size
from mlebench_hub.datadir.contents import Contents
from mlebench_hub.datadir.layout import Side
from mlebench_hub.datadir.manifest import Manifest

CARD_MARK = "<!-- Written by mlebench-hub at each push; edits are overwritten. -->"
# Those of the Hub's licence ids that are usual for data.
HUB_LICENSES = (
    *("apache-2.0", "bsd-2-clause", "bsd-3-clause", "gpl-3.0", "mit", "odbl", "odc-by", "unknown"),
    *("cc0-1.0", "cc-by-3.0", "cc-by-4.0", "cc-by-sa-3.0", "cc-by-sa-4.0", "cc-by-nd-4.0"),
    *("cc-by-nc-3.0", "cc-by-nc-4.0", "cc-by-nc-sa-4.0", "cc-by-nc-nd-4.0"),
    *("cdla-permissive-1.0", "cdla-permissive-2.0", "cdla-sharing-1.0"),
)


@dataclass(frozen=True)
class Pair:
    """The two repos, as a reader of their cards would name them."""

    public: str
    private: str

    @property
    def name(self) -> str | None:
        """What `--repo` takes, if the two are named as it expects."""
        name = self.public.removesuffix("-Public")
        return name if self.private == f"{name}-Private" and name != self.public else None

    @property
    def flags(self) -> str:
        if self.name:
            return shlex.join(["--repo", self.name])
        return shlex.join(["--public-repo", self.public, "--private-repo", self.private])


def render_card(manifests: list[Manifest], side: Side, pair: Pair) -> str:
    # `prepare` and `pull` import this module too, and render no card.
    import jinja2
    import yaml

    manifests = sorted(manifests, key=lambda manifest: manifest.task.lower())
    repo = pair.public if side == "public" else pair.private
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        text=as_markdown_text, size=format_size, shell=shlex.quote, fence=_fence
    )
    differing = {task.id for task in builtin_tasks() if task.fixed_data}
    editions = {one.task: one.version.edition for one in manifests if one.task in differing}
    configs = [config for manifest in manifests if (config := _config(manifest))]
    example = min(manifests, key=lambda manifest: (_needs_folder(manifest), manifest.size))
    title = _title(manifests, side)
    return environment.get_template(f"{side}.md").render(
        metadata=yaml.safe_dump(_metadata(side, title, manifests, configs), sort_keys=False),
        title=title,
        from_kaggle=[one for one in manifests if not one.about.is_custom],
        leaking=[one for one in manifests if one.version.leak],
        mark=CARD_MARK,
        side=side,
        pair=pair,
        repo=repo,
        on_hub=not repo.startswith("/"),
        manifests=manifests,
        editions=editions,
        is_fixed=FIXED in editions.values(),
        example=example,
        needs_folder=_needs_folder(example),
        sections=partial(_sections, pair=pair),
    )


def as_markdown_text(value: object) -> str:
    """Escape a task's own text, so that it is not read as Markdown or HTML."""
    line = " ".join(without_escapes(str(value)).split())
    return re.sub(r"([\\`*_\[\]<>|#!&$~]|:(?=//))", r"\\\1", line)


def _fence(text: str) -> str:
    """Backticks that nothing in the text can close."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])


def _title(manifests: list[Manifest], side: Side) -> str:
    own = [" ".join(one.about.name.split()) for one in manifests if one.about.is_custom]
    if not own:
        return "MLE-bench data" if side == "public" else "MLE-bench labels"
    first, *others = own if len(own) == len(manifests) else ["MLE-bench", *own]
    rest = others if len(others) < 2 else [f"{len(others)} more tasks"]
    return " and ".join([first, *rest]) + ("" if side == "public" else " (labels)")


def _sections(manifest: Manifest, pair: Pair) -> Iterator[Section]:
    task = next((task for task in builtin_tasks() if task.id == manifest.task), None)
    contents = describe_manifest(task, manifest)
    return sections_of(contents, _loading_code(manifest, contents, pair))


def _loading_code(manifest: Manifest, contents: Contents, pair: Pair) -> str:
    task, about = manifest.task, manifest.about
    options = {"task_dirs": f"tasks/{task}" if _needs_folder(manifest) else None}
    pull = {"public_repo": pair.public, "side": "public"} | options
    if not can_load(about.is_custom, contents):
        pulling = format_call("pull_tasks", task, pull | {"data_dir": "data"})
        lines = ["import pathlib", "import mlebench_hub", "", pulling]
        lines.append(format_listing(f"data/{task}/prepared/public"))
    else:
        lines = ["import mlebench_hub", ""]
        lines += [] if pair.name else [format_call("pull_tasks", task, pull)]
        lines.append(f"splits = {format_call('load', task, {'repo': pair.name} | options)}")
    if manifest.tables:
        lines += [
            "",
            "# Or only the main tables, which need no mlebench-hub:",
            "import datasets",
            "",
        ]
        lines.append(f"tables = datasets.load_dataset({literal(pair.public)}, {literal(task)})")
    return "\n".join(lines)


def _needs_folder(manifest: Manifest) -> bool:
    return manifest.about.is_custom and "metric" not in (manifest.version.definition or {})


def _license(manifests: list[Manifest]) -> dict[str, str]:
    """The Hub refuses a card whose `license` is not on its list, or whose name is not a slug."""
    names = {one.about.license if one.about.is_custom else "competition-rules" for one in manifests}
    slugs = {"-".join(re.findall(r"[a-z0-9.]+", (name or "unknown").lower())) for name in names}
    slug = (slugs.pop() if len(slugs) == 1 else "") or "see-the-card"
    return {"license": slug} if slug in HUB_LICENSES else {"license": "other", "license_name": slug}


def _metadata(
    side: Side, title: str, manifests: list[Manifest], configs: list[dict[str, Any]]
) -> dict[str, Any]:
    is_own = all(one.about.is_custom for one in manifests)
    tags = ["benchmark"] if is_own else ["mle-bench", "kaggle", "benchmark"]
    metadata: dict[str, Any] = {"pretty_name": title, **_license(manifests), "tags": tags}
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
