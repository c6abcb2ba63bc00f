"""What works on this machine."""

from functools import partial

from mlebench_hub import settings
from mlebench_hub.doctor import accounts, machine
from mlebench_hub.doctor.checks import Check, Probe, run_checks
from mlebench_hub.runner.sandboxes import ENGINES, find_engine
from mlebench_hub.settings import PathLike


def check_machine(*, data_dir: PathLike | None = None, repo: PathLike | None = None) -> list[Check]:
    """Check the accounts, the sandboxes, Slurm, the hardware and the disk, in at most 30 seconds.

    Args:
        data_dir: Whose disk to check. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        repo: A pair of repos to check too. Defaults to MLEBENCH_HUB_REPO.

    Returns:
        One check per item, with its `name`, `status`, `message` and `hint`.

    Raises:
        Nothing: whatever does not work is in the result.
    """
    probes: dict[str, Probe] = {"kaggle": accounts.kaggle, "hub": accounts.hub}
    if repo := repo or settings.default_repo():
        probes["repos"] = partial(accounts.repos, repo)
    probes |= {
        name: partial(machine.sandbox, name) for name in ENGINES if find_engine(name).is_isolated
    }
    probes |= {"slurm": machine.slurm, "cpus": machine.processors, "gpus": machine.gpus}
    probes["disk"] = partial(machine.disk, settings.data_dir(data_dir))
    return run_checks(probes)
