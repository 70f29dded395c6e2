from spliceway.core import sse
from spliceway.core.failure import ApiError
from spliceway.core.frames import Ending, Frame
from spliceway.dialects.plain.reader import PlainReader
from spliceway.dialects.reader import Framing
from spliceway.dialects.writer import Source, Writer


class PlainWriter(Writer):
    api = "plain"

    _events = True

    def attach(self, source: Source) -> None:
        super().attach(source)
        if isinstance(reader := source.reader, PlainReader):
            self.content_type, self._events = reader.content_type, reader.mode is Framing.EVENTS

    def streams(self, body: bytes | None) -> bool:
        return body is None

    def write(self, frame: Frame) -> bytes:
        return sse.event(frame.data, frame.event) if self._events else frame.data

    def end(self, frames: list[Frame], ending: Ending) -> bytes:
        return self.send(frames)

    def whole(self, frames: list[Frame], ending: Ending, body: bytes | None) -> bytes:
        return body or b""

    def keepalive(self, source: Source | None) -> bytes:
        # Until output begins, the reply may yet turn out to be audio or a whole body, whatever was asked for.
        return super().keepalive(source) if self.began and self._events else b""

    def fail(self, error: ApiError) -> bytes:
        return super().fail(error) if self._events else b""
