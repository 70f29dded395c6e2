"""Holds an attempt's frames until they are safe to send, so that a failure can still be undone."""

from spliceway.dialects.frames import HELD, LIVE, Citation, Fragment, Frame, FramePart, Native, Opaque, Seal
from spliceway.dialects.think import ThinkSplitter
from spliceway.routing.failure import Fault, Kind
from spliceway.splice.splice import Splice

_FRAME_OVERHEAD = 200


class OutputBuffer:
    def __init__(
        self, limit: int, *, hold_all: bool, live_calls: bool, splice: Splice | None, splitter: ThinkSplitter | None
    ) -> None:
        self.ready: list[Frame] = []
        """To be sent now."""
        self.held: list[Frame] = []
        """To be sent with the next output or at the end, and dropped if the attempt fails."""
        self.splice, self.live_calls = splice, live_calls
        self.spoke = False
        """Whether there was any output besides reasoning."""
        self.reasoned = False
        self.call_begun = False
        """There was some of a call for the client to run."""
        self._limit, self._holding, self._splitter = limit, hold_all, splitter
        self._held_bytes = 0

    @property
    def rewritten(self) -> bool:
        return bool(self._splitter and self._splitter.found)

    def hold_all(self) -> None:
        self._holding = True

    def take_ready(self) -> list[Frame]:
        frames, self.ready = self.ready, []
        return frames

    def end(self) -> None:
        """Add what was still undecided."""
        for frame in self._splitter.end() if self._splitter else ():
            self._add(frame)
        if self.splice:
            text, parts = self.splice.end(tool_call=self.call_begun)
            self.held = [text] * bool(text.text) + self.held + [parts] * bool(parts.parts)

    def held_citations(self) -> list[Citation] | None:
        """Those for text that has been sent. None if some text has not been."""
        if any(frame.text for frame in self.held):
            return None
        return [part for frame in self.held for part in frame.parts or () if isinstance(part, Citation)]

    def add(self, frame: Frame) -> None:
        if splitter := self._splitter:
            for each in splitter.feed(frame):
                self._add(each)
            if splitter.found is False:
                self._splitter = None
        else:
            self._add(frame)

    def _add(self, frame: Frame) -> None:
        if not self.spoke:
            self.spoke = bool(frame.text) or any(not isinstance(part, Seal | Citation) for part in frame.parts or ())
            self.reasoned = self.reasoned or bool(frame.reasoning)
        if frame.flow is HELD and not self.call_begun:
            self.call_begun = any(map(_is_call, frame.parts or ())) or not frame.parts
        arrived = frame
        if self.splice:
            frame = self.splice.admit(frame)
        flow = frame.flow
        if flow is HELD:
            if self.live_calls:
                flow = LIVE
            else:
                self._holding = True
        if flow is LIVE and not self._holding:
            if self.held:
                self.ready += self.held
                self.held = []
                self._held_bytes = 0
            self.ready.append(frame)
            return
        self.held.append(frame)
        self._held_bytes += len(arrived.data) + _FRAME_OVERHEAD
        if self._held_bytes > self._limit:
            raise Fault.of(Kind.UNUSABLE, f"held output passed the limit of {self._limit} bytes")


def _is_call(part: FramePart) -> bool:
    return isinstance(part, Fragment) or (isinstance(part, Native | Opaque) and part.is_call)
