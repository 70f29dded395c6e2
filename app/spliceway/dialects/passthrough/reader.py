from msgspec import structs

from spliceway import wire
from spliceway.dialects import sse
from spliceway.dialects.frames import LIVE, Ending, Frame, Opaque, Usage
from spliceway.dialects.reader import Framer, Reader, count, reported
from spliceway.dialects.values import dig
from spliceway.dialects.writer import Source


class _Unframed:
    """Bytes that are passed on as they come, such as audio."""

    def feed(self, data: bytes) -> list[sse.Event]:
        return [(b"", data)]

    def close(self) -> list[sse.Event]:
        return []


class PassthroughReader(Reader):
    """Looks only for errors, usage and the end."""

    _content_type = "application/json"
    _unframed = False

    def framer(self, content_type: str, start: bytes, max_event: int) -> Framer | None:
        self._content_type = content_type or self._content_type
        if content_type.startswith("text/event-stream"):
            return sse.Parser(max_event)
        self._unframed = self.request.stream and not content_type.startswith(("application/json", "text/"))
        return _Unframed() if self._unframed else None

    def unpadded(self, body: bytes) -> bytes:
        return body

    def source(self, *, live_calls: bool, rewritten: bool) -> Source:
        return structs.replace(
            super().source(live_calls=live_calls, rewritten=rewritten), content_type=self._content_type
        )

    def read(self, name: bytes, data: bytes) -> Frame | None:
        if self._unframed:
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
        if "json" in self._content_type:
            if body.lstrip().startswith(b"["):
                raise reported(body)
            fields = wire.fields(body)
            if "error" in fields and wire.loads(fields["error"]):
                raise reported(body)
            self._count(wire.loads(fields["usage"]) if "usage" in fields else None)
        elif "html" in self._content_type:
            raise reported(body)
        self.done = True
        return [Frame(LIVE, parts=[Opaque()])]

    def ending(self) -> Ending:
        # Audio has no end marker of its own, but HTTP's framing shows a cut.
        if self.done or self._unframed or self.finish:
            self.end_with("stop")
        return super().ending()

    def _count(self, usage: object) -> None:
        if usage:
            prompt = count(usage, "prompt_tokens") or count(usage, "input_tokens")
            self.usage = Usage(prompt, count(usage, "completion_tokens") or count(usage, "output_tokens"))


_LAST_EVENTS = ("transcript.text.done", "speech.audio.done", "image_generation.completed", "image_edit.completed")
