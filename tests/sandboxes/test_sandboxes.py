"""The one suite that every sandbox passes, on the real engines."""

import json
import os
import pickle
import stat
import subprocess
import sys
import time
from dataclasses import replace

import psutil

from mlebench_hub.groups.logs import read_connections
from mlebench_hub.groups.plan import Mount, Network
from mlebench_hub.runner.sandboxes.base import Exit
from support.sandboxes import (
    LABEL,
    console,
    each_of,
    loopback_server,
    wait_until,
)

VALID = '{"result": "Submission is valid.", "is_valid": true}'
isolated_only = each_of("docker", "bubblewrap", "apptainer")
every_sandbox = each_of("docker", "bubblewrap", "apptainer", "process")


def running(marker):
    """The processes on this machine whose command line has the marker."""
    found = psutil.process_iter(["cmdline"])
    return [process for process in found if marker in " ".join(process.info["cmdline"] or ())]


@every_sandbox
def test_an_agent_gets_its_arguments_variables_data_and_validator(bench):
    awkward = "a b'\"$(c)\\ é"
    spec = bench.spec(
        """
        printf '%s\n' "$@" "$COMPETITION_ID" "$AWKWARD"
        cp "$DATA_DIR/train.csv" "$SUBMISSION_DIR/submission.csv"
        echo log > "$LOGS_DIR/a"; echo code > "$CODE_DIR/a"; echo new >> "$AGENT_DIR/start.sh.new"
        grep -c "$SUBMISSION_DIR/submission.csv" instructions.txt
        grep CPUs instructions.txt; ls "$PYTHONPATH"
        ./validate_submission.sh "$SUBMISSION_DIR/submission.csv"
        ./validate_submission.sh "$LOGS_DIR/a"
        fetch "${VALIDATOR_URL##*:}" /health
        echo complaint > /dev/stderr
        exit 3
        """,
        arguments=["--key", awkward],
        environment={"COMPETITION_ID": "task", "AWKWARD": awkward},
        resources="- CPUs: 3.",
    )
    ended, lines = bench.run(spec)
    assert lines == [
        *("--key", awkward, "task", awkward, "2", "- CPUs: 3."),
        *("mlebench_gpu_hook.py", "sitecustomize.py", VALID),
        '{"result": "Submission invalid! The header is wrong.", "is_valid": false}',
        *('{"status": "running"}', "complaint"),
    ]
    assert ended == Exit(3)
    kept = ("submission/submission.csv", "logs/a", "code/a")
    assert [(spec.run_dir / name).read_text() for name in kept] == ["id,y\n", "log\n", "code\n"]
    assert os.listdir(spec.agent_dir) == ["start.sh"]
    assert os.listdir(spec.scratch) == []


@isolated_only
def test_the_paths_are_the_reference_s_and_data_and_mounts_are_read_only(bench, tmp_path):
    weights = tmp_path / "weights, v2"
    weights.mkdir(0o777)
    (weights / "model").write_text("weights\n")
    spec = bench.spec(
        """
        echo "$0 $PWD $DATA_DIR $SUBMISSION_DIR $LOGS_DIR $CODE_DIR $AGENT_DIR $VALIDATOR_URL"
        cat /models/bert/model
        exec 2>/dev/null
        for folder in /home/data /models/bert; do
            mount -o remount,bind,rw $folder
            touch $folder/new && echo "wrote to $folder"
        done
        for setting in /proc/sys/kernel/core_pattern /proc/sysrq-trigger /sys/power/state; do
            [ -w $setting ] && echo "may write $setting"
        done
        exec 5<>/dev/tcp/localhost/5000 && echo "localhost has a name"
        """,
        mounts=[Mount(weights, "/models/bert")],
    )
    assert bench.run(spec)[1] == [
        "/home/agent/start.sh /home /home/data /home/submission /home/logs /home/code "
        "/home/agent http://localhost:5000",
        "weights",
        "localhost has a name",
    ]


