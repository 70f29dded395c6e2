"""Memory stays bounded, whatever an upstream sends and however slowly a client reads."""

import asyncio
import json
import tracemalloc

import pytest

from testkit.answer import APIS, TEXT, Answer, Tool
from testkit.formats import sse
from testkit.scripts import model
from tests.support.clients import ask, ask_in_vain, request
from tests.support.proxy import until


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


LONG_CALLS = Answer(
    TEXT, tools=tuple(Tool.of("save", text=" ".join(f"{name}é{n}" for n in range(700))) for name in "ab")
)


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("client", APIS)
async def test_long_held_output_arrives_whole(chain, client, api, stream):
    answer = Answer(TEXT * 10, TEXT * 10, tools=LONG_CALLS.tools)

    async def streams_anyway(call):
        call.open()
        await call.raw("".join(map(sse, call.format.events(answer))))
        call.end()

    result = await ask(await chain(streams_anyway, apis=api), client, stream=stream)
    assert (result.text, result.reasoning, result.tools) == (answer.text, answer.reasoning, list(answer.tools))


def interleaved(chat, pieces):
    opening = [{"index": n, "id": f"c{n}", "type": "function", "function": {"name": "save"}} for n in (0, 1)]
    deltas = [{"index": n, "function": {"arguments": piece}} for piece in pieces for n in (0, 1)]
    return "".join(sse(chat.chunk({"tool_calls": [each]})) for each in [*opening, *deltas])


async def test_held_calls_take_a_few_times_their_size_even_if_they_interleave(chain):
    pieces, sizes = ['{"text": "', *["abc "] * 4000, '"}'], []

    async def writes(call):
        call.open()
        data = interleaved(call.format, pieces).encode()
        tracemalloc.start()
        call.writer.write(b"%x\r\n%b\r\n" % (len(data), data))
        await until(lambda: not call.writer.transport.get_write_buffer_size())
        await asyncio.sleep(0.3)
        held = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/spliceway/*")])
        sizes.append(sum(trace.size for trace in held.traces))
        tracemalloc.stop()
        await call.send(call.format.chunk({}, "tool_calls"), "[DONE]")

    result = await ask(await chain(writes))
    assert [json.loads(tool.arguments) for tool in result.tools] == [{"text": "abc " * 4000}] * 2
    assert sizes[0] < 30 * 2 * 16_000


async def test_held_output_is_capped_across_requests_and_spares_small_ones(chain):
    large, arrived = Answer(tools=(Tool.of("save", text="x" * 100_000),)), asyncio.Event()

    async def holds(call):
        await call.begin(large)
        arrived.set()
        await call.hang()

    proxy = await chain(holds, settings={"max_total_held": 800_000})
    holder = asyncio.create_task(proxy.http.post("/v1/chat/completions", json=request(stream=True)))
    await arrived.wait()
    proxy.upstreams[0].script = model("x" * 200_000)
    refused = await ask_in_vain(proxy, stream=False)
    assert (refused.status, refused.problem["code"]) == (503, "proxy_error")
    proxy.upstreams[0].script = model()
    assert (await ask(proxy, stream=False)).text == TEXT
    holder.cancel()
    await proxy.logged(3)
    proxy.upstreams[0].script = model("x" * 200_000)
    assert len((await ask(proxy, stream=False)).text) == 200_000
