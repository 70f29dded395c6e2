"""Read chat completions, in the many forms that compatible servers give them."""

from typing import Any

import msgspec
from msgspec import Struct, structs

from spliceway import wire
from spliceway.config.target import Target
from spliceway.dialects import blanks
from spliceway.dialects.chat import content
from spliceway.dialects.chat.calls import Assembler
from spliceway.dialects.chat.content import Delta, filled
from spliceway.dialects.finish import read_finish
from spliceway.dialects.frames import BUSY, HELD, IDLE, LIVE, Citation, Ending, Frame, FramePart, Opaque, Refusal, Usage
from spliceway.dialects.reader import Reader, count, reported
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.dialects.values import dicts
from spliceway.dialects.writer import Source
from spliceway.routing.failure import Fault, Kind

_COPY_CHARS = 16
"""A shorter text can be said twice on purpose."""


class ChunkChoice(Struct, gc=False):
    index: int | None = 0
    delta: Delta | None = None
    message: Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class Chunk(Struct, gc=False):
    """A whole completion has the same shape, with `message` for `delta`."""

    id: str | int | None = None
    model: str | None = None
    choices: list[ChunkChoice] | None = None
    usage: wire.Json | None = None
    error: Any = None
    x_groq: wire.Json | None = None
    base_resp: wire.Json | None = None
    citations: Any = None
    search_results: Any = None


_CHUNK = msgspec.json.Decoder(Chunk)
_NOTHING = Delta()


