"""Small folders with the same needs as those that were written for the reference and its forks."""

import json
import logging
import random
import subprocess

import pytest

import mlebench_hub
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.folder import open_group, read_plan
from mlebench_hub.groups.methods import methods_paragraph
from mlebench_hub.groups.plan import TaskTexts
from mlebench_hub.runner.sandboxes.gpu_hook import within
from support.engines import NONROOT, docker_daemon, require_engine, root_filesystem, uses_docker
from support.runs import TASK
from support.sandboxes import bench_for, each_of

pytestmark = pytest.mark.usefixtures("no_page")

KEY = "sk-Zq81mXv02LpR7tYw44bNc9"
SWAPS_TEXTS = """
if [ "$OBFUSCATE" = true ]; then
  [ -w "$DATA_DIR" ] || exit 1
  mv "$AGENT_DIR/../instructions_obfuscated.txt" "$INSTRUCTIONS_FILE"
  mv "$DATA_DIR/description_obfuscated.md" "$DATA_DIR/description.md"
fi
"""


def printed(lab):
    return (lab.runs[0].folder / "console.log").read_text().splitlines()


def redo(lab, **options):
    mlebench_hub.resume_runs(lab.group, redo="all", **options)
    return printed(lab)


def plan_only(lab, caplog, script="", config=None, **options):
    caplog.clear()
    with caplog.at_level(logging.INFO):
        return lab.run(script, config, dry_run=True, **options)


@uses_docker
@pytest.mark.parametrize(("workdir", "start"), [("/home/agent/app",) * 2, ("/", "/home")])
def test_docker_starts_in_the_images_workdir(workdir, start, tmp_path, monkeypatch):
    with bench_for("docker", tmp_path, monkeypatch) as bench:
        bench.image = docker_daemon().import_image("wd", root_filesystem(), [f"WORKDIR {workdir}"])
        assert bench.run(bench.spec("touch x && pwd; id -u"))[1] == [start, str(NONROOT)]


@each_of("apptainer")
def test_a_converted_sif_starts_in_the_docker_images_workdir(bench, tmp_path):
    (config := tmp_path / "oci-config.json").write_text('{"WorkingDir": "/home/agent"}')
    subprocess.run(["cp", bench.image, image := str(tmp_path / "x.sif")], check=True)
    subprocess.run(["apptainer", "sif", "add", "--datatype", "6", image, config], check=True)
    assert bench.run(bench.spec("pwd", image=image))[1] == ["/home/agent"]


@each_of("bubblewrap", "docker", "apptainer", "process")
def test_obfuscated_texts_replace_the_real_ones_and_may_be_moved(bench):
    public = bench.data_dir / "task/prepared/public"
    (public / "description.md").write_text("A famous competition\n")
    (public / "images").mkdir()
    (public / "images/a").write_text("pixels\n")
    if bench.engine.is_isolated:
        (public / "link").symlink_to(public.parent / "private")
    script = f"""
        cat "$INSTRUCTIONS_FILE" "$DATA_DIR/description.md"; {SWAPS_TEXTS}
        cd "$DATA_DIR"; cat "$INSTRUCTIONS_FILE" description.md images/a link/* 2>/dev/null
        [ -L images ] || touch train.csv images/b 2>/dev/null || echo read-only
    """
    texts = TaskTexts("Rules\n", "A task\n")
    _, lines = bench.run(bench.spec(script, texts=texts, environment={"OBFUSCATE": "true"}))
    assert lines == ["Rules", "A task"] * 2 + ["pixels"] + ["read-only"] * bench.engine.is_isolated
    assert (public / "description.md").read_text() == "A famous competition\n"


