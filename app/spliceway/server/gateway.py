"""One request that names a model, from the first byte of its body to its record."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from time import monotonic

from starlette.types import Receive, Scope, Send

from spliceway import wire
from spliceway.config.catalog import Catalog
from spliceway.dialects.dialect import ClientDialect
from spliceway.dialects.request import Request
from spliceway.relay.journal import Journal
from spliceway.relay.pacer import LIGHT_BODY
from spliceway.relay.processor import Processor
from spliceway.relay.services import Services
from spliceway.routing.failure import ApiError
from spliceway.routing.policy import REFUSALS
from spliceway.server import headers, request_body
from spliceway.server.access import Access
from spliceway.server.asgi_client import AsgiClient, Left
from spliceway.server.chains import chain_for
from spliceway.telemetry.record import Ended, HeldCall, Record

COUNT_SECONDS = 3
"""How long providers get to count tokens, before we estimate."""


class Gateway:
    def __init__(
        self, services: Services, catalog: Catalog, access: Access, finished: Callable[[Record], None]
    ) -> None:
        self.catalog, self._access = catalog, access
        self.running: dict[AsgiClient, Processor | None] = {}
        self._services, self._limits, self._finished = services, services.limits, finished
        self._body_bytes, self._ids = 0, _request_ids()
        self._recall: Callable[[list[str], str], Awaitable[None]] | None = None

    def recall_with(self, recall: Callable[[list[str], str], Awaitable[None]]) -> None:
        """It brings what other replicas know of these responses and items into this one's store."""
        self._recall = recall

    def use(self, catalog: Catalog) -> None:
        """A running request keeps the config that it started with. Raises ConfigError."""
        self._access.use(catalog.file)
        self.catalog = catalog

    async def handle(self, path: str, dialect: ClientDialect, scope: Scope, receive: Receive, send: Send) -> None:
        received, caller = scope[headers.RECEIVED], scope[headers.CALLER]
        record = Record(
            next(self._ids), path, monotonic(), client=caller.name, counts_tokens=dialect.estimator is not None
        )
        client = AsgiClient(receive, send, record)
        size, processor = 0, None
        outcome: Ended = "failed"
        code: str | None = None

        def admit(more: int) -> None:
            nonlocal size
            self._check_size(size + more, more)
            size += more
            self._body_bytes += more

        self.running[client] = None
        self._services.ticker.watch(client)
        try:
            encoding = self._check_head(received)
            body = await client.body(self._limits.request_timeout, admit)
            if encoding:
                # The limit is on what the body expands to.
                self._body_bytes, size = self._body_bytes - size, 0
                body = await request_body.expand(body, encoding, admit)
            passed, content_type = headers.for_upstream(scope["headers"]), received.get(b"content-type", b"")
            if len(body) > LIGHT_BODY:
                read = partial(dialect.read, record.id, body, passed, content_type)
                request = await self._services.pacer.run(read, len(body))
            else:
                request = dialect.read(record.id, body, passed, content_type)
            if scope["query_string"]:
                request = replace(request, query=headers.query_for_upstream(scope["query_string"]))
            if caller.name:
                request = replace(request, client=caller.name)
            if self._recall:
                await self._recall(dialect.stored_ids(request), caller.name)
            catalog = self.catalog
            chain, secrets = chain_for(request, received, caller, catalog, self._access, record)
            processor = self.running[client] = Processor(
                self._services, request, chain, client, Journal(record, secrets, body)
            )
            if dialect.estimator:
                await _answer_or_estimate(processor, request, client, record)
            else:
                await processor.run(catalog.file.keepalive)
            outcome = "ok"
        except (Exception, asyncio.CancelledError) as error:
            cause = _cause(error, client)
            client.close()
            outcome, code = _outcome(cause, record)
            if isinstance(cause, ApiError):
                await _tell(cause, dialect, client, record, processor)
        finally:
            client.close()
            del self.running[client]
            self._services.ticker.forget(client)
            self._body_bytes -= size
            record.end(monotonic(), outcome, client.status, code)
            self._finished(record)

    def held_calls(self) -> list[HeldCall]:
        return [call for each in self.running.values() if each and (call := each.held_call())]

    def turned_away(self, path: str, error: ApiError) -> None:
        """Record a request that access control refused."""
        record = Record(next(self._ids), path, monotonic())
        record.end(record.started, "rejected", error.status, error.code)
        self._finished(record)

    def _check_head(self, received: dict[bytes, bytes]) -> bytes | None:
        """Returns the body's encoding, if it is compressed."""
        if len(self.running) > self._limits.max_requests:
            raise _busy(f"{self._limits.max_requests} requests are already running", "too_many_requests")
        if length := int(received.get(b"content-length", 0)):
            self._check_size(length, length)
        if (encoding := received.get(b"content-encoding")) is None or encoding.lower() in (b"", b"identity"):
            return None
        request_body.check_encoding(encoding.lower())
        return encoding.lower()

    def _check_size(self, size: int, more: int) -> None:
        limits = self._limits
        if size > limits.max_body:
            raise ApiError(413, f"The request body is over the limit of {limits.max_body} bytes.", "request_too_large")
        if self._body_bytes + more > max(limits.max_total_body, limits.max_body):
            raise _busy(f"running requests hold the limit of {limits.max_total_body} bytes", "too_many_bytes")


def _request_ids() -> Iterator[str]:
    while True:
        yield from os.urandom(12 * 256).hex(" ", 12).split()


def _busy(why: str, code: str) -> ApiError:
    return ApiError(503, f"The proxy is at its limit: {why}.", code, retry_after=1)


async def _answer_or_estimate(processor: Processor, request: Request, client: AsgiClient, record: Record) -> None:
    """Clients count tokens before they send, so an outage must not stop them here."""
    assert request.dialect.estimator
    try:
        async with asyncio.timeout(COUNT_SECONDS):
            await processor.run()
    except (ApiError, TimeoutError) as error:
        refused = isinstance(error, ApiError) and error.cause and error.cause.kind in REFUSALS
        if client.started or (refused and record.attempts[0].outcome == "failed"):
            raise
        reply = [*headers.of_reply(record, record.requested), (b"x-spliceway-estimated", b"true")]
        await client.respond(200, reply, wire.dumps(request.dialect.estimator(request)))


def _cause(error: BaseException, client: AsgiClient) -> ApiError | Left:
    if isinstance(error, ApiError | Left):
        return error
    if isinstance(error, asyncio.CancelledError):
        if (cause := client.interrupter.claim()) is None:
            raise error
        return cause
    logging.getLogger(__name__).error("a request failed inside the proxy", exc_info=error)
    return ApiError(500, "The proxy failed. Its log has the details.", "internal_error")


def _outcome(cause: ApiError | Left, record: Record) -> tuple[Ended, str | None]:
    """With the error's code, if the error is our own and not an upstream's."""
    if isinstance(cause, Left):
        return "client_left", None
    if cause.attempts is not None:
        return "failed", None
    if cause.code == "shutting_down":
        return "shutdown", cause.code
    return "failed" if record.attempts or cause.code == "internal_error" else "rejected", cause.code


async def _tell(
    error: ApiError, dialect: ClientDialect, client: AsgiClient, record: Record, processor: Processor | None
) -> None:
    if not client.started:
        upstream = error.cause.headers if error.cause else None
        reply = headers.of_reply(record, record.requested, upstream) + headers.of_error(error)
        await client.respond(error.status, reply, wire.dumps(dialect.error_body(error)))
    elif processor and (event := processor.failure_event(error)):
        await client.finish(event)
