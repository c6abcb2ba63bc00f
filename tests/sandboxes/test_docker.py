"""What Docker is asked for, and what becomes of its containers."""

import os
import shutil
from dataclasses import replace

import pytest

from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import Network
from mlebench_hub.runner.planning.container_config import ContainerConfig
from mlebench_hub.runner.sandboxes.base import EngineFault, Exit
from mlebench_hub.runner.sandboxes.docker_requests import gpu_requests, require_isolation
from support.engines import NONROOT, root_filesystem
from support.sandboxes import Bench, each_of

on_docker = each_of("docker")


def test_gpus_are_requested_in_the_engine_api_s_form(tmp_path):
    spec = Bench(None, None, tmp_path).spec("true")
    form = {"Driver": "", "Count": 0, "DeviceIDs": [], "Capabilities": [["gpu"]], "Options": {}}
    assert gpu_requests(spec) == []
    assert gpu_requests(replace(spec, gpus=["0", "2"])) == [{**form, "DeviceIDs": ["0", "2"]}]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"volumes": ["/:/host"]}, "Use --mount"),
        ({"network_mode": "host"}, "Use --network"),
        ({"pid_mode": "host"}, "isolated"),
        ({"cap_add": ["SYS_ADMIN"]}, "isolated"),
        ({"mem_limt": "1g"}, "Did you mean mem_limit"),
    ],
)
def test_a_config_that_could_undo_isolation_is_refused(config, words):
    with pytest.raises(UsageError, match=words):
        require_isolation(ContainerConfig(privileged=False, **config).docker_arguments)


@on_docker
def test_a_retained_container_shows_its_settings_and_no_secret(bench, dockerd):
    spec = bench.spec(
        'echo "$(id -u) $HOME $FROM_IMAGE"; cat /home/data/train.csv',
        environment={"KEY": "sk-secret"},
        limits={"cpus": 0.5, "memory": 256 << 20, "shm": 1 << 30},
        container_config={"pids_limit": 1e3},
        retain=True,
    )
    spec.data.chmod(0o750)  # as under a umask of 027
    assert bench.run(spec) == (Exit(0), [f"{NONROOT} /home/nonroot yes", "id,y"])
    container = dockerd.client.containers.get(spec.name)
    settings = container.attrs["HostConfig"]
    assert [settings[name] for name in ("NanoCpus", "Memory", "ShmSize", "NetworkMode")] == [
        *(500_000_000, 256 << 20, 1 << 30, "none")
    ]
    assert settings["PidsLimit"] == 1000
    assert "sk-secret" not in str(container.attrs)
    bench.engine.remove_leftovers(spec.name)
    assert spec.name not in dockerd.containers()


@on_docker
def test_a_killed_container_is_a_fault_and_its_files_are_still_handed_back(bench, dockerd):
    spec = bench.spec("sleep 600")
    sandbox = bench.start(spec)
    assert (spec.run_dir / "logs").stat().st_uid == NONROOT
    dockerd.client.containers.get(spec.name).kill()
    with pytest.raises(EngineFault, match="ended while the agent was running"):
        sandbox.wait(60)
    sandbox.stop(1)
    assert (spec.run_dir / "logs").stat().st_uid == os.getuid()
    assert spec.name not in dockerd.containers()


@on_docker
@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"gpus": ["GPU-none"]}, EngineFault, "NVIDIA Container Toolkit"),
        ({"container_config": {"runtime": "none-such"}}, UsageError, "none-such"),
        ({"container_config": {"mem_reservation": "plenty"}}, UsageError, "container config"),
    ],
)
def test_a_failed_start_leaves_no_container(bench, dockerd, changes, error, words):
    spec = bench.spec("true", **changes)
    with pytest.raises(error, match=words):
        bench.start(spec)
    assert spec.name not in dockerd.containers()


@on_docker
def test_an_image_needs_bash_but_no_user_or_home(bench, dockerd, tmp_path):
    root = shutil.copytree(root_filesystem(), tmp_path / "root", symlinks=True)
    for name in ("etc", "home"):
        shutil.rmtree(root / name)
    spec = bench.spec(
        "id -u; exec 4<>/dev/tcp/localhost/5000",
        image=dockerd.import_image("bare", root),
        network=Network("open"),
    )
    assert bench.run(spec) == (Exit(0), ["0"])
    (root / "bin" / "bash").unlink()
    with pytest.raises(EngineFault, match="bash: No such file"):
        bench.start(bench.spec("true", image=dockerd.import_image("shell-less", root)))


@on_docker
def test_the_image_s_user_can_write_where_the_image_forgot_to_allow_it(bench, dockerd, tmp_path):
    root = shutil.copytree(root_filesystem(), tmp_path / "root", symlinks=True)
    (root / "tmp").chmod(0o755)
    (root / "etc/passwd").write_text("nonroot:x:65532:65532::/nonexistent:/bin/bash\n")
    spec = bench.spec("touch /tmp/a ~/b && echo ~", image=dockerd.import_image("strict", root))
    assert bench.run(spec) == (Exit(0), ["/home/nonroot"])
