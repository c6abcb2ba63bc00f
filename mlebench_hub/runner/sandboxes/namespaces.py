"""Naming the kernel setting that keeps a sandbox from making its namespaces."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mlebench_hub.common.wording import last_lines
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.runner.sandboxes.base import EngineFault

SYSCTL = Path("/proc/sys")
# The limits that bind a daemon too, although it runs as root.
LIMITS = tuple(f"user.max_{kind}_namespaces" for kind in ("net", "mnt", "pid", "ipc", "uts"))
APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"
SETTINGS = (
    *(*LIMITS, "user.max_user_namespaces", "user.max_cgroup_namespaces"),
    *("kernel.unprivileged_userns_clone", APPARMOR),
)


class SandboxForbidden(MLEBenchHubError):
    """The machine's settings allow no such sandbox, so another try would not help."""


def require_allowed(engine: str, settings: Iterable[str]) -> None:
    for name in settings:
        with suppress(OSError):  # this kernel has no such setting
            value = SYSCTL.joinpath(*name.split(".")).read_text().strip()
            if value == ("1" if name == APPARMOR else "0"):
                remedy = "raise it, since each run gets namespaces and a network of its own"
                if name == APPARMOR:
                    remedy = f"give {engine} an AppArmor profile that allows `userns`"
                raise SandboxForbidden(
                    f"{engine} cannot make a sandbox here, because {name} is {value}.",
                    hint=f"Ask an administrator to {remedy}.",
                )


def explain_failure(engine: str, output: str) -> MLEBenchHubError:
    """The error for an engine that printed `output` when it failed to start an empty sandbox."""
    message = f"{engine} cannot make a sandbox here: {last_lines(output)}."
    if not any(word in output.lower() for word in ("namespace", "permission", "not permitted")):
        return EngineFault(message, hint="Repair its installation, or choose another sandbox.")
    try:
        require_allowed(engine, SETTINGS)
    except SandboxForbidden as error:
        return error
    hint = "Ask an administrator to allow it user and network namespaces (user.max_*_namespaces)."
    return SandboxForbidden(message, hint=hint)
