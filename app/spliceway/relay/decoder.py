"""A reply's bytes, as frames in an output buffer."""

from spliceway.config.settings import Settings
from spliceway.dialects.reader import Framer, Reader
from spliceway.dialects.sse import BOM, Event
from spliceway.relay.bugs import bug
from spliceway.relay.output_buffer import OutputBuffer
from spliceway.routing.failure import Fault, Kind
from spliceway.splice.seam import SeamError


class ReplyDecoder:
    """It does not raise. A fault is kept in `fault`, so that the output before it can be sent first."""

    def __init__(self, reader: Reader, buffer: OutputBuffer, content_type: str, limits: Settings) -> None:
        self.reading = True
        """False once the reply has ended or failed."""
        self.fault: Fault | None = None
        self.answer_complete = False
        """A stream has said why its answer ended, so a later fault loses nothing."""
        self.body: bytes | None = None
        """The reply, if it was not a stream."""
        self._reader, self._buffer, self._content_type, self._limits = reader, buffer, content_type, limits
        self._framer: Framer | None = None
        self._pieces: list[bytes] = []
        self._size = self._unframed = 0

    def feed(self, data: bytes | None) -> int | None:
        """Take the next bytes, or None at the body's end. Returns the characters of progress, if there is any."""
        try:
            framer = self._framer or self._choose_framer(data)
            if data is None:
                self.reading = False
            if framer:
                events = framer.close() if data is None else framer.feed(data)
                if self._unframed or not events:
                    self._unframed = 0 if events else self._unframed + len(data or b"")
                    self._buffer.check_size(self._unframed)
                return self._add_events(events)
            if data is None:
                self._add_whole()
        except Fault as fault:
            self.fail(fault)
        except SeamError as error:
            self.fail(Fault.of(Kind.SEAM, str(error), refused=error.refused))
        except (ValueError, RecursionError):
            self.fail(Fault.of(Kind.CUT, "the reply is malformed"))
        except Exception as error:
            self.fail(bug(error, "read the reply"))
        return None

    @property
    def lost_a_document(self) -> bool:
        """A reply that is not a stream had begun, and was cut or malformed."""
        return bool(self._size and self.fault and self.fault.failure.kind in (Kind.CUT, Kind.TIMEOUT, Kind.PROXY))

    def fail(self, fault: Fault) -> None:
        self.reading, self.fault = False, self.fault or fault

    def _choose_framer(self, data: bytes | None) -> Framer | None:
        """None until the first real byte, and for a reply that is one document. This collects the latter's bytes."""
        if data is None:
            return None
        if not self._pieces:
            # Some servers send white space until their reply is ready.
            if not (start := data.lstrip().removeprefix(BOM)):
                return None
            self._framer = self._reader.framer(self._content_type, start, self._limits.max_event)
            if self._framer:
                return self._framer
        self._pieces.append(data)
        self._size += len(data)
        self._buffer.check_size(self._size)
        return None

    def _add_events(self, events: list[Event]) -> int | None:
        reader, progress = self._reader, None
        for name, data in events:
            frame = reader.read(name, data)
            if frame is not None:
                self._buffer.add(frame)
                if frame.flow:
                    progress = (progress or 0) + (frame.volume if frame.parts else len(frame.text or frame.reasoning))
                self.answer_complete = reader.finish is not None
            if reader.done or (self._buffer.stops and self._buffer.stops.found is not None):
                self.reading = False
                break
        return progress

    def _add_whole(self) -> None:
        if not self._pieces:
            raise Fault.of(Kind.CUT, "the reply has no body")
        self.body, self._pieces = self._reader.unpadded(b"".join(self._pieces)), []
        self._buffer.hold_all()
        for frame in self._reader.whole(self.body):
            self._buffer.add(frame)
