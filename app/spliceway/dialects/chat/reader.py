"""Read chat completions, in the many forms that compatible servers give them."""

from typing import Any

import msgspec
from msgspec import Struct, structs

from spliceway import wire
from spliceway.config.target import Target
from spliceway.dialects.chat.calls import Assembler
from spliceway.dialects.frames import BUSY, HELD, IDLE, LIVE, Ending, Frame, FramePart, Opaque, Refusal, Usage
from spliceway.dialects.reader import Reader, count, reported
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.dialects.writer import Source
from spliceway.routing.failure import Failure, Fault, Kind

_FAILED = dict.fromkeys(
    ("error", "abort", "aborted", "cancelled", "timeout", "network_error", "insufficient_system_resource"), Kind.SERVER
) | dict.fromkeys(("malformed_function_call", "missing_thought_signature"), Kind.UNUSABLE)
_FINISHES = dict.fromkeys(("length", "max_tokens", "model_length"), "length") | dict.fromkeys(
    ("content_filter", "safety", "recitation", "prohibited_content", "blocklist", "spii"), "content_filter"
)


class Delta(Struct, gc=False):
    role: str | None = None
    content: str | list[wire.Json] | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    refusal: str | None = None
    tool_calls: list[wire.Json] | None = None
    function_call: Any = None
    audio: Any = None
    images: Any = None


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


_CHUNK = msgspec.json.Decoder(Chunk)
_NOTHING = Delta()


class ChatReader(Reader):
    """A frame's `event` is None when the chunk is an ordinary delta, which needs no repair."""

    _choices = 1
    _several = False
    _finished = 0
    _assembler: Assembler | None = None

    def __init__(self, request: Request, target: Target, call: UpstreamRequest) -> None:
        super().__init__(request, target, call)
        if "n" in request.fields and request.dialect is call.dialect and isinstance(count := request.get("n"), int):
            self._choices, self._several = count, count > 1

    def source(self, *, live_calls: bool) -> Source:
        source = super().source(live_calls=live_calls)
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
                if isinstance(text, str) and (text or reasoning) and not (self._several or delta.reasoning):
                    return Frame(LIVE, data, None, text, reasoning)
        if choices is None and not (chunk.usage or chunk.id):
            if name or data.startswith(b'{"type":"ping"'):
                return None
            if "message" in (body := wire.loads(data)) or "detail" in body:
                raise reported(data)
        return self._frame(chunk, data)

    def whole(self, body: bytes) -> list[Frame]:
        chunk = self._decode(body)
        if not chunk.choices or not (chunk.choices[0].message or chunk.choices[0].delta):
            if chunk.choices is None and not chunk.id:
                raise reported(body)
            raise Fault.of(Kind.SERVER, "the reply has no message")
        self.done = True
        frame = self._frame(chunk, body)
        frame.data = b""
        self.finish = self.finish or "stop"
        return [frame]

    def ending(self) -> Ending:
        if self.finish is None and self.usage and self.target.quirks.ends_on_usage:
            self.done = True
        return super().ending()

    def _decode(self, data: bytes) -> Chunk:
        try:
            chunk = _CHUNK.decode(data)
        except msgspec.DecodeError:
            if data.startswith(b"["):
                raise reported(data) from None
            chunk = wire.decode(data, _CHUNK)
        if chunk.error:
            raise reported(data)
        return chunk

    def _frame(self, chunk: Chunk, data: bytes) -> Frame:
        groq = chunk.x_groq or {}
        if groq.get("error"):
            raise reported(wire.dumps(groq))
        if chunk.base_resp and chunk.base_resp.get("status_code"):
            raise reported(wire.dumps(chunk.base_resp))
        if usage := chunk.usage or groq.get("usage"):
            self.usage = _usage(usage)
        frame = Frame(IDLE, data, chunk)
        for choice in chunk.choices or ():
            self._add(choice, frame)
        if frame.flow is IDLE and chunk.choices and _has_vendor_output(data):
            frame.flow = BUSY
        if frame.flow is not IDLE and not self.id:
            self.id, self.model = str(chunk.id or ""), chunk.model or ""
        return frame

    def _add(self, choice: ChunkChoice, frame: Frame) -> None:
        if choice.error:
            raise reported(wire.dumps({"error": choice.error}))
        reason = (choice.finish_reason or "").lower()
        if reason in _FAILED:
            raise Fault(
                Failure(_FAILED[reason], "the model ended with a finish reason that means failure", code=reason)
            )
        delta = choice.delta or choice.message or _NOTHING
        text, reasoning = _texts(delta)
        calls = bool(delta.tool_calls or delta.function_call or delta.refusal)
        parts: list[FramePart] = []
        if self._several or choice.index:
            parts += [Opaque()] if text or reasoning or calls else []
            calls = False
        elif (
            frame.text or frame.reasoning or (frame.parts and any(not isinstance(part, Opaque) for part in frame.parts))
        ):
            raise ValueError("one chunk holds the same choice twice")
        else:
            frame.text, frame.reasoning = text, reasoning
            if delta.tool_calls:
                self._assembler = self._assembler or Assembler(self)
                parts += self._assembler.add(delta.tool_calls, whole=choice.message is not None)
            if delta.refusal:
                parts.append(Refusal(delta.refusal))
        if delta.audio or delta.images or delta.function_call:
            parts.append(Opaque())
        if parts:
            frame.parts = parts
        output = bool(text or reasoning or parts)
        if calls:
            frame.flow = HELD
        elif reason:
            frame.flow = max(frame.flow, BUSY)
        elif output:
            frame.flow = LIVE
        if reason:
            self._finished += 1
            if not self._several or self._finished >= self._choices:
                self.finish = _FINISHES.get(reason, "stop")
        elif output:
            # More output shows that an earlier finish reason was not the end.
            self.finish = None


def _texts(delta: Delta) -> tuple[str, str]:
    reasoning = delta.reasoning_content or (delta.reasoning if isinstance(delta.reasoning, str) else "")
    if not isinstance(delta.content, list):
        return delta.content or "", reasoning
    thoughts = [part.get("thinking") for part in delta.content]
    return _joined(delta.content), reasoning + "".join(t if isinstance(t, str) else _joined(t or []) for t in thoughts)


def _joined(parts: list[wire.Json]) -> str:
    return "".join(part.get("text") or "" for part in parts)


def _has_vendor_output(data: bytes) -> bool:
    deltas = (choice.get("delta") or {} for choice in wire.loads(data)["choices"])
    return any(value for delta in deltas for key, value in delta.items() if key != "role")


def _usage(usage: wire.Json) -> Usage:
    prompt, output = usage.get("prompt_tokens_details"), usage.get("completion_tokens_details")
    return Usage(
        count(usage, "prompt_tokens"),
        count(usage, "completion_tokens"),
        count(prompt, "cached_tokens") if prompt else 0,
        count(prompt, "cache_write_tokens") if prompt else 0,
        count(output, "reasoning_tokens") if output else 0,
    )
