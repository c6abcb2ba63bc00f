from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import mlebench_hub
from mlebench_hub.cli import options, slurm_options
from mlebench_hub.cli.agent import AgentDirs
from mlebench_hub.cli.status import print_status
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.sandboxes import ENGINES


def _option(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


Text = str | None
Texts = list[str] | None
Count = int | None
File = Path | None


def run(
    context: typer.Context,
    agent: Annotated[
        Text, _option("AGENT", "An id, such as baseline, or a folder.", "--agent", "--agent-id")
    ] = None,
    agent_dirs: AgentDirs = None,
    task: options.Tasks = None,
    subsets: options.Subsets = None,
    competition_set: options.TaskList = None,
    n_seeds: Annotated[Count, _option("N", "Number of runs per task. Default: 1.")] = None,
    first_seed: Annotated[
        Count, _option("N", "The first seed, to extend an earlier group.")
    ] = None,
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    run_dir: Annotated[File, _option("DIR", "Where the run group goes. Default: ./runs.")] = None,
    sandbox: Annotated[Text, _option("NAME", f"One of {', '.join(ENGINES)}.")] = None,
    image: Annotated[
        Text, _option("NAME|FILE", "An image or a .sif. Default: the agent's.")
    ] = None,
    mounts: Annotated[
        Texts, _option("DIR[:TARGET]", "A folder that the agent may read. Repeatable.", "--mount")
    ] = None,
    network: Annotated[Text, _option("none|open", "The agent's network. Default: none.")] = None,
    allow_hosts: Annotated[
        Texts,
        _option("HOST[:PORT]", "A host that the agent may reach. Repeatable.", "--allow-host"),
    ] = None,
    container_config: Annotated[File, _option("FILE", "Docker's arguments, in JSON.")] = None,
    retain: Annotated[bool, Option("--retain", help="Keep containers and scratch.")] = False,
    profile: Annotated[Text, _option("standard", "36 CPUs, 440 GiB, one GPU and 24h.")] = None,
    time_limit: Annotated[
        Text, _option("TIME", "Such as 24h or 90m. Default: the agent's.")
    ] = None,
    gpus: Annotated[
        Text, _option("LIST", "Such as 0,1,2,3 or all. On Slurm, the number per run.")
    ] = None,
    gpus_per_run: Annotated[
        Count, _option("N", "Number of GPUs per run. Default: 1, if there are GPUs.")
    ] = None,
    cpus: Annotated[
        float | None, _option("N", "CPUs for each run.", "--cpus", "--cpus-per-task")
    ] = None,
    memory: Annotated[
        Text, _option("SIZE", "Memory for each run, such as 64G.", "--memory", "--mem")
    ] = None,
    n_workers: Annotated[
        Count,
        _option(
            "N", "Number of runs at a time. Default: one per GPU.", "--n-workers", "--max-jobs"
        ),
    ] = None,
    scratch_dir: Annotated[Text, _option("DIR", "For unpacked data and the agent's /tmp.")] = None,
    executor: slurm_options.Executor = None,
    slurm_config: slurm_options.Config = None,
    partition: slurm_options.Partition = None,
    account: slurm_options.Account = None,
    qos: slurm_options.Qos = None,
    sbatch: slurm_options.Sbatch = None,
    staging_time: Annotated[
        Text, _option("TIME", "Time that a Slurm job needs beyond the time limit.")
    ] = None,
    resume: Annotated[File, _option("GROUP", "Run the unfinished runs of a run group.")] = None,
    redo: Annotated[
        Texts, _option("RUNS", "With --resume: an id, TASK[:SEED], a status or all. Repeatable.")
    ] = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Run an agent in a sandbox, grade it and write a report.

    Exits with 1 if a run got no result or no grade. A crash or an invalid submission is a result.
    """
    from mlebench_hub.runner.planning.options import RunOptions

    # A parameter that is named like a run option is passed on as that option.
    given: Any = {name: context.params.get(name) for name in RunOptions.__annotations__}
    slurm = {"partition": partition, "account": account, "qos": qos, "sbatch": sbatch}
    given["slurm"] = slurm | {"staging_time": staging_time}
    tasks = [*(task or ()), *(options.read_task_list(competition_set) if competition_set else ())]
    if resume:
        status = mlebench_hub.resume_runs(
            resume, redo=redo or (), agent=agent, tasks=tasks, **given
        )
    elif redo:
        raise UsageError("--redo needs a group.", hint="Add --resume GROUP.")
    elif agent is None:
        raise UsageError("No agent was chosen.", hint="Name one, as in --agent baseline.")
    else:
        status = mlebench_hub.run_agent(agent, tasks, **given)
    print_status(status, as_json)
    is_ok = status.is_active or (status.is_complete and status.is_graded)
    raise typer.Exit(0 if dry_run or is_ok else 1)
