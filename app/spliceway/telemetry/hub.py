"""The one object that the rest of the proxy reports to."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

import msgspec

from spliceway.config.schema import File
from spliceway.config.settings import Settings
from spliceway.config.target import Chain
from spliceway.facts.book import FactBook
from spliceway.routing.breaker import Breaker
from spliceway.routing.failure import ApiError
from spliceway.routing.health import HealthRegistry
from spliceway.telemetry import libraries
from spliceway.telemetry.board import Board
from spliceway.telemetry.costs import add_costs, awaits_prices
from spliceway.telemetry.history import WINDOWS
from spliceway.telemetry.incidents import Incident
from spliceway.telemetry.log import Log
from spliceway.telemetry.metrics import Metrics
from spliceway.telemetry.notices import Notifier
from spliceway.telemetry.record import AttemptRecord, Record
from spliceway.telemetry.report import Level, Report, label, plain, report
from spliceway.telemetry.status import Present, snapshot

if TYPE_CHECKING:
    from spliceway.telemetry.traces import Tracer

BATCH_SECONDS = 0.02
SETTLE_CHECK_SECONDS = 1


class Chains(Protocol):
    """The config that is in use."""

    file: File

    def chain(self, name: str) -> Chain: ...

    def chains(self, *, patterns: bool = False) -> dict[str, Chain]: ...


class Telemetry:
    def __init__(
        self, settings: Settings, health: HealthRegistry, catalog: Callable[[], Chains], present: Callable[[], Present]
    ) -> None:
        """`present` need not name any chains."""
        self.facts = FactBook()
        self._health, self._catalog, self._present = health, catalog, present
        self._log, self._metrics, self._board = Log(settings), Metrics(), Board(self._tell)
        self._notifier, self._settling = Notifier(), False
        self._pricing: set[asyncio.Task[None]] = set()
        self._reload_problem: str | None = None
        self._waiting: list[Record] = []
        self._listeners: list[Callable[[Report], None]] = []
        self._bridge = libraries.Bridge(self.event)
        health.listen(self._breaker_changed)
        self._tracer = self._start_tracer() if _traces_wanted() else None
        self.tracing = self._tracer is not None

    def take_over_logging(self) -> None:
        logging.root.addHandler(self._bridge)

    def trace_attempt(self, record: Record, attempt: AttemptRecord) -> dict[str, str]:
        """Starts the attempt's span, and returns the headers that make the upstream's work its child."""
        return self._tracer.start_attempt(record, attempt) if self._tracer else {}

    def finished_soon(self, record: Record) -> None:
        """Records are much cheaper in a run, while the code that handles them is in the CPU's cache."""
        if not self._waiting:
            asyncio.get_running_loop().call_later(BATCH_SECONDS, self._catch_up)
        self._waiting.append(record)

    def finished(self, record: Record) -> None:
        entry = report(record)
        add_costs(record, entry, self.facts)
        model = label(record.requested) if record.requested else ""
        writer = model if record.writer is record.requested or not record.writer else label(record.writer)
        if self._tracer:
            entry.trace_id = self._tracer.finish(record, entry)
        self._log.request(entry)
        self._metrics.add(record, entry, model, writer)
        self._board.add(record, entry)
        for listener in self._listeners:
            listener(entry)

    def listen(self, listener: Callable[[Report], None]) -> None:
        """It is told of each request that ends."""
        self._listeners.append(listener)

    def event(self, level: Level, message: str, **fields: object) -> None:
        """An exception among the fields is shown as its type and traceback, since its message can quote a prompt."""
        self._metrics.events.values[level,] += 1
        safe = {k: libraries.trace(v) if isinstance(v, BaseException) else v for k, v in fields.items()}
        self._log.event(level, message, safe)

    def metrics(self) -> bytes:
        """Prometheus's text format."""
        self._catch_up()
        chains, incidents = self._catalog().chains(), self._board.incidents
        incidents.settle(time.monotonic())
        self._metrics.declare(chains, self._catalog().file.clients)
        states = {
            label(target): self._health.of(target).breaker.state
            for chain in chains.values()
            for target in chain.targets
        }
        return self._metrics.exposition(states, incidents.current, self._present().running, self._log.writer.dropped)

    def status(self, window: int = WINDOWS[0], find: str = "") -> bytes:
        """The status page's data, as JSON. `find` is the id of a request to look for."""
        self._catch_up()
        catalog, board, now = self._catalog(), self._board, time.monotonic()
        board.incidents.settle(now)
        chains = catalog.chains(patterns=True)
        for name in board.unlisted:
            with suppress(ApiError):
                chains[name] = catalog.chain(name)
        present = self._present()._replace(chains=chains, reload_problem=self._reload_problem)
        data = snapshot(board, self._health, present, window, now)
        return msgspec.json.encode(data | {"found": board.recent.find(find)} if find else data)

    def reloaded(self, file: str, problem: str | None = None) -> None:
        self._reload_problem = problem and "\n".join(plain(line) for line in problem.splitlines()[:10])
        if problem:
            return self.event("error", "the config was not reloaded, and the old one stays", problem=problem)
        self._catch_up()
        for condition in self._board.conditions.values():
            condition.forgive()
        self.event("info", "config reloaded", file=file)

    async def flush(self) -> None:
        """Wait for the records that are waiting for a price."""
        self._catch_up()
        await asyncio.gather(*self._pricing)

    def close(self) -> None:
        for record in self._waiting:
            self.finished(record)
        self._waiting = []
        self._notifier.close()
        if self._tracer:
            self._tracer.close()
        logging.root.removeHandler(self._bridge)
        self._log.close()

    def _catch_up(self) -> None:
        records, self._waiting = self._waiting, []
        unpriced = []
        for record in records:
            if awaits_prices(record, self.facts):
                unpriced.append(record)
            else:
                self.finished(record)
        if unpriced:
            self._pricing.add(task := asyncio.create_task(self._finish_once_priced(unpriced)))
            task.add_done_callback(self._pricing.discard)

    async def _finish_once_priced(self, records: list[Record]) -> None:
        await self.facts.load(attempt.target for record in records for attempt in record.attempts)
        for record in records:
            self.finished(record)

    def _tell(self, incident: Incident) -> None:
        if incident.state != "over" and incident.covered + incident.failed == 1:
            self._metrics.incidents.values[incident.label,] += 1
        notify = self._catalog().file.notify
        if notify.webhook or notify.command:
            self._notifier.send(notify, incident)
            if not self._settling:
                self._settle_soon()

    def _settle_soon(self) -> None:
        """An incident can end with no request to notice it, and its end is a notice too."""
        self._settling = True
        asyncio.get_running_loop().call_later(SETTLE_CHECK_SECONDS, self._settle)

    def _settle(self) -> None:
        self._settling = self._board.incidents.settle(time.monotonic())
        if self._settling:
            self._settle_soon()

    def _breaker_changed(self, breaker: Breaker, seconds: float) -> None:
        # Of the id's URL only the endpoint is shown, because a base URL can hold a secret.
        name, _, url = breaker.id.rpartition(" ")
        target = next((t for chain in self._catalog().chains().values() for t in chain.targets if t.name == name), None)
        fields = {"target": plain(name)}
        if target and url != target.base_url and url.startswith(target.base_url):
            fields["endpoint"] = url.removeprefix(target.base_url)
        if not seconds:
            self.event("info", "target is back", **fields)
            return
        self.event("warning", "target is cooling down", **fields, seconds=round(seconds, 1))
        if target:
            self._metrics.cooldowns.values[label(target),] += 1

    def _start_tracer(self) -> "Tracer | None":
        try:
            from spliceway.telemetry.traces import Tracer
        except ImportError:
            self.event("warning", "OTEL_* variables ask for traces, but the `otel` extra is not installed")
            return None
        if (protocol := _otel("EXPORTER_OTLP_TRACES_PROTOCOL") or _otel("EXPORTER_OTLP_PROTOCOL")) == "grpc":
            self.event("warning", "traces are sent as http/protobuf, usually to port 4318", asked_for=protocol)
        return Tracer()


def _otel(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


def _traces_wanted() -> bool:
    if _otel("SDK_DISABLED") == "true":
        return False
    if exporters := _otel("TRACES_EXPORTER"):
        return "otlp" in exporters
    return bool(_otel("EXPORTER_OTLP_ENDPOINT") or _otel("EXPORTER_OTLP_TRACES_ENDPOINT"))
