"""Input past each limit is refused, and the next request succeeds."""

import asyncio
import json
import resource
import sys
from contextlib import suppress

import pytest

from spliceway.server import uvicorn_server
from testkit.answer import TEXT, Answer
from testkit.formats import sse
from testkit.scripts import in_turn, model
from testkit.upstream import Call
from tests.support.clients import ask, request
from tests.support.proxy import until

MIB = 1 << 20
CHAT = "/v1/chat/completions"
POST = b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\n"


async def exchange(proxy, head: bytes, piece: bytes = b"") -> bytes:
    """Send `head`, then `piece` over and over (up to 1 GiB) until the proxy answers or hangs up."""
    reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
    answer = asyncio.create_task(reader.readline())
    try:
        with suppress(ConnectionError):
            writer.write(head)
            for _ in range(1024 * MIB // len(piece) if piece else 0):
                if answer.done():
                    break
                writer.write(piece)
                await writer.drain()
                await asyncio.sleep(0)
        with suppress(ConnectionError):
            return await asyncio.wait_for(answer, 10)
        return b""
    finally:
        writer.transport.abort()


def flood(start: bytes, piece: bytes, status: int = 200):
    """An upstream that sends up to 1 GiB, until the proxy hangs up."""

    async def script(call):
        call.writer.write(b"HTTP/1.1 %d X\r\nconnection: close\r\n\r\n%b" % (status, start))
        for _ in range(1024 * MIB // len(piece)):
            call.writer.write(piece)
            await call.writer.drain()

    return script


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with prlimit")
@pytest.mark.slow
async def test_floods_past_the_default_limits_under_a_memory_cap(upstream, spawn_proxy):
    arguments = {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": "x" * MIB}}]}}]}
    floods = {
        "event": (flood(b"data: ", b"x" * MIB), "unusable"),
        "held tool call": (flood(b"", sse(arguments).encode()), "unusable"),
        "whole reply": (flood(b"{", b" " * MIB), "unusable"),
        "error body": (flood(b"", b"x" * MIB, 500), "server_error"),
    }
    primary, fallback = await upstream(model()), await upstream(model())
    providers = {"a": primary.provider(models={"x": {"fallback": ["b/y"]}}), "b": fallback.provider()}
    proxy = await spawn_proxy({"provider": providers, "retry": {"max_retries": 0}})
    resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, (600 * MIB, 600 * MIB))

    assert b" 413 " in await exchange(proxy, POST + b"content-length: %d\r\n\r\n" % (64 * MIB + 1))
    chunk = b"%x\r\n%b\r\n" % (MIB, b" " * MIB)
    assert b" 413 " in await exchange(proxy, POST + b"transfer-encoding: chunked\r\n\r\n", chunk)
    assert b" 431 " in await exchange(proxy, POST + b"x-long: " + b"x" * 70_000)
    assert b" 200 " not in await exchange(proxy, POST, b"x-many: x\r\n" * 1000)
    deep = b'{"model": "a/x", "messages": ' + b"[" * MIB
    assert (await proxy.http.post(CHAT, content=deep)).status_code == 400
    assert not primary.calls
    for name, (primary.script, kind) in floods.items():
        result = await ask(proxy)
        assert result.text == TEXT, name
        id = result.headers["x-spliceway-request-id"]
        (line,) = await until(lambda id=id: [line for line in proxy.log if id in line.values()])
        assert line["attempts"][0]["kind"] == kind, name
    primary.script = model()
    assert (await ask(proxy)).headers["x-spliceway-model"] == "a/x"


async def test_the_event_limit_is_on_one_event_however_it_is_read(chain):
    async def at_once(call, text):
        call.open()
        await call.raw("".join(map(sse, call.format.events(Answer(text)))))

    proxy = await chain(lambda call: at_once(call, "short " * 200), model(), settings={"max_event": 500})
    assert (await ask(proxy)).text == "short " * 200
    proxy.upstreams[0].script = lambda call: call.answer(Answer(" " * 600))
    assert (await ask(proxy)).text == TEXT


@pytest.mark.parametrize("settings", [{"max_requests": 2}, {"max_body": 300, "max_total_body": 250}], ids=str)
async def test_running_requests_are_limited(chain, settings):
    proxy = await chain(in_turn(Call.hang, Call.hang, model()), settings=settings)
    running = [asyncio.create_task(proxy.http.post(CHAT, json=request(user="x" * 20))) for _ in range(2)]
    await until(lambda: proxy.counts == [2])
    refused = await proxy.http.post(CHAT, json=request())
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert "limit" in refused.json()["error"]["message"]
    running[0].cancel()
    await proxy.logged(2)
    assert (await ask(proxy)).text == TEXT
    running[1].cancel()


async def test_a_slow_sender_is_cut_off_but_a_slow_answer_is_not(chain):
    proxy = await chain(model(pause=0.015), settings={"request_timeout": 0.2})
    heads = [b"", POST, POST + b"content-length: 50\r\n\r\n{"]
    *silent, timed_out = await asyncio.gather(*(exchange(proxy, head) for head in heads))
    assert silent == [b"", b""]
    assert b" 408 " in timed_out
    assert (await ask(proxy)).text == TEXT


async def test_a_connection_is_closed_once_it_has_been_idle_and_not_before(chain, monkeypatch):
    monkeypatch.setattr(uvicorn_server, "CLIENT_KEEP_ALIVE", 0.2)
    proxy = await chain(model(pause=0.015), settings={"request_timeout": 0.2})
    body = json.dumps(request("chat", stream=True)).encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
    try:
        writer.write(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n")
        await reader.readuntil(b"}")
        writer.write(POST + b"content-length: %d\r\n\r\n%b" % (len(body), body))
        assert (await asyncio.wait_for(reader.read(), 10)).endswith(b"[DONE]\n\n\r\n0\r\n\r\n")
    finally:
        writer.close()
