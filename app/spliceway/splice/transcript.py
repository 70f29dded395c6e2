"""What the client has received. It alone says whether, and from where, an answer can be continued."""

from collections.abc import Iterable

from spliceway.dialects.frames import BYTES_PER_TOKEN, MAX_TEXT, Fragment, Frame, HostedCall, Opaque, tokens

_MAX_PIECES = 256


class Transcript:
    def __init__(self) -> None:
        self.dead_end = ""
        """Why no model can continue it, if so."""
        self.has_output = False
        """Whether the client has had any frame at all."""
        self.reasoning_chars = 0
        self._pieces: list[str] = []
        self._runs: list[str] = []
        self._size = 0

    hosted: tuple[HostedCall, ...] = ()
    """What providers have run for this answer, in attempts that then failed."""
    lost_call: str | None = None
    """The name of a tool whose call began after the text and was cut. Empty if the name had not come."""
    _truncated_at = -1
    _claims: tuple[tuple[int, str], ...] = ()

    @property
    def claims(self) -> list[str]:
        """How each continuation was asked that has added nothing to the present text: `prefill` or `instruction`."""
        return [method for size, method in self._claims if size == self._size]

    def claim_complete(self, method: str) -> None:
        self._claims += ((self._size, method),)

    @property
    def truncated(self) -> bool:
        """A token limit stopped the model that wrote the end of the present text, so more was to come."""
        return self._truncated_at == self._size

    def mark_truncated(self) -> None:
        self._truncated_at = self._size

    def lose_call(self, name: str) -> None:
        # With no text, the next model starts afresh, and need not want the same call.
        if self.text.strip():
            self.lost_call = name or self.lost_call or ""

    def add_hosted(self, calls: Iterable[HostedCall]) -> None:
        self.hosted += tuple(calls)
        if any(call.side_effects and not call.finished for call in self.hosted):
            self.end_here("a hosted tool with side effects was running, and must not run twice")

    def end_here(self, why: str) -> None:
        self.dead_end = why

    @property
    def begun(self) -> bool:
        return bool(self._size or self.reasoning_chars or self.hosted)

    @property
    def text(self) -> str:
        return "".join([*self._runs, *self._pieces])

    @property
    def tokens(self) -> int:
        return tokens(self.text) + self.reasoning_chars // BYTES_PER_TOKEN

    def tokens_with(self, frames: list[Frame]) -> int:
        """The estimate once `frames` have been sent too."""
        return self.tokens + tokens("".join([frame.text + frame.reasoning for frame in frames]))

    def add(self, frame: Frame) -> None:
        self.has_output = True
        if frame.text:
            self._pieces.append(frame.text)
            self._size += len(frame.text)
            if len(self._pieces) > _MAX_PIECES or self._size + self.reasoning_chars > MAX_TEXT:
                self._pack()
        if frame.reasoning:
            self.reasoning_chars += len(frame.reasoning)
            if self._size + self.reasoning_chars > MAX_TEXT:
                self._pack()
        if frame.parts:
            for part in frame.parts:
                if isinstance(part, Fragment):
                    self.dead_end = "a tool call was being streamed live"
                elif isinstance(part, Opaque):
                    self.dead_end = "the output is not one plain text"

    def _pack(self) -> None:
        """A string for each token would take ten times the memory of the text."""
        self._runs.append("".join(self._pieces))
        self._pieces.clear()
        if self._size + self.reasoning_chars > MAX_TEXT:
            self.dead_end = "the answer is too long to continue"
            self._runs.clear()
