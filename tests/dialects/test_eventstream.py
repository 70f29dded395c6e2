"""AWS's binary event stream, however its bytes are split or damaged."""

import json
import struct
import zlib
from random import Random

import pytest

from spliceway.dialects import sse
from spliceway.dialects.converse.eventstream import DAMAGED, EventStream
from spliceway.routing.failure import Fault, Kind
from testkit.native import event_message, message, string_headers

# One header of each type that is not a string: two flags, four integers, bytes, a time and a UUID.
SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
TYPED = b"".join(b"\x01h%c%b" % (kind, b"\7" * size) for kind, size in SIZES.items()) + b"\x01b\x06\x00\x02\7\7"


def chop(rng, data):
    cuts = sorted(rng.choices(range(len(data) + 1), k=rng.choice([0, 1, 3, len(data)])))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def read(pieces, limit=1 << 20):
    stream, events = EventStream(limit), []
    for piece in pieces:
        events += stream.feed(piece)
        if events and events[-1][0] == DAMAGED:
            break
    return events + stream.close()


def some_events(rng):
    names = [b"messageStart", b"contentBlockDelta", b"x" * 300]
    events = [(rng.choice(names), rng.randbytes(rng.choice([0, 1, 40, 700]))) for _ in range(rng.randint(1, 5))]
    return events, [event_message(name.decode(), payload) for name, payload in events]


def test_any_split_gives_the_same_events():
    for rng in map(Random, range(200)):
        events, messages = some_events(rng)
        assert read(chop(rng, b"".join(messages))) == events


def test_a_cut_stream_gives_only_its_whole_messages():
    for rng in map(Random, range(200)):
        events, messages = some_events(rng)
        last = rng.randrange(len(messages))
        data = b"".join(messages[:last]) + messages[last][: rng.randrange(len(messages[last]))]
        assert read(chop(rng, data)) == events[:last]


def test_any_changed_bit_is_found_and_spares_the_messages_before_it():
    good = event_message("delta", b'{"text":"a"}')
    for bit in range(len(good) * 8):
        bad = bytearray(good)
        bad[bit // 8] ^= 1 << bit % 8
        assert read(chop(Random(bit), good + bad + good)) == [(b"delta", b'{"text":"a"}'), (DAMAGED, b"")]


def test_headers_of_every_type_are_passed_over():
    assert read([message(TYPED + string_headers({":event-type": "delta"}), b"{}")]) == [(b"delta", b"{}")]


@pytest.mark.parametrize(
    "headers", [b"\x05ab", b"\x01a", b"\x01a\x0a", b"\x01a\x07\x00", b"\x01a\x07\x00\x09x", b"\x01a\x05\0"]
)
def test_malformed_headers_are_damage(headers):
    assert read([message(headers, b"{}")]) == [(DAMAGED, b"")]


def test_random_headers_raise_nothing():
    for rng in map(Random, range(500)):
        headers = bytes(rng.choices(range(11), k=rng.randrange(12)))
        assert read([message(headers, b"{}")]) in ([(DAMAGED, b"")], [(b"", b"{}")])


def prelude(length, headers_length):
    data = struct.pack(">II", length, headers_length)
    return data + struct.pack(">I", zlib.crc32(data))


@pytest.mark.parametrize("lengths", [(0, 0), (15, 0), (20, 5)])
def test_lengths_that_cannot_be_are_damage(lengths):
    assert read([prelude(*lengths) + bytes(20)]) == [(DAMAGED, b"")]


def test_a_message_over_the_limit_is_refused_before_it_is_held():
    assert read([prelude(1000, 0)], limit=1000) == []
    with pytest.raises(Fault) as caught:
        read([prelude(1001, 0)], limit=1000)
    assert caught.value.failure.kind is Kind.UNUSABLE


@pytest.mark.parametrize(
    ("headers", "payload"),
    [
        ({":message-type": "exception", ":exception-type": "Busy"}, b'{"message": "Wait."}'),
        ({":message-type": "exception", ":exception-type": "Busy"}, b'{"Message": "Wait."}'),
        ({":message-type": "exception", ":exception-type": "Busy"}, b"Wait."),
        ({":message-type": "error", ":error-code": "Busy", ":error-message": "Wait."}, b""),
    ],
)
def test_each_form_of_failure_becomes_one_error_event(headers, payload):
    ((name, data),) = read([message(string_headers(headers), payload)])
    assert (name, json.loads(data)) == (b"error", {"type": "Busy", "message": "Wait."})


def test_events_that_end_in_crlf_are_the_same_one_by_one_as_together():
    pieces = [
        b'data: {"a":1}\r\n\r\n',
        b'data: {"b":\ndata: 2}\r\n\r\n',
        b'data: {"c":3}\r\n\r',
        b"\n",
        b"data: {}\r\n\r\n",
    ]
    parser = sse.Parser(100)
    events = [event for piece in pieces for event in parser.feed(piece)]
    assert len(events) == 4 and events == sse.Parser(100).feed(b"".join(pieces))
