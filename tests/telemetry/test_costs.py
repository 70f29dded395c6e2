"""Costs, against sums worked by hand. A scripted answer reports 12 tokens of prompt and 80 of output."""

import pytest

from testkit.answer import CUT, TEXT, Answer
from testkit.scripts import cut, in_turn, model, status
from testkit.upstream import Call
from tests.support.clients import ask, request

PRICES = {
    "a": {
        "models": {
            "x": {"fallback": ["b/y"], "price": {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}}
        }
    },
    "b": {"models": {"y": {"price": {"input": 2, "output": 10}}}},
}


def micro(dollars):
    return round(dollars * 1e6, 3)


async def test_a_cached_prompt(chain):
    async def cached(call):
        usage = {
            "input_tokens": 100,
            "cache_read_input_tokens": 10_000,
            "cache_creation_input_tokens": 2000,
            "output_tokens": 50,
        }
        call.reply(200, call.format.whole(Answer(TEXT)) | {"usage": usage})

    proxy = await chain(cached, model(), apis="anthropic", providers=PRICES)
    await ask(proxy, stream=False)
    [line] = await proxy.logged()
    assert micro(line["cost"]) == 300 + 3000 + 7500 + 750 and not line.keys() & {"cost_estimated", "fallback_cost"}
    assert 'cost_dollars_total{basis="reported",client="",role="primary",target="a/x"} 0.01155' in await proxy.pages()


async def test_a_splice_pays_for_the_cut_attempt_too(chain):
    proxy = await chain(cut(), model(), apis="anthropic", providers=PRICES)
    await ask(proxy)
    [line] = await proxy.logged()
    first, second = line["attempts"]
    assert CUT == 147, "so the cut attempt wrote about 37 tokens"
    assert (micro(first["cost"]), first["cost_estimated"]) == (12 * 3 + 37 * 15, True)
    assert (micro(second["cost"]), micro(line["fallback_cost"]), micro(line["cost"])) == (24 + 800, 824, 591 + 824)


async def test_a_lost_race_pays_for_its_prompt_and_an_error_for_nothing(chain):
    proxy = await chain(in_turn(Call.hang, status(503)), model(), providers=PRICES, hedge_after=0.05)
    for _ in range(2):
        await ask(proxy)
    raced, refused = await proxy.logged(2)
    prompt = len(proxy.calls[0][0].content) // 4 + 1
    assert (micro(raced["cost"]), raced["cost_estimated"]) == (prompt * 3 + 824, True)
    assert (micro(refused["cost"]), "cost_estimated" in refused) == (824, False)


@pytest.mark.parametrize("asked", [False, True])
async def test_a_chat_stream_is_asked_for_usage_which_only_a_client_that_asked_gets(chain, asked):
    proxy = await chain(model(), model(), providers=PRICES)
    result = await ask(proxy, **{"stream_options": {"include_usage": True}} if asked else {})
    assert result.usage == ((12, 80) if asked else None) and all(event["choices"] for event in result.events) != asked
    [line] = await proxy.logged()
    assert (micro(line["cost"]), "cost_estimated" in line) == (36 + 1200, False)


@pytest.mark.parametrize("quirks", [{}, {"sends_usage": True}])
async def test_usage_that_a_server_sends_unasked_still_reaches_the_client(chain, quirks):
    async def volunteers(call):
        call.open()
        usage = {"prompt_tokens": 12, "completion_tokens": 80, "total_tokens": 92}
        await call.send(call.format.chunk({"role": "assistant", "content": TEXT}))
        await call.send(call.format.chunk({}, "stop", usage=usage), "[DONE]")

    proxy = await chain(volunteers, model(), providers={"a": PRICES["a"] | {"quirks": quirks}})
    assert (await ask(proxy)).usage == (12, 80)
    assert ("stream_options" in proxy.calls[0][0].body) != bool(quirks)


async def test_a_server_that_refuses_that_is_asked_again_without(chain):
    refusal = status(400, {"error": {"message": "Unknown parameter: 'stream_options'.", "param": "stream_options"}})
    proxy = await chain(
        lambda call: (refusal if "stream_options" in call.body else model())(call), model(), providers=PRICES
    )
    for _ in range(2):
        await ask(proxy)
    assert proxy.counts == [3, 0] and (await proxy.logged())[0]["cost_estimated"]


async def test_a_hosted_models_price_is_looked_up_with_its_tiers(chain):
    models = {"x": {"like": "anthropic/claude-sonnet-4-5"}}
    proxy = await chain(in_turn(model(), model(Answer(TEXT, usage=(300_000, 80)))), providers={"a": {"models": models}})
    for _ in range(2):
        await ask(proxy, stream=False)
    assert sorted(micro(line["cost"]) for line in await proxy.logged(2)) == [12 * 3 + 80 * 15, 300_000 * 6 + 80 * 22.5]


async def test_an_unknown_price_and_a_subscription_are_unknown_and_never_zero(chain):
    login = {"auth": "client", "models": {"x": {"like": "anthropic/claude-sonnet-4-5"}}}
    proxy = await chain(model(), model(), apis="anthropic", providers={"a": login})
    await ask(proxy, model="b/y")
    headers = {"authorization": "Bearer a-login", "anthropic-beta": "oauth-2025-04-20"}
    await proxy.http.post("/v1/messages", json=request("anthropic"), headers=headers)
    assert [(line.get("cost"), line["cost_unknown"]) for line in await proxy.logged(2)] == [(None, True)] * 2
    pages = await proxy.pages()
    assert (
        '"dollars":null' in pages and "2 requests at an unknown price" in pages and "cost_dollars_total{" not in pages
    )
