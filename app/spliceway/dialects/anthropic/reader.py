"""Read Anthropic messages."""

from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct, structs

from spliceway import wire
from spliceway.config.target import Target
from spliceway.dialects import blanks
from spliceway.dialects.finish import read_finish
from spliceway.dialects.frames import (
    BUSY,
    HELD,
    IDLE,
    LIVE,
    Call,
    Citation,
    Ending,
    Fragment,
    Frame,
    Native,
    Seal,
    Usage,
    merged,
)
from spliceway.dialects.reader import Reader, count, mapping, mappings, reported, string
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.dialects.values import dicts

_PAUSES = ("pause_turn", "compaction", "server_timeout")
"""The turn goes on in the client's next request."""


class BlockDelta(Struct, gc=False):
    text: str = ""
    thinking: str = ""
    signature: str = ""
    partial_json: str = ""
    citation: wire.Json | None = None
    stop_reason: str | None = None
    stop_sequence: str | None = None


class MessageEvent(Struct, gc=False):
    type: str = ""
    index: int = 0
    delta: BlockDelta | None = None
    content_block: wire.Json | None = None
    message: Any = None
    usage: wire.Json | None = None
    incomplete: bool | None = None
    error: Any = None


_EVENT = msgspec.json.Decoder(MessageEvent)


class Hosted(Struct):
    """A block that the provider fills itself, such as a web search."""

    block: wire.Json
    input: list[str]


