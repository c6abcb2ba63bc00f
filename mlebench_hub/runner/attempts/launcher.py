"""From a group's plan to what one sandbox is given, on the machine where it will run."""

import shutil
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import mlebench_hub
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.common.files import read_blocks
from mlebench_hub.common.secrets import without_placeholders
from mlebench_hub.common.wording import pluralize
from mlebench_hub.errors import UsageError
from mlebench_hub.graders.blind import BlindValidator
from mlebench_hub.groups.folder import RunFolder, RunGroup
from mlebench_hub.groups.logs import NETWORK_LOG
from mlebench_hub.groups.plan import Network, Plan, RunLimits, Setup
from mlebench_hub.groups.profile import deviations
from mlebench_hub.groups.records import Conditions, DataUsed, Machine, RunRecord
from mlebench_hub.runner.agents import Agent
from mlebench_hub.runner.attempts import task_data
from mlebench_hub.runner.attempts.agent_copy import kept_agent
from mlebench_hub.runner.attempts.disk import require_room
from mlebench_hub.runner.attempts.model_watch import ModelGate, ModelWatch
from mlebench_hub.runner.attempts.monitors import Monitor
from mlebench_hub.runner.attempts.snapshots import CompletenessCheck
from mlebench_hub.runner.attempts.validators import shared_validator
from mlebench_hub.runner.machine.hardware import require_cuda_device, this_machine
from mlebench_hub.runner.sandboxes import find_engine
from mlebench_hub.runner.sandboxes.base import EngineFault, RunSpec
from mlebench_hub.runner.sandboxes.host_program import find_program
from mlebench_hub.runner.sandboxes.resources import describe_resources
from mlebench_hub.runner.services.model_client import full_url, public_url
from mlebench_hub.runner.services.proxy import Proxy
from mlebench_hub.runner.services.validator import ValidatorServer

MAX_CONCURRENT_VALIDATIONS = 2  # each takes several times its file's size in memory


class Node(NamedTuple):
    """The machine that does the work. It is all that an attempt knows of its executor."""

    scratch_root: Path  # unless the user chose one
    lease_gpus: Callable[[threading.Event], AbstractContextManager[list[str] | None]]
    job_id: str | None = None
    allocation: RunLimits | None = None  # where a scheduler holds the limits and sends the signals


@dataclass(frozen=True)
class Launch:
    spec: RunSpec
    conditions: Conditions
    completeness: CompletenessCheck
    monitors: Sequence[Monitor] = ()
    models: ModelWatch | None = None


