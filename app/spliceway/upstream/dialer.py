"""Opens connections: name lookup, the choice between a host's addresses, and TLS."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from typing import Any, TypeVar

import aiohappyeyeballs

P = TypeVar("P", bound=asyncio.Protocol)

LOOKUP_SECONDS = 10
"""How long a name lookup is reused."""
NEXT_ADDRESS_SECONDS = 0.25
"""How long one address may stay silent before the next is tried beside it (RFC 8305)."""

# A model can think in silence for longer than a NAT remembers a connection. macOS calls the idle time TCP_KEEPALIVE.
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}
SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), value)
        for name, value in _KEEPALIVE.items()
        if hasattr(socket, name)
    ),
]


class Dialer:
    def __init__(self, tls: Callable[[], ssl.SSLContext]) -> None:
        self._tls = tls
        self._lookups: dict[tuple[str, int], asyncio.Task[Any]] = {}

    async def connect(self, host: str, port: int, protocol: Callable[[], P], *, secure: bool) -> P:
        """Raises OSError."""
        addresses = await asyncio.shield(self._lookup(host, port))
        sock = await aiohappyeyeballs.start_connection(
            addresses, happy_eyeballs_delay=NEXT_ADDRESS_SECONDS, socket_factory=_new_socket
        )
        tls: dict[str, Any] = {"ssl": self._tls(), "server_hostname": host.rstrip(".")} if secure else {}
        return (await asyncio.get_running_loop().create_connection(protocol, sock=sock, **tls))[1]

    def _lookup(self, host: str, port: int) -> asyncio.Task[Any]:
        """Callers share one lookup, because a thousand streams that fail together all call the same fallback."""
        key, loop = (host, port), asyncio.get_running_loop()

        def forget_later(done: asyncio.Task[Any]) -> None:
            failed = done.cancelled() or done.exception()
            loop.call_later(0 if failed else LOOKUP_SECONDS, self._lookups.pop, key)

        if key not in self._lookups:
            self._lookups[key] = loop.create_task(loop.getaddrinfo(host, port, type=socket.SOCK_STREAM))
            self._lookups[key].add_done_callback(forget_later)
        return self._lookups[key]


def _new_socket(address: aiohappyeyeballs.AddrInfoType) -> socket.socket:
    sock = socket.socket(*address[:3])
    for option in SOCKET_OPTIONS:
        sock.setsockopt(*option)
    return sock
