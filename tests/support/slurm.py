"""A real Slurm of one node, on loopback ports of its own and with its own munge key."""

import atexit
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from support.engines import require
from support.runs import until

uses_slurm = pytest.mark.xdist_group("slurm")

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.sock,cred_expire=5
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/ctld.pid
SlurmdPidFile={folder}/d.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
ReturnToService=2
SlurmdParameters=config_overrides
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000 Gres=gpu:2,disk:9
GresTypes=gpu,disk
MaxArraySize=3
PartitionName=long Nodes=n1 Default=YES MaxTime=2-00:00:00 State=UP
PartitionName=short Nodes=n1 MaxTime=30 State=UP
"""


class Slurm:
    def __init__(self, config):
        self.config = config

    def __call__(self, *command):
        environment = {**os.environ, "SLURM_CONF": str(self.config)}
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    def jobs(self, *filters):
        return self("squeue", "--noheader", "--array", "--format=%i", *filters).split()


@cache
def _cluster():
    programs = ("munged", "slurmctld", "slurmd", "sbatch")
    require(all(map(shutil.which, programs)) and os.geteuid() == 0, "Slurm, and root to start it")
    folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    folder.chmod(0o755)
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    host = socket.gethostname().partition(".")[0]
    slurm = Slurm(folder / "slurm.conf")
    slurm.config.write_text(CONFIG.format(host=host, ports=_free_ports(2), folder=folder))
    gres = "Name=gpu File=/dev/null\nName=gpu File=/dev/zero\nName=disk Count=9\n"
    (folder / "gres.conf").write_text(gres)
    files = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
    _start(slurm, "munged", "-F", "-f", *(f"--{key}={folder}/munge.{files[key]}" for key in files))
    until((folder / "munge.sock").exists)
    _start(slurm, "slurmctld", "-D")
    _start(slurm, "slurmd", "-D", "-N", "n1")
    until(lambda: "idle" in slurm("sinfo", "--noheader", "--format=%T").split())
    return slurm


def _free_ports(count):
    with ExitStack() as stack:
        listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        return [stack.enter_context(listener).getsockname()[1] for listener in listeners]


def _start(slurm, *command):
    with (slurm.config.parent / f"{command[0]}.log").open("w") as log:
        environment = {**os.environ, "SLURM_CONF": str(slurm.config)}
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    atexit.register(process.wait)
    atexit.register(process.terminate)


@pytest.fixture
def slurm(monkeypatch):
    """The cluster, named by SLURM_CONF. Call it with a command, as in `slurm("sinfo")`."""
    cluster = _cluster()
    monkeypatch.setenv("SLURM_CONF", str(cluster.config))
    yield cluster
    if left := cluster.jobs():
        cluster("scancel", *left)
        until(lambda: not cluster.jobs())
