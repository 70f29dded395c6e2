"""Read Converse's replies. A whole reply's blocks are read as a stream's would be."""

from typing import Any

import msgspec
from msgspec import Struct, structs

from spliceway import wire
from spliceway.config.target import Target
from spliceway.dialects import blanks
from spliceway.dialects.converse.eventstream import DAMAGED, EventStream, error_body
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
    FramePart,
    Seal,
    Usage,
)
from spliceway.dialects.reader import Framer, Reader, count, reported, string
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.dialects.values import dicts, dig
from spliceway.routing.failure import Fault, Kind


class _Signed(Struct):
    text: str = ""
    signature: str | None = None


class _Reasoning(_Signed, rename="camel"):
    reasoning_text: _Signed | None = None
    """A whole block has its text and signature here."""
    redacted_content: str | None = None


class _ToolUse(Struct, rename="camel"):
    tool_use_id: str = ""
    name: str = ""
    type: str | None = None
    input: Any = None


class _Block(Struct, rename="camel", gc=False):
    """A block, its start or a delta."""

    text: str | None = None
    reasoning_content: _Reasoning | None = None
    tool_use: _ToolUse | None = None
    tool_result: Any = None
    citation: wire.Json | None = None
    citations_content: wire.Json | None = None
    image: Any = None


class _Step(Struct, rename="camel", gc=False):
    content_block_index: int = 0
    delta: _Block | None = None
    start: _Block | None = None


class _Message(Struct):
    content: list[_Block]


class _Output(Struct):
    message: _Message


class _Reply(Struct, rename="camel"):
    """`messageStop` and `metadata` each hold a part of this."""

    output: _Output | None = None
    stop_reason: str = ""
    usage: wire.Json | None = None
    additional_model_response_fields: Any = None


_STEP = msgspec.json.Decoder(_Step)
_REPLY = msgspec.json.Decoder(_Reply)


class ConverseReader(Reader):
    _stop_sequence: str | None = None

    def __init__(self, request: Request, target: Target, call: UpstreamRequest) -> None:
        super().__init__(request, target, call)
        self._open: dict[int, Call | None] = {}
        """The blocks that are tool calls. None is one that is not for the client."""
        self._cited: list[wire.Json] = []
        """The open text block's citations. They cover the whole block, so they are passed on at its end."""
        self._block_length = 0

    def framer(self, content_type: str, start: bytes, max_event: int) -> Framer | None:
        return None if start[0] in b"{[" else EventStream(max_event)

    def read(self, name: bytes, data: bytes) -> Frame | None:
        if name == b"contentBlockDelta":
            step = blanks.decode(data, _STEP)
            if step.delta and (text := step.delta.text):
                self._block_length += len(text)
                return Frame(LIVE, text=text)
            return self._delta(step.content_block_index, step.delta or _Block())
        if name == b"contentBlockStart":
            step = blanks.decode(data, _STEP)
            return self._start(step.content_block_index, step.start or _Block())
        if name == b"contentBlockStop":
            return self._stop(blanks.decode(data, _STEP).content_block_index)
        if name in (b"messageStop", b"metadata"):
            self._end(blanks.decode(data, _REPLY), stops=name == b"messageStop")
            # The usage comes after the stop reason.
            self.done = self.finish is not None and self.usage is not None
            return Frame(BUSY)
        if name == DAMAGED:
            raise ValueError("the event stream is damaged")
        if name == b"error" or name.endswith(b"Exception"):
            raise reported(data if name == b"error" else error_body(name, data))
        return Frame(IDLE)

    def whole(self, body: bytes) -> list[Frame]:
        if body.startswith(b"[") or (reply := blanks.decode(body, _REPLY)).output is None:
            raise reported(body)
        frames = []
        for index, block in enumerate(reply.output.message.content):
            frames.append(self._start(index, block))
            if use := block.tool_use:
                use.input = wire.dumps({} if use.input is None else use.input).decode()
            if cited := block.citations_content:
                block.text = "".join(string(each.get("text")) for each in dicts(cited.get("content")))
                self._cited = dicts(cited.get("citations"))
            frames += [self._delta(index, block), self._stop(index)]
        self._end(reply, stops=True)
        self.done = True
        return frames

    def ending(self) -> Ending:
        ending = super().ending()
        return structs.replace(ending, stop_sequence=self._stop_sequence) if ending.finish == "stop" else ending

    def unsent_citations(self) -> list[Citation]:
        cited, self._cited = self._cited, []
        pages = [(string(dig(each, "location", "web", "url")), string(each.get("title"))) for each in cited]
        return [Citation(url, title or url, -self._block_length, 0) for url, title in pages if url]

    def _start(self, index: int, block: _Block) -> Frame:
        if block.image:
            raise Fault.of(Kind.UNUSABLE, "the answer holds an image, which is not carried between APIs")
        if isinstance(result := block.tool_result, dict) and (ran := self.hosted.get(string(result.get("toolUseId")))):
            ran.record.append(result)
            ran.finished = True
        if not (use := block.tool_use):
            return Frame(BUSY)
        self._open[index] = None
        if use.type == "server_tool_use":
            self.hosted_call(use.tool_use_id, use.name, {"name": use.name, "input": use.input}, finished=False)
        elif self.wants_call:
            call = self._open[index] = self.new_call(use.tool_use_id, use.name)
            return Frame(HELD, parts=[Fragment(call, "", first=True)])
        return Frame(BUSY)

    def _delta(self, index: int, delta: _Block) -> Frame:
        if delta.text:
            self._block_length += len(delta.text)
            return Frame(LIVE, text=delta.text)
        if reasoning := delta.reasoning_content:
            signed = reasoning.reasoning_text or reasoning
            seals: list[FramePart] = [Seal("signature", signed.signature)] if signed.signature else []
            seals += [Seal("redacted", reasoning.redacted_content)] if reasoning.redacted_content else []
            return Frame(LIVE if signed.text else BUSY, reasoning=signed.text, parts=seals or None)
        if delta.tool_use:
            if index not in self._open:
                raise ValueError("arguments for a call that never began")
            if (call := self._open[index]) and (arguments := string(delta.tool_use.input)):
                call.fragments.append(arguments)
                return Frame(HELD, parts=[Fragment(call, arguments)])
        elif delta.citation:
            self._cited.append(delta.citation)
        return Frame(BUSY)

    def _stop(self, index: int) -> Frame:
        if (call := self._open.pop(index, None)) and not call.fragments:
            # Nothing is streamed for a call with no arguments, and clients parse what they get.
            call.fragments.append("{}")
            return Frame(HELD, parts=[Fragment(call, "{}")])
        citations: list[FramePart] = [*self.unsent_citations()]
        self._block_length = 0
        return Frame(IDLE, parts=citations or None)

    def _end(self, reply: _Reply, *, stops: bool) -> None:
        if usage := reply.usage:
            cached, written = count(usage, "cacheReadInputTokens"), count(usage, "cacheWriteInputTokens")
            self.usage = Usage(
                count(usage, "inputTokens") + cached + written, count(usage, "outputTokens"), cached, written
            )
        if stops:
            self.end_with(read_finish(reply.stop_reason))
            more = reply.additional_model_response_fields
            self._stop_sequence = string(dig(more, "stop_sequence") or dig(more, "delta", "stop_sequence")) or None