@isolated_only
def test_an_agent_that_searches_finds_no_label_and_no_token(bench, tmp_path, monkeypatch):
    for name in ("HF_TOKEN", "APPTAINERENV_TOKEN", "HTTPS_PROXY"):
        monkeypatch.setenv(name, LABEL)
    monkeypatch.setenv("APPTAINER_BIND", str(bench.data_dir))
    spec = bench.spec(
        f"""
        exec 2>/dev/null
        wanted=$(printf %s%s {LABEL[:5]} {LABEL[5:]})
        echo "$wanted" > /home/code/control
        env | grep "$wanted"
        grep -l "$wanted" /proc/[0-9]*/environ
        cat /proc/[0-9]*/root{bench.data_dir}/task/prepared/private/* /home/data/../private/*
        find / -path /proc -prune -o -path /sys -prune -o -path /dev -prune -o -path /usr -prune \
            -o -path /lib -prune -o -name lib -prune -o -type f -print0 | xargs -0 grep -l "$wanted"
        cat /proc/[0-9]*/cmdline | tr '\\0' '\\n' | grep 'py[t]est'
        """
    )
    # An agent's folder may be a whole project, with the data dir in it.
    (tmp_path / "start.sh").write_text((spec.agent_dir / "start.sh").read_text())
    assert bench.run(replace(spec, agent_dir=tmp_path))[1] == ["/home/code/control"]


@every_sandbox
def test_secrets_reach_the_agent_but_no_command_line_or_file(bench, tmp_path, monkeypatch):
    secret = f"sk-{os.urandom(8).hex()}"
    monkeypatch.setenv("HF_TOKEN", "the host's")
    spec = bench.spec(
        'echo "${#KEY} $KEY ${HF_TOKEN-unset}"; sleep 600',
        environment={"KEY": secret},
        secrets=[secret],
    )
    bench.start(spec)
    wait_until(lambda: console(spec))
    assert console(spec) == ["19 [secret] unset"]
    assert not running(secret)
    assert secret not in repr(spec)
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in written if secret.encode() in path.read_bytes()]


@isolated_only
def test_runs_at_once_each_have_their_own_validator_in_every_network_mode(bench):
    with loopback_server() as server:
        port = server.server_port
        networks = [Network("none"), Network("open"), Network("open")]
        specs = [
            bench.spec(
                f"""
                until [ -e /home/code/go ]; do sleep 0.05; done
                /home/validate_submission.sh /home/data/train.csv
                (fetch {port} /) 2>/dev/null || echo unreachable
                """,
                network=network,
                validate=lambda _, number=number: f"Run {number}.",
            )
            for number, network in enumerate(networks)
        ]
        sandboxes = [bench.start(spec) for spec in specs]
        for spec in specs:
            (spec.run_dir / "code" / "go").touch()
        for sandbox in sandboxes:
            assert sandbox.wait(60) == Exit(0)
            sandbox.stop(0)
    verdicts, replies = zip(*map(console, specs), strict=True)
    assert [json.loads(verdict)["result"][-6:] for verdict in verdicts] == [
        "Run 0.",
        "Run 1.",
        "Run 2.",
    ]
    assert replies == ("unreachable", f"hello from {port}", f"hello from {port}")


@isolated_only
def test_of_two_servers_only_the_allowed_one_is_reached(bench):
    with loopback_server() as allowed, loopback_server() as other:
        yes, no = allowed.server_port, other.server_port
        spec = bench.spec(
            f"""
            by_proxy http://user:key@localhost:{yes}/v1?key=1
            fetch {yes} /
            by_proxy http://127.0.0.1:{no}/
            (fetch {no} /) 2>/dev/null || echo unreachable
            by_proxy http://localhost:5000/health
            """,
            network=Network("allowlist", (f"127.0.0.1:{yes}",)),
        )
        assert bench.run(spec)[1] == [
            *(f"hello from {yes}", f"hello from {yes}"),
            *(f"127.0.0.1:{no} is not an allowed host.", "unreachable", '{"status": "running"}'),
        ]
    assert (len(allowed.requests), other.requests) == (2, [])
    log = spec.run_dir / "network.jsonl"
    assert [(line.port, line.allowed, line.reached) for line in read_connections(log)] == [
        *((yes, True, True), (yes, True, True), (no, False, False))
    ]
    assert "key" not in log.read_text()


