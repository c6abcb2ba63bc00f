"""The command, end to end, on a real Docker engine and on bubblewrap."""

import json
import shutil
import signal
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

import mlebench_hub
from support.cases import SHARED, needs_shared
from support.engines import docker_daemon, image_for, uses_docker
from support.python_image import python_image
from support.runs import TASK, until

SEARCH = """
find / \\( PRUNED \\) -prune -o \\( -name test.csv -o -name all.csv -o -name private \\) -print \\
  2>/dev/null
cat DATA/my-task/prepared/private/test.csv TASKS/raw/all.csv 2>/dev/null
env; cat /proc/*/environ 2>/dev/null | tr '\\0' '\\n'
for value in 2 3 9; do submit $value; bash /home/validate_submission.sh \
  /home/submission/submission.csv > "$LOGS_DIR/reply-$value"; done
touch /home/data/new 2>/dev/null && echo WRITABLE
ln -sf DATA/my-task/prepared/private/test.csv /home/submission/submission.csv
"""
FETCH = """
for port in PORTS; do
  (exec 3<>/dev/tcp/127.0.0.1/$port; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3) 2>/dev/null
  proxy=${http_proxy#*//}; proxy=${proxy%/}
  (exec 3<>/dev/tcp/${proxy%:*}/${proxy#*:}
   printf 'GET http://127.0.0.1:%s/ HTTP/1.0\\r\\n\\r\\n' $port >&3; cat <&3)
done
"""


@pytest.fixture(params=[pytest.param("docker", marks=uses_docker), "bubblewrap"])
def engine(request, monkeypatch):
    return {"sandbox": request.param, "image": image_for(request.param, monkeypatch)}


def flags_of(engine):
    return [word for name, value in engine.items() if value for word in (f"--{name}", value)]


def leftovers(engine, process_tree=()):
    def is_alive(process):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    containers = docker_daemon().containers() if engine["sandbox"] == "docker" else []
    return containers + [process for process in process_tree if is_alive(process)]


@needs_shared
def test_baseline_earns_a_graded_submission_on_the_real_data(engine, cli, data_dir, tmp_path):
    task = "spaceship-titanic"
    shutil.unpack_archive(SHARED / "real" / task / "raw.zip", data_dir / task / "raw")
    assert mlebench_hub.prepare_tasks(task, data_dir=data_dir)[0].ok
    (tmp_path / "tasks.txt").write_text(f"\ufeff{task.upper()} \r\n\r\n", encoding="utf-8")
    image = python_image(docker_daemon(), tmp_path) if engine["image"] else []

    done = cli(
        *("run", "--agent-id", "baseline", "--competition-set", "tasks.txt", "--json"),
        *("--sandbox", engine["sandbox"], "--time-limit", "10m", *image),
    )

    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    [run], group = result["runs"], tmp_path / result["path"]
    assert run["status"] == "finished" and run["grade"]["valid_submission"]
    assert run["grade"]["score"] > 0.75
    assert run["grade"]["snapshots"][-1]["score"] == run["grade"]["score"]
    assert group.parent == tmp_path / "runs" and group.name.endswith("GMT_run-group_baseline")
    assert json.loads((group / "metadata.json").read_text())["runs"] == {
        run["run_id"]: {"success": True}
    }
    record = json.loads((group / run["run_id"] / "run.json").read_text())
    assert record["conditions"]["isolated"] and record["conditions"]["data"]["content"]
    assert bool(record["conditions"]["image_digest"]) == bool(image)
    assert "We ran baseline on 1 task (edition fixed)" in (group / "report.html").read_text()


def test_an_agent_that_searches_for_the_labels_finds_none(engine, lab, no_page):
    script = SEARCH.replace("DATA/", f"{lab.root}/data/").replace("TASKS", str(lab.root / TASK))
    programs = ("/proc", "/sys", "/usr", "/lib*", "/bin", "/sbin", sys.prefix, sys.base_prefix)

    lab.run(script.replace("PRUNED", " -o ".join(f"-path '{top}'" for top in programs)), **engine)

    [run], [grade] = lab.runs, lab.grades
    seen = (run.folder / "console.log").read_text()
    found = [line for line in seen.splitlines() if line.startswith("/")]
    assert found == ["/home/data/test.csv"]
    answers = (lab.root / "data" / TASK / "prepared/private/test.csv").read_text().split()[1:]
    assert not [row for row in answers if f"\n{row.partition(',')[0]}," in seen]
    assert "COMPETITION_ID=my-task" in seen and "hf_write" not in seen and "WRITABLE" not in seen
    replies = {path.read_text() for path in run.folder.glob("logs/reply-*")}
    assert len(replies) == 1 and "Submission is valid." in replies.pop()
    assert grade["score"] is None and "link" in run.read_record().detail
    assert not (run.folder / "submission/submission.csv").is_symlink()


