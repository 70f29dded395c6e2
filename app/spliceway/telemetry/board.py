"""The data behind the status page: who answered over time, each target's health, and the latest failovers."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from datetime import UTC, datetime

from spliceway.config.target import Chain, Target
from spliceway.routing.health import HealthRegistry
from spliceway.telemetry.record import Record
from spliceway.telemetry.report import AttemptReport, Report, label, plain

WINDOWS = (300, 3600, 86_400)
"""Seconds. Each is cut into `BARS` bars, and every bar is a whole number of the shortest."""
BARS = 60
MAX_FAILOVERS = 50
_TICK = WINDOWS[0] // BARS

Tally = Counter[tuple[str, str]]
"""Requests by the model asked for and the target that answered, which is empty if none did."""


class Board:
    def __init__(self, health: HealthRegistry) -> None:
        self._health = health
        self._started = time.monotonic()
        self._tick = 0
        self._fresh: defaultdict[tuple[str, str], int] = defaultdict(int)
        """The tally of the current tick, which reaches the bars when it ends or is looked at."""
        self._bars: dict[int, dict[int, Tally]] = {window: {} for window in WINDOWS}
        self._failovers: deque[Report] = deque(maxlen=MAX_FAILOVERS)
        self._last_failures: dict[str, tuple[datetime, AttemptReport]] = {}
        self._refusing: set[str] = set()

    def add(self, record: Record, entry: Report, model: str, writer: str) -> None:
        """`model` and `writer` are the labels of the record's primary and writer."""
        if entry.outcome == "ok" or entry.outcome == "failed":
            tick = int(record.ended // _TICK)
            if tick > self._tick:
                self._settle()
                self._tick = tick
            self._fresh[model, writer if entry.outcome == "ok" else ""] += 1
        if self._refusing and entry.outcome == "ok":
            self._refusing.discard(writer)
        if entry.outcome != "refused" and (entry.level != "info" or len(entry.attempts) > 1):
            self._add_failover(record, entry)

    def _add_failover(self, record: Record, entry: Report) -> None:
        for attempt, source in zip(entry.attempts, record.attempts, strict=True):
            if attempt.outcome == "failed":
                self._last_failures[label(source.target)] = entry.time, attempt
            if attempt.unusable:
                self._refusing.add(label(source.target))
        # In an outage most requests merely pass over the target, and would crowd out those that say why.
        if any(attempt.kind or attempt.hedge for attempt in entry.attempts):
            self._failovers.appendleft(entry)

    def _settle(self) -> None:
        for window, bars in self._bars.items():
            index = self._tick * _TICK * BARS // window
            bars.setdefault(index, Counter()).update(self._fresh)
            for old in [old for old in bars if old <= index - BARS]:
                del bars[old]
        self._fresh.clear()

    def snapshot(self, chains: Mapping[str, Chain], running: int, window: int, now: float) -> dict[str, object]:
        self._settle()
        step = window // BARS
        last = int(now // step)
        bars = [self._bars[window].get(index, Counter()) for index in range(last - BARS + 1, last + 1)]
        total: Tally = Counter()
        for bar in bars:
            total.update(bar)
        return {
            "time": datetime.now(UTC),
            "uptime_seconds": round(now - self._started),
            "running": running,
            "window_seconds": window,
            "totals": _shares(total),
            "history": [_shares(bar) for bar in bars],
            "chains": self._chains(chains, total, now),
            "failovers": list(self._failovers),
        }

    def _chains(self, chains: Mapping[str, Chain], total: Tally, now: float) -> list[dict[str, object]]:
        """An alias shares its model's chain and figures, so the two are shown as one."""
        names: defaultdict[str, list[str]] = defaultdict(list)
        for name, chain in chains.items():
            names[chain.requested.name].append(name)
        requests: Counter[str] = Counter()
        for (model, _), count in total.items():
            requests[model] += count
        shown: list[dict[str, object]] = []
        for primary, group in names.items():
            chain = chains[group[0]]
            model = label(chain.requested)
            shown.append(
                {
                    "name": plain(primary),
                    "aliases": [plain(name) for name in group if name != primary],
                    "requests": requests[model],
                    "failed": total[model, ""],
                    "targets": [self._target(target, total[model, label(target)], now) for target in chain.targets],
                }
            )
        return shown

    def _target(self, target: Target, answered: int, now: float) -> dict[str, object]:
        breaker, name = self._health.of(target).breaker, label(target)
        failure = None
        if name in self._last_failures:
            when, last = self._last_failures[name]
            failure = {"time": when, "kind": last.kind, "status": last.status, "code": last.code, "reason": last.reason}
        return {
            "name": plain(target.name),
            "state": breaker.state,
            "cooldown_seconds": round(max(0.0, breaker.until - now), 1),
            "refusing": name in self._refusing,
            "answered": answered,
            "last_failure": failure,
        }


def _shares(tally: Tally) -> dict[str, int]:
    shares = {"primary": 0, "fallback": 0, "failed": 0}
    for (model, writer), count in tally.items():
        shares["failed" if not writer else "primary" if writer == model else "fallback"] += count
    return shares