@every_sandbox
def test_term_gives_each_process_its_grace_and_kill_ends_the_rest(bench):
    marker = f"1{os.getpid()}.{time.time_ns()}"
    spec = bench.spec(
        f"""
        (trap '' TERM; setsid sleep {marker} &)
        (
            trap 'sleep 0.2; echo saved > "$SUBMISSION_DIR/last"; exit' TERM
            touch "$CODE_DIR/ready"
            while :; do sleep 0.05; done
        ) &
        wait
        """
    )
    sandbox = bench.start(spec)
    wait_until(lambda: (spec.run_dir / "code" / "ready").exists() and running(marker))
    assert sandbox.wait(0) is None
    sandbox.stop(2)
    sandbox.stop(2)
    assert not running(marker)
    assert (spec.run_dir / "submission" / "last").read_text() == "saved\n"
    assert sandbox.wait(0) == Exit(143)


RUNNER = """
import pickle, sys
from mlebench_hub.runner.sandboxes import find_engine
name, spec = pickle.load(sys.stdin.buffer)
sandbox = find_engine(name).create(spec)
sandbox.start()
sandbox.wait(600)
"""


@every_sandbox
def test_nothing_outlives_a_killed_runner(bench):
    marker = f"2{os.getpid()}.{time.time_ns()}"
    script = f"trap '' TERM HUP; (setsid sleep {marker} &); sleep {marker}"
    spec = bench.spec(script, validate=str)
    with subprocess.Popen([sys.executable, "-c", RUNNER], stdin=subprocess.PIPE) as runner:
        try:
            runner.stdin.write(pickle.dumps((bench.engine.name, spec)))
            runner.stdin.close()
            wait_until(lambda: len(running(marker)) == 2)
        finally:
            runner.kill()
    wait_until(lambda: not running(marker))
    bench.engine.remove_leftovers(spec.name)
    bench.engine.remove_leftovers(spec.name)
    assert bench.run(replace(bench.spec("echo again"), name=spec.name))[1] == ["again"]


@every_sandbox
def test_outputs_are_handed_back_and_their_links_are_not_followed(bench):
    label = bench.data_dir / "task" / "prepared" / "private" / "test.csv"
    label.chmod(0o400)
    os.utime(label)
    before = label.stat()
    marker = f"3{os.getpid()}.{time.time_ns()}"
    spec = bench.spec(
        f"""
        (setsid sleep {marker} &)
        ln -s {label} "$HOME/link"; ln -s {label.parent} "$AGENT_DIR/link"
        cd "$LOGS_DIR"
        ln -s {label} link; ln -s {label.parent} folder; mkfifo pipe
        mkdir locked; touch locked/file; chmod 4100 locked/file; chmod 0 locked
        """
    )
    assert bench.run(spec) == (Exit(0), [])
    assert not running(marker)
    left = [(spec.run_dir / "logs" / name).stat() for name in ("locked", "locked/file")]
    assert [(status.st_uid, stat.S_IMODE(status.st_mode)) for status in left] == [
        (os.getuid(), 0o700)
    ] * 2
    assert label.stat().st_ctime_ns == before.st_ctime_ns


@every_sandbox
def test_limits_hold_and_running_out_of_memory_is_told_from_a_kill(bench):
    limits = {"cpus": 1, "memory": 64 << 20, "shm": 8 << 20}
    hungry = bench.spec(
        """
        nproc; df -k /dev/shm | tail -n 1
        x=0123456789; for _ in $(seq 24); do x=$x$x; done; sleep 60
        """,
        limits=limits,
    )
    ended, (cores, shm, *_) = bench.run(hungry)
    assert ended == Exit(137, out_of_memory=True)
    assert cores == "1" or bench.engine.name == "docker"  # which sets a quota
    assert shm.split()[1] == "8192" or "shm" not in bench.engine.enforces
    assert bench.run(bench.spec("kill -9 $$", limits=limits))[0] == Exit(137)


@isolated_only
def test_each_scratch_folder_takes_200_mb(bench):
    spec = bench.spec(
        """
        for folder in /tmp "$HOME" /home/agent; do
            dd if=/dev/zero of="$folder/large" bs=1M count=200 2>/dev/null && echo written
            rm "$folder/large"
        done
        """
    )
    assert bench.run(spec) == (Exit(0), ["written"] * 3)
