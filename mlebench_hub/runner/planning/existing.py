"""Finding the groups that a command names, and planning how they go on."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from mlebench_hub.common.wording import pluralize
from mlebench_hub.errors import DataError, UsageError
from mlebench_hub.groups.folder import RunGroup, groups_in, open_group, read_plan
from mlebench_hub.groups.plan import Plan
from mlebench_hub.runner.planning.options import RunOptions, resume_plan
from mlebench_hub.runner.planning.sweep import Combination, combination_of

log = logging.getLogger(__name__)


def find_groups(paths: Sequence[Path]) -> dict[RunGroup, bool]:
    """Each path is a group or a run dir. The value is True for a group that was named itself."""
    found: dict[RunGroup, bool] = {}
    first_paths: dict[Path, RunGroup] = {}  # a link must not make two groups out of one
    for path in paths:
        inside = groups_in(path)
        for group in filter(_is_readable, inside) if inside else [open_group(path)]:
            group = first_paths.setdefault(group.folder.resolve(), group)
            found[group] = found.get(group) or not inside
    if not found:
        raise UsageError(
            "There is no run group to use.", hint="Give the folder that `run` printed."
        )
    return found


def plans_to_resume(
    paths: Sequence[Path], grid: Sequence[Combination], flags: RunOptions
) -> dict[RunGroup, Plan]:
    """In a run dir, the grid's agents, models, settings and name choose among the groups."""
    if run_dir := grid[0].options.get("run_dir"):
        paths = [path if os.path.exists(path) else Path(run_dir, path) for path in paths]
    groups, plans, servers = find_groups(paths), {}, set()
    for group, is_named in groups.items():
        earlier = read_plan(group)
        combination = combination_of(earlier.setup, grid)
        if combination or is_named:  # for a named group, this says what does not match
            plans[group] = plan = resume_plan(earlier, *(combination or grid[0]))
            before, after = earlier.setup.model_servers, plan.setup.model_servers
            servers |= {(name, before[name].url, after[name].url) for name in before}
    if not plans:
        raise UsageError(
            "No group there has the agent, models, settings and name that were given.",
            hint="Leave those options out to resume all groups.",
        )
    moves = {(name, new) for name, _, new in servers}
    if flags.get("model_url") and len(moves) < len(servers):
        raise UsageError(
            "The groups use different servers, and --model-url would move them all to one.",
            hint="Choose the groups with --model, or name them one by one.",
        )
    if others := len(groups) - len(plans):
        log.info("The options do not match %s, left as before.", pluralize(others, "other group"))
    return plans


def _is_readable(group: RunGroup) -> bool:
    try:
        read_plan(group)
    except (DataError, OSError) as error:
        log.warning("A group is left out. %s", error)
        return False
    return True
