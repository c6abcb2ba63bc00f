"""Ending a run that passes its budget or loses its model, and starting none while it is down."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from mlebench_hub.common.quantities import format_duration
from mlebench_hub.common.secrets import Blanker
from mlebench_hub.groups.model_log import ModelLog
from mlebench_hub.groups.models import Model
from mlebench_hub.groups.plan import Setup
from mlebench_hub.groups.records import Usage
from mlebench_hub.runner.attempts.monitors import Ending
from mlebench_hub.runner.sandboxes.base import Exit
from mlebench_hub.runner.services.model_client import SILENT, ModelClient, ModelFailure, client_for
from mlebench_hub.runner.services.model_gateway import ModelGateway
from mlebench_hub.runner.services.model_ledger import Call, Ledger, Outage
from mlebench_hub.runner.services.model_probe import probe_with_retries

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
REPORT_SECONDS = 2  # between updates of the usage in run.json
DRAIN_SECONDS = 5  # for the usage of replies that are under way when the agent ends
MAX_RETRY_SECONDS = 30
PROBE_SECONDS = 60
MIN_STALL_SECONDS = 2  # an agent that ends sooner after a chunk has not waited for the next one
MIN_FAILURES = 3  # fewer do not show that a model was down all the time between them
NEAR_THE_LIMIT = 0.9  # of the time limit; many agents stop themselves a little before it


class ModelGate:
    """Holds a worker's runs back while a model is down, so that the queue is not used up."""

    def __init__(self, setup: Setup, is_checked: bool) -> None:
        """`is_checked` says whether this machine has just called the models."""
        self._setup = setup
        self._has_worked = is_checked
        self._down_since: float | None = None

    def note_outage(self, since: float) -> None:
        self._down_since = self._down_since or since

    @property
    def is_open(self) -> bool:
        return self._has_worked and self._down_since is None

    def check(self) -> Ending | None:
        """Ask the models now, without waiting. An ending, if one is down."""
        if found := self._first_failure():
            self.note_outage(time.monotonic())
            return _not_started(*found)
        self._has_worked, self._down_since = True, None
        return None

    def wait(self, is_stopped: Callable[[], bool]) -> Ending | None:
        """An ending, if a model is still down after the patience."""
        if self.is_open:
            return None
        pause = 0.5
        while found := self._first_failure():
            model, failure = found
            self.note_outage(moment := time.monotonic())
            deadline = (self._down_since or moment) + self._setup.model_patience
            # A node that has never reached the server is not going to.
            is_reached = self._has_worked or failure.has_answered or failure.status == SILENT
            may_recover = failure.is_temporary and is_reached
            if moment >= deadline or not may_recover:
                return _not_started(model, failure)
            if pause < 1:
                log.warning("The next run waits for %s, which fails: %s.", model, failure)
            while time.monotonic() < min(moment + pause, deadline):
                if is_stopped():
                    return None
                time.sleep(POLL_SECONDS)
            pause = min(2 * pause, MAX_RETRY_SECONDS)
        self._has_worked, self._down_since = True, None
        return None

    def _first_failure(self) -> tuple[Model, ModelFailure] | None:
        for model in self._setup.models:
            with closing(client_for(self._setup, model.provider)) as client:
                if failure := _probe(client, model, self._setup):
                    return model, failure
        return None


def _probe(client: ModelClient, model: Model, setup: Setup) -> ModelFailure | None:
    return probe_with_retries(client, model, min(setup.model_patience, PROBE_SECONDS))


def _not_started(model: Model, failure: ModelFailure) -> Ending:
    return Ending("model_fault", f"It was not started, as {model} fails: {failure}.")


