"""A machine that forbids network namespaces, made inside a user namespace of the test's own."""

import json
import subprocess
import sys

import pytest

from mlebench_hub.runner.sandboxes import namespaces
from support.engines import require_engine, sif_image

PROGRAM = """
import json, pathlib, sys
import mlebench_hub
from mlebench_hub.doctor import machine
from mlebench_hub.errors import MLEBenchHubError

pathlib.Path("/proc/sys/user/max_net_namespaces").write_text("0")
for name, image in (("bubblewrap", None), ("apptainer", sys.argv[1])):
    try:
        mlebench_hub.run_agent("dummy", sandbox=name, image=image, **json.loads(sys.argv[2]))
    except MLEBenchHubError as error:
        print(json.dumps([*machine.sandbox(name)[:2], error.message]))
"""


def test_doctor_and_run_name_the_setting_that_forbids_a_sandbox(lab):
    require_engine("bubblewrap")
    places = json.dumps({**lab.places, "run_dir": lab.root / "runs"}, default=str)
    inside = ["unshare", "--user", "--map-root-user", sys.executable, "-c", PROGRAM]

    printed = subprocess.check_output([*inside, sif_image(), places], text=True).splitlines()

    assert len(printed) == 2 and not lab.groups
    for status, found, refusal in map(json.loads, printed):
        assert status == "failed" and found == refusal and "user.max_net_namespaces is 0" in found


@pytest.mark.parametrize(
    ("output", "is_named"),
    [("bwrap: setting up uid map: Permission denied", True), ("Segmentation fault", False)],
)
def test_apparmor_s_rule_is_named_where_it_can_be_the_cause(
    tmp_path, monkeypatch, output, is_named
):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    monkeypatch.setattr(namespaces, "SYSCTL", tmp_path)

    message = str(namespaces.explain_failure("bubblewrap", output))

    assert ("kernel.apparmor_restrict_unprivileged_userns is 1" in message) == is_named
