"""A secret that expires, fetched by a library that blocks. All requests share one fetch."""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

import httpx2 as httpx

from spliceway.routing.failure import Failure, Fault, Kind

AHEAD_SECONDS = 200
"""How long before its end a lease is replaced. The clouds' libraries hand out the old one until 225 s before."""
AFTER_FAILURE_SECONDS = 5
MOST_RENEWALS, RENEWAL_SECONDS = 3, 10
"""A role that lacks a permission is refused every time, which must not become a fetch for each request."""
_LEASE = "spliceway.lease"


class Lease(NamedTuple):
    value: Any
    secrets: tuple[str, ...]
    ends: float
    """In Unix time, which goes on while the machine sleeps."""


class Unavailable(Exception):
    """Its text is our own, so it is safe to log."""


class Leased:
    """A credential. `fetch` runs in a thread, and `apply` signs a request with a lease's value."""

    def __init__(self, name: str, fetch: Callable[[], Lease], apply: Callable[[Any, httpx.Request], None]) -> None:
        self.secrets: tuple[str, ...] = ()
        self._name, self._fetch, self._apply = name, fetch, apply
        self._lease: Lease | None = None
        self._next_fetch = self._fetch_began = 0.0
        self._fetching: Future[Lease | None] | None = None
        self._problem = ""
        self._renewals = deque([-math.inf], maxlen=MOST_RENEWALS)

    async def sign(self, request: httpx.Request) -> None:
        now = time.time()
        if now >= self._next_fetch and (self._fetching is None or self._fetching.done()):
            self._fetching, self._fetch_began, self._problem = Future(), now, "it is taking too long"
            self._fetching.set_running_or_notify_cancel()
            # A daemon, because a library can block for minutes, and the process must still be able to stop.
            threading.Thread(target=self._run, args=(self._fetching,), name="credential", daemon=True).start()
        fetching = self._fetching if self._fetching and not self._fetching.done() else None
        if ((lease := self._lease) is None or now >= lease.ends) and fetching:
            patience = request.extensions["timeout"]["connect"] - (now - self._fetch_began)
            await asyncio.wait([asyncio.wrap_future(fetching)], timeout=max(0, patience))
            # Not `self._lease`, which another request may have used and lost by now.
            lease = fetching.result() if fetching.done() else None
        if lease is None or now >= lease.ends:
            reason = f"no credential from {self._name}: {self._problem}"
            raise Fault(Failure(Kind.CREDENTIAL, reason, before_connecting=True))
        request.extensions[_LEASE] = lease
        self._apply(lease.value, request)

    def renew(self, refused: httpx.Request) -> bool:
        if refused.extensions.get(_LEASE) is self._lease:
            now = time.monotonic()
            if len(self._renewals) == MOST_RENEWALS and now - self._renewals[0] < RENEWAL_SECONDS:
                return False
            self._renewals.append(now)
            self._lease, self._next_fetch = None, 0
        return True

    def _run(self, done: Future[Lease | None]) -> None:
        try:
            lease = self._fetch()
        except Exception as error:
            # A library's message can quote a token or a URL that holds one.
            self._problem = str(error) if isinstance(error, Unavailable) else type(error).__name__
            self._next_fetch = time.time() + AFTER_FAILURE_SECONDS
            done.set_result(None)
        else:
            now, self._problem = time.time(), "it has already expired"
            self.secrets = tuple(filter(None, dict.fromkeys((*lease.secrets, *self.secrets))))[:16]
            self._next_fetch = max(lease.ends - min(AHEAD_SECONDS, (lease.ends - now) / 4), now + 0.1)
            self._lease = lease
            done.set_result(lease)