class AnthropicReader(Reader):
    def __init__(self, request: Request, target: Target, call: UpstreamRequest) -> None:
        super().__init__(request, target, call)
        self._stop_fields: wire.Json | None = None
        self._running = 0
        """Hosted calls with no result yet. All output waits for those, since a history with a lone call is refused."""
        self._cited: tuple[wire.Json, ...] = ()
        """The open text block's citations. They cover the whole block, so they are passed on at its end."""
        self._block_length = 0

    @cached_property
    def _open(self) -> dict[int, Call | Hosted]:
        return {}

    @cached_property
    def _counts(self) -> wire.Json:
        return {}

    def read(self, name: bytes, data: bytes) -> Frame | None:
        if name == b"error":
            raise reported(data)
        if data == b"[DONE]":
            return None
        event = blanks.decode(data, _EVENT)
        delta = event.delta
        if event.type == "content_block_delta" and delta:
            if delta.text or delta.thinking:
                self._block_length += len(delta.text)
                return Frame(BUSY if self._running else LIVE, data, event, delta.text, delta.thinking)
            frame = self._delta(event.index, delta)
        elif event.error or event.type == "error":
            raise reported(data)
        else:
            frame = self._structure(event)
        frame.data, frame.event = data, event
        return frame

    def whole(self, body: bytes) -> list[Frame]:
        message = wire.loads(body)
        if not isinstance(message, dict) or message.get("error") or not isinstance(message.get("content"), list):
            raise reported(body)
        self._identify(message)
        frames = self._blocks(mappings(message["content"]))
        self._finish(message.get("stop_reason") or "", message.get("stop_sequence"))
        self.done = True
        return frames

    def ending(self) -> Ending:
        ending = super().ending()
        return structs.replace(ending, native=self._stop_fields) if ending.finish == self.finish else ending

    def unsent_citations(self) -> list[Citation]:
        cited, self._cited = self._cited, ()
        urls = [str(each.get("url") or "") for each in cited]
        return [
            Citation(url, str(each.get("title") or url), -self._block_length, 0, each)
            for url, each in zip(urls, cited, strict=True)
        ]

    def is_delta(self, frame: Frame) -> bool:
        return frame.event is None or frame.event.type == "content_block_delta"

    def with_delta(self, frame: Frame, delta: str) -> Frame:
        event = wire.reread(frame.data)
        event["delta"]["partial_json" if frame.parts else "text" if frame.text else "thinking"] = delta
        return structs.replace(frame, data=wire.dumps(event))

    def _blocks(self, content: list[wire.Json]) -> list[Frame]:
        return [
            frame for index, block in enumerate(content) for frame in (self._start(index, block), self._stop(index))
        ]

    def _message_start(self, message: object) -> Frame:
        """It can hold content, or even the whole answer, as it does for a call that Claude's own code makes."""
        if not isinstance(message, dict):
            raise ValueError("a message does not start as an object")
        self._identify(message)
        frames = self._blocks(mappings(message.get("content")))
        if message.get("stop_reason"):
            self._finish(message["stop_reason"], message.get("stop_sequence"))
        return merged(frames)

    def _structure(self, event: MessageEvent) -> Frame:
        match event.type:
            case "message_start":
                return self._message_start(event.message)
            case "content_block_start":
                return self._start(event.index, event.content_block or {})
            case "content_block_stop":
                return self._withdraw(event.index) if event.incomplete else self._stop(event.index)
            case "message_delta":
                self._count(event.usage)
                if event.delta and event.delta.stop_reason:
                    self._finish(event.delta.stop_reason, event.delta.stop_sequence)
                    return Frame(BUSY)
            case "message_stop":
                self.done = True
        return Frame(IDLE)

    def _start(self, index: int, block: wire.Json) -> Frame:
        match string(block.get("type")):
            case "":
                raise ValueError("a block has no type")
            case "text":
                text = string(block.get("text"))
                self._cited, self._block_length = tuple(dicts(block.get("citations"))), len(text)
                return Frame(BUSY if self._running else LIVE, text=text) if text else Frame(IDLE)
            case "thinking":
                thinking, signature = string(block.get("thinking")), string(block.get("signature"))
                parts: Any = [Seal("signature", signature)] if signature else None
                return Frame(LIVE if thinking else BUSY, reasoning=thinking, parts=parts)
            case "redacted_thinking":
                return Frame(BUSY, parts=[Seal("redacted", string(block.get("data")))])
            case "tool_use":
                call = self._open[index] = self.new_call(block.get("id"), block.get("name"))
                call.fragments += [wire.dumps(block["input"]).decode()] if block.get("input") else []
                return Frame(HELD, parts=[Fragment(call, call.arguments, first=True)])
        self._open[index] = Hosted(block, [])
        if block["type"].endswith("_tool_use"):
            self._running += 1
            name = "mcp" if block["type"] == "mcp_tool_use" else string(block.get("name"))
            self.hosted_call(string(block.get("id")), name, block, finished=False)
        return Frame(BUSY)

    def _delta(self, index: int, delta: BlockDelta) -> Frame:
        if delta.signature:
            return Frame(BUSY, parts=[Seal("signature", delta.signature)])
        if delta.citation:
            self._cited += (delta.citation,)
        block = self._open.get(index)
        if isinstance(block, Call):
            block.fragments.append(delta.partial_json)
            return Frame(HELD, parts=[Fragment(block, delta.partial_json)]) if delta.partial_json else Frame(IDLE)
        if block:
            block.input.append(delta.partial_json)
        return Frame(BUSY if block else IDLE)

    def _withdraw(self, index: int) -> Frame:
        """The provider takes an unfinished block back. It tells the client to leave it out, and not to run it."""
        block = self._open.pop(index, None)
        if isinstance(block, Call):
            self.calls.remove(block)
            # No writer passes on a call whose arguments are not whole.
            block.fragments[:] = ["{"]
        elif block and self.hosted.pop(string(block.block.get("id")), None):
            self._running -= 1
        return Frame(IDLE)

    def _stop(self, index: int) -> Frame:
        hosted = self._open.pop(index, None)
        if isinstance(hosted, Call) and not any(hosted.fragments):
            # This API streams nothing for a call with no arguments, and clients of the others parse what they get.
            hosted.fragments.append("{}")
            return Frame(HELD, parts=[Fragment(hosted, "{}")])
        if not isinstance(hosted, Hosted):
            return Frame(IDLE, parts=[*self.unsent_citations()]) if self._cited else Frame(IDLE)
        block = hosted.block
        if arguments := "".join(hosted.input):
            block = {**block, "input": wire.loads(arguments.encode(errors="surrogatepass"))}
        if block["type"].endswith("_tool_use"):
            self.hosted[string(block.get("id"))].record = [block]
        elif (call := self.hosted.get(string(block.get("tool_use_id")))) and not call.finished:
            call.record.append(block)
            call.finished, self._running = True, self._running - 1
        flow = LIVE if block["type"].endswith("_tool_result") and not self._running else BUSY
        return Frame(flow, parts=[Native(block)])

    def _identify(self, message: wire.Json) -> None:
        self.id, self.model = str(message.get("id") or ""), str(message.get("model") or "")
        self._count(mapping(message.get("usage")))

    def _finish(self, reason: str, sequence: str | None) -> None:
        self.end_with("pause_turn" if reason in _PAUSES else read_finish(string(reason)))
        self._stop_fields = {"stop_reason": reason, "stop_sequence": sequence} if reason else None

    def _count(self, usage: wire.Json | None) -> None:
        """Counts are cumulative, and a later event may leave some out."""
        if not usage:
            return
        counts = self._counts
        counts.update((name, value) for name, value in usage.items() if value is not None)
        cached, written = count(counts, "cache_read_input_tokens"), count(counts, "cache_creation_input_tokens")
        thinking = count(counts.get("output_tokens_details"), "thinking_tokens")
        prompt = count(counts, "input_tokens") + cached + written
        self.usage = Usage(prompt, count(counts, "output_tokens"), cached, written, thinking)
