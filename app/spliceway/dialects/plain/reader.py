from spliceway.core import wire
from spliceway.core.frames import LIVE, Ending, Frame, Opaque, Usage
from spliceway.dialects.needs import dig
from spliceway.dialects.reader import Framing, Reader, count, reported


class PlainReader(Reader):
    """Looks only for errors, usage and the end."""

    api = "plain"

    content_type = "application/json"
    mode = Framing.WHOLE

    def framing(self, content_type: str, start: bytes) -> Framing:
        self.content_type = content_type or self.content_type
        if content_type.startswith("text/event-stream"):
            self.mode = Framing.EVENTS
        elif self.request.stream and not content_type.startswith(("application/json", "text/")):
            self.mode = Framing.BYTES
        return self.mode

    def read(self, name: bytes, data: bytes) -> Frame | None:
        if self.mode is Framing.BYTES:
            return Frame(LIVE, data, parts=[Opaque()])
        if data == b"[DONE]":
            self.done = True
        else:
            event = {} if name == b"error" else wire.loads(data)
            reason, type = dig(event, "choices", 0, "finish_reason"), str(dig(event, "type"))
            if name == b"error" or dig(event, "error") or reason in ("error", "abort") or type == "error":
                raise reported(data)
            self._count(dig(event, "usage"))
            self.finish = "stop" if reason or type in _LAST_EVENTS else None if dig(event, "choices") else self.finish
        return Frame(LIVE, data, name, parts=[Opaque()])

    def whole(self, body: bytes) -> list[Frame]:
        if "json" in self.content_type:
            if body.lstrip().startswith(b"["):
                raise reported(body)
            fields = wire.fields(body)
            if "error" in fields and wire.loads(fields["error"]):
                raise reported(body)
            self._count(wire.loads(fields["usage"]) if "usage" in fields else None)
        elif "html" in self.content_type:
            raise reported(body)
        self.done = True
        return [Frame(LIVE, parts=[Opaque()])]

    def ending(self) -> Ending:
        # Audio has no end marker of its own, but HTTP's framing shows a cut.
        self.done = self.done or self.mode is Framing.BYTES
        return super().ending()

    def _count(self, usage: object) -> None:
        if usage:
            prompt = count(usage, "prompt_tokens") or count(usage, "input_tokens")
            self.usage = Usage(prompt, count(usage, "completion_tokens") or count(usage, "output_tokens"))


_LAST_EVENTS = ("transcript.text.done", "speech.audio.done", "image_generation.completed", "image_edit.completed")
