"""How a group was run, as a paragraph for a paper. It says only what the records show."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.builtin import builtin_tasks
from mlebench_hub.catalog.editions import leaks_answers
from mlebench_hub.catalog.task import V1
from mlebench_hub.common.quantities import format_dollars, format_duration, format_memory
from mlebench_hub.common.wording import pluralize
from mlebench_hub.groups.plan import Setup
from mlebench_hub.groups.profile import format_cpus
from mlebench_hub.groups.records import LOST, RESULTS, Conditions, RunRecord, Usage

_ENDINGS = {
    "finished": "ended by themselves",
    "timed_out": "reached the time limit",
    "out_of_memory": "ran out of memory",
    "out_of_disk": "passed the disk limit",
    "over_budget": "used up the model budget",
    "crashed": "crashed",
}
_SANDBOXES = {"docker": "in Docker", "apptainer": "in Apptainer", "process": "as a plain process"}
_NO_LABELS = ", where it saw the public data and no test labels"
_LEAK = "has a known leak of the test labels"
_DIGEST_LENGTH = 12  # hexadecimal digits, as Docker shows them


def methods_paragraph(setup: Setup, records: Sequence[RunRecord], edition: str) -> str | None:
    ended = [record for record in records if record.has_result]
    conditions = [record.conditions for record in ended if record.conditions]
    if not conditions:
        return None
    first = conditions[0]
    sentences = [
        f"We ran {first.agent_id} on {pluralize(len({record.task for record in records}), 'task')} "
        f"(edition {edition}) "
        f"with {pluralize(len({record.seed for record in records}), 'seed')}, "
        f"using mlebench-hub {_join_distinct(one.mlebench_hub_version for one in conditions)}.",
        *_agent_digest(conditions),
        f"Each run had a time limit of {format_duration(first.limits.time_limit_seconds)}, "
        f"{_join_distinct(map(_resources, conditions))}.",
        f"The agent ran {_join_distinct(map(_sandbox, conditions))}, with {_network(first)}.",
        *_models(setup, ended),
        *_special_conditions(setup, conditions, edition),
        *_data(ended, edition),
        _endings(records),
        *_repeats(ended),
    ]
    data = {one.task: one.conditions.data.version for one in ended if one.conditions}
    editions = {task: version.edition for task, version in data.items()}
    leaky = [task for task in builtin_tasks() if leaks_answers(task, editions.get(task.id))]
    recorded = [(task, version.leak) for task, version in data.items() if version.leak]
    return name_leaks(" ".join(sentences), leaky, recorded)


def name_leaks(
    paragraph: str, tasks: Iterable[Task], recorded: Iterable[tuple[str, str]] = ()
) -> str:
    """Add the tasks' leaks to a paragraph that lacks them, and withdraw its claim about labels.

    `recorded` has a task's id and a text for each leak that was found by `prepare`.
    """
    known = (
        (task.id, one.full_text) for task in tasks for one in task.quirks if one.kind == "leak"
    )
    leaks = [
        f"The public data of {task} {_LEAK}: {text.rstrip('.')}."
        for task, text in (*known, *recorded)
    ]
    if not leaks or _LEAK in paragraph:
        return paragraph
    return " ".join([paragraph.replace(_NO_LABELS, ", where it saw the public data"), *leaks])


def _short(digest: str) -> str:
    algorithm, colon, digits = digest.rpartition(":")
    return algorithm + colon + digits[:_DIGEST_LENGTH]


def _agent_digest(conditions: Sequence[Conditions]) -> Iterable[str]:
    if digests := [_short(one.agent_digest) for one in conditions if one.agent_digest]:
        yield f"The agent's files have the digest {_join_distinct(digests)}."


def _join_distinct(variants: Iterable[str]) -> str:
    return ", or ".join(dict.fromkeys(variants))


def _resources(conditions: Conditions) -> str:
    limits, machine = conditions.limits, conditions.hardware
    models = dict.fromkeys(machine.gpu_names)
    gpus = f"{pluralize(limits.gpus, 'GPU')} ({', '.join(models)})" if limits.gpus else "no GPU"
    cpus = format_cpus(limits.cpus or machine.cpus)
    memory = format_memory(limits.memory or machine.memory)
    return (
        f"{gpus}, {cpus if limits.cpus else f'up to {cpus}'} and "
        f"{memory if limits.memory else f'up to {memory}'} of memory"
    )


def _sandbox(conditions: Conditions) -> str:
    text = _SANDBOXES.get(conditions.sandbox, f"in {conditions.sandbox}")
    if image := conditions.image or conditions.image_digest:
        digest = conditions.image_digest
        # A file is named without its folders, and an id is only given as the digest.
        names = [] if image == digest else [re.sub(r"^/.*/", "", image)]
        names += [_short(digest)] if digest else []
        names += [f"built on {conditions.base_image}"] if conditions.base_image else []
        text += f" (image {', '.join(names)})"
    if not conditions.isolated:
        why = "privileged and so " if conditions.agent_config.get("privileged") else ""
        return f"{text}, {why}not isolated from the labels"
    return text + _NO_LABELS


def _network(conditions: Conditions) -> str:
    network = conditions.network
    if network.mode == "open":
        return "open network access"
    if hosts := [*network.allowed_hosts, *(["its model"] if conditions.model_servers else [])]:
        return f"network access to {', '.join(hosts)} only"
    return "no network access"


def _models(setup: Setup, records: Sequence[RunRecord]) -> Iterable[str]:
    if setup.settings:
        yield f"We set {', '.join(f'{key}={value}' for key, value in setup.settings.items())}."
    if not setup.models:
        if names := _configured_models(setup):
            unmetered = "" if setup.network.mode == "none" else ", whose use was not metered"
            yield f"Its configuration names {' and '.join(names)}{unmetered}."
        return
    limits = [f"${setup.max_cost:,.15g}"] if setup.max_cost else []
    limits += [pluralize(setup.max_tokens, "token")] if setup.max_tokens else []
    budget = f"a budget of {' and '.join(limits)} per run" if limits else "no budget"
    yield f"It could call {' and '.join(map(str, setup.models))}, with {budget}."
    total = sum((record.usage for record in records if record.usage), Usage(cost_usd=0))
    cost = "" if total.cost_usd is None else f", which cost {format_dollars(total.cost_usd)}"
    yield (
        f"The runs that count used {total.input_tokens:,} input tokens and "
        f"{total.output_tokens:,} output tokens in all{cost}."
    )
    if count := total.estimated_requests:
        yield f"For {pluralize(count, 'request')}, the tokens are estimated from the text."


def _configured_models(setup: Setup) -> list[str]:
    """The models of an agent that calls them by itself, as far as its settings tell."""
    parts = (setup.agent_config.get(key) for key in ("kwargs", "env_vars"))
    settings = (setting for part in parts if isinstance(part, dict) for setting in part.items())
    names = (value for key, value in settings if key.lower().endswith("model"))
    return [f"the model {name}" for name in dict.fromkeys(map(str, filter(None, names)))]


def _departures(setup: Setup, conditions: Sequence[Conditions], edition: str) -> Iterable[str]:
    yield from dict.fromkeys(text for one in conditions for text in one.deviations)
    if (mode := conditions[0].network.mode) != "open":
        is_closed = mode == "none" and not conditions[0].model_servers
        yield f"{'no' if is_closed else 'restricted'} network access instead of open access"
    if setup.mounts:
        targets = ", ".join(mount.target for mount in setup.mounts)
        yield f"{pluralize(len(setup.mounts), 'read-only folder')} that we provided ({targets})"
    if setup.container_config:
        yield f"a container configuration that sets {', '.join(setup.container_config)}"
    if edition != V1:
        yield f"edition {edition}, which repairs data and graders, instead of the published {V1}"


def _special_conditions(
    setup: Setup, conditions: Sequence[Conditions], edition: str
) -> Iterable[str]:
    first = conditions[0]
    if departures := "; ".join(_departures(setup, conditions, edition)):
        yield f"This differs from the benchmark's standard setup: {departures}."
    else:
        yield "These are the limits of the benchmark's standard setup."
    if first.obfuscated_texts:
        yield "It was given obfuscated instructions and task descriptions, which we supplied."
    elif count := sum(one.data.has_stand_in_description for one in conditions):
        yield f"In {pluralize(count, 'run')}, a short placeholder replaced the task's description."
    if any(one.agent_config != first.agent_config for one in conditions):
        yield "Its configuration was changed between runs."


def _data(records: Sequence[RunRecord], edition: str) -> Iterable[str]:
    versions = {one.task: one.conditions.data.version for one in records if one.conditions}
    if other := {task: one.edition for task, one in versions.items() if one.edition != edition}:
        yield f"The data of {', '.join(other)} was of edition {_join_distinct(other.values())}."
    if unverified := [task for task, version in versions.items() if version.unverified]:
        yield f"The data of {', '.join(unverified)} was not checked against the published MD5s."


def _endings(records: Sequence[RunRecord]) -> str:
    counts = Counter(record.status for record in records)
    parts = [f"{counts[status]} {_ENDINGS[status]}" for status in RESULTS if counts[status]]
    if lost := sum(counts[status] for status in LOST):
        parts.append(f"{lost} failed because of the environment and did not count")
    if unfinished := sum(not record.has_result for record in records) - lost:
        parts.append(f"{unfinished} had no result")
    text = f"Of {pluralize(len(records), 'run')}, {', '.join(parts)}."
    return re.sub(r"\b1 ended by themselves", "1 ended by itself", text)


def _repeats(records: Sequence[RunRecord]) -> Iterable[str]:
    earlier = [attempt.status for record in records for attempt in record.earlier_attempts]
    if faults := sum(status not in RESULTS for status in earlier):
        yield f"We started afresh after {pluralize(faults, 'interrupted or faulty attempt')}."
    if redone := sum(status in RESULTS for status in earlier):
        yield f"We discarded and repeated {pluralize(redone, 'completed attempt')} by choice."