def test_only_the_allowed_server_is_reached(engine, lab, no_page):
    reached = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reached.append(self.server.server_port)
            self.send_response(200)
            self.end_headers()

    with ExitStack() as stack:
        servers = [
            stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) for _ in "ab"
        ]
        for server in servers:
            threading.Thread(target=server.serve_forever, args=[0.05]).start()
            stack.callback(server.shutdown)
        allowed, other = (server.server_port for server in servers)
        script = FETCH.replace("PORTS", f"{allowed} {other}")
        lab.run(script, allow_hosts=f"127.0.0.1:{allowed}", **engine)

    assert set(reached) == {allowed}
    assert str(other) in (lab.runs[0].folder / "network.jsonl").read_text()
    assert lab.records[0].conditions.network.allowed_hosts == (f"127.0.0.1:{allowed}",)


def test_an_agent_that_ignores_term_is_stopped_on_time_and_graded(engine, lab, no_page):
    script = 'echo "$TIME_LIMIT_SECS"; trap "submit 3" TERM; submit 5; hang'

    lab.run(script, {"env_vars": {"TIME_LIMIT_SECS": 86400}}, time_limit="2s", **engine)

    [run], [record], [grade] = lab.runs, lab.records, lab.grades
    assert record.status == "timed_out" and record.elapsed_seconds >= 2
    assert (run.folder / "console.log").read_text().split()[0] == "2"
    assert grade["score"] == lab.score_of(5) and "after the time limit" in record.detail
    assert [",3" in late.read_text() for late in run.folder.glob("submission/*.late-*")] == [True]
    assert not leftovers(engine)


def test_running_out_of_memory_is_a_result(engine, lab, no_page):
    script = "submit 3; held=$(yes | head -c 300000000); hang"

    result = lab.run(script, memory="64M", time_limit="1m", **engine)

    assert result.counts == {"out_of_memory": 1} and result.is_complete
    assert lab.records[0].attempt == 1 and lab.grades[0]["score"] == lab.score_of(3)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "term"])
def test_an_interrupted_command_leaves_no_sandbox(engine, lab, number):
    agent = lab.agent("trap '' TERM INT; hang" if number == signal.SIGINT else "hang")
    runner = lab.start("run", "--agent", agent, "--n-seeds", 2, *lab.flags, *flags_of(engine))
    until(lab.hanging)
    tree = psutil.Process(runner.pid).children(recursive=True)

    runner.send_signal(number)
    until(lambda: runner.send_signal(number) or lab.records[0].status != "running")

    assert f"run --resume {lab.group}" in runner.communicate()[0] or runner.returncode == -number
    assert not leftovers(engine, tree)
    assert [record.status for record in lab.records] == ["interrupted", "pending"]


def test_a_killed_group_resumes_and_two_resumes_run_nothing_twice(engine, lab, monkeypatch):
    monkeypatch.setenv("LAB_VALUE", "4")  # a secret is all that may differ in a resume
    config = {"env_vars": {"VALUE": "${{ secrets.LAB_VALUE }}"}}
    agent = lab.agent('submit $VALUE; [ "$SEED,$VALUE" != 2,4 ] || hang', config)
    runner = lab.start("run", "--agent", agent, "--n-seeds", 3, *lab.flags, *flags_of(engine))
    until(lab.hanging)
    tree = psutil.Process(runner.pid).children(recursive=True)
    runner.kill()
    runner.wait()
    status = mlebench_hub.group_status(lab.group)
    assert [run.status for run in status.runs] == ["finished", "interrupted", "pending"]
    assert not status.is_active

    monkeypatch.setenv("LAB_VALUE", "3")
    resumes = [lab.start("run", "--resume", lab.group) for _ in range(2)]
    output = "".join(resume.communicate()[0] for resume in resumes)

    assert [resume.returncode for resume in resumes] == [0, 0], output
    assert output.count(": started") == 2
    assert [(grade["seed"], grade["attempt"], grade["score"]) for grade in lab.grades] == [
        (1, 1, lab.score_of(4)),
        (2, 2, lab.score_of(3)),
        (3, 1, lab.score_of(3)),
    ]
    assert ",4" in (lab.runs[1].folder / "attempts/1/submission/submission.csv").read_text()
    assert not leftovers(engine, tree) and not (lab.group / ".scratch").exists()


@uses_docker
def test_a_container_config_that_opens_the_host_is_refused_at_once(dockerd, lab, monkeypatch):
    (lab.root / "container.json").write_text(json.dumps({"volumes": [f"{lab.root}:/lab"]}))
    engine = {"sandbox": "docker", "image": image_for("docker", monkeypatch)}

    with pytest.raises(mlebench_hub.MLEBenchHubError, match="volumes"):
        lab.run("submit 3", container_config=lab.root / "container.json", **engine)

    assert not lab.groups


@uses_docker
def test_a_container_config_limits_a_container_that_is_retained(dockerd, lab, no_page, monkeypatch):
    config = lab.root / "container.json"
    config.write_text('{"mem_limit": "256m", "shm_size": "128M", "nano_cpus": 1e9, "gpus": 0}')
    engine = {"sandbox": "docker", "image": image_for("docker", monkeypatch)}

    lab.run("submit 3", container_config=config, retain=True, **engine)

    [container] = dockerd.client.containers.list(all=True)
    container.remove(force=True)
    host = container.attrs["HostConfig"]
    assert (host["Memory"], host["ShmSize"], host["NanoCpus"]) == (256 << 20, 128 << 20, 10**9)
    assert lab.records[0].conditions.limits.memory == 256 << 20
