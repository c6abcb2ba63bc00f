"""From the task's arguments to Inspect's `Task`: its samples, their sandboxes and the defaults."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import inspect_ai
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.log import HeadlineMetric
from inspect_ai.tool import bash
from inspect_ai.util import ComposeConfig, SandboxEnvironmentSpec

import mlebench_hub
from mlebench_hub import settings
from mlebench_hub.catalog import Task
from mlebench_hub.catalog.editions import edition_name, warn_of_leaks
from mlebench_hub.catalog.task import FIXED, V1
from mlebench_hub.common.files import read_user_text, real_path
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.datadir.editions import as_on_disk
from mlebench_hub.datadir.integrity import require_current_recipe
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.errors import DataError, RepoError, UsageError
from mlebench_hub.graders.judge import Judge
from mlebench_hub.groups.profile import STANDARD
from mlebench_hub.inspect_task import validate_submission
from mlebench_hub.inspect_task.sample import SampleData, mle_bench_setup
from mlebench_hub.inspect_task.scoring import mle_bench_grade
from mlebench_hub.runner.attempts.task_data import describe_data
from mlebench_hub.runner.images.building import BASE
from mlebench_hub.runner.machine.gpus import available_gpus, gpu_uuids
from mlebench_hub.runner.machine.hardware import this_machine
from mlebench_hub.runner.planning.edition import tasks_on_v1_data
from mlebench_hub.runner.sandboxes import find_engine
from mlebench_hub.runner.sandboxes.base import EngineFault
from mlebench_hub.runner.sandboxes.docker_requests import NO_GPUS

Given = str | list[str] | None


def define_task(
    subset: Given,
    tasks: Given,
    repo: str | None,
    data_dir: str | None,
    edition: str | None,
    image: str | None,
) -> inspect_ai.Task:
    """Whatever would leave a sample without a grade is refused here, before any model is paid."""
    names, subsets, edition = _names(tasks), _names(subset), edition_name(edition)
    if not names and not subsets:
        raise UsageError("No task was chosen.", hint="Add -T subset=bio8, or -T tasks=ID,ID.")
    folder = real_path(settings.data_dir(data_dir and str(data_dir)))
    if image is None:
        _require_base_image()
    if repo is not None:
        _pull(names, subsets, str(repo), folder, edition)
    chosen = open_catalog((), folder).require(names, subsets)
    warn_of_leaks(chosen, edition)
    on_v1_data, edition = tasks_on_v1_data(chosen, folder, edition), edition or FIXED
    gpus, samples = gpu_uuids(available_gpus()[:1]), []
    for task in chosen:
        data_edition = V1 if task.id in on_v1_data else edition
        data = SampleData(task=task.id, data_dir=folder, edition=edition, data_edition=data_edition)
        samples.append(_sample(task, data, image or BASE, gpus))
    return inspect_ai.Task(
        dataset=samples,
        setup=mle_bench_setup(),
        solver=react(tools=[bash(), validate_submission()], truncation="auto"),
        scorer=mle_bench_grade(),
        headline_metric=HeadlineMetric(score="any_medal"),
        time_limit=STANDARD.time_limit_seconds,
        max_samples=1,  # samples that run at once would share the GPU
        fail_on_error=False,
        metadata={"edition": edition, "image": image or BASE},
        version=mlebench_hub.__version__,
    )


def _names(given: Given) -> list[str]:
    """Inspect reads `-T` as YAML, so an id such as 2024 arrives as a number."""
    items = [] if given is None else given if isinstance(given, list | tuple) else [given]
    return [name.strip() for item in items for name in str(item).split(",") if name.strip()]


def _require_base_image() -> None:
    """Inspect would try to pull that name from Docker Hub, where anyone could have put an image."""
    try:
        with suppress(EngineFault):  # Inspect itself says what is wrong with Docker
            find_engine("docker").image_digest(BASE)
    except UsageError as error:
        hint = "Build it with `mlebench-hub agent build mlebench-env`, or add -T image=NAME."
        raise UsageError(error.message, hint=hint) from None


def _pull(
    names: Sequence[str], subsets: Sequence[str], repo: str, data_dir: Path, edition: str | None
) -> None:
    outcomes = mlebench_hub.pull_tasks(
        names, subsets=subsets, repo=repo, data_dir=data_dir, edition=edition
    )
    if failed := [outcome for outcome in outcomes if not outcome.ok]:
        raise RepoError(" ".join(f"{one.task}: {one.message}" for one in failed))


def _sample(task: Task, data: SampleData, image: str, gpus: Sequence[str]) -> Sample:
    tree = TaskDir(data.data_dir, task.id).prepared
    describe_data(task, data.data_dir, data.data_edition)
    require_current_recipe(as_on_disk(task, tree), tree)
    if tree.packed.is_dir():
        raise DataError(
            f"{task.id} is packed, and Inspect can only mount a folder.",
            hint=f"Add -T repo=ORG/NAME, or run `mlebench-hub pull --task {task.id}`.",
        )
    Judge(task, data.data_dir, data.edition, only_result=True)
    description = tree.side("public") / "description.md"
    return Sample(
        id=task.id,
        input=read_user_text(description) if description.is_file() else task.summary,
        metadata=data.model_dump(mode="json"),
        sandbox=SandboxEnvironmentSpec(
            "docker", _compose(real_path(tree.side("public")), image, gpus)
        ),
    )


def _compose(public: Path, image: str, gpus: Sequence[str]) -> ComposeConfig:
    source = str(public).replace("$", "$$")  # Compose would read a variable there
    service: dict[str, object] = {
        "image": image,
        "x-local": image == BASE,
        "entrypoint": ["tail", "-f", "/dev/null"],  # the reference's would start a grading server
        "init": True,
        "working_dir": "/home",
        "network_mode": "none",
        "cap_drop": ["MKNOD", "NET_RAW"],
        "shm_size": this_machine().memory // 2,  # Docker's 64 MB is too little for data loaders
        "stop_grace_period": "1s",
        "volumes": [{"type": "bind", "source": source, "target": "/home/data", "read_only": True}],
    }
    if gpus:
        device = {"driver": "nvidia", "device_ids": list(gpus), "capabilities": ["gpu"]}
        service["deploy"] = {"resources": {"reservations": {"devices": [device]}}}
    else:
        service["environment"] = NO_GPUS
    return ComposeConfig.model_validate({"services": {"default": service}})
