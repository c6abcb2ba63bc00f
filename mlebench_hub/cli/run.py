from pathlib import Path

import typer

import mlebench_hub
from mlebench_hub.cli import options, slurm_options
from mlebench_hub.cli.options import flag, keywords, option
from mlebench_hub.cli.status import print_status
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.sandboxes import ENGINES


def run(
    context: typer.Context,
    agent: list[str] | None = option(
        "AGENT", "An agent's id or folder. Repeat it to compare agents.", "--agent", "--agent-id"
    ),
    sweep: Path | None = option("FILE", "A TOML file of agents, models and settings to compare."),
    name: str | None = option("LABEL", "A label for the run group, shown in reports.", "--name"),
    agent_dirs: options.AgentDirs = None,
    settings: list[str] | None = option(
        "KEY=VALUE", "Override one of the agent's kwargs or env_vars. Repeatable.", "--set"
    ),
    models: list[str] | None = option(
        "PROVIDER/NAME",
        "openai/NAME or anthropic/NAME. Repeat it if one agent calls several models. "
        "To compare models, use --sweep.",
        "--model",
    ),
    model_url: list[str] | None = option(
        "URL", "The address of the model server. Default: the provider's own."
    ),
    model_price: list[str] | None = option(
        "INPUT,OUTPUT", "The model's price in dollars per million tokens."
    ),
    model_patience: str | None = option(
        "TIME", "How long to wait for a model that is down. Default: 15m."
    ),
    max_cost: float | None = option("USD", "The budget of each run, in dollars."),
    max_tokens: int | None = option("N", "The budget of each run, in input and output tokens."),
    tasks: options.Tasks = None,
    subsets: options.Subsets = None,
    task_list: options.TaskList = None,
    all_tasks: options.AllTasks = False,
    lite: options.Lite = False,
    n_seeds: int | None = option("N", "Number of runs per task. Default: 1."),
    first_seed: int | None = option(
        "N", "The first seed, to add seeds to earlier runs. Default: 1."
    ),
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    run_dir: Path | None = option("DIR", "Where the run group goes. Default: ./runs."),
    sandbox: str | None = option("NAME", f"One of {', '.join(ENGINES)}."),
    image: str | None = option("NAME|FILE", "A Docker image or a .sif file. Default: the agent's."),
    mounts: list[str] | None = option(
        "DIR[:TARGET]", "A folder that the agent may read. Repeatable.", "--mount"
    ),
    network: str | None = option(
        "none|open", "With open, the agent can reach any host. Default: none."
    ),
    allow_hosts: list[str] | None = option(
        "HOST[:PORT]", "A host that the agent may reach. Repeatable.", "--allow-host"
    ),
    container_config: Path | None = option(
        "FILE", "A JSON file with resource limits, as Docker takes them."
    ),
    obfuscated: Path | None = option(
        "DIR", "A folder with your obfuscated instructions and descriptions."
    ),
    retain: bool = flag("Keep containers and scratch folders after each run.", "--retain"),
    profile: str | None = option(
        "standard", "Use the paper's limits: 36 CPUs, 440 GiB, one GPU and 24h."
    ),
    time_limit: str | None = option(
        "TIME", "Time for each run, such as 90m. Default: the agent's own, or 24h."
    ),
    gpus: str | None = option(
        "LIST", "The GPUs to use, such as 0,1 or all. On Slurm, the number per run."
    ),
    gpus_per_run: int | None = option("N", "Number of GPUs per run. Default: 1, with --gpus."),
    cpus: float | None = option("N", "CPUs for each run.", "--cpus", "--cpus-per-task"),
    memory: str | None = option("SIZE", "Memory for each run, such as 64G.", "--memory", "--mem"),
    disk_limit: str | None = option("SIZE", "The most that a run may write. Default: 4095G."),
    n_workers: int | None = option(
        "N", "Number of runs at a time. Default: one per GPU.", "--n-workers", "--max-jobs"
    ),
    scratch_dir: str | None = option("DIR", "A folder for unpacked data and the agent's /tmp."),
    executor: slurm_options.Executor = None,
    slurm_config: slurm_options.Config = None,
    cluster_partition: slurm_options.Partition = None,
    cluster_account: slurm_options.Account = None,
    cluster_qos: slurm_options.Qos = None,
    cluster_sbatch: slurm_options.Sbatch = None,
    cluster_staging_time: str | None = option(
        "TIME", "Time that a Slurm job needs beyond the time limit.", "--staging-time"
    ),
    resume: list[Path] | None = option(
        "GROUP", "Continue a run group, or all groups in a run dir. Repeatable."
    ),
    redo: list[str] | None = option(
        "RUNS",
        "With --resume, repeat these runs too: an id, TASK[:SEED], a status or all. Repeatable.",
    ),
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Run an agent in a sandbox, grade it and write a report.

    Exits with 1 if a run got no result or no grade. A crash or an invalid submission is a result.
    """
    given = keywords(context, "resume")
    if redo and not resume:
        raise UsageError("--redo needs a group.", hint="Add --resume GROUP.")
    result = (
        mlebench_hub.resume_runs(resume, **given) if resume else mlebench_hub.run_agent(**given)
    )
    groups = print_status(result, as_json)
    is_ok = all(g.path is None or g.is_active or (g.is_complete and g.is_graded) for g in groups)
    raise typer.Exit(0 if is_ok else 1)
