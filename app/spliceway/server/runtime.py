"""All that serves requests, and its background work. It does not listen: `run` and `embedded` give it requests."""

import asyncio
from collections.abc import Coroutine
from pathlib import Path

import httpx2 as httpx

from spliceway.config.settings import Settings
from spliceway.config.source import ConfigSource
from spliceway.errors import ConfigError
from spliceway.relay.services import Services
from spliceway.routing.health import HealthRegistry
from spliceway.server.access import Access
from spliceway.server.app import App
from spliceway.server.gateway import Gateway
from spliceway.server.reload import Reloader
from spliceway.telemetry.hub import Telemetry
from spliceway.telemetry.status import Present
from spliceway.upstream.client import UpstreamClient


class Runtime:
    """Raises ConfigError for anything that the operator must fix."""

    def __init__(
        self, settings: Settings, transport: httpx.AsyncBaseTransport | None = None, source: ConfigSource | None = None
    ) -> None:
        """`transport`, if given, takes every upstream call in place of the network."""
        self.settings, self._transport = settings, transport
        self._source = source or ConfigSource.of(settings)
        self.catalog = self._source.load()
        """As it was at the start."""
        self.access = Access(settings, self.catalog.file)
        self._reloader: Reloader | None = None

    def open(self) -> None:
        """Call it on the event loop that will serve."""
        settings, health = self.settings, HealthRegistry()
        telemetry = self.telemetry = Telemetry(settings, health, lambda: self.gateway.catalog, self._present)
        trace = telemetry.trace_attempt if telemetry.tracing else None
        self.services = Services(settings, UpstreamClient(self._transport), health, trace, telemetry.facts)
        self.gateway: Gateway = Gateway(self.services, self.catalog, self.access, telemetry.finished_soon)
        self.app: App = App(self.gateway, self.access, telemetry)
        self._chores = [asyncio.create_task(self.services.histories.sweep())]
        if isinstance(self._source.config, Path):
            self._reloader = Reloader(self._source.config, self._source, self.gateway, telemetry)
            self._chores.append(asyncio.create_task(self._reloader.run()))
        if settings.redis_url:
            self._chores.append(asyncio.create_task(self._cluster(settings.redis_url.get_secret_value())))
        for warning in self.catalog.warnings:
            telemetry.event("warning", warning)

    def reload(self) -> None:
        if self._reloader:
            self._reloader.ask()

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        await self.services.close()
        await self.telemetry.flush()
        self.telemetry.close()

    def _present(self) -> Present:
        gateway = self.gateway
        return Present(
            {}, len(gateway.running), (*gateway.held_calls(),), self.app.draining, needs_key=self.access.has_keys
        )

    def _cluster(self, url: str) -> Coroutine[None, None, None]:
        try:
            from spliceway.server.cluster import Cluster

            cluster = Cluster(url, self.services, self.telemetry)
            self.gateway.recall_with(cluster.recall)
            return cluster.run()
        except ImportError:
            raise ConfigError(
                "SPLICEWAY_REDIS_URL is set, but Spliceway was installed without its `redis` extra."
            ) from None
        except ValueError:
            raise ConfigError("SPLICEWAY_REDIS_URL must be a redis://, rediss:// or unix:// URL.") from None
