"""Connections to upstreams, as the running proxy uses them."""

import asyncio
import json

import pytest

from testkit.answer import TEXT
from testkit.scripts import in_turn, model, status
from testkit.upstream import Call
from tests.support.clients import ask, request
from tests.support.proxy import until


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
async def test_connection_pool_reuses_a_socket(chain, stream):
    proxy = await chain(model(), keep_alive=True)
    for _ in range(3):
        await ask(proxy, stream=stream)
    assert proxy.upstreams[0].connections == 1


async def closes(call):
    call.writer.close()


@pytest.mark.parametrize("drop", [closes, Call.reset])
async def test_connection_pool_replaces_a_stale_socket_at_no_cost(chain, drop):
    proxy = await chain(in_turn(model(), drop, model()), model(), keep_alive=True, health={"failures": 1})
    for _ in range(3):
        await ask(proxy, stream=False)
    assert [call.connection for call in proxy.calls[0][:3]] == [1, 1, 2]
    assert proxy.counts == [4, 0]
    assert "sent again" in (await proxy.logged(3))[1]["attempts"][0]["notes"][0]


async def test_connection_pool_is_not_filled_by_errors(chain):
    proxy = await chain(in_turn(*[status(429)] * 120, model()), keep_alive=True, health={"enabled": False})
    for _ in range(120):
        assert (await proxy.http.post("/v1/chat/completions", json=request(stream=True))).status_code == 429
    assert (await ask(proxy)).text == TEXT


async def test_connection_pool_is_not_starved_by_a_stalled_primary(chain):
    proxy = await chain(Call.hang, model())
    body = json.dumps(request()).encode()
    head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: %d\r\n\r\n" % len(body)
    clients = [(await asyncio.open_connection("127.0.0.1", proxy.port))[1] for _ in range(120)]
    for client in clients:
        client.write(head + body)
    await until(lambda: proxy.counts[0] == 120)
    assert (await ask(proxy, model="b/y")).text == TEXT
    for client in clients:
        client.close()
    await until(lambda: all(call.hung_up.is_set() for call in proxy.calls[0]))
