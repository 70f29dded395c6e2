"""Limits on what a client may send outside a running request. uvicorn's protocol has none of its own."""

import asyncio
from time import monotonic

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD = 1 << 16
_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"


class Connection(HttpToolsProtocol):
    waiting_since: float | None = None
    """Since when it has been sending a head, or the rest of a body that was refused."""
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.waiting_since = monotonic()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        cycle = self.cycle
        in_head = cycle is None or cycle.scope is not self.scope
        if not in_head and not cycle.response_complete:
            self.waiting_since, self._head_bytes = None, 0
            return
        self.waiting_since = self.waiting_since or monotonic()
        self._head_bytes += len(data) if in_head else 0
        if self._head_bytes > MAX_HEAD:
            self.transport.write(_TOO_LARGE)
            self.transport.close()
