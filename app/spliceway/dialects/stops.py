"""Stop sequences, applied by us for a target that does not take them."""

from msgspec import structs

from spliceway.dialects.frames import BUSY, IDLE, LIVE, Frame


class StopFilter:
    def __init__(self, sequences: list[str]) -> None:
        self.found: str | None = None
        """The sequence that ended the answer."""
        self._sequences = sequences
        self._reach = max(map(len, sequences)) - 1
        self._tail = ""
        """Text that may be the start of a sequence."""

    def admit(self, frame: Frame) -> Frame:
        """The part of `frame` that comes before any sequence."""
        if self.found is not None:
            return Frame(IDLE)
        if not frame.text and not (frame.parts and self._tail):
            return frame
        text, parts = self._tail + frame.text, frame.parts
        # A model stops at the first sequence that it completes.
        hits = [(at + len(each), at, each) for each in self._sequences if (at := text.find(each)) >= 0]
        if hits:
            _, end, self.found = min(hits)
            parts = None
        else:
            starts = range(max(0, len(text) - self._reach), len(text)) if not parts else ()
            end = next((at for at in starts if any(each.startswith(text[at:]) for each in self._sequences)), len(text))
        text, self._tail = text[:end], "" if hits else text[end:]
        flow = frame.flow if parts else LIVE if text or frame.reasoning else BUSY
        return structs.replace(frame, flow=flow, text=text, parts=parts)

    def end(self) -> Frame:
        return Frame(BUSY, text=self._tail)
