"""What all requests share, and what outlives a reload."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from spliceway.config.settings import Settings
from spliceway.dialects.response_store import ResponseStore
from spliceway.facts.book import FactBook
from spliceway.relay.held_output import HeldTotal
from spliceway.relay.known_histories import KnownHistories
from spliceway.relay.pacer import Pacer
from spliceway.relay.stages import Stage
from spliceway.relay.ticker import Ticker
from spliceway.routing.health import HealthRegistry
from spliceway.telemetry.record import AttemptRecord, Record
from spliceway.upstream.client import UpstreamClient

T = TypeVar("T")


class Services:
    def __init__(
        self,
        limits: Settings,
        upstream: UpstreamClient | None = None,
        health: HealthRegistry | None = None,
        trace: Callable[[Record, AttemptRecord], dict[str, str]] | None = None,
        facts: FactBook | None = None,
    ) -> None:
        """`trace` starts an attempt's span, and returns the headers that carry it upstream."""
        self.limits, self.trace = limits, trace
        self.upstream, self.health = upstream or UpstreamClient(), health or HealthRegistry()
        self.store, self.ticker, self.pacer = ResponseStore(), Ticker(), Pacer()
        self.histories = KnownHistories(limits.max_kept_history)
        self.planning, self.calling, self.replying = Stage(), Stage(), Stage()
        self.facts = facts or FactBook()
        self.held = HeldTotal(limits.max_total_held)
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[None, None, T]) -> asyncio.Task[T]:
        """A task that may outlive its request, but not the proxy."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self.pacer.close()
        await self.upstream.close()
