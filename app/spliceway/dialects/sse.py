"""Server-sent events whose data is JSON: https://html.spec.whatwg.org/multipage/server-sent-events.html"""

from functools import lru_cache

from spliceway.routing.failure import Fault, Kind

Event = tuple[bytes, bytes]
"""An event's name (empty if it has none) and its data, on one line."""

DONE = b"data: [DONE]\n\n"
_HEARTBEATS = (b"ping", b"keepalive", b"keep-alive", b"heartbeat")
BOM = b"\xef\xbb\xbf"
# Line iterators in common clients split on these, so they leave as JSON escapes.
_SEPARATORS = [(c.encode(), b"\\u%04x" % ord(c)) for c in "\x85\u2028\u2029"]


def event(data: bytes, name: bytes = b"") -> bytes:
    if not data.isascii():
        for separator, escape in _SEPARATORS:
            data = data.replace(separator, escape)
    return b"event: %b\ndata: %b\n\n" % (name, data) if name else b"data: %b\n\n" % data


@lru_cache(maxsize=256)
def event_name(type: str) -> bytes:
    """An upstream's event type, as one line of plain text."""
    return type.encode("unicode_escape")


def comment(text: str) -> bytes:
    return b": %b\n\n" % text.encode("unicode_escape")


class Parser:
    """Bytes in, whole events out. It never decodes, so a read may end inside a character."""

    __slots__ = ("_after_cr", "_limit", "_pending")

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pending = bytearray()
        self._after_cr = False

    def feed(self, data: bytes) -> list[Event]:
        if self._after_cr or 13 in data:
            end = data.find(13)
            one = end == len(data) - 4 and data[end:] == b"\r\n\r\n" and data[:7] == b"data: {"
            if one and not self._pending and end <= self._limit and data.find(10) > end:
                # The same as below, from a server that ends its lines with CRLF.
                self._after_cr = False
                return [(b"", data[6:end])]
            data = self._unix_lines(data)
        elif not self._pending and data[:7] == b"data: {":
            end = data.find(10)
            if end == len(data) - 2 and data[-1] == 10 and end <= self._limit:
                # A live stream's usual read: exactly one event.
                return [(b"", data[6:end])]
        if pending := self._pending:
            searched = len(pending) - 1
            pending += data
            if len(pending) <= self._limit and pending.find(b"\n\n", searched) < 0:
                return []
            data = bytes(pending)
            pending.clear()
        blocks = data.split(b"\n\n")
        if len(data) > self._limit and max(map(len, blocks)) > self._limit:
            raise Fault.of(Kind.UNUSABLE, f"an event is larger than the limit of {self._limit} bytes")
        if rest := blocks.pop():
            pending += rest
        events = []
        for block in blocks:
            first, newline, second = block.partition(b"\n")
            if not newline and first[:7] == b"data: {":
                events.append((b"", first[6:]))
            elif first[:7] == b"event: " and second[:7] == b"data: {" and 10 not in second:
                events.append((first[7:].strip(), second[6:]))
            else:
                events += _parse(block)
        return events

    def close(self) -> list[Event]:
        """The last event, if its blank line never came. Its reader finds out whether it is whole."""
        return _parse(bytes(self._pending))

    def _unix_lines(self, data: bytes) -> bytes:
        skip = self._after_cr and data.startswith(b"\n")
        self._after_cr = data.endswith(b"\r")
        return data[skip:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _parse(block: bytes) -> list[Event]:
    name, data, stray = b"", [], list[bytes]()
    for line in block.removeprefix(BOM).split(b"\n"):
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.strip()
        elif field == b"error":
            stray.append(value)
        elif field not in (b"", b"id", b"retry") and (stray or b"{" in line):
            stray.append(line)
    # A tab is white space between JSON tokens and illegal inside one, just like the newline it stands for.
    payload = b"\t".join(data).strip()
    # Some servers' heartbeats are named events that hold a word or the time.
    heartbeat = name in _HEARTBEATS and not payload.startswith(b"{")
    events = [(name, payload)] if (payload and not heartbeat) or name == b"error" else []
    # JSON outside a data field is an error body or a damaged event. Skipping it could lose text.
    return [*events, (b"error", b"\t".join(stray))] if stray else events
