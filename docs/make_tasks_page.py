"""Write tasks.md and the end of editions.md from the catalog: `python docs/make_tasks_page.py`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from mlebench_hub.catalog import Quirk, Task
from mlebench_hub.catalog.builtin import builtin_tasks, subset_name
from mlebench_hub.common.wording import format_size

PAGE = Path(__file__).with_name("tasks.md")
EDITIONS_PAGE = PAGE.with_name("editions.md")
EDITIONS_MARK = "<!-- The rest is written by docs/make_tasks_page.py from the catalog. -->"

INTRODUCTION = """\
<!-- Written by docs/make_tasks_page.py from the catalog. Change those, not this file. -->

# Tasks

This page lists the {count} tasks and their subsets. [Editions](editions.md) describes their
known faults. `mlebench-hub info TASK` shows one task with its files and medal thresholds."""

SUBSETS_INTRODUCTION = """\
Choose a subset with `--subset NAME`. Names work in any letter case.

`all` means all 82 tasks: the benchmark's 75 (`split75`) and 7 for development (`dev`).
Only `report` and `compare` read `all` as `split75`, the 75 tasks of the leaderboard's column All.
The `dev` tasks have no published size or category."""

SUBSETS = {
    "all": "`split75` and `dev` together",
    "split75": "The benchmark, as papers report it",
    "lite": "Another name for `low`",
    "low": "The tasks of `split75` with low complexity",
    "medium": "The tasks of `split75` with medium complexity",
    "high": "The tasks of `split75` with high complexity",
    "systemcard": "The tasks of `split75` that OpenAI's system cards use",
    "dev": "Tasks for developing agents, outside `split75`",
    "bio8": "Eight biomedical tasks",
    "biomedical": "`bio8`, and the four tasks that BioMLBench also has",
}
FAULT_KINDS = {
    "leak": ("Answer leaks", "the answers can be read or worked out from the public files"),
    "overlap": ("Patient overlap", "the same patients are in the training and test sets"),
    "data": ("Missing data", "much of the data that the task needs is missing"),
    "grader": ("Grader faults", "a verdict or a score is wrong, or the metric is not Kaggle's"),
}
NOTES_INTRODUCTION = """\
These details can affect a score, or whether a submission is valid.
A note holds in both editions unless it says otherwise."""


def render() -> str:
    tasks = builtin_tasks()
    blocks = [
        INTRODUCTION.format(count=len(tasks)),
        "## Subsets",
        SUBSETS_INTRODUCTION,
        _subsets_table(tasks),
        "## All tasks",
        _tasks_table(tasks),
        "## Notes",
        NOTES_INTRODUCTION,
        *(_notes_section(task) for task in tasks if _quirks(task, "note")),
    ]
    return "\n\n".join(blocks) + "\n"


def render_editions() -> str:
    by_hand = EDITIONS_PAGE.read_text(encoding="utf-8").partition(EDITIONS_MARK)[0]
    sections = (_faults_section(builtin_tasks(), kind) for kind in FAULT_KINDS)
    return "\n\n".join([by_hand + EDITIONS_MARK, *sections]) + "\n"


def _subsets_table(tasks: Sequence[Task]) -> str:
    categories = sorted({task.category for task in tasks if task.category})
    meanings = SUBSETS | {subset_name(name): f"Category: {name}" for name in categories}
    counts = Counter(name for task in tasks for name in task.subsets)
    rows = [
        (
            f"`{name}`",
            counts[name],
            _size(task for task in tasks if name in task.subsets),
            meanings[name],
        )
        for name in sorted(counts, key=list(meanings).index)
    ]
    return _table(["Subset", "Tasks", "Size", "Content"], rows)


def _tasks_table(tasks: Sequence[Task]) -> str:
    rows = [
        (
            f"[{task.id}](#{task.id.lower()})" if _quirks(task, "note") else task.id,
            task.summary,
            f"`{task.metric}`",
            "lower" if task.lower_is_better else "higher",
            _size([task]),
            ", ".join(name for name in task.subsets if name != "all"),
            ", ".join(_link_to(kind) for kind in FAULT_KINDS if _quirks(task, kind)),
        )
        for task in tasks
    ]
    return _table(["Task", "Predicts", "Metric", "Better", "Size", "Subsets", "Faults"], rows)


def _notes_section(task: Task) -> str:
    items = (
        f"- {note.full_text}{' This holds only in `v1`.' if note.repair else ''}"
        for note in _quirks(task, "note")
    )
    return "\n".join([f"### {task.id}", "", *items])


def _faults_section(tasks: Sequence[Task], kind: str) -> str:
    """Tasks that share a fault share an item."""
    title, meaning = FAULT_KINDS[kind]
    sharing = defaultdict(list)
    for task in tasks:
        for quirk in _quirks(task, kind):
            sharing[_describe_fault(quirk)].append(task.id)
    count = sum(bool(_quirks(task, kind)) for task in tasks)
    items = "\n".join(f"- **{', '.join(ids)}** {fault}" for fault, ids in sharing.items())
    return f"### {title}\n\nIn {count} tasks, {meaning}.\n\n{items}"


def _describe_fault(quirk: Quirk) -> str:
    issue = f", openai/mle-bench#{quirk.upstream_issue}" if quirk.upstream_issue else ""
    repair = f"*Repair:* {quirk.repair}" if quirk.repair else "*Not repaired.*"
    return f"({quirk.evidence}{issue}). {quirk.text} {repair}"


def _quirks(task: Task, kind: str) -> list[Quirk]:
    return [quirk for quirk in task.quirks if quirk.kind == kind]


def _link_to(kind: str) -> str:
    return f"[{kind}](editions.md#{subset_name(FAULT_KINDS[kind][0])})"


def _size(tasks: Iterable[Task]) -> str:
    size_gb = sum(task.size_gb or 0 for task in tasks)
    return format_size(size_gb * 1e9) if size_gb else ""


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
    EDITIONS_PAGE.write_text(render_editions(), encoding="utf-8")
