"""Pools, and targets that are switched off."""

import json
from collections import Counter

import pytest

from spliceway.config.source import ConfigSource
from spliceway.dialects.conversation import conversation_key
from spliceway.errors import ConfigError
from spliceway.routing.balance import for_conversation
from testkit.answer import APIS, TEXT, Answer
from testkit.scripts import model, status
from tests.support.clients import ask, ask_in_vain, request
from tests.support.proxy import until
from tests.vendors import fitting

WEIGHTS = {"a/x": 3, "b/y": 2, "c/z": 1}
POOL = {"smart": {"balance": WEIGHTS, "fallback": ["d/w"]}}


def catalog(off="", **top):
    providers = {name: {"base_url": "http://127.0.0.1:9", "enabled": name != off} for name in "abcd"}
    return ConfigSource({"provider": providers, "alias": POOL, **top}).load()


def opening(number):
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": f"Question {number}?"}]


def first_choices(chain, count=10_000):
    keys = (conversation_key(fitting.request("chat", messages=opening(number)), {}) for number in range(count))
    return [for_conversation(chain, key).targets[0].name for key in keys]


def test_shares_follow_the_weights_and_only_an_absent_members_conversations_move():
    before, after = (first_choices(catalog(off).chain("smart")) for off in ("", "b"))
    assert all(abs(count / 10_000 - WEIGHTS[name] / 6) < 0.02 for name, count in Counter(before).items())
    assert all(old in (new, "b/y") for old, new in zip(before, after, strict=True))
    assert abs(after.count("a/x") / 10_000 - 3 / 4) < 0.02


def test_a_pool_can_be_a_fallback():
    chain = catalog(fallback=["smart"]).chain("d/other")
    orders = {tuple(t.name for t in for_conversation(chain, bytes([n])).targets) for n in range(200)}
    assert len(orders) == 6 and {(order[0], order[-1]) for order in orders} == {("d/other", "d/w")}


@pytest.mark.parametrize("size", [1, 5000])
@pytest.mark.parametrize("api", APIS)
def test_a_conversation_keeps_its_key_as_it_grows(api, size):
    def key(turns, headers=None, **fields):
        return conversation_key(
            fitting.request(api, **{"input" if api == "responses" else "messages": turns}, **fields), headers or {}
        )

    text = "é " * size
    marked = [{"content": [{"type": "text", "text": text, "cache_control": {}}], "role": "user"}]
    grown = [{"role": "user", "content": text}, {"role": "assistant", "content": "Yes " * 9000}, *fitting.HI]
    assert key(marked) == key(grown) != key([{"role": "user", "content": f"{text}?"}])
    assert key(marked, prompt_cache_key="k-1") == key(fitting.HI, prompt_cache_key="k-1") != key(marked)
    assert key(marked, {b"x-session-id": b"1"}) == key(fitting.HI, {b"x-session-id": b"1"}) != key(marked)


async def served_by(proxy, count=30):
    replies = [
        await proxy.http.post("/v1/chat/completions", json=request(model="smart", messages=opening(n)))
        for n in range(count)
    ]
    assert all(TEXT in reply.text for reply in replies)
    return [reply.headers["x-spliceway-model"] for reply in replies]


@pytest.mark.parametrize("code", [503, 401])
async def test_with_one_member_down_nothing_is_lost_and_the_others_keep_theirs(chain, code):
    proxy = await chain(model(), model(), model(), model(), alias=POOL)
    before = await served_by(proxy)
    proxy.upstreams[1].script = status(code)
    after = await served_by(proxy)
    assert set(before) == set(WEIGHTS) and set(after) == {"a/x", "c/z"}
    assert all(old in (new, "b/y") for old, new in zip(before, after, strict=True))
    lines = await proxy.logged(60)
    assert (
        not any(line.get("by_fallback") or line["level"] == "error" for line in lines) and lines[0]["pool"] == "smart"
    )


async def test_the_fallback_comes_after_every_member_and_a_members_refusal_is_final(chain):
    proxy = await chain(status(503), status(503), status(503), model(), alias=POOL)
    assert (await served_by(proxy, 1), proxy.counts) == (["d/w"], [1, 1, 1, 1])
    for upstream in proxy.upstreams:
        upstream.script = status(400)
    await ask_in_vain(proxy, model="smart")
    assert sum(proxy.counts) == 5


async def test_state_and_signatures_go_to_the_member_that_holds_them(chain):
    seals = [model(Answer(TEXT, "Hm.", seal=f"sealed-by-{name}")) for name in "abc"]
    proxy = await chain(*seals, apis="responses", alias={"smart": {"balance": WEIGHTS}})
    for number in range(12):
        first = await ask(proxy, "responses", model="smart", input=opening(number))
        holder = first.headers["x-spliceway-model"]
        follow = await ask(proxy, "responses", model="smart", input="And?", previous_response_id=first.final.id)
        assert follow.headers["x-spliceway-model"] == holder
        await ask(proxy, "responses", model="smart", input=[*opening(number + 50), *first.final.output, *fitting.HI])
    for name, calls in zip("abc", proxy.calls, strict=True):
        assert not any(f"sealed-by-{other}".encode() in call.content for call in calls for other in set("abc") - {name})
    stored = [{"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}]
    for number in range(6):
        result = await ask(proxy, "responses", model="smart", input=opening(number) + stored)
        assert result.headers["x-spliceway-model"] == "a/x"


async def test_embeddings_are_pooled_over_one_model_only(chain):
    pool = {"smart": {"balance": {"a/embed": 1, "b/embed": 1, "c/other": 5}}}
    proxy = await chain(*[status(200, {"data": [{}]})] * 3, alias=pool)
    for _ in range(30):
        assert (await proxy.http.post("/v1/embeddings", json={"model": "smart", "input": "same"})).is_success
    assert all(proxy.counts[:2]) and not proxy.counts[2]


async def test_a_provider_is_switched_off_by_a_reload_and_its_running_streams_finish(chain):
    proxy = await chain(model(pause=0.01), model())
    config = json.loads(proxy.config.read_text())

    async def switch_off(section, reloads):
        section["enabled"] = False
        proxy.config.write_text(json.dumps(config))
        proxy.server.reload()
        await until(lambda: proxy.read_log().count("config reloaded") == reloads)

    async with proxy.http.stream("POST", "/v1/chat/completions", json=request(stream=True)) as running:
        del config["provider"]["a"]["api_key"]
        await switch_off(config["provider"]["a"], 1)
        assert (await running.aread()).endswith(b"[DONE]\n\n")
    await ask(proxy)
    await switch_off(config["provider"]["b"]["models"]["y"], 2)
    assert ((await ask_in_vain(proxy)).problem["code"], proxy.counts) == ("model_disabled", [1, 1])


@pytest.mark.parametrize(
    ("pool", "fix"),
    [
        ({"balance": {"a/x": 0}}, "greater than 0"),
        ({"balanse": {}}, "Did you mean 'balance'"),
        ({"balance": {"e/x": 1}}, "unknown provider"),
    ],
)
def test_a_mistake_in_a_pool_is_named(pool, fix):
    with pytest.raises(ConfigError, match=f"alias.smart.*{fix}"):
        catalog(alias={"smart": pool})
