"""The SSE parser gives the events that the standard does, however the bytes are split."""

import re
from random import Random

from bench.fuzz.mutate import chop, damage
from spliceway.dialects import sse

_LINES = [
    *(b'data: {"a": 1}', b'data:{"b": "\xc3\xa9"}', b"data: [DONE]", b"data", b"data:", b"data: ", b"data:  2 "),
    *(b"event: delta", b"event:error", b"event: ", b"event: a b ", b": ping", b": {", b":", b"id: 7", b"retry: 10"),
    *(b"other: 1", b"", b"", b"", b""),
]


def standard(stream: bytes) -> list[tuple[bytes, list[bytes]]]:
    """Each event's name and words. White space means nothing in JSON, and an event with no data says nothing."""
    events, name, data = [], b"", list[bytes]()
    for line in [*re.split(rb"\r\n|\r|\n", stream.removeprefix(b"\xef\xbb\xbf")), b""]:
        field, _, value = line.partition(b":")
        if not line:
            events += [(name, data)] if data or name == b"error" else []
            name, data = b"", []
        elif field == b"event":
            name = value.strip()
        elif field == b"data":
            data += value.split()
    return events


def parse(pieces: list[bytes]) -> list[sse.Event]:
    parser = sse.Parser(1 << 30)
    return [event for piece in pieces for event in parser.feed(piece)] + parser.close()


def trial(rng: Random, scale: int) -> None:
    endings = rng.choice([[b"\n"], [b"\n"], [b"\r\n"], [b"\r"], [b"\n", b"\r\n", b"\r"]])
    lines = [rng.choice(_LINES) + rng.choice(endings) for _ in range(rng.randint(1, 12))]
    if scale > 1:
        lines[0] = lines[0][: rng.choice([1, 99])] * scale * 8
    stream = rng.choice([b"", b"", b"\xef\xbb\xbf"]) + b"".join(lines)
    if damaged := scale > 1 or rng.random() < 0.3:
        stream = damage(rng, stream)
    events = parse(list(chop(rng, stream)))
    assert events == parse([stream]), f"the split changes the events: {stream!r}"
    assert not any(re.search(rb"[\r\n]", name + data) for name, data in events), f"a line break is left: {stream!r}"
    assert damaged or [(name, data.split()) for name, data in events] == standard(stream), f"misread: {stream!r}"
