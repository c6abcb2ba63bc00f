"""What users type and save: durations, sizes, GPUs, config files, and the dry run."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_hub.common.quantities import format_duration, parse_duration, parse_memory
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.runner.executors import choose_placement
from mlebench_hub.runner.machine.gpus import parse_gpus
from mlebench_hub.runner.planning.container_config import read_container_config
from support.runs import TASK


def choose_cluster(config, flags):
    return choose_placement({"executor": "slurm", "slurm_config": config, "slurm": flags}).cluster


def as_windows_saves(path, text):
    path.write_bytes(("\ufeff\n" + text + "\n\n").replace("\n", " \r\n").encode())
    return path


@pytest.mark.parametrize("text", ["1.5h", "90 MIN", "1h30m", "5400", "1:30:00", "0-01:30:00"])
def test_a_duration_can_be_written_in_many_ways(text):
    assert parse_duration(text) == 5400


@given(st.integers(1, 10**7))
def test_a_printed_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


@given(st.text("0123456789.,:- dhmsgGB²٣e", max_size=12))
def test_any_text_gives_a_value_or_a_sentence(text):
    for parse in (parse_duration, parse_memory, parse_gpus):
        try:
            assert parse(text) != 0
        except UsageError as error:
            assert error.hint


def test_sizes_and_gpus_mean_what_docker_means():
    assert {parse_memory(text) for text in ("4g", "4 GB", "4GiB", "4096M", 4 << 30)} == {4 << 30}
    assert parse_gpus("0-2, 2,5 GPU-ab") == ["0", "1", "2", "5", "GPU-ab"]


def test_config_files_may_come_from_windows(tmp_path):
    container = '{\n"Gpus": -1,\n"mem_limit": null,\n"nano_cpus": 4e9,\n"runtime": "runc"\n}'
    config = read_container_config(as_windows_saves(tmp_path / "c.json", container))
    assert (config.gpus, config.nano_cpus) == (-1, 4e9)
    assert config.docker_arguments == {"runtime": "runc"}

    slurm = 'Partition = "gpu"\nmax-jobs = 4\ngpus = 1\nsbatch = ["--exclude=n1", "--exclusive"]'
    flags = {"partition": "long", "qos": None, "sbatch": ["--exclude n2"]}
    cluster = choose_cluster(as_windows_saves(tmp_path / "s.toml", slurm), flags)
    assert (cluster.partition, cluster.max_jobs, cluster.gpu_count) == ("long", 4, 1)
    assert cluster.raw_options == {"exclude": "n2", "exclusive": True}


@pytest.mark.parametrize(
    ("option", "content", "words"),
    [
        ("container_config", "{'gpus': 1}", "not valid JSON"),
        ("container_config", "[" * 100_000, "not valid JSON"),
        ("container_config", '{"gpus": "many"}', "gpus: input should be a valid integer"),
        ("container_config", '{"environment": {"KEY": "x"}}', "env_vars"),
        ("slurm_config", "partition: gpu", "not valid TOML"),
        ("slurm_config", 'partiton = "gpu"', "Did you mean partition"),
        ("slurm_config", "memory = 64", "with its unit"),
        ("slurm_config", 'account = "a\\nrm x"', "account"),
        ("slurm_config", 'sbatch = ["--time=5"]', "Use --time-limit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_config_file_is_refused_in_words(lab, option, content, words):
    (lab.root / "config").write_text(content)

    with pytest.raises(UsageError, match=words):
        lab.run("", executor="slurm", dry_run=True, **{option: lab.root / "config"})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n_seeds": 0}, "must be a seed"),
        ({"n_seeds": 10**9}, "10,000 runs at most"),
        ({"n_workers": 0}, "would run nothing"),
        ({"time_limit": "0"}, "not a time"),
        ({"cpus": float("nan")}, "cannot have nan CPUs"),
        ({"gpus": "77"}, "no GPU 77"),
        ({"gpus": "none", "gpus_per_run": 2}, "needs 2 GPUs"),
        ({"gpus": "0,1", "executor": "slurm"}, "Slurm chooses the GPUs"),
        ({"slurm": {"partition": "gpu"}}, "Add --executor slurm"),
        ({"network": "open", "allow_hosts": "example.org"}, "Give only one"),
        ({"profile": "large"}, "no profile"),
        ({"image": "x"}, "takes no image"),
        ({"edition": "v2"}, "no edition 'v2'"),
        ({"data_dir": "nowhere"}, "is not prepared"),
        ({"mounts": "data:/weights"}, "would expose"),
        ({"mounts": f"{TASK}/raw:/weights"}, "would expose"),
    ],
)
def test_what_would_stop_every_run_is_refused_before_the_first(lab, options, words, monkeypatch):
    monkeypatch.chdir(lab.root)

    with pytest.raises(MLEBenchHubError, match=words):
        lab.run("submit 3", **options)

    assert not (lab.root / "runs").exists()


def test_the_plain_process_is_never_the_default(lab, monkeypatch):
    monkeypatch.setenv("PATH", str(lab.root))

    with pytest.raises(MLEBenchHubError, match="bwrap is not installed"):
        lab.run("submit 3", sandbox=None)


def test_an_agent_without_a_dockerfile_runs_in_its_image_once_that_is_built(lab, monkeypatch):
    monkeypatch.setenv("MLEBENCH_HUB_IMAGE_DIR", str(lab.root))
    assert lab.run("", sandbox=None, dry_run=True).sandbox == "bubblewrap"

    (lab.root / "agent.sif").touch()

    assert lab.run("", sandbox=None, dry_run=True).sandbox == "apptainer"


def test_a_dry_run_counts_the_profile_s_gpu_on_a_machine_without_one(lab):
    assert lab.run("", profile="standard", dry_run=True).gpu_hours == 24
    assert lab.run("", profile="standard", gpus="none", dry_run=True).gpu_hours == 0


def test_a_dry_run_counts_with_no_data_and_no_gpu(cli, tmp_path):
    flags = ["run", "--agent", "dummy", "--sandbox", "bubblewrap", "--subset", "bio8", "--dry-run"]
    flags += ["--n-seeds", 3, "--time-limit", "24h"]

    done = cli(*flags, "--gpus", "0,1,2,3")
    both = json.loads(cli(*flags, "--subset", "lite", "--gpus", "0", "--json").stdout)

    assert done.returncode == 0 and "is not prepared" in done.stderr
    assert "24 runs" in done.stdout and "576 GPU-hours, and 144h with 4 at a time" in done.stdout
    assert (len(both["runs"]), both["gpu_hours"]) == (84, 2016)
    assert not (tmp_path / "runs").exists()


def test_status_prints_a_table_and_refuses_other_folders(lab, no_page, cli):
    lab.run("submit 3; exit 7")

    shown, other = cli("status", lab.group), cli("cancel", "data")

    assert shown.stdout.splitlines()[1].split()[:4] == [TASK, "1", "1", "crashed"]
    assert other.returncode == 2 and "run group" in other.stderr
