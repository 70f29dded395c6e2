"""HTTP to the upstreams: connections, keys and proxies. Library errors become Faults here."""

import asyncio
import urllib.request
from contextlib import suppress
from functools import lru_cache
from time import monotonic

import aiohttp
from yarl import URL

from spliceway.config.target import Target
from spliceway.core.failure import Fault, Kind
from spliceway.dialects.request import Fitted

KEEP_ALIVE = 30
DRAIN_SECONDS = 1
# aiohttp raises a bare RuntimeError on a read from a connection that has already gone.
NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, RuntimeError)


class Upstream:
    def __init__(self) -> None:
        # No limit on the pool: with one, a stalled primary could use up the connections that its fallback needs.
        self._pooled = _session(aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE))
        self._fresh = _session(aiohttp.TCPConnector(limit=0, force_close=True))
        self._pooled_until: dict[str, float] = {}
        self._draining: set[asyncio.Task[None]] = set()
        self._route = lru_cache(maxsize=1024)(_route)

    async def post(self, target: Target, call: Fitted, key: str | None) -> aiohttp.ClientResponse:
        headers = {"content-type": "application/json", **call.headers}
        if key:
            name = target.quirks.auth_header or ("x-api-key" if target.api == "anthropic" else "authorization")
            headers[name] = f"Bearer {key}" if name == "authorization" else key
        if target.headers:
            headers.update(target.headers)
        url, proxy, timeout = self._route(call.url, target.policy.timeout.connect)
        session, maybe_stale = self._pooled, self._pooled_until.get(target.base_url, 0) > monotonic()
        while True:
            try:
                response = await session.post(
                    url, data=call.body, headers=headers, proxy=proxy, timeout=timeout, allow_redirects=False
                )
            except TimeoutError:
                raise Fault.of(Kind.TIMEOUT, "no connection within the time limit") from None
            except NETWORK_ERRORS as error:
                # A server may close an idle connection just as it is reused, which says nothing about its health.
                if not maybe_stale or isinstance(error, aiohttp.ClientConnectorError):
                    raise Fault.of(Kind.NETWORK, _explain(error)) from None
                session, maybe_stale, self._pooled_until[target.base_url] = self._fresh, False, 0
            else:
                if response.headers.get("connection") != "close":
                    self._pooled_until[target.base_url] = monotonic() + KEEP_ALIVE
                return response

    def release(self, response: aiohttp.ClientResponse, *, finished: bool) -> None:
        """Hang up, unless the answer is finished: the last bytes of its body make the connection reusable."""
        if response.closed:
            return
        if not finished:
            response.close()
            return
        task = asyncio.create_task(_drain(response))
        self._draining.add(task)
        task.add_done_callback(self._draining.discard)

    async def close(self) -> None:
        await self._pooled.close()
        await self._fresh.close()
        await asyncio.gather(*self._draining)


def _session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        read_bufsize=1 << 16,
        max_field_size=1 << 16,
    )


def _route(address: str, connect: float) -> tuple[URL, URL | None, aiohttp.ClientTimeout]:
    """Cached, because aiohttp's own `trust_env` looks for the proxy on every call, in a thread."""
    url, proxies = URL(address), urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return url, None, aiohttp.ClientTimeout(connect=connect)
    return url, URL(proxy if "://" in proxy else f"http://{proxy}"), aiohttp.ClientTimeout(connect=connect)


def _explain(error: Exception) -> str:
    """In our own words, since the library's can quote headers and URLs."""
    if isinstance(error, aiohttp.ClientSSLError):
        return "TLS failed; for a private CA, set SSL_CERT_FILE"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the host name does not resolve"
    if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        return "the HTTP proxy could not be reached, or refused"
    if isinstance(error, aiohttp.ClientConnectorError):
        return "could not connect"
    return "the connection ended with no valid reply"


async def _drain(response: aiohttp.ClientResponse) -> None:
    with suppress(*NETWORK_ERRORS):
        async with asyncio.timeout(DRAIN_SECONDS):
            while await response.content.readany():
                pass
    response.close()
