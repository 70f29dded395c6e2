"""An outage costs a few requests: breakers, the retry budget and key pools."""

import asyncio

import pytest

from testkit.answer import KEY, TEXT
from testkit.formats import error
from testkit.scripts import cut, in_turn, model, status
from testkit.upstream import Call
from tests.support.clients import ask, ask_in_vain, request
from tests.support.proxy import until

CHAT = "/v1/chat/completions"
POOL = {"a": {"api_key": [f"{KEY}-1", f"{KEY}-2", f"{KEY}-3"]}}


async def writer_of(proxy, **fields):
    response = await proxy.http.post(CHAT, json=request(**fields))
    assert response.status_code == 200, response.text
    return response.headers["x-spliceway-model"]


async def cooled_down(proxy):
    breaker = proxy.server.services.health.of(proxy.server.gateway.catalog.chain("a/x").requested).breaker
    await until(lambda: breaker.available(asyncio.get_running_loop().time()))


async def test_a_hanging_primary_is_passed_over_and_returns_when_it_recovers(chain):
    proxy = await chain(Call.hang, model(), timeout={"first_token": 0.1}, health={"cooldown": 3})
    assert [await writer_of(proxy, stream=True) for _ in range(10)] == ["b/y"] * 10
    assert proxy.counts == [3, 10]
    proxy.upstreams[0].script = model()
    await cooled_down(proxy)
    assert [await writer_of(proxy) for _ in range(3)] == ["a/x"] * 3


async def test_one_request_that_fails_three_times_is_one_blip(chain):
    proxy = await chain(in_turn(*[status(500)] * 3, model()), model(), retry={"max_retries": 2})
    assert [await writer_of(proxy) for _ in range(2)] == ["b/y", "a/x"]


@pytest.mark.parametrize("code", [400, 401, 413])
async def test_mistakes_never_count(chain, code):
    proxy = await chain(in_turn(*[status(code)] * 5, model()), model())
    for _ in range(5):
        assert (await proxy.http.post(CHAT, json=request())).status_code == code
    assert await writer_of(proxy) == "a/x"


async def test_an_endpoint_that_a_model_lacks_does_not_bench_its_chat(chain):
    proxy = await chain(in_turn(*[status(404)] * 4, model()), model())
    for _ in range(4):
        await proxy.http.post("/v1/embeddings", json={"model": "a/x", "input": "x"})
    assert await writer_of(proxy) == "a/x"


async def test_one_probe_at_a_time_and_a_cancelled_one_is_released(chain):
    proxy = await chain(in_turn(status(503), Call.hang, model()), model(), health={"failures": 1, "cooldown": 0.05})
    await writer_of(proxy)
    await cooled_down(proxy)
    probe = asyncio.create_task(writer_of(proxy))
    await until(lambda: proxy.counts[0] == 2)
    assert [await writer_of(proxy) for _ in range(3)] == ["b/y"] * 3
    probe.cancel()
    await proxy.calls[0][1].hung_up.wait()
    assert await writer_of(proxy) == "a/x"


async def test_a_cooling_target_is_tried_when_nothing_else_can_answer(chain):
    long_wait = status(429, headers={"retry-after": "200"})
    proxy = await chain(in_turn(long_wait, model()), in_turn(model(), cut()))
    assert await writer_of(proxy) == "b/y"
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [2, 2]


async def test_a_cooling_primary_is_still_the_reported_cause(chain):
    proxy = await chain(status(503), in_turn(model(), status(401)), health={"failures": 1})
    await writer_of(proxy)
    assert (await ask_in_vain(proxy)).status == 503


async def test_an_agent_that_resends_does_not_multiply_the_load(chain):
    proxy = await chain(status(503), status(503), retry={"max_retries": 2})
    for _ in range(30):
        assert (await proxy.http.post(CHAT, json=request())).status_code == 503
    # Without a budget there would be 180 calls.
    assert 30 <= sum(proxy.counts) <= 60


async def test_a_blip_that_hits_many_requests_at_once_loses_none(chain):
    together = asyncio.Barrier(40)

    async def blip(call):
        if call.number > together.parties:
            return await model()(call)
        await together.wait()
        await status(503)(call)

    proxy = await chain(blip, retry={"max_retries": 1})
    assert set(await asyncio.gather(*(writer_of(proxy) for _ in range(together.parties)))) == {"a/x"}


@pytest.mark.parametrize("refusal", [status(429), status(401), status(402)], ids=["limited", "revoked", "exhausted"])
async def test_the_next_key_is_tried_before_the_next_model_and_then_kept(chain, refusal):
    proxy = await chain(lambda call: (refusal if call.key.endswith("-1") else model())(call), model(), providers=POOL)
    assert [await writer_of(proxy) for _ in range(3)] == ["a/x"] * 3
    assert [call.key[-1] for call in proxy.calls[0]] == list("1222")


async def test_the_model_changes_once_every_key_is_spent(chain):
    proxy = await chain(status(429), model(), providers=POOL)
    assert await writer_of(proxy) == "b/y"
    assert [call.key[-1] for call in proxy.calls[0]] == list("123")


async def test_every_key_is_listed_but_the_last_word_is_the_cause(chain):
    proxy = await chain(in_turn(status(401), status(402), status(503)), providers=POOL)
    result = await ask_in_vain(proxy)
    assert (result.status, [attempt["status"] for attempt in result.problem["attempts"]]) == (503, [401, 402, 503])


async def test_retry_storm_is_not_multiplied_by_the_sdk(chain):
    proxy = await chain(status(503), status(429), retry={"max_retries": 2})
    proxy.openai = proxy.openai.with_options(max_retries=2)
    await asyncio.gather(*(ask_in_vain(proxy, stream=False) for _ in range(30)))
    assert len(proxy.taps) == 90, "the SDK is free to retry"
    assert sum(proxy.counts[:2]) < 90 * 6 / 2


async def test_retry_storm_a_cyclic_chain_visits_each_target_once_breadth_first(chain):
    lists = {"a/x": ["b/y", "c/z"], "b/y": ["a/x", "d/w"], "c/z": ["b/y"], "d/w": ["a/x"]}
    providers = {target[0]: {"models": {target[2]: {"fallback": names}}} for target, names in lists.items()}
    proxy = await chain(*[status(503)] * 4, providers=providers)
    assert [attempt["target"] for attempt in (await ask_in_vain(proxy)).problem["attempts"]] == list(lists)
    assert proxy.counts == [1, 1, 1, 1]


NOT_ITS_FAULT = {
    "invalid": status(400),
    "too-large": status(413),
    "empty": model(""),
    "bad-generation": status(400, error("Failed to call a function.", "tool_use_failed")),
    "no-tool-use": status(404, error("No endpoints found that support tool use.", 404)),
}


@pytest.mark.parametrize("name", NOT_ITS_FAULT)
async def test_breaker_counts_only_the_providers_faults(chain, name):
    proxy = await chain(NOT_ITS_FAULT[name], model(), health={"failures": 1})
    for _ in range(3):
        await proxy.http.post("/v1/chat/completions", json=request())
    assert proxy.counts[0] == 3