class ModelWatch:
    """One attempt's gateway, and its monitor."""

    def __init__(
        self,
        setup: Setup,
        gate: ModelGate,
        folder: Path,
        secrets: Sequence[str],
        asked_for: Sequence[str],
    ) -> None:
        from mlebench_hub.runner.services.model_usage import Meter

        self._setup = setup
        self._gate = gate
        self.clients = {name: client_for(setup, name) for name in setup.model_servers}
        self.secrets = [secret for client in self.clients.values() for secret in client.secrets]
        meters = {
            model: Meter(model, self._client(model).url, setup.model_prices.get(str(model)))
            for model in setup.models
        }
        self.ledger = Ledger(setup, meters, ModelLog(folder, Blanker([*secrets, *self.secrets])))
        self.gateway = ModelGateway(setup, self.clients, self.ledger, asked_for)
        self._fault: Ending | None = None
        self._unanswered: list[Call] = []
        self._polled_at = time.monotonic()  # the last poll is at the agent's end
        self._reporting = threading.Lock()
        self._done = threading.Event()

    def start(self, report: Callable[[Usage], None]) -> None:
        self._report = report
        report(self.ledger.usage)
        for job in (self._report_usage, self._watch_outages):
            threading.Thread(target=job, daemon=True).start()

    def __call__(self, has_ended: bool) -> Ending | None:
        self._polled_at = time.monotonic()
        return self._over_budget() or self._fault

    def close(self) -> None:
        """Call it once the agent is gone."""
        self._done.set()
        self._unanswered = [
            call
            for call in self.ledger.close(DRAIN_SECONDS)
            if call.status is None or self._polled_at - call.heard >= MIN_STALL_SECONDS
        ]
        for client in self.clients.values():
            client.close()
        with self._reporting:
            self._report(self.ledger.usage)

    def judge(self, ending: Ending, exit: Exit | None, elapsed: float) -> Ending:
        """What the ending is, now that all of the agent's requests are known."""
        if ending.status not in ("finished", "crashed", "timed_out"):
            return ending
        if exit and (over_budget := self._over_budget()):
            return over_budget
        # A failure in the last moments must not cost a run that has had its whole time.
        has_given_up = exit and elapsed < NEAR_THE_LIMIT * self._setup.limits.time_limit_seconds
        outage = self.ledger.last_outage
        if outage and (has_given_up or self._polled_at - outage.since >= elapsed / 2):
            return self._lost(outage, "failed the run's last requests")
        for call in self._unanswered:
            model, silence = call.request.model, self._polled_at - call.heard
            if (has_given_up and ending.status == "crashed") or silence >= elapsed / 2:
                self._gate.note_outage(call.heard)
                return Ending("model_fault", f"{model} fell silent during the run's last request.")
        if exit and (error := self.ledger.last_error):
            return Ending(ending.status, f"Its last request to the model failed: {error}.")
        return ending

    def _over_budget(self) -> Ending | None:
        spent = self.ledger.passed_budget()
        return Ending("over_budget", f"It {spent}.") if spent else None

    def _client(self, model: Model) -> ModelClient:
        return self.clients[model.provider]

    def _lost(self, outage: Outage, what: str) -> Ending:
        self._gate.note_outage(outage.since)
        return Ending("model_fault", f"{outage.model} {what}: {outage.failure}.")

    def _report_usage(self) -> None:
        reported = self.ledger.usage
        while not self._done.wait(REPORT_SECONDS):
            with self._reporting, suppress(OSError):
                if (usage := self.ledger.usage) != reported and not self._done.is_set():
                    self._report(reported := usage)

    def _watch_outages(self) -> None:
        patience = self._setup.model_patience
        while not self._fault and not self._done.wait(POLL_SECONDS):
            for outage in self.ledger.outages:
                if time.monotonic() - outage.since >= patience and self._is_still_down(outage):
                    self._fault = self._lost(outage, f"failed for {format_duration(patience)}")

    def _is_still_down(self, outage: Outage) -> bool:
        """An agent may meet one failure and then train for hours. In that case, we ask."""
        patience, model = self._setup.model_patience, outage.model
        if outage.count >= MIN_FAILURES and outage.latest - outage.since >= patience / 2:
            return True
        failure = _probe(self._client(model), model, self._setup)
        if failure is None or not failure.is_servers_fault:
            self.ledger.end_outage(model)
        return outage in self.ledger.outages and not self._done.is_set()