class ChatReader(Reader):
    """A frame's `event` is None when the chunk is an ordinary delta, which needs no repair."""

    def __init__(self, request: Request, target: Target, call: UpstreamRequest) -> None:
        super().__init__(request, target, call)
        self._length = self._reasoning_length = 0
        self._several = False
        self._finished = 0
        self._assembler: Assembler | None = None
        self._sources: Chunk | None = None
        """The newest chunk that lists the answer's sources."""
        self._opening = ""
        if "n" in request.fields and request.dialect is call.dialect and isinstance(count := request.get("n"), int):
            self._choices, self._several = count, count > 1

    def source(self, *, live_calls: bool, rewritten: bool) -> Source:
        source = super().source(live_calls=live_calls, rewritten=rewritten)
        return structs.replace(source, several_choices=True) if self._several else source

    def read(self, name: bytes, data: bytes) -> Frame | None:
        if name == b"error":
            raise reported(data)
        if data == b"[DONE]":
            self.done = True
            return None
        chunk = self._decode(data)
        choices = chunk.choices
        if choices and chunk.id == self.id and len(choices) == 1 and not (chunk.usage or chunk.x_groq or self.finish):
            choice = choices[0]
            delta = choice.delta
            if delta and choice.finish_reason is None and not (choice.index or delta.role or delta.tool_calls):
                text, reasoning = delta.content or "", delta.reasoning_content or ""
                unusual = self._several or delta.reasoning or delta.annotations or delta.executed_tools
                if isinstance(text, str) and (text or reasoning) and not unusual:
                    self._length += len(text)
                    self._reasoning_length += len(reasoning)
                    if not self._opening:
                        self._opening = text
                    return Frame(LIVE, data, None, text, reasoning)
        if choices is None and not (chunk.usage or chunk.id):
            if name or data.startswith(b'{"type":"ping"'):
                return None
            if "message" in (body := wire.loads(data)) or "detail" in body:
                raise reported(data)
        return self._frame(chunk, data)

    def whole(self, body: bytes) -> list[Frame]:
        chunk = self._decode(body)
        first = chunk.choices[0] if chunk.choices else None
        # Azure leaves the message out of an answer that it has filtered.
        if not first or not (first.message or first.delta or first.finish_reason):
            if chunk.choices is None and not chunk.id:
                raise reported(body)
            raise Fault.of(Kind.SERVER, "the reply has no message")
        self.done = True
        frame = self._frame(chunk, b"")
        if self.finish is None:
            self.end_with(None)
        return [frame]

    def ending(self) -> Ending:
        if self.finish is None and self.usage and self.target.quirks.ends_on_usage:
            self.end_with(None)
        return super().ending()

    def unsent_citations(self) -> list[Citation]:
        sources, self._sources = self._sources, None
        return content.listed(sources.citations, sources.search_results, self._length) if sources else []

    def with_delta(self, frame: Frame, delta: str) -> Frame:
        """The writer itself corrects a chunk whose arguments differ from its frame's."""
        return frame if frame.parts else structs.replace(frame, data=b"")

    def _decode(self, data: bytes) -> Chunk:
        try:
            chunk = _CHUNK.decode(data)
        except msgspec.DecodeError:
            if data.startswith(b"["):
                raise reported(data) from None
            chunk = blanks.decode(data, _CHUNK)
        if chunk.error:
            raise reported(data)
        return chunk

    def _frame(self, chunk: Chunk, data: bytes) -> Frame:
        usage = chunk.usage
        if groq := chunk.x_groq:
            if groq.get("error"):
                raise reported(wire.dumps(groq))
            usage = usage or groq.get("usage")
        if chunk.base_resp and chunk.base_resp.get("status_code"):
            raise reported(wire.dumps(chunk.base_resp))
        if usage:
            self.usage = _usage(usage)
        if chunk.citations or chunk.search_results:
            self._sources = chunk
        frame = Frame(IDLE, data, chunk)
        for choice in chunk.choices or ():
            for delta in (choice.delta, choice.message):
                if delta and delta.content is not None and not isinstance(delta.content, str):
                    delta.content = content.as_parts(delta.content, chunk.model or "")
            self._add(choice, frame)
        if self._sources and (self.finish or self.done):
            frame.parts = [*(frame.parts or ()), *self.unsent_citations()]
        if frame.flow is IDLE and data and chunk.choices and _has_vendor_output(data):
            frame.flow = BUSY
        if frame.flow is not IDLE and not self.id:
            self.id, self.model = str(chunk.id or ""), chunk.model or ""
        return frame

    def _add(self, choice: ChunkChoice, frame: Frame) -> None:
        if choice.error:
            raise reported(wire.dumps({"error": choice.error}))
        reason = choice.finish_reason
        finish = read_finish(reason) if reason else None
        delta = _new_part(choice, streamed=bool(frame.data))
        text, reasoning = content.texts(delta)
        held = bool(delta.tool_calls or delta.refusal)
        parts: list[FramePart] = []
        if self._several or choice.index:
            parts += [Opaque()] if text or reasoning or held else []
            held = False
        elif frame.text or frame.reasoning or (frame.parts and any(type(part) is not Opaque for part in frame.parts)):
            raise ValueError("one chunk holds the same choice twice")
        else:
            parts = self._add_first_choice(delta, frame, text, reasoning, choice)
            text, reasoning = frame.text, frame.reasoning
        if delta.function_call and filled(delta.function_call):
            parts.append(Opaque(is_call=True))
            held = not self._several
        elif (delta.audio or delta.images) and (filled(delta.audio) or filled(delta.images)):
            parts.append(Opaque())
        output = bool(text or reasoning or parts)
        if delta.annotations:
            parts += content.annotated(delta, self._length)
        if parts:
            frame.parts = parts
        if held:
            frame.flow = HELD
        elif reason or (self.finish and parts and not output):
            frame.flow = max(frame.flow, BUSY)
        elif output or (parts and self._length):
            frame.flow = LIVE
        if reason:
            self._finished += 1
            if not self._several or self._finished >= self._choices:
                self.end_with(finish)
        elif output:
            # More output shows that an earlier finish reason was not the end.
            self.finish = None

    def _add_first_choice(
        self, delta: Delta, frame: Frame, text: str, reasoning: str, choice: ChunkChoice
    ) -> list[FramePart]:
        """Sets the frame's text and reasoning to what is new, and returns its new parts."""
        snapshot = delta is choice.message
        if snapshot:
            text, reasoning = text[self._length :], reasoning[self._reasoning_length :]
        elif choice.finish_reason and self._is_copy(text):
            text = ""
        self._length += len(text)
        self._reasoning_length += len(reasoning)
        frame.text, frame.reasoning, self._opening = text, reasoning, self._opening or text
        parts: list[FramePart] = []
        if delta.tool_calls:
            self._assembler = self._assembler or Assembler(self)
            parts += (self._assembler.add_snapshot if snapshot else self._assembler.add)(delta.tool_calls)
        if delta.refusal:
            parts.append(Refusal(delta.refusal))
        for tool in dicts(delta.executed_tools) if delta.executed_tools else ():
            key, kind = tool.get("index"), str(tool.get("type"))
            self.hosted_call(key, kind, tool, finished=tool.get("output") is not None)
        return parts

    def _is_copy(self, text: str) -> bool:
        """Some servers close a stream with all of its text again, as one more delta."""
        return len(text) == self._length >= _COPY_CHARS and text != self._opening and text.startswith(self._opening)


def _new_part(choice: ChunkChoice, *, streamed: bool) -> Delta:
    """Servers send a `message` that holds all so far beside a `delta`, or an empty one of either beside the other."""
    if choice.delta is None or choice.message is None:
        return choice.delta or choice.message or _NOTHING
    first, second = (choice.delta, choice.message) if streamed else (choice.message, choice.delta)
    return first if any(content.texts(first)) or first.tool_calls or first.refusal else second


def _has_vendor_output(data: bytes) -> bool:
    deltas = (choice.get("delta") or {} for choice in wire.loads(data)["choices"])
    return any(value for delta in deltas for key, value in delta.items() if key != "role")


def _usage(usage: wire.Json) -> Usage:
    prompt, output = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    total, cached, written, reasoning = count(usage, "total_tokens"), 0, 0, 0
    if details := usage.get("prompt_tokens_details"):
        cached, written = count(details, "cached_tokens"), count(details, "cache_write_tokens")
        total -= count(details, "audio_tokens")
    if details := usage.get("completion_tokens_details"):
        reasoning = count(details, "reasoning_tokens")
    return Usage.counted(prompt, output, total, cached, written, reasoning)
