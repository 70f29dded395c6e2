"""HTTP to the upstreams: connections, keys and proxies. Library errors become Faults here.

This uses aiohttp's connector, writer and parser without its ClientSession, whose cookies, redirects, payload
types and writer task we have no use for. docs/benchmarks.md has what that saves. The parser's interface is not
a documented one, so pyproject.toml pins aiohttp's minor version.
"""

import asyncio
import urllib.request
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakSet

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, RawResponseMessage, StreamWriter
from msgspec import Struct
from yarl import URL

from spliceway.config.target import Target
from spliceway.core.failure import Fault, Kind
from spliceway.dialects.request import Fitted

KEEP_ALIVE = 30
DRAIN_SECONDS = 1
BUFFER = 1 << 16
# aiohttp raises a bare RuntimeError on a read from a connection that has already gone.
NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.EofStream, HttpProcessingError, OSError, RuntimeError)


class Response(Struct):
    head: RawResponseMessage
    content: aiohttp.StreamReader
    connection: Connection


class Endpoint(NamedTuple):
    """What all calls to one URL share."""

    template: aiohttp.ClientRequest
    request_line: str
    timeout: aiohttp.ClientTimeout


class Upstream:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        # No limit on the pool: with one, a stalled primary could use up the connections that its fallback needs.
        self._pooled = aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE)
        self._fresh = aiohttp.TCPConnector(limit=0, force_close=True)
        self._used: WeakSet[ResponseHandler] = WeakSet()
        self._draining: set[asyncio.Task[None]] = set()
        self._endpoint = lru_cache(maxsize=1024)(_endpoint)

    async def post(self, target: Target, call: Fitted, key: str | None, *, fresh: bool = False) -> Response:
        try:
            template, request_line, timeout = self._endpoint(call.url, target.policy.timeout.connect)
            connection = await (self._fresh if fresh else self._pooled).connect(template, [], timeout)
        except TimeoutError:
            raise Fault.of(Kind.TIMEOUT, "no connection within the time limit") from None
        except (*NETWORK_ERRORS, ValueError) as error:
            raise Fault.of(Kind.NETWORK, _explain(error)) from None
        protocol = connection.protocol
        assert protocol is not None
        if not (reused := protocol in self._used):
            self._used.add(protocol)
        headers = template.headers.copy()
        headers.update(call.headers)
        if key:
            name = target.quirks.auth_header or ("x-api-key" if target.api == "anthropic" else "authorization")
            headers[name] = f"Bearer {key}" if name == "authorization" else key
        headers.update(target.headers)
        headers["content-length"] = str(len(call.body))
        try:
            protocol.set_response_params(read_until_eof=True, read_bufsize=BUFFER, max_field_size=BUFFER)
            writer = StreamWriter(protocol, self._loop)
            await writer.write_headers(request_line, headers)
            if len(call.body) > BUFFER:
                # Otherwise the body is copied to join the headers, which saves a small one a system call.
                writer.send_headers()
            # Without waiting for the body to leave: a server can refuse a large one before it has read it.
            await writer.write(call.body, drain=False)
            while (message := await protocol.read())[0].code < 200:
                pass
        except BaseException as error:
            _hang_up(connection)
            if not isinstance(error, NETWORK_ERRORS):
                raise
            if not reused:
                raise Fault.of(Kind.NETWORK, _explain(error)) from None
            # A server may close an idle connection just as it is reused, which says nothing about its health.
            return await self.post(target, call, key, fresh=True)
        return Response(*message, connection)

    def release(self, response: Response, *, finished: bool) -> None:
        """Hang up, unless the answer is finished: the last bytes of its body make the connection reusable."""
        transport = response.connection.transport
        if response.content.at_eof() and transport and not transport.get_write_buffer_size():
            response.connection.release()
        elif finished and transport:
            task = asyncio.create_task(self._drain(response))
            self._draining.add(task)
            task.add_done_callback(self._draining.discard)
        else:
            _hang_up(response.connection)

    async def close(self) -> None:
        await self._pooled.close()
        await self._fresh.close()
        await asyncio.gather(*self._draining)

    async def _drain(self, response: Response) -> None:
        with suppress(*NETWORK_ERRORS):
            async with asyncio.timeout(DRAIN_SECONDS):
                while await response.content.readany():
                    pass
        self.release(response, finished=False)


def _endpoint(address: str, connect: float) -> Endpoint:
    url, proxies = URL(address), urllib.request.getproxies()
    named = proxies.get(url.scheme) or proxies.get("all")
    proxy = None
    if named and not urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        proxy = URL(named if "://" in named else f"http://{named}")
    headers = {"content-type": "application/json", "user-agent": "spliceway"}
    template = aiohttp.ClientRequest("POST", url, headers=headers, proxy=proxy, loop=asyncio.get_running_loop())
    # An HTTP proxy is told the whole URL. HTTPS goes through a tunnel, which the connector opens.
    path = url if proxy and url.scheme == "http" else url.raw_path_qs
    return Endpoint(template, f"POST {path} HTTP/1.1", aiohttp.ClientTimeout(connect=connect))


def _hang_up(connection: Connection) -> None:
    """At once. A plain close would wait for a stalled server to take the rest of the request."""
    if transport := connection.transport:
        transport.abort()
    connection.close()


def _explain(error: BaseException) -> str:
    """In our own words, since the library's can quote headers and URLs."""
    if isinstance(error, aiohttp.ClientSSLError):
        return "TLS failed; for a private CA, set SSL_CERT_FILE"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the host name does not resolve"
    if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        return "the HTTP proxy could not be reached, or refused"
    if isinstance(error, aiohttp.ClientConnectorError):
        return "could not connect"
    if isinstance(error, ValueError):
        return "base_url, or the HTTP proxy variable, is not a usable URL"
    return "the connection ended with no valid reply"
