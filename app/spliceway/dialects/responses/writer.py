"""Write OpenAI responses: stable ids, rising numbers, every item closed, and a last event that holds it all."""

from collections.abc import Callable
from functools import cached_property
from itertools import takewhile

from spliceway import wire
from spliceway.config.target import Chain
from spliceway.dialects import sse, tags
from spliceway.dialects.frames import MAX_TEXT, Call, Citation, Ending, Frame, Seal
from spliceway.dialects.request import Request
from spliceway.dialects.response_store import ResponseStore, StoredItem, item_key
from spliceway.dialects.responses import envelope, items
from spliceway.dialects.responses.items import CALLS, DELTAS, JOINED, PARTS, Item, ResponseEvent
from spliceway.dialects.values import present
from spliceway.dialects.writer import Source, Translator
from spliceway.routing.failure import ApiError, Fault, Kind

_LAST = ("response.completed", "response.incomplete")
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
_ERROR_CODES = {408: "server_error", 409: "server_error", 429: "rate_limit_exceeded"}

_ID_PREFIXES = {
    "message": "msg",
    "reasoning": "rs",
    "function_call": "fc",
    "custom_tool_call": "ctc",
    "tool_search_call": "tsc",
    "compaction": "cmp",
}


class ResponsesWriter(Translator):
    def __init__(self, request: Request, chain: Chain, clock: Callable[[], float], store: ResponseStore) -> None:
        super().__init__(request, chain, clock, store)
        self._response: wire.Json | None = None
        """The response as the client was first told of it."""
        self._sequence = 0
        self._renumbers = False
        self._current: Item | None = None
        """The item to which deltas are being added."""
        self._template = b""
        """A delta event for the current part."""
        self._text_size = 0
        self._ended = False
        self._early_citations: tuple[Citation, ...] = ()
        """Those that came before any text."""

    @cached_property
    def _items(self) -> list[Item]:
        return []

    @cached_property
    def _open(self) -> dict[object, Item]:
        """By item id, or by call index for a call that is being translated."""
        return {}

    def attach(self, source: Source, *, continues: bool) -> None:
        super().attach(source, continues=continues)
        self._template = b""
        if self._current and self._current.body.get("type") != "message":
            self._current = None

    def write(self, frame: Frame) -> bytes:
        self._text_size += len(frame.text) + len(frame.reasoning)
        if self._text_size > MAX_TEXT:
            # The last event repeats the whole answer, so all of it would have to be kept.
            raise Fault.of(Kind.UNUSABLE, f"the answer passed the limit of {MAX_TEXT} characters")
        if self.relaying and frame.event is not None:
            return self._relay(frame.data, frame.event)
        self.relaying = False
        return self.translate(frame)

    def end(self, frames: list[Frame], ending: Ending) -> bytes:
        if self.relaying and ending.finish == "length":
            # The upstream may have called it complete. See `hides_length`.
            frames = [frame for frame in frames if not (frame.event and frame.event.type == "response.completed")]
        out = self.write_all(frames)
        if not self._ended:
            out += self._start(self.source) + self._close(list(self._open), ending.finish not in _INCOMPLETE)
            response = self._final(ending)
            out += self._emit([(f"response.{response['status']}", {"response": response})])
        self._remember([item.body for item in self._items])
        return out + sse.DONE

    def whole(self, frames: list[Frame], ending: Ending, body: bytes | None) -> bytes:
        response = ending.native if self.native else None
        if not response or not (body or response.get("output")):
            self.relaying = False
            self.end(frames, ending)
            return wire.dumps(self._final(ending))
        self._response = {"id": self._id(self.source)}
        changed = self._mend_response(response)
        if ending.finish == "length" and response.get("status") == "completed":
            response, changed = response | _outcome(ending), True
        self._remember(response.get("output") or [])
        return body if body and not changed else wire.dumps(response)

    def keepalive(self, source: Source | None) -> bytes:
        """Codex's idle timer counts events but not comments, and no event may come before `response.created`."""
        return self._start(source) or self._emit([("response.in_progress", {"response": self._response})])

    def fail(self, error: ApiError) -> bytes:
        """Codex shows only the response's error, and the OpenAI SDKs raise only on one at the top level."""
        out = self._start(None)
        body = self.request.dialect.error_body(error)["error"]
        kept = (error.cause and error.cause.kind is Kind.CONTENT_FILTER) or error.code in (
            "context_length_exceeded",
            "insufficient_quota",
        )
        code = _ERROR_CODES.get(error.status, "server_error" if error.status >= 500 else "invalid_prompt")
        inner = {
            **((error.cause and error.cause.details) or {}),
            "code": error.code if kept else code,
            "message": error.message,
        }
        response = {**(self._response or {}), "status": "failed", "error": inner}
        return out + self._emit([("response.failed", {"response": response, "error": body})])

    def text(self, text: str) -> bytes:
        out = self._delta("output_text", text)
        if early := self._early_citations:
            self._early_citations = ()
            out += b"".join(map(self.cite, early))
        return out

    def cite(self, citation: Citation) -> bytes:
        if self._current and self._current.part == "output_text":
            return self._emit(self._current.cite(citation, same_dialect=self.same_dialect))
        self._early_citations += (citation,)
        return b""

    def reasoning(self, text: str) -> bytes:
        return self._delta("summary_text", text)

    def refusal(self, text: str) -> bytes:
        return self._delta("refusal", text)

    def seal(self, seal: Seal) -> bytes:
        if seal.kind == "summary":
            return self.insert({"type": "compaction", "encrypted_content": tags.tag_seal(seal, tags.NOBODY)})
        thinking = self._current and self._current.body["type"] == "reasoning" and seal.kind != "redacted"
        out = b"" if thinking else self._begin({"type": "reasoning", "summary": []})
        item = self._items[-1]
        item.body["encrypted_content"] = tags.tag_seal(seal, self.source.target.provider)
        return out + self._close([item.body["id"]], True)

    def call(self, call: Call, arguments: str, *, first: bool, last: bool) -> bytes:
        if (tool := self.source.tools.get(call.name)) and tool.search and not call.namespace:
            query = wire.reread_text(arguments)
            search = {"type": "tool_search_call", "call_id": call.id, "execution": "client", "arguments": query}
            return self.insert(search | {"status": "completed"})
        kind = "custom_tool_call" if call.custom else "function_call"
        event, field = CALLS[kind]
        out = b""
        if first:
            body = {"type": kind, "call_id": call.id, "name": call.name, field: ""}
            body |= present(namespace=call.namespace or None, encrypted_function_args=[] if call.unencrypted else None)
            out = self._begin(body, call.index)
        item = self._open[call.index]
        item.pieces.append(arguments)
        out += self._emit([(f"{event}.delta", item.place() | {"delta": arguments})] if arguments else [])
        return out + self._close([call.index], True) if last else out

    def insert(self, body: wire.Json) -> bytes:
        taken = any(item.body.get("id") == body.get("id") for item in self._items)
        out = self._begin(body | {"id": f"{body.get('id')}_{len(self._items)}"} if taken else dict(body))
        item = self._open.pop(self._items[-1].body["id"])
        item.body, self._current = {**body, "id": item.body["id"]}, None
        return out + self._emit([("response.output_item.done", {"output_index": item.index, "item": item.body})])

    def _relay(self, data: bytes, event: ResponseEvent) -> bytes:
        """Pass an upstream event on, keeping track of what is open in case another model must finish it."""
        changes: wire.Json = {}
        if part := DELTAS.get(event.type):
            if item := self._open.get(event.item_id) or self._current:
                item.part, self._current = part, item
                item.pieces.append(event.delta or "")
        elif event.response is not None:
            if event.type == "response.created" and self._response:
                return b""
            self._response = self._response or {**event.response, "id": self._id(self.source)}
            self._ended = event.type in _LAST
            if self._mend_response(event.response):
                changes["response"] = event.response
        elif event.type in _LAST:
            # It holds no response, so `end` writes one that does.
            return b""
        elif event.item is not None:
            if self._mend_item(event.item):
                changes["item"] = event.item
            self._observe_item(event.type, event.item, event.output_index)
        elif item := self._open.get(event.item_id) or self._current:
            if event.part and event.type.endswith("part.done"):
                item.add_part(event.part)
            elif event.annotation:
                item.annotations.append(event.annotation)
        out = b"" if self._response else self._start(self.source)
        if event.sequence_number is not None:
            self._renumbers = self._renumbers or event.sequence_number == JOINED
            if self._renumbers or event.sequence_number < self._sequence:
                changes["sequence_number"] = self._sequence
            else:
                self._sequence = event.sequence_number
        self._sequence += 1
        return out + sse.event(wire.dumps(wire.reread(data) | changes) if changes else data, sse.event_name(event.type))

    def _observe_item(self, type: str, body: wire.Json, index: int | None) -> None:
        item = self._open.pop(body.get("id"), None)
        if item is None and index is not None and 0 <= index < len(self._items):
            # Some servers change an item's id as they go.
            item = self._open.pop(self._items[index].body.get("id"), None)
        if item is None:
            item = Item(len(self._items), body)
            self._items.append(item)
        item.body = dict(body)
        if type == "response.output_item.added":
            self._open[body.get("id")] = self._current = item
            # A part that is announced here is announced again by its own event.
            item.body.update((field, []) for field in ("content", "summary") if body.get(field))
        elif item is self._current:
            self._current = None

    def _mend_response(self, response: wire.Json) -> bool:
        id = (self._response or response)["id"]
        changed = [response.get("id") != id, *map(self._mend_item, response.get("output") or ())]
        response["id"] = id
        return any(changed)

    def _mend_item(self, item: wire.Json) -> bool:
        if not (sealed := item.get("encrypted_content")):
            return False
        item["encrypted_content"] = self.marked(Seal("encrypted", sealed, item.get("id") or ""))
        return bool(item["encrypted_content"] != sealed)

    def _id(self, source: Source | None) -> str:
        if source is None or source.tools or source.dialect is not self.request.dialect or not source.id:
            return tags.tag_response(f"resp_{self.request.id}", tags.NOBODY)
        id, provider = source.id, source.target.provider
        return id if provider == self.chain.state_holder else tags.tag_response(id, provider)

    def _remember(self, output: list[wire.Json]) -> None:
        source, id = self.source, (self._response or {})["id"]
        holder, held_as = (source.target.provider, source.id) if self.relaying else (tags.NOBODY, "")
        tagged = tags.read_response(id, self.chain.state_holder)
        if tagged[0] != holder or (holder and tagged[1] != held_as):
            self.store.correct(id, holder, held_as)
        if self.request.get("store") is not False:
            for item in output:
                item_id = str(item.get("id"))
                self.store.keep(item_key(self.request.client, item_id), StoredItem(holder, wire.dumps(item)))
                if holder == tags.NOBODY and tags.ITEM_MARK not in item_id:
                    # The provider that began it may hold another ending under the same id.
                    self.store.correct(item_id, tags.NOBODY, "")

    def _start(self, source: Source | None) -> bytes:
        if self._response:
            return b""
        model = source.model if source else self.chain.requested.model
        self._response = envelope.in_progress(self.request, self._id(source), model, int(self.clock()))
        return self._emit([(f"response.{name}", {"response": self._response}) for name in ("created", "in_progress")])

    def _final(self, ending: Ending) -> wire.Json:
        return {
            **(self._response or {}),
            "model": self.source.model,
            "store": False,
            "completed_at": None if ending.finish in _INCOMPLETE else int(self.clock()),
            **_outcome(ending),
            "output": [item.body for item in self._items],
            "usage": envelope.usage_object(self.usage(ending)),
        }

    def _begin(self, body: wire.Json, call: int | None = None) -> bytes:
        # Calls that stream live can interleave, so they stay open to the end. Any other open item is newer.
        others = list(takewhile(lambda key: not isinstance(key, int), reversed(self._open)))
        out = self._start(self.source) + self._close(others[::-1], True)
        index = len(self._items)
        if prefix := _ID_PREFIXES.get(body["type"]):
            body.update(id=f"{prefix}{tags.ITEM_MARK}{self.request.id}_{index}", status="in_progress")
        item = self._current = self._open[body.setdefault("id", str(index)) if call is None else call] = Item(
            index, body
        )
        self._items.append(item)
        return out + self._emit([("response.output_item.added", {"output_index": index, "item": body})])

    def _delta(self, part: str, text: str) -> bytes:
        item, out = self._current, b""
        if item is None or item.part != part or not self._template:
            kind = PARTS[part]
            if item is None or item.body.get("type") != kind.item:
                message = {"type": "message", "role": "assistant", "content": []}
                out = self._begin(message if kind.item == "message" else {"type": "reasoning", "summary": []})
                item = self._items[-1]
            if item.part != part:
                out += self._emit(item.open_part(part))
            name = f"{kind.text_event}.delta"
            head = {"type": name, **item.place(), **({"logprobs": []} if part == "output_text" else {})}
            self._template, self._delta_name = wire.dumps(head)[:-1], name.encode()
        item.pieces.append(text)
        self._sequence += 1
        data = b'%b,"delta":%b,"sequence_number":%d}' % (self._template, wire.dumps(text), self._sequence - 1)
        return out + sse.event(data, self._delta_name)

    def _close(self, keys: list[object], finished: bool) -> bytes:
        events = []
        for item in map(self._open.pop, keys):
            # What another attempt left open, other than the message that this one went on with, was cut.
            whole = finished and (item is self._current or item.body.get("type") in ("message", *CALLS))
            events += item.close("completed" if whole else "incomplete")
            if item is self._current:
                self._current = None
        return self._emit(events)

    def _emit(self, events: list[items.NamedEvent]) -> bytes:
        first, self._sequence = self._sequence, self._sequence + len(events)
        return b"".join(
            sse.event(wire.dumps({"type": type, **fields, "sequence_number": number}), type.encode())
            for number, (type, fields) in enumerate(events, first)
        )


def _outcome(ending: Ending) -> wire.Json:
    reason = _INCOMPLETE.get(ending.finish)
    return {"status": "incomplete" if reason else "completed", "incomplete_details": reason and {"reason": reason}}
