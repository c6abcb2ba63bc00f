from textwrap import indent
from typing import TYPE_CHECKING

import mlebench_hub
from mlebench_hub.cli import options
from mlebench_hub.cli.console import print_json, print_table, say
from mlebench_hub.cli.tasks import (
    ShownEdition,
    as_dict,
    direction,
    format_on_disk,
    format_task_size,
    in_shown_edition,
)

if TYPE_CHECKING:
    from mlebench_hub.catalog import Quirk


def info(
    name: options.TaskArgument,
    edition: ShownEdition = None,
    data_dir: options.DataDir = None,
    task_dir: options.TaskDirs = None,
    as_json: options.Json = False,
) -> None:
    """Show one task: its metric, medals, files, columns, submission format and known faults."""
    from mlebench_hub.cards.on_disk import describe_on_disk  # pydantic is slow to import
    from mlebench_hub.cards.sections import sections_of

    task = mlebench_hub.get_task(name, task_dirs=task_dir or (), data_dir=data_dir)
    task = in_shown_edition(task, edition, data_dir)
    contents, note, code = describe_on_disk(task, data_dir)
    if as_json:
        details = contents.model_dump() | {"contents_note": note, "load": code}
        print_json(as_dict(task, data_dir) | details)
        return
    medals = "not defined"
    if task.thresholds:
        medals = ", ".join(f"{name} {value:.10g}" for name, value in vars(task.thresholds).items())
    say(f"{task.name}\n{task.summary}".rstrip() + "\n")
    rows = [
        ("Id", task.id),
        ("Metric", f"{task.metric} ({direction(task)} is better)"),
        ("Medals", medals),
        ("Top score", f"{task.top_score:.10g}, the best of {task.teams:,}" if task.teams else None),
        ("Size", format_task_size(task)),
        ("Tier", task.tier),
        ("Subsets", ", ".join(task.subsets)),
        ("Rules", task.rules_url),
        ("Licence", task.custom.config.license if task.custom else None),
        ("On disk", format_on_disk(task, data_dir) or "nothing"),
    ]
    print_table(None, [row for row in rows if row[1] is not None])
    if note:
        say(f"\n{note}")
    for section in sections_of(contents, code):
        say(f"\n{section.title}\n{indent(section.text, '  ')}")
    if task.quirks:
        say(f"\nKnown faults of edition {task.edition}")
        print_table(None, [(quirk.kind, _with_repair(quirk)) for quirk in task.quirks])


def _with_repair(quirk: "Quirk") -> str:
    return (
        f"{quirk.full_text}\nIn edition fixed: {quirk.repair}" if quirk.repair else quirk.full_text
    )
