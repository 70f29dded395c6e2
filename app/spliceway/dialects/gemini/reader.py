"""Read generateContent's replies. Each event of a stream is a whole reply that holds only the new parts."""

from typing import Any

import msgspec
from msgspec import Struct

from spliceway import wire
from spliceway.config.target import Target
from spliceway.dialects import blanks
from spliceway.dialects.finish import read_finish
from spliceway.dialects.frames import (
    BUSY,
    HELD,
    IDLE,
    LIVE,
    MAX_TEXT,
    Citation,
    Fragment,
    Frame,
    FramePart,
    Seal,
    Usage,
    merged,
)
from spliceway.dialects.gemini.grounding import Grounding, Sources
from spliceway.dialects.reader import Reader, reported
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.routing.failure import Fault, Kind


class _Function(Struct, rename="camel"):
    name: str = ""
    id: str = ""
    args: wire.Json | None = None
    will_continue: bool = False


class _Part(Struct, rename="camel", gc=False):
    text: str = ""
    thought: bool = False
    thought_signature: str = ""
    function_call: _Function | None = None
    executable_code: wire.Json | None = None
    code_execution_result: wire.Json | None = None
    inline_data: Any = None


class _Content(Struct, gc=False):
    parts: list[_Part] | None = None


class _Candidate(Struct, rename="camel", gc=False):
    index: int = 0
    content: _Content | None = None
    finish_reason: str | None = None
    grounding_metadata: Grounding | None = None


class _Counts(Struct, rename="camel", gc=False):
    prompt_token_count: int = 0
    tool_use_prompt_token_count: int = 0
    cached_content_token_count: int = 0
    candidates_token_count: int = 0
    thoughts_token_count: int = 0


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Reply(Struct, rename="camel", gc=False):
    candidates: list[_Candidate] | None = None
    usage_metadata: _Counts | None = None
    prompt_feedback: _Feedback | None = None
    model_version: str = ""
    error: Any = None


_REPLY = msgspec.json.Decoder(_Reply)
_REPLIES = msgspec.json.Decoder(list[_Reply])


class GeminiReader(Reader):
    """A stream has no last event, so only a finish reason tells its end from a cut."""

    def __init__(self, request: Request, target: Target, call: UpstreamRequest) -> None:
        super().__init__(request, target, call)
        self._said = bytearray()
        """The text, in which citations give their places."""
        self._sources: Sources | None = None
        self._signature = ""
        """One that came on a text. No client has a place for it there, so it waits for a call or for the end."""
        self._reasoned = False

    def read(self, name: bytes, data: bytes) -> Frame | None:
        if name == b"error" or data[0] == ord("["):
            if data == b"[DONE]":
                return None
            raise reported(data)
        frames = self._frames(blanks.decode(data, _REPLY), data)
        return frames[0] if len(frames) == 1 else merged(frames)

    def whole(self, body: bytes) -> list[Frame]:
        """A list is a stream from a server that was not asked for events, or an error."""
        replies = blanks.decode(body, _REPLIES) if body.startswith(b"[") else [blanks.decode(body, _REPLY)]
        if not any(reply.candidates or reply.prompt_feedback or reply.usage_metadata for reply in replies):
            raise reported(body)
        frames = [frame for reply in replies for frame in self._frames(reply, body)]
        self.done = True
        return frames

    def unsent_citations(self) -> list[Citation]:
        sources, self._sources = self._sources, None
        return sources.citations(bytes(self._said)) if sources else []

    def _frames(self, reply: _Reply, data: bytes) -> list[Frame]:
        if reply.error:
            raise reported(data)
        self.model = reply.model_version or self.model
        if (counts := reply.usage_metadata) and counts.prompt_token_count:
            prompt, thoughts = (
                counts.prompt_token_count + counts.tool_use_prompt_token_count,
                counts.thoughts_token_count,
            )
            self.usage = Usage(
                prompt, counts.candidates_token_count + thoughts, counts.cached_content_token_count, 0, thoughts
            )
        if not reply.candidates:
            if reply.prompt_feedback and reply.prompt_feedback.block_reason:
                self.end_with("content_filter")
            return [Frame(BUSY if self.finish else IDLE)]
        candidate = reply.candidates[0]
        if candidate.index:
            return []
        frames = [*map(self._frame, candidate.content.parts or ())] if candidate.content else []
        if candidate.grounding_metadata:
            self._sources = self._sources or Sources()
            self._sources.add(candidate.grounding_metadata)
        if candidate.finish_reason:
            return self._finish(candidate.finish_reason, frames)
        if self.finish:
            if any(frame.flow >= LIVE for frame in frames):
                # More output shows that an earlier finish reason was not the end.
                self.finish = None
            elif self._sources:
                frames.append(Frame(BUSY, parts=[*self.unsent_citations()]))
        return frames

    def _finish(self, reason: str, frames: list[Frame]) -> list[Frame]:
        if reason == "CONTINUATION":
            raise Fault.of(Kind.CUT, "the model paused, and expects to be asked for the rest")
        self.end_with(read_finish(reason))
        for frame in frames:
            # What comes with the finish reason waits until the answer has been judged.
            frame.flow = BUSY if frame.flow is LIVE else frame.flow
        last: list[FramePart] = [*self.unsent_citations()]
        if self._signature and self._reasoned and self.request.dialect.takes_late_seals:
            last.append(Seal("thought", self._signature))
            self._signature = ""
        return [*frames, Frame(BUSY, parts=last or None)]

    def _frame(self, part: _Part) -> Frame:
        if part.function_call:
            return self._call(part.function_call, part.thought_signature)
        if part.thought_signature:
            self._signature = part.thought_signature
        if text := part.text:
            if part.thought:
                self._reasoned = True
                return Frame(LIVE, reasoning=text)
            if len(self._said) < MAX_TEXT:
                self._said += text.encode("utf-8", "replace")
            return Frame(LIVE, text=text)
        if part.executable_code:
            self.hosted_call(len(self.hosted), "code_execution", part.executable_code, finished=False)
        elif part.code_execution_result and (running := self.hosted.get(len(self.hosted) - 1)):
            running.record.append(part.code_execution_result)
            running.finished = True
        elif part.inline_data and not part.thought:
            raise Fault.of(Kind.UNUSABLE, "the answer holds an image or audio, which is not carried between APIs")
        return Frame(BUSY)

    def _call(self, function: _Function, signature: str) -> Frame:
        if function.will_continue:
            raise Fault.of(Kind.UNUSABLE, "a tool call came in pieces, which was not asked for")
        if not self.wants_call:
            return Frame(BUSY)
        repeated = bool(self.calls) and function.id == self.calls[-1].id
        call = self.new_call(None if repeated else function.id, function.name)
        call.fragments.append(wire.dumps(function.args or {}).decode())
        parts: list[FramePart] = [Fragment(call, call.arguments, first=True)]
        signature, self._signature = signature or self._signature, ""
        if signature:
            # Chat clients keep it on the call, as Google's chat endpoint has taught them. Others keep it as reasoning.
            call.extra["extra_content"] = {"google": {"thought_signature": signature}}
            parts.insert(0, Seal("thought", signature))
        return Frame(HELD, parts=parts)
