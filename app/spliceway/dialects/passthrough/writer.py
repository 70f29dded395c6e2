from spliceway.dialects import sse
from spliceway.dialects.frames import Ending, Frame
from spliceway.dialects.writer import Source, Writer
from spliceway.routing.failure import ApiError


class PassthroughWriter(Writer):
    @property
    def _events(self) -> bool:
        return not self.content_type or self.content_type.startswith("text/event-stream")

    def attach(self, source: Source, *, continues: bool) -> None:
        super().attach(source, continues=continues)
        self.content_type = source.content_type

    def streams(self, body: bytes | None) -> bool:
        return body is None

    def write(self, frame: Frame) -> bytes:
        return sse.event(frame.data, frame.event) if self._events else frame.data

    def end(self, frames: list[Frame], ending: Ending) -> bytes:
        return self.write_all(frames)

    def whole(self, frames: list[Frame], ending: Ending, body: bytes | None) -> bytes:
        return body or b""

    def keepalive(self, source: Source | None) -> bytes:
        # Until output begins, the reply may yet turn out to be audio or a whole body, whatever was asked for.
        return super().keepalive(source) if self.content_type and self._events else b""

    def fail(self, error: ApiError) -> bytes:
        return super().fail(error) if self._events else b""
