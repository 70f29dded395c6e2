"""The one object that the rest of the proxy reports to."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from spliceway.config.settings import Settings
from spliceway.config.target import Chain
from spliceway.routing.breaker import Breaker
from spliceway.routing.health import HealthRegistry
from spliceway.telemetry import libraries
from spliceway.telemetry.board import WINDOWS, Board
from spliceway.telemetry.log import Log
from spliceway.telemetry.metrics import Metrics
from spliceway.telemetry.record import AttemptRecord, Record
from spliceway.telemetry.report import Level, Report, label, plain, report

if TYPE_CHECKING:
    from spliceway.telemetry.traces import Tracer

BATCH_SECONDS = 0.02


class Telemetry:
    def __init__(
        self,
        settings: Settings,
        health: HealthRegistry,
        chains: Callable[[], dict[str, Chain]],
        running: Callable[[], int],
    ) -> None:
        self._health, self._chains, self._running = health, chains, running
        self._log, self._metrics, self._board = Log(settings), Metrics(), Board(health)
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
        model = label(record.requested) if record.requested else ""
        writer = model if record.writer is record.requested or not record.writer else label(record.writer)
        if self._tracer:
            entry.trace_id = self._tracer.finish(record, entry)
        self._log.request(entry)
        self._metrics.add(record, entry, model, writer)
        self._board.add(record, entry, model, writer)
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
        chains = self._chains()
        self._metrics.declare(chains)
        states = {
            label(target): self._health.of(target).breaker.state
            for chain in chains.values()
            for target in chain.targets
        }
        return self._metrics.exposition(states, self._running(), self._log.writer.dropped)

    def status(self, window: int = WINDOWS[0]) -> bytes:
        """The status page's data, as JSON."""
        self._catch_up()
        return msgspec.json.encode(self._board.snapshot(self._chains(), self._running(), window, time.monotonic()))

    def close(self) -> None:
        self._catch_up()
        if self._tracer:
            self._tracer.close()
        logging.root.removeHandler(self._bridge)
        self._log.close()

    def _catch_up(self) -> None:
        records, self._waiting = self._waiting, []
        for record in records:
            self.finished(record)

    def _breaker_changed(self, breaker: Breaker, seconds: float) -> None:
        # Of the id's URL only the endpoint is shown, because a base URL can hold a secret.
        name, _, url = breaker.id.rpartition(" ")
        target = next((t for chain in self._chains().values() for t in chain.targets if t.name == name), None)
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
