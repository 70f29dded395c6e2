"""An httpx transport for direct calls. It does less than httpx's own, for a fraction of the CPU.

It speaks HTTP/1.1, sends bodies that are already in memory, and has no limit on connections: with one, a stalled
primary could use up those that its fallback needs. Of httpx's time limits it knows only `connect`.
"""

import asyncio
import ssl
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from time import monotonic
from typing import cast

import httpx2 as httpx

from spliceway.upstream.dialer import Dialer
from spliceway.upstream.exchange import Exchange, Unanswered

IDLE_SECONDS = 30
"""How long an unused connection is kept."""
CROSSING_SECONDS = 0.1
"""Added to a connection's round trip, for the server's and our own scheduling. See `_Connection.closed_unread`."""
RESENT = "spliceway.resent"
"""A response extension: the request was written twice."""

_Idle = dict["_Connection", float]
"""The unused connections to one origin, each with the time at which it was last used. The newest comes last."""


class _Connection(asyncio.Protocol):
    """A connection, and its protocol between exchanges."""

    transport: asyncio.Transport

    def __init__(self, idle: _Idle, dial_began: float) -> None:
        self._idle, self._dial_began = idle, dial_began

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._round_trip = monotonic() - self._dial_began

    def data_received(self, data: bytes) -> None:
        """Nothing was asked. Some servers send a 408 as they give up on an idle connection."""
        self._idle.pop(self, None)
        self.transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        self._idle.pop(self, None)

    def put_back(self) -> None:
        self.transport.set_protocol(self)
        self._idle[self] = monotonic()

    def closed_unread(self, sent_at: float) -> bool:
        """Whether a close that has just come, with no reply, crossed the request on the wire.

        A server that gives up on an idle connection does so without looking, so its close reaches us within a round
        trip of our write. One that comes later is from a server that had time to work on the request.
        """
        return monotonic() - sent_at < min(self._round_trip, 1) + CROSSING_SECONDS


class _Response(httpx.Response):
    """Its `headers` are made when they are first read. A provider sends some thirty, and `Reply` has a cheaper way."""

    def __init__(self, exchange: Exchange, extensions: dict[str, bool] | None) -> None:
        super().__init__(exchange.status, stream=exchange, extensions=extensions)
        self._received = exchange.headers
        del self.headers

    @cached_property
    def headers(self) -> httpx.Headers:  # type: ignore[override]
        return httpx.Headers(self._received)


class DirectTransport(httpx.AsyncBaseTransport):
    def __init__(self, tls: Callable[[], ssl.SSLContext]) -> None:
        self._loop, self._dialer = asyncio.get_running_loop(), Dialer(tls)
        self._idle: defaultdict[tuple[str, bytes], _Idle] = defaultdict(dict)
        self._sweeper = self._loop.call_later(IDLE_SECONDS, self._sweep)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, body = request.url, b"".join(cast("httpx.SyncByteStream", request.stream))
        head, idle, extensions = _head(request), self._idle[url.scheme, url.netloc], None
        reused = _take(idle)
        while True:
            connection = reused or await self._connect(request, idle)
            exchange, sent_at = Exchange(connection.transport, connection.put_back, self._loop), monotonic()
            try:
                await exchange.send(head, body)
            except BaseException:
                exchange.end()
                raise
            if exchange.status:
                return _Response(exchange, extensions)
            if not (reused and type(exchange.error) is Unanswered and reused.closed_unread(sent_at)):
                raise cast(httpx.TransportError, exchange.error)
            reused, extensions = None, {RESENT: True}

    async def aclose(self) -> None:
        self._sweeper.cancel()
        self._close_idle(before=monotonic())

    async def _connect(self, request: httpx.Request, idle: _Idle) -> _Connection:
        url, began, secure = request.url, monotonic(), request.url.scheme == "https"
        host, port = url.raw_host.decode(), url.port or (443 if secure else 80)
        try:
            async with asyncio.timeout(request.extensions.get("timeout", {}).get("connect")):
                connection = await self._dialer.connect(host, port, lambda: _Connection(idle, began), secure=secure)
        except TimeoutError as error:
            raise httpx.ConnectTimeout("no connection within the time limit") from error
        except OSError as error:
            raise httpx.ConnectError("could not connect") from error
        if connection.transport.is_closing():
            raise Unanswered("the connection ended with no reply")
        return connection

    def _sweep(self) -> None:
        self._close_idle(before=monotonic() - IDLE_SECONDS)
        self._sweeper = self._loop.call_later(IDLE_SECONDS, self._sweep)

    def _close_idle(self, before: float) -> None:
        for idle in self._idle.values():
            for connection in [connection for connection, used_at in idle.items() if used_at <= before]:
                del idle[connection]
                connection.transport.abort()


def _take(idle: _Idle) -> _Connection | None:
    while idle:
        connection, used_at = idle.popitem()
        if monotonic() - used_at <= IDLE_SECONDS and not connection.transport.is_closing():
            return connection
        connection.transport.abort()
    return None


def _head(request: httpx.Request) -> bytes:
    lines = [b"%b %b HTTP/1.1" % (request.method.encode(), request.url.raw_path), *map(b": ".join, request.headers.raw)]
    head = b"\r\n".join(lines)
    if not head.count(b"\n") == head.count(b"\r") == len(lines) - 1:
        raise httpx.LocalProtocolError("a header holds a line break")
    return head + b"\r\n\r\n"
