"""Write Anthropic messages: one message_start, rising indexes, and every block closed."""

from collections.abc import Callable
from functools import cached_property

from spliceway import wire
from spliceway.config.target import Chain
from spliceway.dialects import sse, tags
from spliceway.dialects.frames import (
    TEXT_ENDS,
    Call,
    Citation,
    Ending,
    Fragment,
    Frame,
    FramePart,
    Native,
    Refusal,
    Seal,
    Usage,
)
from spliceway.dialects.needs import prompt_tokens
from spliceway.dialects.request import Request
from spliceway.dialects.response_store import ResponseStore
from spliceway.dialects.values import dicts, dig
from spliceway.dialects.writer import Source, Translator, full_arguments
from spliceway.routing.failure import ApiError

_STOP_REASONS = {"length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}
_DELTA = b'{"type":"content_block_delta","index":%d,"delta":%b}'


class AnthropicWriter(Translator):
    def __init__(self, request: Request, chain: Chain, clock: Callable[[], float], store: ResponseStore) -> None:
        super().__init__(request, chain, clock, store)
        self._started = False
        self._last = b""
        """The upstream's own `message_stop`, which waits for whatever it left out."""
        self._finished = False
        self._index = -1
        """Of the newest block."""
        self._kind = ""
        """The type of the newest block, while deltas may still be added to it."""

    @cached_property
    def _open(self) -> set[int]:
        return set()

    @cached_property
    def _calls(self) -> dict[int, tuple[int, list[str]]]:
        """The calls whose blocks are open: each one's block, and its arguments so far."""
        return {}

    def attach(self, source: Source, *, continues: bool) -> None:
        super().attach(source, continues=continues)
        if self._kind != "text":
            # A signature covers its whole block, so another model's thinking needs a block of its own.
            self._kind = ""

    def write(self, frame: Frame) -> bytes:
        if frame is TEXT_ENDS:
            return self._close(self._open) if self._kind == "text" else b""
        if not self.relaying:
            return self.translate(frame)
        event = frame.event
        if event is None:
            self.relaying = False
            return self.translate(frame)
        data, out = frame.data, b""
        if event.type == "message_stop":
            self._last = sse.event(data, b"message_stop")
            return b""
        if event.type != "content_block_delta":
            out = self._close(self._open) if event.type == "message_delta" else b""
            self._observe(event.type, event.index, event.content_block, bool(event.delta and event.delta.stop_reason))
            if event.type == "message_start":
                self._index = len(event.message.get("content") or ()) - 1
        if frame.parts:
            data = self._tagged(data, frame.parts)
        return out + sse.event(data, sse.event_name(event.type))

    def end(self, frames: list[Frame], ending: Ending) -> bytes:
        out = self.write_all(frames) + self._start() + self._close(self._open)
        if not self._finished:
            out += _event("message_delta", delta=self._stop(ending), usage=_usage(self.usage(ending)))
        return out + (self._last or _event("message_stop"))

    def whole(self, frames: list[Frame], ending: Ending, body: bytes | None) -> bytes:
        if self.native and body:
            return self._tagged(body, [part for frame in frames for part in frame.parts or ()])
        message = self._message(self.usage(ending)) | self._stop(ending)
        return wire.dumps(message | {"content": self._blocks(frames)})

    def keepalive(self, source: Source | None) -> bytes:
        return _event("ping")

    def fail(self, error: ApiError) -> bytes:
        return sse.event(wire.dumps(self.request.dialect.error_body(error)), b"error")

    def text(self, text: str) -> bytes:
        out = b"" if self._kind == "text" else self._begin({"type": "text", "text": ""})
        return out + self._delta(self._index, {"type": "text_delta", "text": text})

    def cite(self, citation: Citation) -> bytes:
        if self._kind != "text" or not (cited := self._citation(citation)):
            return b""
        return self._delta(self._index, {"type": "citations_delta", "citation": cited})

    def reasoning(self, text: str) -> bytes:
        return self._think() + self._delta(self._index, {"type": "thinking_delta", "thinking": text})

    def seal(self, seal: Seal) -> bytes:
        if seal.kind == "redacted":
            return self.insert({"type": "redacted_thinking", "data": self.marked(seal)})
        out = self._think() + self._delta(self._index, {"type": "signature_delta", "signature": self.marked(seal)})
        self._kind = ""
        return out

    def call(self, call: Call, arguments: str, *, first: bool, last: bool) -> bytes:
        out = b""
        if first:
            out = self._begin({"type": "tool_use", "id": call.id, "name": call.name, "input": {}})
            self._calls[call.index] = self._index, []
        elif call.index not in self._calls:
            return b""
        index, sent = self._calls[call.index]
        sent.append(arguments)
        out += self._delta(index, {"type": "input_json_delta", "partial_json": arguments})
        return out + self._close({self._calls.pop(call.index)[0]}) if last else out

    def insert(self, body: wire.Json) -> bytes:
        return self._begin(body) + self._close({self._index})

    def _observe(self, type: str, index: int, block: wire.Json | None, finishes: bool) -> None:
        if type == "content_block_start":
            self._index, self._kind = max(index, self._index), (block or {}).get("type", "")
            self._open.add(index)
        elif type == "content_block_stop":
            self._open.discard(index)
            self._kind = "" if index == self._index else self._kind
        self._started = True
        self._finished = self._finished or finishes

    def _tagged(self, data: bytes, parts: list[FramePart]) -> bytes:
        """An event or a whole message, with the seals among its `parts` marked."""
        marks = {part.value: self.marked(part) for part in parts if isinstance(part, Seal)}
        if all(value == marked for value, marked in marks.items()):
            return data
        body = wire.reread(data)
        blocks = dicts(dig(body, "message", "content") or body.get("content"))
        for holder in dicts([body.get("delta"), body.get("content_block"), *blocks]):
            field = "data" if holder.get("type") == "redacted_thinking" else "signature"
            if isinstance(value := holder.get(field), str):
                holder[field] = marks.get(value, value)
        return wire.dumps(body)

    def _citation(self, citation: Citation) -> wire.Json | None:
        if self.same_dialect or not citation.url:
            return citation.native if self.same_dialect else None
        source = {"type": "web_search_result_location", "url": citation.url, "title": citation.title}
        return source | {"cited_text": "", "encrypted_index": tags.OUR_CITATION}

    def _message(self, usage: Usage) -> wire.Json:
        id = (self.native and self.source.id) or f"msg_{self.request.id}"
        head = {"id": id, "type": "message", "role": "assistant", "model": self.source.model, "content": []}
        return head | {"stop_reason": None, "stop_sequence": None, "usage": _usage(usage)}

    def _stop(self, ending: Ending) -> wire.Json:
        if ending.stop_sequence is not None:
            return {"stop_reason": "stop_sequence", "stop_sequence": ending.stop_sequence}
        if self.same_dialect and ending.native:
            return ending.native
        return {"stop_reason": _STOP_REASONS.get(ending.finish, "end_turn"), "stop_sequence": None}

    def _start(self) -> bytes:
        if self._started:
            return b""
        self._started = True
        return _event("message_start", message=self._message(self.source.usage or Usage(prompt_tokens(self.request))))

    def _begin(self, block: wire.Json) -> bytes:
        # Clients expect one block at a time, but live calls can interleave, so an unfinished one stays open.
        done = self._open & {self._index} if self._calls else self._open
        index, sent = next(reversed(self._calls.values()), (None, []))
        if index == self._index and wire.is_object("".join(sent)):
            self._calls.popitem()
        elif index == self._index:
            done = set()
        out = self._start() + self._close(done)
        self._index, self._kind = self._index + 1, block["type"]
        self._open.add(self._index)
        return out + _event("content_block_start", index=self._index, content_block=block)

    def _think(self) -> bytes:
        return b"" if self._kind == "thinking" else self._begin({"type": "thinking", "thinking": "", "signature": ""})

    def _delta(self, index: int, delta: wire.Json) -> bytes:
        return sse.event(_DELTA % (index, wire.dumps(delta)), b"content_block_delta")

    def _close(self, indexes: set[int]) -> bytes:
        out = b"".join(_event("content_block_stop", index=index) for index in sorted(indexes))
        self._kind = "" if self._index in indexes else self._kind
        self._open -= indexes
        return out

    def _blocks(self, frames: list[Frame]) -> list[wire.Json]:
        blocks: list[wire.Json] = []

        def extend(kind: str, text: str) -> None:
            if not blocks or blocks[-1]["type"] != kind or blocks[-1].get("signature"):
                blocks.append({"type": kind, kind: []} | ({"signature": ""} if kind == "thinking" else {}))
            blocks[-1][kind].append(text)

        for frame in frames:
            for kind, text in (("thinking", frame.reasoning), ("text", frame.text)):
                if text:
                    extend(kind, text)
            for part in frame.parts or ():
                match part:
                    case Refusal(text):
                        extend("text", text)
                    case Citation() if blocks and blocks[-1]["type"] == "text" and (cited := self._citation(part)):
                        blocks[-1].setdefault("citations", []).append(cited)
                    case Seal("redacted"):
                        blocks.append({"type": "redacted_thinking", "data": self.marked(part)})
                    case Seal():
                        extend("thinking", "")
                        blocks[-1]["signature"] = self.marked(part)
                    case Fragment(call, _, True) if call.is_whole:
                        call = self.as_client_knows(call)
                        arguments = wire.reread_text(full_arguments(call))
                        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
                    case Native(block, _) if self.same_dialect:
                        blocks.append(block)
        return [b | {b["type"]: "".join(b[b["type"]])} if b["type"] in ("text", "thinking") else b for b in blocks]


def _event(type: str, **fields: object) -> bytes:
    return sse.event(wire.dumps({"type": type, **fields}), type.encode())


def _usage(usage: Usage) -> wire.Json:
    return {
        "input_tokens": max(0, usage.input - usage.cached - usage.cache_write),
        "output_tokens": usage.output,
        "cache_read_input_tokens": usage.cached,
        "cache_creation_input_tokens": usage.cache_write,
    }