class Launcher:
    def __init__(self, plan: Plan, node: Node) -> None:
        self.node = node
        self.setup = plan.setup
        self.placement = plan.placement
        self.engine = find_engine(plan.setup.sandbox)
        self.model_gate = ModelGate(plan.setup, is_checked=node.job_id is None)
        self._validating = threading.Semaphore(MAX_CONCURRENT_VALIDATIONS)

    @cached_property
    def catalog(self) -> Catalog:
        return self.setup.catalog()

    def stage_run(
        self,
        run: RunFolder,
        record: RunRecord,
        scratch: Path,
        gpus: Sequence[str],
        is_stopped: Callable[[], bool],
    ) -> Launch | None:
        """All that comes before the clock starts. None, if the run was stopped meanwhile."""
        setup, task = self.setup, self.catalog.get(record.task)
        if "$" in str(scratch) and self.placement.scratch_dir:
            raise UsageError(
                f"A variable in the scratch dir {self.placement.scratch_dir} is not set here.",
                hint="Resume with another --scratch-dir.",
            )
        for folder in (run.folder, scratch):
            require_room(folder)
        scratch.mkdir(0o700, parents=True)
        agent = kept_agent(RunGroup(run.folder.parent), setup, scratch / "source")
        agent.require_runnable()
        data = task_data.describe_data(task, setup.data_dir, setup.data_edition(task.id))
        data_monitor = task_data.monitor(task, setup, data, self.engine.is_isolated)
        version, digest = self.engine.check(), checked_image_digest(setup)
        (scratch / "agent").mkdir()
        public = task_data.stage(task, setup.data_dir, scratch, is_stopped)
        if is_stopped():
            return None
        validator = shared_validator(task, setup, data, public)
        validate, machine = partial(self._validate, validator), this_machine()
        models = self._watch_models(agent, run)
        spec = RunSpec(
            name=scratch.name,
            setup=setup,
            services=[
                ValidatorServer(validate, validator.max_upload_size),
                Proxy(setup.network, run.folder / NETWORK_LOG),
                *([models.gateway] if models else []),
            ],
            agent_dir=agent.folder,
            start_script=agent.start_script,
            arguments=agent.arguments(),
            environment=self._environment(agent, record),
            data=public,
            run_dir=run.folder,
            scratch=scratch / "agent",
            hidden=paths_to_hide(setup, run.folder.parent.parent),
            secrets=[*agent.secrets(), *(models.secrets if models else ())],
            withheld_keys=agent.withheld_keys(),
            limits=self._enforced_limits(machine),
            gpus=gpus,
            privileged=agent.privileged,
            program=find_program(agent, setup),
            texts=setup.obfuscated.for_task(task.id) if setup.obfuscated else None,
        )
        conditions = self._conditions(agent, spec, machine, data, version, digest)
        spec = replace(spec, resources=describe_resources(conditions.limits, conditions.hardware))
        completeness = CompletenessCheck(
            _line_ends(task, public), validator.max_upload_size, validate
        )
        monitors: list[Monitor] = [data_monitor, models] if models else [data_monitor]
        return Launch(spec, conditions, completeness, monitors, models)

    def _watch_models(self, agent: Agent, run: RunFolder) -> ModelWatch | None:
        if not self.setup.models:
            return None
        secrets = without_placeholders(agent.secrets())
        asked_for = agent.gateway_variables
        return ModelWatch(self.setup, self.model_gate, run.folder, secrets, asked_for)

    def _validate(self, validator: BlindValidator, path: Path) -> str | None:
        with self._validating:
            return validator.check(path)

    def _environment(self, agent: Agent, record: RunRecord) -> dict[str, str]:
        environment, seconds = agent.environment(), self.setup.limits.time_limit_seconds
        environment.pop("CUDA_VISIBLE_DEVICES", None)  # it could hide the GPUs that the run has
        if "TIME_LIMIT_HOURS" in environment:
            environment["TIME_LIMIT_HOURS"] = f"{seconds / 3600:g}"
        ours = {"COMPETITION_ID": record.task, "SEED": record.seed, "TIME_LIMIT_SECS": seconds}
        return environment | {name: str(value) for name, value in ours.items()}

    def _enforced_limits(self, machine: Machine) -> RunLimits:
        """No more than there is, as Docker refuses to start with that."""
        asked = self.setup.limits
        cpus = (self.node.allocation or asked).cpus  # Docker's containers are outside the job
        limits = {
            "cpus": cpus and min(cpus, machine.cpus),
            "memory": asked.memory and min(asked.memory, machine.memory),
            "shm": asked.shm,
        }
        return asked.model_copy(update=limits | dict.fromkeys(limits.keys() - self.engine.enforces))

    def _conditions(
        self,
        agent: Agent,
        spec: RunSpec,
        machine: Machine,
        data: DataUsed,
        version: str,
        digest: str | None,
    ) -> Conditions:
        setup, gpus = self.setup, self._seen_gpus(spec)
        held = self.node.allocation or spec.limits
        limits = held.model_copy(
            update={"gpus": len(gpus), "shm": spec.limits.shm, "disk": setup.limits.disk}
        )
        usable = {"cpus": held.cpus or machine.cpus, "memory": held.memory or machine.memory}
        free_disk = shutil.disk_usage(spec.scratch).free or None  # some file systems do not say
        return Conditions(
            agent_id=agent.id,
            agent_config=agent.public_config,
            agent_digest=setup.agent_copy.digest if setup.agent_copy else None,
            sandbox=self.engine.name,
            sandbox_version=version,
            isolated=self.engine.is_isolated and not spec.privileged,
            image=setup.image,
            image_digest=digest,
            base_image=self.engine.base_image(setup.image, digest),
            limits=limits,
            profile=setup.profile,
            deviations=deviations(limits.model_copy(update=usable)),
            hardware=machine.model_copy(update={"gpus": gpus, "free_disk": free_disk}),
            network=setup.network if self.engine.is_isolated else Network("open"),
            model_servers={
                name: public_url(full_url(name, server))
                for name, server in setup.model_servers.items()
            },
            mounts=[f"{mount.source}:{mount.target}" for mount in setup.mounts],
            data=data,
            obfuscated_texts=spec.texts.digest if spec.texts else None,
            mlebench_hub_version=mlebench_hub.__version__,
        )

    def _seen_gpus(self, spec: RunSpec) -> list[str]:
        wanted = self.setup.limits.gpus
        if spec.gpus:
            require_cuda_device()
        seen = self.engine.visible_gpus(spec) if spec.gpus else []
        if len(seen) < wanted:
            raise EngineFault(
                f"The sandbox sees {pluralize(len(seen), 'GPU')}, and the run needs {wanted}.",
                hint="`mlebench-hub doctor` says what is missing.",
            )
        return seen


def checked_image_digest(setup: Setup) -> str | None:
    digest = find_engine(setup.sandbox).image_digest(setup.image, setup.image_digest)
    if setup.image_digest and digest != setup.image_digest:
        raise UsageError(
            f"The image {setup.image} is no longer the one that the group began with.",
            hint=f"Restore the image with the digest {setup.image_digest}, or start a new group.",
        )
    return digest


def paths_to_hide(setup: Setup, run_dir: Path) -> list[Path]:
    """Labels, custom tasks' raw data and other runs. The sandbox adds Hub caches and tokens."""
    return [setup.data_dir, *setup.task_dirs, *run_dir.glob("*_run-group_*")]


def _line_ends(task: Task, public: Path) -> int:
    sample = public / task.sample_submission.removeprefix("public/")
    if sample.suffix != ".csv" or not sample.is_file():
        return 0
    return sum(block.count(b"\n") for block in read_blocks(sample))