def test_a_group_keeps_and_names_its_obfuscated_texts(lab, caplog):
    script, config = (
        f'{SWAPS_TEXTS}cat "$DATA_DIR/description.md"',
        {"env_vars": {"OBFUSCATE": "true"}},
    )
    with pytest.raises(UsageError, match="reads the obfuscated instructions"):
        lab.run(script, config)
    (texts := lab.root / "texts").mkdir()
    (texts / "instructions_obfuscated.txt").write_text("Rules\n")
    with pytest.raises(UsageError, match=f"no text in '{TASK}/description_obfuscated"):
        lab.run(script, config, obfuscated=texts)
    description = texts / "mlebench/competitions" / TASK / "description_obfuscated.md"
    description.parent.mkdir(parents=True)
    description.write_bytes(b"\xef\xbb\xbfFirst\r\n")
    lab.run(script, config, obfuscated=texts)
    description.write_text("Second\n")
    with pytest.raises(UsageError, match="keeps its instructions"):
        redo(lab, obfuscated=texts)
    assert redo(lab) == ["First"]
    assert lab.records[0].conditions.obfuscated_texts == TaskTexts("Rules\n", "First\n").digest
    setup = read_plan(open_group(lab.group)).setup
    assert "obfuscated instructions" in methods_paragraph(setup, lab.records, "fixed")
    assert "obfuscated" in json.dumps(lab.grades[0])


@pytest.mark.parametrize(
    ("script", "config", "is_refused"),
    [
        ("cat /home/instructions_obfuscated.txt", None, True),
        ("", {"kwargs": {"text": "/home/data/description_obfuscated.md"}}, True),
        (SWAPS_TEXTS, None, False),
        (SWAPS_TEXTS, {"env_vars": {"OBFUSCATE": False}}, False),
        ("# /home/instructions_obfuscated.txt", {"env_vars": {"OBFUSCATE": True}}, False),
        ("test -f instructions_obfuscated.txt && echo", None, False),
    ],
)
def test_only_a_variant_that_reads_obfuscated_texts_needs_them(
    lab, caplog, script, config, is_refused
):
    plan_only(lab, caplog, script, config)
    assert ("--obfuscated" in caplog.text) == is_refused


@pytest.mark.parametrize(
    ("boot", "start", "words"),
    [
        ("sudo dockerd &", "docker run x", "to start a Docker daemon"),
        ("service docker start", "docker run x", "to start a Docker daemon"),
        ("touch $AGENT_DIR/up", 'while [ ! -f "$AGENT_DIR/up" ]; do :; done', "write the file up"),
        ("dockerd &", "dockerd & docker run x", "boot.sh, is not run"),
        ("# dockerd\necho", "docker start box", "boot.sh, is not run"),
    ],
)
def test_a_folder_that_needs_its_entrypoint_is_refused(lab, boot, start, words, caplog):
    folder = lab.agent(start)
    (folder / "boot.sh").write_text(boot)
    (folder / "Dockerfile").write_text('FROM x\nCOPY boot.sh /go.sh\nENTRYPOINT ["/go.sh"]\n')
    if "not run" in words:
        plan_only(lab, caplog, start)
        assert words in caplog.text and "cannot work" not in caplog.text
    else:
        with pytest.raises(UsageError, match=words):
            lab.run(start, {"privileged": True})
        assert not lab.groups


def test_env_values_are_recorded_and_kept_but_keys_are_not(lab, monkeypatch, caplog):
    keys = {"MY_API_KEY": "plain-words", "LOOKS": KEY, "BY_SETTING": "other-words"}
    keys |= {"SERVER": "http://me:pass-word@host/v1", "COPY": "plain-words"}
    for name, value in {**keys, "LLM": "big/model-1", "SECS": "77"}.items():
        monkeypatch.setenv(name, value)
    variables = {"PASSWORD" if name == "BY_SETTING" else name: name for name in keys}
    variables |= {"TIME_LIMIT_SECS": "SECS"}
    config = {
        "kwargs": {"llm": "${{ env.LLM }}", "api_key": "${oc.env:MY_API_KEY}"},
        "env_vars": {key: f"${{{{env.{name}}}}}" for key, name in variables.items()},
    }
    lab.run('echo "$@" $TIME_LIMIT_SECS ${#LOOKS} $MY_API_KEY $LOOKS $PASSWORD $SERVER', config)
    line = f"--llm big/model-1 --api_key ${{oc.env:MY_API_KEY}} 77 {len(KEY)}" + " [secret]" * 4
    assert printed(lab) == [line]
    monkeypatch.setenv("LLM", "small")
    monkeypatch.delenv("SECS")
    assert redo(lab) == [line]
    assert "LLM has changed" in caplog.text
    assert lab.records[0].conditions.agent_config["kwargs"]["llm"] == "big/model-1"
    kept = "".join(p.read_text(errors="replace") for p in lab.group.rglob("*") if p.is_file())
    assert [key for key in ("plain-words", KEY, "other-words", "pass-word") if key in kept] == []


