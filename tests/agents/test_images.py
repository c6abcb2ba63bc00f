"""`agent build` on real engines, from a tiny parent image. No test names an image to be pulled."""

import json
import os
import shutil
import subprocess
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.runner.agents import sif_path
from mlebench_hub.runner.images.as_shell import as_shell, shell_word
from mlebench_hub.runner.images.building import BASE, SLIM_BASE
from mlebench_hub.runner.images.dockerfile import Dockerfile
from mlebench_hub.runner.sandboxes import find_engine
from support.engines import docker_daemon, image_for, root_filesystem, sif_image, uses_docker
from support.sandboxes import Bench

DOCKERFILE = """\
ARG VERSION=latest
FROM mlebench-env:$VERSION

ARG AGENT_DIR
ENV AGENT_DIR=${AGENT_DIR}
ARG LOGS_DIR
ARG FLAVOUR=plain
ENV GREETING="it's $FLAVOUR" PLAIN=a;b(c)'$d"' \\
    # a comment in between

    PATH=/opt/tools:$PATH
ENV OLD_FORM two words
RUN mkdir ${LOGS_DIR} && cd /tmp
WORKDIR /opt
WORKDIR made
COPY --chown=root *.txt texts/
RUN cat texts/a.txt > seen && echo "{{ braces }}" \\
    >> seen
COPY ["a.txt", "with space"]
SHELL ["/bin/bash", "-c"]
RUN [[ -f 'with space' ]] && echo bash >> seen
run ["touch", "$not expanded"]
COPY . ${AGENT_DIR}/copy
USER nonroot
"""
LOOK = """
echo "$GREETING|$PLAIN|$OLD_FORM|${PATH%%:*}|$AGENT_DIR|${LOGS_DIR:-unset}"
cd /opt/made; cat seen; ls -1 . texts /home/agent/copy; readlink /home/agent/copy/link
"""
SEEN = """\
it's spicy|a;b(c)$d"|two words|/opt/tools|/home/agent|unset
A
{{ braces }}
bash
.:
$not expanded
seen
texts
with space

/home/agent/copy:
Dockerfile
a.txt
b.txt
link
start.sh

texts:
a.txt
b.txt
/nowhere
"""


@dataclass
class Engine:
    name: str
    tiny: str

    def build(self, agent, **options):
        return mlebench_hub.build_agent_image(agent, sandbox=self.name, **options)

    def image_of(self, root):
        if self.name == "apptainer":
            subprocess.run(["apptainer", "--silent", "build", f"{root}.sif", root], check=True)
            return f"{root}.sif"
        return docker_daemon().import_image(f"parent-{uuid.uuid4().hex}", root)

    def output(self, image, script):
        if self.name == "docker":
            run = docker_daemon().client.containers.run
            return run(image, [script], entrypoint=["sh", "-c"], remove=True).decode()
        isolation = ["--userns", "--containall", "--no-mount", "home"]
        command = ["apptainer", "--quiet", "exec", *isolation, image, "sh", "-c", script]
        return subprocess.check_output(command, text=True)


AS_NOBODY = """#!/bin/sh
[ "$1" = build ] || exec {apptainer} "$@"
chown -Rh nobody .
export HOME="$PWD" APPTAINER_CONFIGDIR="$PWD/config" TMPDIR=/tmp
exec setpriv --reuid nobody --regid nogroup --clear-groups {apptainer} "$@"
"""


@pytest.fixture
def open_folder():
    """One that another user may look into."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(params=[pytest.param("docker", marks=uses_docker), "apptainer"])
def engine(request, tmp_path, open_folder, monkeypatch):
    """Apptainer builds as an ordinary user, as on a cluster, even where the tests run as root."""
    monkeypatch.setenv("MLEBENCH_HUB_IMAGE_DIR", str(open_folder / "my images"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")  # Apptainer must not need it
    tiny = image_for(request.param, monkeypatch)
    if request.param == "apptainer" and os.geteuid() == 0:
        (tmp_path / "apptainer").write_text(AS_NOBODY.format(apptainer=shutil.which("apptainer")))
        (tmp_path / "apptainer").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    yield Engine(request.param, tiny)
    if request.param == "docker":
        for image in docker_daemon().client.images.list(f"{BASE}*"):
            docker_daemon().client.images.remove(image.tags[0])


def test_both_engines_make_the_same_of_a_dockerfile(engine, folder, cli, tmp_path):
    files = {"a.txt": "A\n", "b.txt": "", "big.bin": "", ".dockerignore": "*.bin\r\n"}
    root = folder(
        "agents/mine", files | {"Dockerfile": "\ufeff" + DOCKERFILE.replace("\n", "\r\n")}
    )
    (root / "link").symlink_to("/nowhere")
    flags = ["--sandbox", engine.name, "--base", engine.tiny, "--build-arg", "FLAVOUR=spicy"]

    done = cli("agent", "build", "mine", *flags, "--json")

    assert done.returncode == 0, done.stderr
    image = json.loads(done.stdout)["name"]
    assert image == {"docker": "mine", "apptainer": str(sif_path("mine"))}[engine.name]
    assert engine.output(image, LOOK) == SEEN
    bench = Bench(find_engine(engine.name), image, tmp_path)
    assert bench.run(bench.spec("pwd"))[1] == ["/opt/made"]

    (root / "Dockerfile").write_text("FROM mlebench-env\nRUN exit 3\n")
    with pytest.raises(MLEBenchHubError, match="could not build"):
        engine.build(root, base=engine.tiny)
    assert engine.output(image, "cat /opt/made/texts/a.txt") == "A\n"
    assert not list(sif_path("mine").parent.glob(".partial*"))


def test_the_base_is_built_once_and_agents_build_on_it(engine, folder, open_folder, monkeypatch):
    """The parent's installers only note what they were asked."""
    parent = shutil.copytree(root_filesystem(), open_folder / "parent", symlinks=True)
    for tool in (
        "bin/apt-get",
        "bin/useradd",
        "bin/userdel",
        "opt/conda/bin/conda",
        "opt/conda/envs/agent/bin/pip",
    ):
        (parent / tool).parent.mkdir(parents=True, exist_ok=True)
        (parent / tool).write_text('#!/bin/sh\necho "${0##*/} $*" >> /opt/asked\n')
        (parent / tool).chmod(0o755)
    with (parent / "etc/passwd").open("a") as users:
        users.write("ubuntu:x:1500:1500::/home/ubuntu:/bin/sh\n")
    slim = engine.name == "apptainer"  # the builders do not know of the variants
    agent = folder(files={"requirements.txt": "six\n"})
    with pytest.raises(UsageError, match="offline mode is on"):
        engine.build(agent)

    with monkeypatch.context() as online:
        online.delenv("MLEBENCH_HUB_OFFLINE")
        engine.build(BASE, parent=engine.image_of(parent), slim=slim)
    image = engine.build(agent, slim=slim).name
    asked = engine.output(image, "cat /opt/asked; which pip").splitlines()

    assert find_engine(engine.name).base_image(image) == (SLIM_BASE if slim else BASE)
    assert find_engine(engine.name).base_image(engine.tiny) is None
    assert ("tensorflow" in engine.output(image, "cat /opt/agent-libraries.in")) != slim
    tools = ["apt-get", "apt-get", "conda", "conda", "pip", "userdel", "useradd", "pip"]
    assert [line.split()[0] for line in asked] == [*tools, "/opt/conda/envs/agent/bin/pip"]
    assert asked[-2].endswith("-r requirements.txt")


