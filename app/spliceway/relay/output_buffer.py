"""Holds an attempt's frames until they are safe to send, so that a failure can still be undone."""

from spliceway.dialects.frames import HELD, LIVE, Frame, Seal
from spliceway.routing.failure import Fault, Kind
from spliceway.splice.splice import Splice

_FRAME_OVERHEAD = 200


class OutputBuffer:
    __slots__ = ("_held_bytes", "_holding", "_limit", "held", "live_calls", "ready", "reasoned", "splice", "spoke")

    def __init__(self, limit: int, *, hold_all: bool, live_calls: bool, splice: Splice | None) -> None:
        self.ready: list[Frame] = []
        """To be sent now."""
        self.held: list[Frame] = []
        """To be sent with the next output or at the end, and dropped if the attempt fails."""
        self.splice, self.live_calls = splice, live_calls
        self.spoke = False
        """Whether there was any output besides reasoning."""
        self.reasoned = False
        self._limit, self._holding = limit, hold_all
        self._held_bytes = 0

    def hold_all(self) -> None:
        self._holding = True

    def take_ready(self) -> list[Frame]:
        frames, self.ready = self.ready, []
        return frames

    def end(self, *, tool_call: bool) -> None:
        """Add the text that the splice was still holding."""
        if self.splice and (rest := self.splice.end(tool_call=tool_call)).text:
            self.held.insert(0, rest)

    def add(self, frame: Frame) -> None:
        if not self.spoke:
            self.spoke = bool(frame.text) or any(not isinstance(part, Seal) for part in frame.parts or ())
            self.reasoned = self.reasoned or bool(frame.reasoning)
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
