"""Memory stays bounded, whatever an upstream sends and however slowly a client reads."""

import asyncio

import pytest

from testkit.answer import TEXT
from testkit.formats import sse
from testkit.scripts import model
from tests.support.clients import ask, request


async def test_unbounded_memory_a_slow_reader_slows_the_upstream_and_is_no_stall(chain):
    piece, pieces = "x" * 65_536, 1000

    async def floods(call):
        await call.begin()
        await call.send(*[call.format.chunk({"content": piece})] * pieces, call.format.chunk({}, "stop"), "[DONE]")

    proxy = await chain(floods, model(), timeout={"idle": 0.3})
    async with proxy.http.stream("POST", "/v1/chat/completions", json=request(stream=True)) as response:
        await asyncio.sleep(0.8)
        assert len(proxy.calls[0][0].sent) < len(piece) * pieces / 2
        body = await response.aread()
    assert body == proxy.calls[0][0].sent
    assert proxy.counts == [1, 0]


def endless(status_line: int, start, repeated):
    """A reply that goes on until the proxy hangs up. It gives up at 64 MiB."""

    async def script(call):
        call.writer.write(b"HTTP/1.1 %d X\r\ntransfer-encoding: chunked\r\n\r\n" % status_line)
        await call.raw(start(call.format))
        while len(call.sent) < 64 << 20:
            await call.raw(repeated(call.format) * 16)
        await call.hang()

    return script


def arguments(chat, **call):
    return sse(chat.chunk({"tool_calls": [{"index": 0, "function": {"arguments": "x" * 1000, **call}}]}))


ENDLESS = {
    "line": endless(200, lambda chat: "data: ", lambda chat: "x" * 1000),
    "event": endless(200, lambda chat: "", lambda chat: "data: " + "x" * 1000 + "\n"),
    "whole-body": endless(200, lambda chat: '{"id": "', lambda chat: "x" * 1000),
    "error-body": endless(503, lambda chat: "", lambda chat: "x" * 1000),
    "tool-call": endless(200, lambda chat: arguments(chat, name="save"), arguments),
    "preamble": endless(200, lambda chat: "", lambda chat: sse(chat.chunk({}, padding="x" * 1000))),
}


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("name", ENDLESS)
async def test_unbounded_memory_endless_output_is_dropped(chain, name, stream):
    limits = dict.fromkeys(["max_event", "max_held", "max_error_body"], 200_000)
    proxy = await chain(ENDLESS[name], model(), settings=limits)
    assert (await ask(proxy, stream=stream)).text == TEXT
    assert len(proxy.calls[0][0].sent) < 16 << 20
