"""uvicorn, and the only code that leans on its internals.

Those are `Server.capture_signals`, `started`, `should_exit` and `server_state`, and the state and hooks of its HTTP
protocol. That has no limit of its own on a request's head, and loses the body of a request that offers an upgrade.
"""

import asyncio
import math
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import cast

import httptools
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from spliceway.server.headers import REQUEST_ID
from spliceway.sockets import write_together

BACKLOG = 4096
CLIENT_KEEP_ALIVE = 120
"""Longer than that of SDKs and load balancers, so that it is never we who close a connection as it is reused."""
MAX_HEAD = 1 << 16
_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"


class _JoiningTransport:
    """Sends a reply's head together with its first bytes. uvicorn writes them apart, at a system call each.

    Only a model's answer is joined, since its body is sure to follow at once.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""

    def write(self, data: bytes) -> None:
        if head := self._head:
            self._head = b""
            write_together(self._transport, head, data)
        elif data.startswith(b"HTTP/1.1 200 ") and REQUEST_ID in data:
            self._head = data
        else:
            self._transport.write(data)

    def __getattr__(self, name: str) -> object:
        setattr(self, name, method := getattr(self._transport, name))
        return method


class _LimitedProtocol(HttpToolsProtocol):
    slow_since = math.inf
    """Since when it has been sending a head, or the rest of a body that was refused."""
    idle_since = math.inf
    """Since when it has been silent after a reply."""
    _head_bytes = 0
    _declined: tuple[bytes, int] | None = None
    """The head of a request that offered an upgrade, written without that offer, and where its body begins."""

    def _should_upgrade(self) -> bool:
        """httptools drops the body of a request that offers one. So uvicorn is told to hand each over, unstarted."""
        return True

    def handle_websocket_upgrade(self) -> None:
        """Decline any upgrade, such as Java's offer of h2c, by parsing the request again without it."""
        stopped = sys.exception()
        if not isinstance(stopped, httptools.HttpParserUpgrade) or self.scope["method"] == "CONNECT":
            self.transport.close()
            return
        start = b"%b %b HTTP/1.1" % (self.scope["method"].encode(), self.url)
        lines = [b": ".join(header) for header in self.headers if header[0] not in (b"connection", b"proxy-connection")]
        self.parser = httptools.HttpRequestParser(self)
        self._declined = b"\r\n".join([start, *lines, b"", b""]), stopped.args[0]

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        # The option for this would also change the logger, which may be another program's.
        self.access_log = False
        super().connection_made(cast(asyncio.Transport, _JoiningTransport(transport)))
        self.slow_since = monotonic()

    def on_response_complete(self) -> None:
        """Without uvicorn's timer for each reply. One sweep finds all the connections that have been idle too long."""
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()
            self.idle_since = monotonic()

    def data_received(self, data: bytes | memoryview) -> None:
        self.idle_since = math.inf
        super().data_received(data)
        while self._declined is not None:
            data, self._declined = self._declined[0] + data[self._declined[1] :], None
            super().data_received(data)
        cycle = self.cycle
        in_head = cycle is None or cycle.scope is not self.scope
        if not in_head and not cycle.response_complete:
            self.slow_since, self._head_bytes = math.inf, 0
            return
        self.slow_since = min(self.slow_since, monotonic())
        self._head_bytes += len(data) if in_head else 0
        if self._head_bytes > MAX_HEAD:
            self.transport.write(_TOO_LARGE)
            self.transport.close()


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, head_seconds: float) -> None:
        self._head_seconds = head_seconds
        config = uvicorn.Config(
            app,
            http=_LimitedProtocol,
            ws="none",
            interface="asgi3",
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_graceful_shutdown=3,
        )
        super().__init__(config)

    async def serve_on(self, listener: socket.socket) -> None:
        """Until `stop`."""
        closer = asyncio.create_task(self._close_slow_and_idle())
        try:
            await self.serve([listener])
        finally:
            closer.cancel()

    async def stop(self) -> None:
        while not self.started:
            await asyncio.sleep(0.02)
        self.should_exit = True

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """We handle them, since uvicorn's own stop would cut streams without a word."""
        yield

    async def _close_slow_and_idle(self) -> None:
        while True:
            await asyncio.sleep(min(1, self._head_seconds / 2))
            now = monotonic()
            for each in cast(list[_LimitedProtocol], [*self.server_state.connections]):
                if now - each.slow_since > self._head_seconds:
                    each.transport.abort()
                elif now - each.idle_since > CLIENT_KEEP_ALIVE:
                    each.transport.close()
