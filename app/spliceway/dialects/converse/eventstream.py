"""AWS's binary event stream: https://smithy.io/2.0/aws/amazon-eventstream.html

A message is its length and its headers' length, a CRC32 of those two, typed headers, a payload, and a CRC32 of it all.
"""

from binascii import crc32
from functools import lru_cache
from struct import Struct

from spliceway import wire
from spliceway.dialects.sse import Event
from spliceway.dialects.values import dig
from spliceway.routing.failure import Fault, Kind

DAMAGED = b":damaged"
"""The name of a last event that stands for bytes which are no message. It lets the messages before them be read."""

_PRELUDE, _CHECKSUM = Struct(">III"), Struct(">I")
_OVERHEAD = _PRELUDE.size + _CHECKSUM.size
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
"""Of a header's value, by its type. Bytes (6) and strings (7) state their own."""
_USUAL_HEADERS = 256


class EventStream:
    """Bytes in, whole events out. An exception comes out as the event `error`, with its name in `type`."""

    __slots__ = ("_limit", "_needed", "_pending")

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pending = bytearray()
        self._needed = 0
        """How long `_pending` must be before it is worth another look."""

    def feed(self, data: bytes) -> list[Event]:
        if pending := self._pending:
            pending += data
            if len(pending) < self._needed:
                return []
            data = bytes(pending)
            pending.clear()
        events: list[Event] = []
        start, size, needed = 0, len(data), _PRELUDE.size
        try:
            while size - start >= _PRELUDE.size:
                length, headers_length, checksum = _PRELUDE.unpack_from(data, start)
                if crc32(data[start : start + 8]) != checksum or length < headers_length + _OVERHEAD:
                    raise ValueError("a bad prelude")
                if length > self._limit:
                    raise Fault.of(Kind.UNUSABLE, f"an event is larger than the limit of {self._limit} bytes")
                if size - start < length:
                    needed = length
                    break
                events.append(_event(data, start, start + length, headers_length))
                start += length
        except ValueError:
            return [*events, (DAMAGED, b"")]
        if start < size:
            pending += data[start:]
            self._needed = needed
        return events

    def close(self) -> list[Event]:
        """Part of a message says nothing. The reader finds out whether the answer had ended."""
        return []


def _event(data: bytes, start: int, end: int, headers_length: int) -> Event:
    end -= _CHECKSUM.size
    if crc32(data[start:end]) != _CHECKSUM.unpack_from(data, end)[0]:
        raise ValueError("a bad checksum")
    start += _PRELUDE.size
    block, payload = data[start : start + headers_length], data[start + headers_length : end]
    headers = _known_headers(block) if headers_length <= _USUAL_HEADERS else _headers(block)
    if headers.get(b":message-type", b"event") == b"event":
        return headers.get(b":event-type", b""), payload
    name = headers.get(b":exception-type") or headers.get(b":error-code", b"")
    return b"error", error_body(name, headers.get(b":error-message") or payload)


def error_body(name: bytes, said: bytes) -> bytes:
    """An exception as one JSON object. `said` is its payload, or its message alone."""
    try:
        value = wire.loads(said)
    except ValueError:
        value = None
    message = dig(value, "message") or dig(value, "Message") or said.decode(errors="replace")
    return wire.dumps({"type": name.decode(errors="replace"), "message": message})


def _headers(block: bytes) -> dict[bytes, bytes]:
    headers, at = {}, 0
    while at < len(block):
        name_end = at + 1 + block[at]
        kind = block[name_end] if name_end < len(block) else -1
        name, at = block[at + 1 : name_end], name_end + 1
        if kind in (6, 7):
            size, at = int.from_bytes(block[at : at + 2]), at + 2
        elif (size := _FIXED_SIZES.get(kind, -1)) < 0:
            raise ValueError("a header of no known type")
        headers[name], at = block[at : at + size], at + size
    if at > len(block):
        raise ValueError("a header runs past the end")
    return headers


_known_headers = lru_cache(maxsize=64)(_headers)
"""Every delta has the same ones."""
