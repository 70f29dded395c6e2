"""One attempt to go on from what the client has: which of its frames are new, and what the whole then cost."""

from spliceway.dialects.frames import (
    BUSY,
    HELD,
    IDLE,
    LIVE,
    Citation,
    Fragment,
    Frame,
    FramePart,
    Opaque,
    Refusal,
    Seal,
    Usage,
    tokens,
)
from spliceway.splice import document
from spliceway.splice.resume import Resume
from spliceway.splice.seam import Seam, SeamError
from spliceway.splice.transcript import Transcript

_TURN_TOKENS = 4
"""What a chat template spends on each added turn."""


class Splice:
    """Its methods raise SeamError when the new text does not join the old."""

    def __init__(
        self, transcript: Transcript, asked: Resume | None, schema: object | None, *, call_owed: bool = False
    ) -> None:
        self.asked = asked
        self.call_owed = call_owed and asked is not None
        """The answer is not whole without a tool call."""
        self.structured = schema is not None and asked is not None
        self.added = False
        """The new text has gone past the cut."""
        self._waiting: list[FramePart] = []
        """Hosted calls and citations that came before the join."""
        self._sent, self.sent_tokens = transcript.text, transcript.tokens
        self._schema = schema if asked else None
        self._seam = Seam(self._sent, asked, structured=self._schema is not None) if self._sent else None
        self._new_paragraph = "\n\n" if transcript.reasoning_chars else ""
        self._rest: list[str] = []
        self._dropped_text: list[str] = []
        self._dropped_reasoning: list[str] = []
        self._head = ""

    def admit(self, frame: Frame) -> Frame:
        """The part of `frame` that the client may have."""
        if not self._sent:
            if frame.reasoning and self._new_paragraph:
                reasoning, self._new_paragraph = self._new_paragraph + frame.reasoning, ""
                return Frame(frame.flow, text=frame.text, reasoning=reasoning, parts=frame.parts)
            return frame
        text = frame.text
        parts: list[FramePart] = [part for part in frame.parts or () if not isinstance(part, Seal)]
        if frame.reasoning:
            self._dropped_reasoning.append(frame.reasoning)
        if self._seam and text:
            self._dropped_text.append(text)
            text = self._joined(self._seam.feed(text), self._seam.joined)
        if self._seam and parts:
            if any(isinstance(part, Refusal) for part in parts):
                raise SeamError("the model refused to continue")
            if frame.flow is HELD or any(isinstance(part, Fragment | Opaque) for part in parts):
                text += self._joined(self._seam.end(tool_call=True), True)
            else:
                # Here they would split the text in the middle of a word.
                self._waiting += parts
                parts = []
        if self._waiting and not self._seam and text:
            parts += [part for part in self._waiting if isinstance(part, Citation)]
            self._waiting = [part for part in self._waiting if not isinstance(part, Citation)]
        if self._schema is not None:
            self._rest.append(text)
            text = ""
        flow = BUSY if frame.flow is LIVE and not text and not parts else frame.flow
        # A citation's place in the upstream's own event counts from the start of the continuation.
        moved = any(isinstance(part, Citation) for part in parts)
        if text == frame.text and not frame.reasoning and len(parts) == len(frame.parts or ()) and not moved:
            return frame if flow is frame.flow else Frame(flow, frame.data, frame.event)
        return Frame(flow, text=text, parts=parts)

    def end(self, *, tool_call: bool, at_limit: bool) -> tuple[Frame, Frame]:
        """What was still held when the new stream ended: the text, and the parts."""
        text = self._joined(self._seam.end(tool_call=tool_call, at_limit=at_limit), True) if self._seam else ""
        if self._schema is not None:
            text = document.complete(self._sent, "".join(self._rest) + text, self._schema)
        return Frame(IDLE, text=text), Frame(IDLE, parts=self._waiting)

    def usage(self, last: Usage, first: Usage | None, own_tokens: int) -> Usage:
        """The one conversation that the client holds: its prompt once, and the answer that it was sent.

        Agents compact their history from this figure, so a sum over attempts would make them throw history away.
        `own_tokens` is an estimate of the client's own prompt.
        """
        prompt = last.input
        if first and first.input:
            prompt = first.input
        elif asked := self.asked:
            added = sum(tokens(turn) + _TURN_TOKENS for turn in (asked.partial, asked.instruction) if turn)
            # Our estimate is too rough to subtract from a prompt that is mostly what we added, so the two share it.
            prompt = prompt - added if 2 * added < prompt else -(-prompt * own_tokens // (own_tokens + added))
        repeated = tokens("".join(self._dropped_text)) - tokens(self._head)
        unsent_reasoning = (last.reasoning or tokens("".join(self._dropped_reasoning))) if self._sent else 0
        output = self.sent_tokens + max(0, last.output - max(0, repeated) - unsent_reasoning)
        reasoning = self.sent_tokens - tokens(self._sent) + (0 if self._sent else last.reasoning)
        return Usage(prompt, output, min(last.cached, prompt), 0, reasoning)

    def _joined(self, text: str, joined: bool) -> str:
        self._head += text
        self.added = self.added or bool(text.strip())
        if joined:
            self._seam = None
        return text
