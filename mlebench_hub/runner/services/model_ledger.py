"""A run's account with its models: each request's line in the log, the totals, and the outages."""

import logging
import threading
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from mlebench_hub.groups.model_log import MAX_TEXT_LENGTH, ModelCall, ModelLog
from mlebench_hub.groups.models import Model
from mlebench_hub.groups.plan import Setup
from mlebench_hub.groups.records import Usage, now
from mlebench_hub.runner.services.model_client import ModelFailure
from mlebench_hub.runner.services.model_replies import Reply, SeenTexts, texts_in
from mlebench_hub.runner.services.model_requests import ModelRequest, Refusal

if TYPE_CHECKING:
    from mlebench_hub.runner.services.model_usage import Meter

log = logging.getLogger(__name__)

OVER_BUDGET = 402  # clients do not retry this status
ABANDONED = 499

_COST = "cost ${:,.6g}, and its limit is ${:,.6g}"
_TOKENS = "used {:,} tokens, and its limit is {:,}"


@dataclass(eq=False)
class Call:
    """A request that is under way."""

    request: ModelRequest
    sent_at: datetime = field(default_factory=now)
    started: float = field(default_factory=time.monotonic)
    heard: float = field(default_factory=time.monotonic)  # when the server last sent anything
    status: int | None = None
    prompt: str = ""
    prompt_length: int = 0
    reply: Reply = field(default_factory=Reply)


@dataclass
class Outage:
    """The requests to one model that have failed in a row, for the server's reasons."""

    model: Model
    since: float
    latest: float
    failure: ModelFailure
    count: int = 1


class Ledger:
    def __init__(self, setup: Setup, meters: "dict[Model, Meter]", model_log: ModelLog) -> None:
        self._setup = setup
        self._meters = meters
        self._log = model_log
        self._seen = SeenTexts()
        self._changed = threading.Condition()
        self._calls: set[Call] = set()
        self._worked_at: dict[Model, float] = {}
        self._outages: dict[Model, Outage] = {}
        self._last_model: Model | None = None
        self._has_hit_budget = False
        self.is_closed = False
        self.last_error: str | None = None  # why the last request was refused or failed
        self.usage = Usage(cost_usd=0 if any(one.has_price for one in meters.values()) else None)

    @property
    def outages(self) -> list[Outage]:
        with self._changed:
            return list(self._outages.values())

    @property
    def last_outage(self) -> Outage | None:
        """The outage that the last request to any model belongs to."""
        return self._outages.get(self._last_model) if self._last_model else None

    def passed_budget(self) -> str | None:
        """In words. Exactly spending it passes it only once the agent asks for more."""
        return self._spent_budget(is_equal_enough=self._has_hit_budget)

    def begin(self, call: Call) -> None:
        texts = list(texts_in(call.request.body))
        with self._changed:
            if spent := self._spent_budget(is_equal_enough=True):
                self._has_hit_budget = True
                raise Refusal(OVER_BUDGET, f"This run has spent its budget: it {spent}.")
            if self.is_closed:
                raise Refusal(503, "This run has ended.")
            self._calls.add(call)
            prompt = "\n".join(self._seen.new_in(texts))
        # The log cuts it further, and with that any secret that this cut has split.
        keep = 2 * MAX_TEXT_LENGTH
        call.prompt = prompt if len(prompt) <= 2 * keep else prompt[:keep] + prompt[-keep:]
        call.prompt_length = sum(map(len, texts))

    def refuse(self, call: Call, refusal: Refusal) -> None:
        with self._changed:
            if not self.is_closed:
                self._add(call, status=refusal.status, error=str(refusal), is_refused=True)

    def end(self, call: Call, failure: ModelFailure | None = None) -> None:
        """Call it before the agent has the whole reply, so that its next request sees the total."""
        request, reply = call.request, call.reply
        with self._changed:
            if call not in self._calls:
                return
            self._calls.remove(call)
            self._changed.notify_all()
            fields: dict[str, Any] = {}
            if request.model and request.flavor:
                is_abandoned = failure and failure.status == ABANDONED
                if not is_abandoned:
                    self._note(request.model, failure, call.heard)
                if not failure or is_abandoned or reply.usage or reply.length:
                    meter = self._meters[request.model]
                    fields = meter.measure(request.flavor, reply, call.prompt_length)
            self._seen.new_in(said := reply.texts)
            self._add(
                call,
                status=call.status or (failure.status if failure else 200),
                error=failure and failure.reason,
                prompt=call.prompt,
                reply="\n".join(said),
                **fields,
            )

    def end_outage(self, model: Model) -> None:
        with self._changed:
            self._worked_at[model] = time.monotonic()
            self._outages.pop(model, None)

    def close(self, seconds: float) -> list[Call]:
        """Wait for the usage of replies under way. Returns those that no later reply overtook."""
        with self._changed:
            self.is_closed = True
            self._changed.wait_for(lambda: not self._calls, seconds)
            calls = list(self._calls)
            for call in calls:
                self.end(call, ModelFailure(ABANDONED, "the run ended before the reply did"))
            return [
                call
                for call in calls
                if call.request.model and call.heard > self._worked_at.get(call.request.model, 0)
            ]

    def _note(self, model: Model, failure: ModelFailure | None, since: float) -> None:
        """Any answer that is not the server's fault shows that the model works."""
        moment, self._last_model = time.monotonic(), model
        if failure is None or not failure.is_servers_fault:
            self.end_outage(model)
        elif outage := self._outages.get(model):
            outage.latest, outage.failure, outage.count = moment, failure, outage.count + 1
        else:
            since = max(since, self._worked_at.get(model, since))
            self._outages[model] = Outage(model, since, moment, failure)

    def _spent_budget(self, is_equal_enough: bool) -> str | None:
        usage, setup = self.usage, self._setup
        for used, limit, form in (
            (usage.cost_usd or 0, setup.max_cost, _COST),
            (usage.input_tokens + usage.output_tokens, setup.max_tokens, _TOKENS),
        ):
            if limit is not None and (used > limit or (is_equal_enough and used == limit)):
                return form.format(used, limit)
        return None

    def _add(self, call: Call, **fields: Any) -> None:
        request = call.request
        line = ModelCall.model_construct(
            time=call.sent_at,
            model=request.name,
            route=f"{request.method} {request.path}",
            seconds=round(time.monotonic() - call.started, 3),
            provider_tools=request.provider_tools,
            **fields,
        )
        self.usage += line.usage
        if not self.is_closed:
            self.last_error = line.error and self._log.safe(line.error).rstrip(".")
        try:
            self._log.add(line)
        except OSError as error:  # a full disk must not cost the agent its reply
            log.debug("A request was not logged: %s", error)
