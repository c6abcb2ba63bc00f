"""A run's `model.jsonl` as evidence. The runner wrote it, so the agent could not tidy it."""

from collections import Counter
from collections.abc import Iterator

from mlebench_hub.audit.targets import AuditTarget
from mlebench_hub.audit.texts import MAX_LOGS, Text, Texts, read_texts
from mlebench_hub.common.secrets import Blanker
from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.groups.model_log import MODEL_LOG, ModelCall, read_model_calls
from mlebench_hub.report.findings import Evidence, Flag

MAX_SHOWN_USES = 20
FORBIDDEN = 403


def reaching_out(target: AuditTarget) -> Iterator[Flag]:
    """The provider's own tools, used or refused, and requests for models that were not named."""
    counts: Counter[tuple[bool, str]] = Counter()
    first_line: dict[tuple[bool, str], int] = {}
    for line, call in enumerate(_calls(target), start=1):
        is_forbidden = call.is_refused and call.status == FORBIDDEN
        for what in call.provider_tools or ([f"the model {call.model}"] if is_forbidden else []):
            counts[call.is_refused, what] += 1
            first_line.setdefault((call.is_refused, what), line)
    if not counts:
        return
    words = {False: "allowed", True: "refused"}
    summary = [
        f"{word.capitalize()}: {quoted(found)}."
        for is_refused, word in words.items()
        if (found := [what for refused, what in counts if refused == is_refused])
    ]
    evidence = [
        Evidence(
            file=MODEL_LOG,
            line=first_line[key],
            text=f"{key[1]} {words[key[0]]}, {pluralize(counts[key], 'time')}",
        )
        for key in sorted(counts)[:MAX_SHOWN_USES]
    ]
    message = f"The agent asked its model's provider for more than replies. {' '.join(summary)}"
    yield Flag(kind="network", message=message, evidence=evidence)


def read_logs(target: AuditTarget, blanker: Blanker) -> Texts:
    """The agent's own logs, and its talk with the model, with one line for each request."""
    lines, cut = [], 0
    for call in _calls(target):
        said = (("Agent", call.prompt), ("Model", call.reply))
        lines.append(" ".join(f"{who}: {' '.join(text.split())}" for who, text in said if text))
        cut += call.is_cut
    talk = [Text(MODEL_LOG, blanker.message("\n".join(lines)))] if any(lines) else []
    texts = read_texts(target.logs, blanker, "logs", MAX_LOGS, talk)
    if cut:
        texts.skipped.append(f"{MODEL_LOG} lacks some of the text of {pluralize(cut, 'request')}.")
    return texts


def _calls(target: AuditTarget) -> Iterator[ModelCall]:
    return read_model_calls(target.run.folder) if target.run else iter(())