def test_apptainer_builds_for_this_user_too_even_a_root_in_a_container(folder, tmp_path):
    engine = Engine("apptainer", sif_image())
    agent = folder(files={"Dockerfile": "FROM mlebench-env\nENV A=b\nRUN echo made > /made\n"})

    built = engine.build(agent, base=engine.tiny, image=str(tmp_path / "built.sif"))

    assert engine.output(built.name, "cat /made; echo $A") == "made\nb\n"


def test_an_agent_that_adds_nothing_gets_the_base_itself(engine):
    built = engine.build("dummy", base=engine.tiny)

    digest = find_engine(engine.name).image_digest
    assert digest(built.name) == digest(engine.tiny)


def test_labels_in_an_agent_s_folder_never_get_into_its_image(engine, folder):
    agent = folder(files={"Dockerfile": "FROM absent\nCOPY . /home/agent\n"})
    (agent / "data/task/prepared/private").mkdir(parents=True)
    with pytest.raises(UsageError, match="private labels"):
        engine.build(agent)

    (agent / ".dockerignore").write_text("data\n")
    with pytest.raises(UsageError, match="image absent is not here"):
        engine.build(agent)


def test_offline_no_image_is_pulled(engine, folder):
    with pytest.raises(UsageError, match="image absent is not here"):
        engine.build(folder(files={"Dockerfile": "FROM absent"}))


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("FROM other", "several stages"),
        ("COPY --from=other a b", "line 2, has the flag '--from=other'"),
        ("ADD weights.tar.gz /opt", "an address or an archive"),
        ("RUN <<END\ntrue\nEND", "a here-document"),
        ("ONBUILD RUN true", "the instruction 'ONBUILD'"),
        ("ENV A='open", "not closed"),
        ("COPY a", "without a target"),
    ],
)
def test_what_apptainer_cannot_build_is_refused_by_line(steps, words):
    with pytest.raises(UsageError, match=words):
        as_shell(Dockerfile(Path("Dockerfile"), f"FROM parent\n{steps}\n", Path(), {}))


@settings(max_examples=40)
@given(st.text("ab;&|<>()`*?~#!{} ", max_size=12), st.sampled_from(["", '"', "'"]))
def test_a_word_is_never_taken_for_a_command(text, quote):
    word = shell_word(f"{quote}{text}$({quote}")

    assert subprocess.check_output(["sh", "-c", f"printf %s {word}"], text=True) == f"{text}$("


def test_a_sandbox_without_images_is_refused():
    with pytest.raises(UsageError, match="has no images"):
        mlebench_hub.build_agent_image("dummy", sandbox="bubblewrap")


def test_no_key_in_an_agent_s_folder_gets_into_its_image(engine, folder):
    files = {
        "Dockerfile": "FROM mlebench-env\nCOPY . /opt/mine\n",
        "config.yaml": "mine:\n  env_vars: {MY_API_KEY: typed-into-the-file}\n",
        ".env": "HF_TOKEN=typed-into-the-env\n",
        "deep/.ssh/key": "typed-into-a-key",
    }
    agent = folder(files=files)

    built = engine.build(agent, base=engine.tiny)

    seen = engine.output(built.name, "cd /opt/mine; cat config.yaml .env deep/.ssh/key 2>&1; true")
    assert "MY_API_KEY: [secret]" in seen and "typed-into" not in seen
    assert (agent / "config.yaml").read_text() == files["config.yaml"]


def test_labels_under_another_name_get_into_no_image(engine, folder):
    table = "PassengerId,HomePlanet,CryoSleep,Cabin,Destination,Age,Transported\n1,a,b,c,d,2,True\n"
    agent = folder(files={"Dockerfile": "FROM absent\nCOPY . /a\n", "extra/rows.txt": table})
    with pytest.raises(UsageError, match="label table of spaceship-titanic"):
        engine.build(agent)
