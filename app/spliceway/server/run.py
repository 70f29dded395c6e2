"""The running proxy: listening, background work, signals and a graceful stop."""

import asyncio
import gc
import signal
import socket
import sys
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from time import monotonic

import uvicorn
from uvicorn.loops.auto import auto_loop_factory

from spliceway.config.loading import from_settings
from spliceway.config.settings import Settings
from spliceway.core.failure import ApiError
from spliceway.errors import ConfigError
from spliceway.server.access import Access
from spliceway.server.app import App
from spliceway.server.connection import Connection
from spliceway.server.gateway import Gateway
from spliceway.server.reload import Reloader
from spliceway.services import Services
from spliceway.telemetry import Telemetry

CLIENT_KEEP_ALIVE = 120
"""Longer than that of SDKs and load balancers, so that it is never we who close a connection as it is reused."""
BACKLOG = 4096
STUCK_SECONDS = 600
"""A client that takes none of what is waiting for it for this long has left."""


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """`serve` below handles them, since uvicorn's own stop would cut streams without a word."""
        yield


class Proxy:
    """Raises ConfigError for anything that the operator must fix."""

    port: int

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._access = Access(settings)
        self._catalog = from_settings(settings)
        self._reloader: Reloader | None = None
        self._stop_by = 0.0

    async def start(self) -> None:
        settings = self.settings
        listener = _listen(settings.host, settings.port)
        self.port = listener.getsockname()[1]
        services = self.services = Services(settings)
        gateway = self.gateway = Gateway(settings, services, self._catalog)
        self.telemetry = Telemetry(settings, services.health, lambda: gateway.catalog.chains(), gateway.running.__len__)
        gateway.finished = self.telemetry.finished_soon
        services.trace = self.telemetry.trace_attempt if self.telemetry.tracing else None
        self._app = App(gateway, self._access, self.telemetry)
        self._server = _Server(_uvicorn_config(self._app))
        self._chores = [asyncio.create_task(self._close_slow_senders())]
        if settings.config and not settings.chain:
            self._reloader = Reloader(settings.config, gateway, self.telemetry)
            self._chores.append(asyncio.create_task(self._reloader.run()))
        if settings.redis_url:
            self._chores.append(asyncio.create_task(self._cluster(settings.redis_url.get_secret_value())))
        self._serving = asyncio.create_task(self._server.serve([listener]))
        for warning in self._catalog.warnings:
            self.telemetry.event("warning", warning)
        self.telemetry.event("info", "listening", url=self.url)

    @property
    def url(self) -> str:
        host = self.settings.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def draining(self) -> bool:
        return self._app.draining

    def reload(self) -> None:
        if self._reloader:
            self._reloader.asked.set()

    def hurry(self) -> None:
        """End the grace period now."""
        self._stop_by = 0

    async def stop(self) -> None:
        """New requests are still served meanwhile: a load balancer takes a moment to notice /readyz."""
        running = self.gateway.running
        self._app.draining, self._stop_by = True, monotonic() + self.settings.grace
        self.telemetry.event("info", "stopping", running=len(running), grace=self.settings.grace)
        self._server.server_state.lame_duck = True
        for connection in self._connections():
            connection.retire(within=0)
        while (running and monotonic() < self._stop_by) or not self._server.started:
            await asyncio.sleep(0.02)
        self._server.should_exit = True
        while not self._serving.done():
            for client in list(running) if monotonic() >= self._stop_by else ():
                client.abort(ApiError(503, "The proxy is shutting down.", "shutting_down", retry_after=0))
            await asyncio.wait([self._serving], timeout=0.02)
        for chore in self._chores:
            chore.cancel()
        await asyncio.wait(self._chores)
        await self.services.upstream.close()
        self.telemetry.close()

    def _cluster(self, url: str) -> Coroutine[None, None, None]:
        try:
            from spliceway.server.cluster import Cluster

            return Cluster(url, self.services, self.telemetry).run()
        except ImportError:
            raise ConfigError(
                "SPLICEWAY_REDIS_URL is set, but Spliceway was installed without its `redis` extra."
            ) from None
        except ValueError:
            raise ConfigError("SPLICEWAY_REDIS_URL must be a redis://, rediss:// or unix:// URL.") from None

    def _connections(self) -> list[Connection]:
        return [c for c in self._server.server_state.connections if isinstance(c, Connection)]

    async def _close_slow_senders(self) -> None:
        limit = self.settings.request_timeout
        while True:
            await asyncio.sleep(min(1, limit / 2))
            for connection in self._connections():
                if connection.waiting_since and monotonic() - connection.waiting_since > limit:
                    connection.transport.abort()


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


def _uvicorn_config(app: App) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        interface="asgi3",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=CLIENT_KEEP_ALIVE,
        timeout_graceful_shutdown=3,
    )


async def serve(proxy: Proxy) -> None:
    """Run a started proxy until SIGTERM or SIGINT. A second one ends the grace period."""
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()

    def on_stop() -> None:
        proxy.hurry()
        stopping.set()

    # On Windows there are no such handlers, and Ctrl-C stops the process at once.
    with suppress(NotImplementedError):
        loop.add_signal_handler(signal.SIGTERM, on_stop)
        loop.add_signal_handler(signal.SIGINT, on_stop)
        loop.add_signal_handler(signal.SIGHUP, proxy.reload)
        _raise_file_limit()
    # What exists now lives for ever, and a request frees its own objects, so the collector has little to find.
    gc.freeze()
    # Failed attempts and old configs do leave cycles. By default those would wait for two million more objects.
    gc.set_threshold(20_000, 1, 1)
    # While a thread fits a large body, the event loop waits this long for its turn after every system call.
    sys.setswitchinterval(0.0005)
    # Freeing one large block tells glibc to keep such blocks, and not fault in new pages for every large body.
    bytes(4 << 20)
    await stopping.wait()
    await proxy.stop()


def _raise_file_limit() -> None:
    """A stream takes two sockets, and the usual soft limit is 1,024."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(1 << 16, hard if hard > 0 else 1 << 16)), hard))


def run_loop(main: Coroutine[None, None, None]) -> None:
    with asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
        runner.run(main)
