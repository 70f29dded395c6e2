"""One request that names a model, from the first byte of its body to its record."""

import asyncio
import logging
import os
from collections.abc import Callable
from time import monotonic

from starlette.types import Receive, Scope, Send

from spliceway.config.catalog import Catalog
from spliceway.config.settings import Settings
from spliceway.core import wire
from spliceway.core.failure import ApiError
from spliceway.core.record import Record
from spliceway.dialects import request as requests
from spliceway.dialects.anthropic import tokens
from spliceway.dialects.plain import request as plain
from spliceway.dialects.registry import WRITERS
from spliceway.dialects.writer import Writer
from spliceway.opener import BIG_BODY
from spliceway.processor import Processor
from spliceway.server import headers
from spliceway.server.client import Client, Left
from spliceway.services import Services

ENDPOINTS = {
    "/v1/chat/completions": "chat",
    "/v1/responses": "responses",
    "/v1/messages": "anthropic",
    **{f"/v1{path}": "plain" for path in (*plain.PATHS, tokens.PATH)},
}


def error_format(path: str) -> type[Writer]:
    return WRITERS["anthropic" if path.startswith("/v1/messages") else "chat"]


class Gateway:
    def __init__(self, settings: Settings, services: Services, catalog: Catalog) -> None:
        self.catalog = catalog
        """Replaced on a reload. A request keeps the one that it started with."""
        self.running: set[Client] = set()
        self.finished: Callable[[Record], None] = lambda record: None
        self._settings, self._services = settings, services
        self._body_bytes = 0

    async def handle(self, scope: Scope, receive: Receive, send: Send, received: dict[bytes, bytes]) -> None:
        path, now = scope["path"], monotonic()
        client, record = Client(receive, send, now), Record(_new_id(), path, now)
        size, writer = 0, None

        def admit(more: int) -> None:
            nonlocal size
            self._check_size(size + more, more)
            size += more
            self._body_bytes += more

        self.running.add(client)
        self._services.ticker.watch(client)
        try:
            self._check_head(received)
            body = await client.body(self._settings.request_timeout, admit)
            passed = headers.for_upstream(scope["headers"])
            if len(body) > BIG_BODY:
                request = await asyncio.to_thread(_read, path, body, received, passed)
            else:
                request = _read(path, body, received, passed)
            catalog, fallback = self.catalog, received.get(b"x-spliceway-fallback")
            chain = catalog.chain(request.model, None if fallback is None else fallback.decode(errors="replace"))
            record.primary, record.stream, record.traceparent = chain[0], request.stream, passed.get("traceparent")
            processor = Processor(self._services, catalog, request, chain, client, record)
            writer = processor.writer
            if request.path == tokens.PATH:
                await _count_tokens(processor, request, client, record)
            else:
                await processor.run()
            record.outcome = "ok"
        except (Exception, asyncio.CancelledError) as error:
            cause = _cause(error, client)
            client.close()
            await _fail(cause, client, record, writer)
        finally:
            client.close()
            self.running.discard(client)
            self._services.ticker.watched.discard(client)
            self._body_bytes -= size
            record.ended, record.status = monotonic(), client.status
            self.finished(record)

    def turned_away(self, path: str, error: ApiError) -> None:
        """Record a request that access control refused. Any path but our own could hold a secret."""
        record = Record(_new_id(), path if path in ENDPOINTS else "(other)", monotonic(), outcome="rejected")
        record.ended, record.status, record.code = record.started, error.status, error.code
        self.finished(record)

    def _check_head(self, received: dict[bytes, bytes]) -> None:
        if len(self.running) > self._settings.max_requests:
            raise _busy(f"{self._settings.max_requests} requests are already running", "too_many_requests")
        if length := int(received.get(b"content-length", 0)):
            self._check_size(length, length)
        if received.get(b"content-encoding", b"identity") != b"identity":
            raise ApiError(415, "A compressed request body is not supported.", "unsupported_content_encoding")

    def _check_size(self, size: int, more: int) -> None:
        settings = self._settings
        if size > settings.max_body:
            raise ApiError(
                413, f"The request body is over the limit of {settings.max_body} bytes.", "request_too_large"
            )
        if self._body_bytes + more > max(settings.max_total_body, settings.max_body):
            raise _busy(f"running requests hold the limit of {settings.max_total_body} bytes", "too_many_bytes")


def _new_id() -> str:
    """It cannot be guessed, because the ids of items that the ledger keeps are made from it."""
    return os.urandom(12).hex()


def _busy(why: str, code: str) -> ApiError:
    return ApiError(503, f"The proxy is at its limit: {why}.", code, retry_after=1)


def _read(path: str, body: bytes, received: dict[bytes, bytes], passed: dict[str, str]) -> requests.Request:
    if (api := ENDPOINTS[path]) != "plain":
        return requests.read(api, path[3:], body, passed)
    return plain.read(path[3:], body, received.get(b"content-type", b"").decode("latin-1"), passed)


async def _count_tokens(processor: Processor, request: requests.Request, client: Client, record: Record) -> None:
    """Only an Anthropic upstream can count. Clients ask before they send, so an outage must not stop them here."""
    try:
        await processor.run()
    except ApiError as error:
        if error.status in (400, 401, 403, 413) and record.attempts and record.attempts[0].outcome == "failed":
            raise
        reply = [*headers.of_reply(record, record.primary), (b"x-spliceway-estimated", b"true")]
        await client.reply(200, reply, wire.dumps({"input_tokens": tokens.estimate(request)}))


def _cause(error: BaseException, client: Client) -> ApiError | Left:
    if isinstance(error, ApiError | Left):
        return error
    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task()
        if client.cause is None or task is None or task.uncancel():
            raise error
        return client.cause
    logging.getLogger(__name__).error("a request failed inside the proxy", exc_info=error)
    return ApiError(500, "The proxy failed. Its log has the details.", "internal_error")


async def _fail(error: ApiError | Left, client: Client, record: Record, writer: Writer | None) -> None:
    if isinstance(error, Left):
        record.outcome = "client_left"
        return
    if error.attempts is None:
        record.code = error.code
        if error.code == "shutting_down":
            record.outcome = "shutdown"
        elif not record.attempts and error.code != "internal_error":
            record.outcome = "rejected"
    if not client.status:
        reply = headers.of_reply(record, record.primary) + headers.of_error(error)
        await client.reply(error.status, reply, wire.dumps(error_format(record.path).error_body(error)))
    elif writer and (event := writer.fail(error)):
        await client.finish(event)
