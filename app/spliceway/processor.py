"""The one attempt loop, for every API, streamed or not.

An attempt has two steps. *Open* runs to the first output and leaves no mark on the client, so several can
race. *Relay* sends the rest. If a relay fails, the next open goes on from the writer's transcript.
"""

import time
from time import monotonic

from spliceway.attempt import Attempt
from spliceway.config.catalog import Catalog
from spliceway.config.target import Target
from spliceway.core import document, sse
from spliceway.core.failure import Fault, Kind
from spliceway.core.frames import Ending, Usage
from spliceway.core.record import Record
from spliceway.core.seam import SeamError
from spliceway.core.verdict import verdict
from spliceway.dialects import needs
from spliceway.dialects.registry import WRITERS
from spliceway.dialects.request import Request
from spliceway.opener import Opener
from spliceway.server import headers
from spliceway.server.client import Client
from spliceway.services import Services


class Processor:
    def __init__(
        self,
        services: Services,
        catalog: Catalog,
        request: Request,
        chain: list[Target],
        client: Client,
        record: Record,
    ) -> None:
        self.writer = WRITERS[request.api](request, chain[0], record.id, int(time.time()), services.ledger)
        self._opener = Opener(services, request, chain, self.writer, record, catalog.secrets)
        self._chain, self._secrets, self._client, self._record = chain, catalog.secrets, client, record
        self._first_usage: Usage | None = None
        if request.stream:
            client.keep_alive(catalog.keepalive, self._keepalive)

    async def run(self) -> None:
        """Send the client one whole answer, or raise ApiError."""
        opener, transcript = self._opener, self.writer.transcript
        while attempt := await opener.open():
            try:
                await self._relay(attempt)
            except Fault as fault:
                opener.failed(attempt, fault.failure)
            else:
                attempt.record.outcome = "ok"
                attempt.visit.breaker.succeeded()
                return
            finally:
                attempt.close()
            self._first_usage = self._first_usage or attempt.reader.usage
            if transcript.dead_end:
                break
            if opener.calls.tokens_left() == 0:
                usage = Usage(self._first_usage.input if self._first_usage else 0, transcript.tokens)
                await self._client.finish(self.writer.end([], Ending("length", usage)))
                return
        last_words = [f for _, f in opener.failures if f.kind is not Kind.UNFIT and not f.bypassed]
        if opener.blanks and len(opener.blanks) == len(last_words):
            await self._relay(opener.blanks[-1 if self.writer.began else 0])
            return
        note = f"The answer cannot be continued: {transcript.dead_end}." if transcript.dead_end else ""
        raise verdict(opener.failures, self._chain, self._secrets, note)

    async def _relay(self, attempt: Attempt) -> None:
        writer, client, record, target = self.writer, self._client, self._record, attempt.visit.target
        previous = writer.source if writer.began else None
        if previous is not attempt.source:
            writer.attach(attempt.source)
        record.writer, record.first_output = target, record.first_output or monotonic()
        if attempt.ending and not writer.streams(attempt.body):
            body = writer.whole(attempt.gate.held, attempt.ending, attempt.body)
            await client.reply(200, self._headers(attempt), body, writer.content_type)
            return
        if not client.status:
            await client.start(self._headers(attempt), writer.content_type)
        if previous and previous is not attempt.source:
            await client.send(sse.comment(f"spliceway: spliced {previous.reader.target.name} -> {target.name}"))
        if attempt.ending is None:
            await attempt.run((writer.send, client.send))
        ending, splice = attempt.ending, attempt.gate.splice
        assert ending
        if attempt.reader.finish is None and not splice:
            self._check_document(attempt)
        if splice:
            ending = Ending(ending.finish, splice.usage(ending.usage, self._first_usage))
        await client.finish(writer.end(attempt.gate.held, ending))

    def _check_document(self, attempt: Attempt) -> None:
        """An end marker with no finish reason is believed, but a JSON answer can show that it is not whole."""
        if attempt.reader.calls or needs.schema(self.writer.request) is None:
            return
        try:
            document.complete(self.writer.transcript.text, "", {})
        except SeamError:
            attempt.ending = None
            raise Fault.of(Kind.CUT, "the stream ended inside a JSON document") from None

    def _keepalive(self) -> tuple[headers.Headers, bytes]:
        attempt = next(iter(self._opener.running), None)
        return self._headers(attempt), self.writer.keepalive(attempt.source if attempt else None)

    def _headers(self, attempt: Attempt | None) -> headers.Headers:
        if attempt is None:
            return headers.of_reply(self._record, self._chain[0])
        upstream = attempt.response.head.raw_headers if attempt.response else ()
        return headers.of_reply(self._record, attempt.visit.target, upstream)
