"""Holds an attempt's frames until they are safe to send, so that a failure can still be undone."""

from msgspec import structs

from spliceway.dialects.frames import HELD, LIVE, Citation, Fragment, Frame, FramePart, Native, Opaque, Seal
from spliceway.dialects.stops import StopFilter
from spliceway.dialects.think import ThinkSplitter
from spliceway.relay.planner import Plan
from spliceway.routing.failure import Fault, Kind

_FRAME_OVERHEAD = 200


class OutputBuffer:
    def __init__(self, limit: int, plan: Plan, *, hold_all: bool, live_calls: bool) -> None:
        splice, emulated = plan.splice, plan.call.emulated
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
        self._limit, self._holding, self._splitter = limit, hold_all, ThinkSplitter() if plan.splits_think else None
        self.stops = StopFilter(emulated.stop) if emulated and emulated.stop else None
        self._rewritten = bool(emulated and (emulated.stop or emulated.rebuilt))
        # What comes before a call that is owed, or of a document that is unchecked, may yet turn out to be wrong.
        if (splice and splice.call_owed) or (emulated and emulated.holds_output):
            self._holding = True
        self._held_bytes = 0

    @property
    def rewritten(self) -> bool:
        return self._rewritten or bool(self._splitter and self._splitter.found)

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
            text = self.stops.admit(text) if self.stops else text
            self.held = [text] * bool(text.text) + self.held + [parts] * bool(parts.parts)
        if self.stops:
            self.held.append(self.stops.end())

    def replace_text(self, text: str) -> None:
        """For an answer that is held whole."""
        others = [structs.replace(frame, text="") for frame in self.held if frame.reasoning or frame.parts]
        self.held, self._rewritten = [*others, Frame(LIVE, text=text)], True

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
        if self.stops:
            frame = self.stops.admit(frame)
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
