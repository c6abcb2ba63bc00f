"""The manual's way of giving an agent pretrained weights."""

import re

from support.cases import ROOT
from support.engines import require_engine
from support.preparing import put
from support.runs import lab, no_page  # noqa: F401

LOAD = """python -c 'from huggingface_hub import hf_hub_download as get
print(open(get("timm/resnet18.a1_in1k", "model.safetensors")).read())'"""


def test_an_agent_loads_mounted_weights_by_name_with_no_network(lab, no_page, monkeypatch):  # noqa: F811
    require_engine("bubblewrap")
    monkeypatch.setenv("HOME", str(lab.root))
    model, commit = lab.root / "weights/models--timm--resnet18.a1_in1k", "a" * 40
    put(model / "refs/main", commit.encode())
    put(model / "blobs/1", b"4")
    (model / "snapshots" / commit).mkdir(parents=True)
    (model / "snapshots" / commit / "model.safetensors").symlink_to("../../blobs/1")
    flags = re.search(r"--mount \S+ --set.*", (ROOT / "docs/agents.md").read_text())[0].split()

    lab.run(f'submit "$({LOAD})"', sandbox="bubblewrap", mounts=flags[1], settings=flags[3::2])

    assert lab.grades[0]["score"] == lab.score_of(4)
