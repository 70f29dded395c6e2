"""The proxy on a port, with a graceful stop."""

import asyncio
import socket
import sys
from time import monotonic

from spliceway.errors import ConfigError
from spliceway.routing.failure import ApiError
from spliceway.server.runtime import Runtime
from spliceway.server.uvicorn_server import BACKLOG, HttpServer

STUCK_SECONDS = 600
"""A client that takes none of what is waiting for it for this long has left."""


class Proxy(Runtime):
    port: int
    _stop_by = 0.0

    async def start(self, *, own_process: bool = True) -> None:
        """In a process of its own, what other libraries log goes into our log."""
        listener = _listen(self.settings.host, self.settings.port)
        self.port = listener.getsockname()[1]
        self.open()
        if own_process:
            self.telemetry.take_over_logging()
        self._server = HttpServer(self.app, self.settings.request_timeout)
        self._serving = asyncio.create_task(self._server.serve_on(listener))
        self.telemetry.event("info", "listening", url=self.url)

    @property
    def url(self) -> str:
        host = self.settings.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def draining(self) -> bool:
        return self.app.draining

    def hurry(self) -> None:
        """End the grace period now."""
        self._stop_by = 0

    async def stop(self) -> None:
        """New requests are still served meanwhile: a load balancer takes a moment to notice /readyz."""
        running, self._stop_by = self.gateway.running, monotonic() + self.settings.grace
        self.app.drain()
        self.telemetry.event("info", "stopping", running=len(running), grace=self.settings.grace)
        while running and monotonic() < self._stop_by:
            await asyncio.sleep(0.02)
        await self._server.stop()
        while not self._serving.done():
            for client in list(running) if monotonic() >= self._stop_by else ():
                client.abort(ApiError(503, "The proxy is shutting down.", "shutting_down", retry_after=0))
            await asyncio.wait([self._serving], timeout=0.02)
        await self.close()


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
