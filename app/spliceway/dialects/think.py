"""A leading `<think>` block is reasoning. Servers that do not parse a model's template send it as text."""

from msgspec import structs

from spliceway.dialects.frames import BUSY, LIVE, Frame

OPEN, CLOSE = "<think>", "</think>"
_MAX_WAITING = 64


def is_inside(text: str) -> bool:
    return text.lstrip().startswith(OPEN) and CLOSE not in text


class ThinkSplitter:
    """Holds an answer's first frames until it can tell whether they open a block."""

    def __init__(self) -> None:
        self.found: bool | None = None
        """None until it can tell. If False, no later frame needs to pass through it."""
        self._waiting: list[Frame] = []
        self._text = ""
        """Not yet placed: what may be the start of a tag."""
        self._inside = False
        self._line_breaks = 2
        """How many may still be dropped after the block. They belong to the template, not to the answer."""

    def feed(self, frame: Frame) -> list[Frame]:
        if self.found:
            return [self._split(frame, frame.text)]
        self._waiting.append(frame)
        self._text += frame.text
        start = self._text.lstrip()
        if start.startswith(OPEN):
            self.found = self._inside = True
            self._text = ""
            return [self._split(frame, start.removeprefix(OPEN))]
        if frame.reasoning or frame.parts or not OPEN.startswith(start) or len(self._waiting) > _MAX_WAITING:
            return self.end()
        return []

    def end(self) -> list[Frame]:
        if self.found:
            return [Frame(BUSY, reasoning=self._text)] if self._text else []
        self.found = False
        return self._waiting

    def _split(self, frame: Frame, text: str) -> Frame:
        reasoning = ""
        if self._inside:
            reasoning, closed, text = (self._text + text).partition(CLOSE)
            tag = reasoning.rfind("<", -len(CLOSE))
            unsure = not closed and tag >= 0 and CLOSE.startswith(reasoning[tag:])
            reasoning, self._text = (reasoning[:tag], reasoning[tag:]) if unsure else (reasoning, "")
            self._inside = not closed
        if self._line_breaks and text:
            dropped = min(self._line_breaks, len(text) - len(text.lstrip("\n")))
            text = text[dropped:]
            self._line_breaks = 0 if text else self._line_breaks - dropped
        flow = BUSY if frame.flow is LIVE and not (text or reasoning.strip() or frame.parts) else frame.flow
        return structs.replace(frame, flow=flow, data=b"", event=None, text=text, reasoning=frame.reasoning + reasoning)