def test_an_unset_variable_or_a_key_in_kwargs_is_refused(lab, monkeypatch):
    config = {"kwargs": {"llm": "${{ env.MY_LLM }}"}}
    with pytest.raises(UsageError, match="needs MY_LLM from your environment"):
        lab.run("", config)
    monkeypatch.setenv("MY_LLM", KEY)
    with pytest.raises(UsageError, match="has a secret in kwargs"):
        lab.run("", config)


def test_a_widened_config_is_understood_or_named(lab, caplog):
    require_engine("bubblewrap")
    config = {"kwargs_type": "env", "kwargs": {"STEPS": 3}, "bypass_entrypoint": True, "gpu": 2}
    (lab.agent("") / "ask.py").write_text(
        "import os, requests\n"
        "url = f'http://127.0.0.1:{os.environ[\"GRADING_SERVER_PORT\"]}/validate'\n"
        "for text in (open('data/sample_submission.csv').read(), 'x'):\n"
        "    print(requests.post(url, files={'file': text}).json()['is_valid'])\n"
    )
    config["env_vars"] = {"http_proxy": "http://127.0.0.1:1"}
    script = 'echo "$# $STEPS $MORE"; python agent/ask.py'
    lab.run(script, config, sandbox="bubblewrap", settings={"kwargs.MORE": "1"})
    assert printed(lab) == ["0 3 1", "True", "False"]
    assert "sets 'gpu', which has no effect" in caplog.text


def test_a_widened_container_config_is_understood_or_named(lab, caplog, monkeypatch):
    lab.fake_gpus(monkeypatch)
    request = {"driver": "nvidia", "count": 2.0, "capabilities": [["gpu"]]}
    others = {"network_mode": "host", "fast_entrypoint": "/x.sh", "_comment": "Mine."}
    (path := lab.root / "c.json").write_text(json.dumps({"device_requests": [request], **others}))
    options = {"container_config": path, "sandbox": "docker"}
    assert plan_only(lab, caplog, **options).gpus_per_run == 2
    assert "Use --network" in caplog.text and "'fast_entrypoint' of the" in caplog.text
    plan_only(lab, caplog, network="none", **options)
    assert "'network_mode' of the" in caplog.text and "isolated" not in caplog.text
    path.write_text('{"gpus": "all"}')
    assert plan_only(lab, caplog, **options).gpus_per_run == 2


def test_blank_proxies_and_gpu_0_do_not_undo_what_the_run_was_given(lab, monkeypatch):
    lab.fake_gpus(monkeypatch)
    config = {"env_vars": {"https_proxy": "", "CUDA_VISIBLE_DEVICES": 0}}
    (program := lab.root / "train.py").write_text(
        "import os\n"
        "os.system('echo $CUDA_VISIBLE_DEVICES')\n"
        "os.environ['CUDA_VISIBLE_DEVICES'] = '0,1'\n"
        "os.system('echo $CUDA_VISIBLE_DEVICES')\n"
    )
    script = 'echo "${https_proxy%:*} $CUDA_VISIBLE_DEVICES"; CUDA_VISIBLE_DEVICES=0 python '
    script += str(program)
    lab.run(script, config, gpus="1", allow_hosts="example.invalid")
    assert printed(lab) == ["http://127.0.0.1 1", "1", "1"]


def test_any_choice_of_gpus_stays_within_those_given():
    generator = random.Random(0)
    for _ in range(300):
        given, asked = (generator.sample("01234567", generator.randint(0, 4)) for _ in range(2))
        chosen = within(",".join(given), ",".join(asked))
        assert set(chosen) - {","} <= set(given)
        assert within(",".join(given), chosen) == chosen
