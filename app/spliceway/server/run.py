"""The running proxy: listening, background work and a graceful stop."""

import asyncio
import socket
import sys
from collections.abc import Coroutine
from pathlib import Path
from time import monotonic

import httpx2 as httpx

from spliceway.config.settings import Settings
from spliceway.config.source import Source
from spliceway.errors import ConfigError
from spliceway.relay.services import Services
from spliceway.routing.failure import ApiError
from spliceway.routing.health import HealthRegistry
from spliceway.server.access import Access
from spliceway.server.app import App
from spliceway.server.gateway import Gateway
from spliceway.server.reload import Reloader
from spliceway.server.uvicorn_server import BACKLOG, HttpServer
from spliceway.telemetry.hub import Telemetry
from spliceway.upstream.client import UpstreamClient

STUCK_SECONDS = 600
"""A client that takes none of what is waiting for it for this long has left."""


class Proxy:
    """Raises ConfigError for anything that the operator must fix."""

    port: int

    def __init__(
        self, settings: Settings, transport: httpx.AsyncBaseTransport | None = None, source: Source | None = None
    ) -> None:
        """`transport`, if given, takes every upstream call in place of the network."""
        self.settings, self._transport = settings, transport
        self._access = Access(settings)
        self._source = source or Source.of(settings)
        self.catalog = self._source.load()
        """As it was at the start."""
        self._reloader: Reloader | None = None
        self._stop_by = 0.0

    async def start(self) -> None:
        settings, health = self.settings, HealthRegistry()
        listener = _listen(settings.host, settings.port)
        self.port = listener.getsockname()[1]
        telemetry = self.telemetry = Telemetry(
            settings, health, lambda: self.gateway.catalog.chains(), lambda: len(self.gateway.running)
        )
        trace = telemetry.trace_attempt if telemetry.tracing else None
        self.services = Services(settings, UpstreamClient(self._transport), health, trace)
        self.gateway: Gateway = Gateway(self.services, self.catalog, self._access, telemetry.finished_soon)
        self._app = App(self.gateway, self._access, telemetry)
        self._server = HttpServer(self._app, settings.request_timeout)
        self._chores: list[asyncio.Task[None]] = []
        if isinstance(self._source.config, Path):
            self._reloader = Reloader(self._source.config, self._source, self.gateway, telemetry)
            self._chores.append(asyncio.create_task(self._reloader.run()))
        if settings.redis_url:
            self._chores.append(asyncio.create_task(self._cluster(settings.redis_url.get_secret_value())))
        self._serving = asyncio.create_task(self._server.serve_on(listener))
        for warning in self.catalog.warnings:
            telemetry.event("warning", warning)
        telemetry.event("info", "listening", url=self.url)

    @property
    def url(self) -> str:
        host = self.settings.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def draining(self) -> bool:
        return self._app.draining

    def reload(self) -> None:
        if self._reloader:
            self._reloader.ask()

    def hurry(self) -> None:
        """End the grace period now."""
        self._stop_by = 0

    async def stop(self) -> None:
        """New requests are still served meanwhile: a load balancer takes a moment to notice /readyz."""
        running, self._stop_by = self.gateway.running, monotonic() + self.settings.grace
        self._app.drain()
        self.telemetry.event("info", "stopping", running=len(running), grace=self.settings.grace)
        while running and monotonic() < self._stop_by:
            await asyncio.sleep(0.02)
        await self._server.stop()
        while not self._serving.done():
            for client in list(running) if monotonic() >= self._stop_by else ():
                client.abort(ApiError(503, "The proxy is shutting down.", "shutting_down", retry_after=0))
            await asyncio.wait([self._serving], timeout=0.02)
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        await self.services.close()
        self.telemetry.close()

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


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG, dualstack_ipv6=host == "::")
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host} port {port}: {error.strerror}. Set --host or --port.") from None
    # Connections inherit this. Unlike uvloop, asyncio does not set it on a socket made this way: 40 ms a reply.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STUCK_SECONDS * 1000)
    return listener
