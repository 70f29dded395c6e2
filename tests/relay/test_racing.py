"""Hedging, the race after `response`, and the minimum speed."""

import asyncio

import pytest

from testkit.answer import APIS, TEXT
from testkit.scripts import cut, in_turn, model, status
from testkit.upstream import Call
from tests.support.clients import ask, ask_in_vain, request
from tests.support.proxy import until


def once(condition, script):
    async def wait_then_run(call):
        await until(condition)
        await script(call)

    return wait_then_run


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [True, False])
async def test_the_first_output_wins_and_the_loser_is_cancelled(chain, api, stream):
    proxy = await chain(Call.hang, model(), apis=api, hedge_after=0.05)
    result = await ask(proxy, api, stream=stream)
    assert (result.text, result.headers["x-spliceway-model"]) == (TEXT, "b/y")
    await proxy.calls[0][0].hung_up.wait()


async def test_a_quick_primary_is_not_hedged(chain):
    proxy = await chain(model(), model(), hedge_after=5)
    await ask(proxy)
    assert proxy.counts == [1, 0]


@pytest.mark.parametrize("config", [{"hedge_after": 0.05}, {"timeout": {"response": 0.05}}], ids=["hedge", "response"])
@pytest.mark.parametrize("rival", [Call.hang, status(503)], ids=["hangs", "fails"])
async def test_a_slow_primary_is_raced_not_cut(chain, config, rival):
    proxy = await chain(once(lambda: proxy.counts[1], model()), rival, **config)
    result = await ask(proxy, stream=False)
    assert (result.text, result.headers["x-spliceway-model"]) == (TEXT, "a/x")


async def test_a_failed_hedge_gives_way_to_the_target_after_it(chain):
    proxy = await chain(Call.hang, status(503), model(), hedge_after=0.05)
    assert (await ask(proxy)).headers["x-spliceway-model"] == "c/z"


async def test_a_failed_primary_starts_no_third_call_beside_its_hedge(chain):
    slow = once(lambda: proxy.calls[0][0].sent, model(pause=0.005))
    proxy = await chain(
        once(lambda: proxy.counts[1], status(503)), slow, model(), providers={"a": {"hedge_after": 0.05}}
    )
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 1, 0]


async def test_the_loser_can_still_finish_the_winners_cut_answer(chain):
    proxy = await chain(in_turn(Call.hang, model()), cut(), providers={"a": {"hedge_after": 0.05}})
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts[0] == 2


async def test_a_refusal_by_the_primary_ends_the_race(chain):
    proxy = await chain(once(lambda: proxy.counts[1], status(400)), Call.hang, hedge_after=0.05)
    assert (await ask_in_vain(proxy)).status == 400
    await proxy.calls[1][0].hung_up.wait()


async def test_a_client_that_leaves_cancels_every_lane(chain):
    proxy = await chain(Call.hang, Call.hang, hedge_after=0.05)
    asking = asyncio.create_task(proxy.http.post("/v1/chat/completions", json=request(stream=True)))
    await until(lambda: proxy.counts == [1, 1])
    asking.cancel()
    await asyncio.gather(*(calls[0].hung_up.wait() for calls in proxy.calls))


async def test_losing_after_the_time_limit_counts_against_health(chain):
    proxy = await chain(Call.hang, model(), timeout={"response": 0.05}, health={"failures": 2})
    for _ in range(4):
        await ask(proxy, stream=False)
    assert proxy.counts == [2, 4]


async def test_a_drip_is_spliced(chain):
    speed = {"min_speed": {"tokens_per_second": 100, "window": 0.3}}
    proxy = await chain(model(pause=0.1), model(), providers={"a": speed})
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 1]


async def test_a_drip_with_nobody_to_take_over_runs_on(chain):
    proxy = await chain(model(pause=0.01), min_speed={"tokens_per_second": 10_000, "window": 0.05})
    assert (await ask(proxy)).text == TEXT
