"""Tying a group to one copy of its agent and to one image, so that its runs compare."""

import logging
from contextlib import suppress

from mlebench_hub.errors import UsageError
from mlebench_hub.groups.folder import RunGroup
from mlebench_hub.groups.plan import Plan
from mlebench_hub.runner.attempts.agent_copy import has_changed, keep_agent
from mlebench_hub.runner.attempts.launcher import checked_image_digest, paths_to_hide
from mlebench_hub.runner.sandboxes.base import EngineFault

log = logging.getLogger(__name__)


def pin(group: RunGroup, plan: Plan, has_results: bool) -> Plan:
    """Until a run has a result that stays, an image that was rebuilt replaces the earlier one."""
    setup = plan.setup
    if setup.agent_copy is None:
        copy = keep_agent(group, setup, paths_to_hide(setup, group.folder.parent))
        setup = setup.model_copy(update={"agent_copy": copy})
    elif has_changed(group, setup):
        log.warning(
            "%s has changed. The group goes on with its own copy; a new group gets the changes.",
            setup.agent_folder,
        )
    if not has_results:
        setup = setup.model_copy(update={"image_digest": None})
    # A cluster's login node may lack the engine, or the image that the other nodes have.
    with suppress(EngineFault, *(() if setup.image_digest else [UsageError])):
        setup = setup.model_copy(update={"image_digest": checked_image_digest(setup)})
    return plan.model_copy(update={"setup": setup})
