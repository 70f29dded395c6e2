import json
import time
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from spliceway.config.schema import File
from spliceway.config.settings import Settings
from spliceway.config.target import Chain, Target
from spliceway.routing.health import HealthRegistry
from spliceway.telemetry import log
from spliceway.telemetry.hub import Telemetry
from spliceway.telemetry.record import AttemptRecord, Record
from spliceway.telemetry.status import Present


class Desk:
    """A `Telemetry` for the chain a/x, b/y that is fed records directly."""

    def __init__(self, path, **settings):
        self.a, self.b = self.target("a/x"), self.target("b/y")
        self.path, self.health, self.chains = path, HealthRegistry(), {"a/x": Chain.of(self.a, self.b)}
        self.catalog = SimpleNamespace(
            file=File(),
            chains=lambda **_: dict(self.chains),
            chain=lambda name: Chain.of(self.target(name, listed=False)),
        )
        self.telemetry = Telemetry(Settings(**settings), self.health, lambda: self.catalog, lambda: Present({}, 3))

    @staticmethod
    def target(name, **fields):
        return Target(name, *name.split("/", 1), "http://127.0.0.1:1/secret-path/v1", **fields)

    @staticmethod
    def attempt(target, kind=None, **fields):
        return AttemptRecord(target, 0, kind=kind, **{"outcome": "failed" if kind else "ok", **fields})

    def finish(self, *attempts, ago=0, **fields):
        """A request whose attempts took 100 ms each, in turn."""
        clock = started = time.monotonic() - ago - len(attempts) / 10
        for attempt in attempts:
            attempt.started, attempt.ended = clock, (clock := clock + 0.1)
        writer = next((attempt.target for attempt in attempts if attempt.outcome == "ok"), None)
        fields = {"outcome": "ok" if writer else "failed", "status": 200 if writer else 502, **fields}
        fields = {"requested": attempts[0].target if attempts else None, "writer": writer, **fields}
        self.telemetry.finished(Record("req_1", "/v1/messages", started, clock, attempts=list(attempts), **fields))

    def text(self):
        self.telemetry.close()
        return self.path.read_text()

    def lines(self):
        return [json.loads(line) for line in self.text().splitlines()]

    def samples(self):
        """Values by `name label label`, with the labels in the order of their names."""
        return {
            " ".join(
                [sample.name.removeprefix("spliceway_"), *(v for _, v in sorted(sample.labels.items()) if v)]
            ): sample.value
            for family in text_string_to_metric_families(self.telemetry.metrics().decode())
            for sample in family.samples
        }

    def status(self, *window):
        return json.loads(self.telemetry.status(*window))


@pytest.fixture
def open_desk(tmp_path, monkeypatch):
    path, writer, desks = tmp_path / "desk.log", log.LineWriter, []
    with path.open("ab") as file:
        monkeypatch.setattr(log, "LineWriter", lambda _fd: writer(file.fileno()))
        yield lambda **settings: desks.append(Desk(path, **{"log_format": "json", **settings})) or desks[-1]
        for desk in desks:
            desk.telemetry.close()


@pytest.fixture
def desk(open_desk):
    return open_desk()
