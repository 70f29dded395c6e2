"""Sends one request to a provider. httpx's errors become Faults here.

Requests go straight to a transport. `httpx.AsyncClient` would add cookies, redirects and a log line with the URL,
none of which a proxy wants.
"""

import asyncio
import errno
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple, cast

import httpx2 as httpx

from spliceway.config.target import Credential, Target
from spliceway.dialects.request import UpstreamRequest
from spliceway.routing.failure import Failure, Fault, Kind
from spliceway.upstream.dialer import SOCKET_OPTIONS
from spliceway.upstream.exchange import Exchange
from spliceway.upstream.proxies import proxy_for
from spliceway.upstream.transport import IDLE_SECONDS, RESENT, DirectTransport

DRAIN_SECONDS = 1
# httpx's own transport lets some TLS errors through as they are.
READ_ERRORS = (httpx.RequestError, OSError)
"""What reading a reply's body can raise."""
_HEADERS = {
    "user-agent": "spliceway",
    "accept": "*/*",
    "accept-encoding": "gzip, deflate",
    "content-type": "application/json",
}


class Reply:
    """A response whose head has come. `chunks` yields its body, decompressed."""

    __slots__ = ("chunks", "headers", "request", "resent", "response", "status")

    def __init__(self, request: httpx.Request, response: httpx.Response) -> None:
        self.request, self.response, self.status = request, response, response.status_code
        if type(stream := cast("httpx.AsyncByteStream", response.stream)) is Exchange:
            self.headers = dict(stream.headers)
        else:
            self.headers = {name.lower(): value for name, value in response.headers.raw}
        self.resent = RESENT in response.extensions
        # httpx's decoding iterator costs as much for each chunk as the rest of the transport.
        compressed = b"content-encoding" in self.headers
        self.chunks: AsyncIterator[bytes] = response.aiter_bytes() if compressed else aiter(stream)

    async def read(self, most: int, seconds: float) -> bytes:
        """As much of the body as comes within the two limits."""
        body = bytearray()
        with suppress(*READ_ERRORS):
            async with asyncio.timeout(seconds):
                while len(body) < most and (data := await anext(self.chunks, None)) is not None:
                    body += data
        return bytes(body[:most])


class _Address(NamedTuple):
    """What the calls of one client to one target share."""

    url: httpx.URL
    headers: httpx.Headers
    transport: httpx.AsyncBaseTransport


class UpstreamClient:
    def __init__(self, transport: httpx.AsyncBaseTransport | None = None) -> None:
        """`transport`, if given, takes every call in place of the network."""
        self._injected = transport
        self._tls = cache(ssl.create_default_context)
        self._by_proxy: dict[str | None, httpx.AsyncBaseTransport] = {}
        self._address = lru_cache(maxsize=256)(self._find_address)
        self._route = lru_cache(maxsize=1024)(self._find_route)
        self._closing: set[asyncio.Task[None]] = set()

    async def send(
        self, target: Target, call: UpstreamRequest, credential: Credential | None, method: str = "POST"
    ) -> Reply:
        url, headers, transport = self._address(call.url, *call.headers.items(), *target.headers.items())
        limits = {"timeout": {"connect": target.policy.timeout.connect}}
        request = httpx.Request(method, url, headers=headers, stream=httpx.ByteStream(call.body), extensions=limits)
        request.headers["content-length"] = str(len(call.body))
        if credential:
            await credential.sign(request)
        if call.bearer_from and (key := request.headers.pop(call.bearer_from, None)):
            request.headers.setdefault("authorization", f"Bearer {key}")
        try:
            return Reply(request, await transport.handle_async_request(request))
        except httpx.TimeoutException:
            raise Fault(Failure(Kind.TIMEOUT, "no connection within the time limit", before_connecting=True)) from None
        except READ_ERRORS as error:
            unreached = isinstance(error, httpx.ConnectError | httpx.ProxyError)
            if unreached and _out_of_sockets(error):
                raise Fault.of(Kind.PROXY, "the proxy has no file descriptors left; raise `ulimit -n`") from None
            reason = _explain(error, proxied=isinstance(transport, httpx.AsyncHTTPTransport))
            raise Fault(Failure(Kind.NETWORK, reason, before_connecting=unreached)) from None

    def release(self, reply: Reply, *, finished: bool) -> None:
        """Hang up, unless the answer is `finished`: then the last bytes of its body make the connection reusable."""
        stream = reply.response.stream
        if type(stream) is not Exchange or not stream.ended:
            task = asyncio.create_task(self._close(reply, finished))
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        await asyncio.gather(*self._closing)
        for transport in self._by_proxy.values():
            await transport.aclose()

    async def _close(self, reply: Reply, finished: bool) -> None:
        if finished:
            await reply.read(1 << 16, DRAIN_SECONDS)
        with suppress(*READ_ERRORS):
            await reply.response.aclose()

    def _find_address(self, text: str, *given: tuple[str, str]) -> _Address:
        url, transport = self._route(text)
        return _Address(url, httpx.Headers({"host": url.netloc.decode(), **_HEADERS, **dict(given)}), transport)

    def _find_route(self, text: str) -> tuple[httpx.URL, httpx.AsyncBaseTransport]:
        try:
            url = httpx.URL(text)
            return url, self._injected or self._transport(proxy_for(url))
        except (httpx.InvalidURL, ValueError, ImportError):
            raise Fault.of(Kind.NETWORK, "base_url, or the HTTP proxy variable, is not a usable URL") from None

    def _transport(self, proxy: str | None) -> httpx.AsyncBaseTransport:
        if proxy not in self._by_proxy:
            self._by_proxy[proxy] = stock_transport(self._tls(), proxy) if proxy else DirectTransport(self._tls)
        return self._by_proxy[proxy]


def stock_transport(tls: ssl.SSLContext, proxy: str | None) -> httpx.AsyncHTTPTransport:
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=IDLE_SECONDS)
    return httpx.AsyncHTTPTransport(verify=tls, proxy=proxy, limits=limits, socket_options=SOCKET_OPTIONS)


def _out_of_sockets(error: BaseException | None) -> bool:
    """A name lookup reports this as an unknown host, so the system is asked too."""
    while error and getattr(error, "errno", None) not in (errno.EMFILE, errno.ENFILE, errno.ENOBUFS):
        error = error.__cause__ or error.__context__
    try:
        socket.socket().close()
    except OSError:
        return True
    return error is not None


def _explain(error: BaseException, *, proxied: bool) -> str:
    """In our own words, since a library's can quote headers and URLs."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError | socket.gaierror):
        cause = cause.__cause__ or cause.__context__
    if not isinstance(error, httpx.ConnectError | httpx.ProxyError):
        return "the connection ended with no valid reply"
    if isinstance(cause, ssl.SSLError):
        return "TLS failed; for a private CA, set SSL_CERT_FILE"
    if proxied:
        return "the HTTP proxy could not be reached, or refused"
    return "the host name does not resolve" if cause else "could not connect"
