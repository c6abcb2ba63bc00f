"""instructions.txt states what the run's record says it had."""

from mlebench_hub.common.quantities import format_memory
from mlebench_hub.groups.plan import RunLimits
from mlebench_hub.runner.sandboxes.resources import describe_resources


def test_an_agent_is_told_its_time_and_the_hardware_that_it_really_has(lab, no_page, monkeypatch):
    lab.fake_gpus(monkeypatch)

    lab.run(
        'cp "$INSTRUCTIONS_FILE" "$LOGS_DIR"', time_limit="90m", cpus=9999, memory="1G", gpus="1"
    )

    conditions = lab.records[0].conditions
    lines = (lab.runs[0].folder / "logs/instructions.txt").read_text().splitlines()
    assert {
        "- Time limit: 1h30m (5400 seconds), from your start.",
        f"- CPUs: {conditions.hardware.cpus}.",
        "- Memory: 1 GiB.",
        "- GPUs: 1 x Test A10.",
    } <= set(lines)

    unlimited = RunLimits(time_limit_seconds=60, disk=5 << 20)
    text = describe_resources(unlimited, conditions.hardware)
    assert f"Memory: up to {format_memory(conditions.hardware.memory)}, which" in text
    assert "Disk: 5 MiB" in text
    small = conditions.hardware.model_copy(update={"free_disk": 3 << 30})
    assert "Disk: up to 3 GiB" in describe_resources(conditions.limits, small)
