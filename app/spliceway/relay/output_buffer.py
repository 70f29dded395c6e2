"""Holds an attempt's frames until they are safe to send, so that a failure can still be undone."""

from msgspec import structs

from spliceway.dialects.frames import (
    BUSY,
    HELD,
    LIVE,
    TEXT_ENDS,
    Citation,
    Fragment,
    Frame,
    FramePart,
    Native,
    Opaque,
    Seal,
)
from spliceway.dialects.reader import Reader
from spliceway.dialects.stops import StopFilter
from spliceway.dialects.think import ThinkSplitter
from spliceway.relay.held_output import FREE_BYTES, packed
from spliceway.relay.planner import Plan
from spliceway.relay.services import Services
from spliceway.routing.failure import Fault, Kind
from spliceway.splice.leaked_calls import MarkupWatch

_FRAME_OVERHEAD = 200
_LOOSE_FRAMES = 256
"""So many held frames are kept as they came. Longer runs of deltas are joined."""


class OutputBuffer:
    def __init__(self, services: Services, plan: Plan, reader: Reader, *, hold_all: bool, live_calls: bool) -> None:
        splice, emulated = plan.splice, plan.call.emulated
        self.ready: list[Frame] = []
        """To be sent now."""
        self.held: list[Frame] = []
        """To be sent with the next output or at the end, and dropped if the attempt fails."""
        self.splice, self.demands, self.live_calls = splice, plan.demands, live_calls
        self.markup = MarkupWatch() if plan.stands_in_for and plan.call.offers_tools else None
        self.spoke = False
        """Whether there was any output besides reasoning."""
        self.reasoning_chars = 0
        """Before that output."""
        self.call_begun = False
        """There was some of a call for the client to run."""
        self._services, self._reader = services, reader
        self._holding, self._splitter = hold_all, ThinkSplitter() if plan.splits_think else None
        self.stops = StopFilter(emulated.stop) if emulated and emulated.stop else None
        self._rewritten = bool(emulated and (emulated.stop or emulated.rebuilt))
        # What comes before a call that is owed, or of a document that is unchecked, may yet turn out to be wrong.
        if (splice and splice.call_owed) or (emulated and emulated.holds_output):
            self._holding = True
        self._held_bytes = self._packed = self._loose_bytes = 0
        """`_packed` counts the first frames of `held`, and `_loose_bytes` is the size of the others."""
        self._counted = self._sent_text = False

    @property
    def rewritten(self) -> bool:
        return self._rewritten or bool(self._splitter and self._splitter.found)

    @property
    def added_output(self) -> bool:
        """Whether there was any besides reasoning, and besides what the client already had."""
        return self.splice.added if self.splice and self.splice.asked else self.spoke

    @property
    def held_text(self) -> str:
        return "".join(frame.text for frame in self.held)

    @property
    def stop_found(self) -> str | None:
        """The stop sequence at which we have ended the answer, if any."""
        return self.stops.found if self.stops else None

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
            text, parts = self.splice.end(tool_call=self.call_begun, at_limit=self._reader.finish == "length")
            text = self.stops.admit(text) if self.stops else text
            self.held = [text] * bool(text.text) + self.held + [parts] * bool(parts.parts)
        if self.stops:
            self.held.append(self.stops.end())

    def replace_text(self, text: str) -> None:
        """For an answer that is held whole."""
        others = [structs.replace(frame, text="") for frame in self.held if frame.reasoning or frame.parts]
        self.replace_all([*others, Frame(LIVE, text=text)])

    def replace_all(self, frames: list[Frame]) -> None:
        self.held, self._rewritten = frames, True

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
            self.reasoning_chars += len(frame.reasoning)
            if self.demands and frame.text and self.demands.doubts(frame.text):
                self._holding = True
        if frame.flow is HELD and not self.call_begun:
            self.call_begun = any(map(_is_call, frame.parts or ())) or not frame.parts
        arrived = frame
        if self.splice:
            frame = self.splice.admit(frame)
        if self.stops:
            frame = self.stops.admit(frame)
        flow = frame.flow
        if self.markup and frame.text:
            self.markup.feed(frame.text)
            self._holding = self._holding or self.markup.found
            flow = BUSY if self.markup.undecided and flow is LIVE else flow
        if flow is HELD:
            if self.live_calls:
                flow = LIVE
            else:
                if self._sent_text and not self._holding and self._reader.request.dialect.shows_closed_text:
                    self._release_text(frame)
                self._holding = True
        if flow is LIVE and not self._holding:
            if self.held:
                self.ready += self.held
                self.held = []
                self._held_bytes = self._packed = self._loose_bytes = 0
            self.ready.append(frame)
            if frame.text:
                self._sent_text = True
            return
        self.held.append(frame)
        self._loose_bytes += len(arrived.data) + _FRAME_OVERHEAD
        if len(self.held) - self._packed > _LOOSE_FRAMES:
            self._pack()
        self.check_size()

    def _release_text(self, call: Frame) -> None:
        """A call can be held for a minute, and the sentence before it should not wait too."""
        if not call.text:
            self.ready += [*self.held, TEXT_ENDS]
            self.held = []
            self._held_bytes = self._packed = self._loose_bytes = 0

    def check_size(self, undecoded: int = 0) -> None:
        """Raises Fault if the attempt may not hold this buffer's frames and `undecoded` bytes more."""
        size = self._held_bytes + self._loose_bytes + undecoded
        if size > (limit := self._services.limits.max_held):
            raise Fault.of(Kind.UNUSABLE, f"held output passed the limit of {limit} bytes")
        if size > FREE_BYTES or self._counted:
            self._counted = True
            self._services.held.set(self, size)

    def close(self) -> None:
        if self._counted:
            self._counted = False
            self._services.held.set(self, 0)

    def _pack(self) -> None:
        # The newest frame may be the one that ends the answer, so it stays as it is.
        self.held[self._packed : -1] = frames = packed(self.held[self._packed : -1], self._reader)
        self._held_bytes += sum(max(len(frame.data), frame.volume) + _FRAME_OVERHEAD for frame in frames)
        # A structured continuation's text is kept by its splice, and not in these frames.
        self._held_bytes += self._loose_bytes if self.splice and self.splice.structured else 0
        self._packed, self._loose_bytes = len(self.held) - 1, 0


def _is_call(part: FramePart) -> bool:
    return isinstance(part, Fragment) or (isinstance(part, Native | Opaque) and part.is_call)
