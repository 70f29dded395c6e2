"""A client that leaves, in each phase of its request."""

import asyncio

import pytest

from testkit.answer import Answer, Tool
from testkit.scripts import cut, in_turn, model, status
from testkit.upstream import Call
from tests.support.clients import ask, request
from tests.support.proxy import until


async def leave(proxy, ready, **fields) -> None:
    """Send a request, and close the connection once `ready()`."""
    task = asyncio.create_task(proxy.http.post("/v1/chat/completions", json=request(**fields)))
    await until(ready)
    await asyncio.sleep(0.05)
    task.cancel()
    await asyncio.wait([task])


PHASES = {
    "waiting-for-a-whole-reply": (Call.hang, False),
    "waiting-for-headers": (Call.hang, True),
    "before-the-first-token": (cut(0, "stall"), True),
    "in-text": (cut(how="stall"), True),
    "in-a-held-tool-call": (cut(5, "stall", Answer(tools=(Tool.of("save", path="a"),)), "tool"), True),
}


@pytest.mark.parametrize("phase", PHASES)
async def test_client_disconnect_cancels_the_call_and_costs_no_health(chain, phase):
    script, stream = PHASES[phase]
    proxy = await chain(in_turn(script, model()), model(), health={"failures": 1}, retry={"max_retries": 1})
    await leave(proxy, lambda: proxy.calls[0], stream=stream)
    await until(proxy.calls[0][0].hung_up.is_set)
    assert (await proxy.logged())[0]["outcome"] == "client_left"
    assert proxy.counts == [1, 0]
    await ask(proxy)
    assert proxy.counts == [2, 0]


async def test_client_disconnect_during_backoff(chain):
    proxy = await chain(status(503), model(), retry={"max_retries": 1, "backoff": 4})
    await leave(proxy, lambda: proxy.calls[0])
    assert (await proxy.logged())[0]["outcome"] == "client_left"
    assert proxy.counts == [1, 0]


async def test_client_disconnect_during_a_splice(chain):
    proxy = await chain(cut(), Call.hang, model())
    await leave(proxy, lambda: proxy.calls[1], stream=True)
    await until(proxy.calls[1][0].hung_up.is_set)
    await proxy.logged()
    assert proxy.counts == [1, 1, 0]


async def test_breaker_recovers_after_a_cancelled_probe(chain):
    proxy = await chain(in_turn(status(503), Call.hang, model()), model(), health={"failures": 1, "cooldown": 0.1})
    await ask(proxy)
    await asyncio.sleep(0.15)
    await leave(proxy, lambda: proxy.counts[0] == 2, stream=True)
    await proxy.logged(2)
    assert (await ask(proxy)).headers["x-spliceway-model"] == "a/x"
