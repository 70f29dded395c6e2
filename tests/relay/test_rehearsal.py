"""`rehearse` breaks calls on purpose, never one that nobody could take over, and pages no one."""

import random

import pytest

from testkit.answer import APIS, TEXT
from testkit.formats import OFFERS_MAIL
from testkit.scripts import model, status
from tests.support.clients import ask, request


def rehearsing(**shares):
    return {"a": {"rehearse": shares}}


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("act", "calls"), [("fail", 0), ("cut", 5)])
async def test_a_fallback_takes_over_and_nothing_reads_as_an_outage(chain, act, calls, api):
    proxy = await chain(model(), model(), apis=api, providers=rehearsing(**{act: 1}), retry={"max_retries": 2})
    assert [(await ask(proxy, api)).text for _ in range(5)] == [TEXT] * 5
    assert proxy.counts == [calls, 5]
    for line in await proxy.logged(5):
        assert (line["level"], line["rehearsal"], line["attempts"][0]["kind"]) == ("info", True, "rehearsal")
        assert ("splice" in line["message"]) == (act == "cut")
    pages = await proxy.pages()
    assert (
        'rehearsals_total{model="a/x",outcome="held"} 5' in pages
        and 'fallbacks_total{model="a/x",target="b/y"} 0' in pages
    )
    assert "cooling down" not in proxy.read_log()


async def test_only_its_share_is_broken(chain):
    random.seed(1)
    proxy = await chain(model(), model(), providers=rehearsing(fail=0.25))
    for _ in range(120):
        await proxy.http.post("/v1/chat/completions", json=request())
    assert 15 < proxy.counts[1] < 45


@pytest.mark.parametrize("act", ["fail", "cut"])
async def test_a_call_that_nobody_could_take_over_is_left_alone(chain, act):
    proxy = await chain(model(), model(), apis="responses", providers=rehearsing(**{act: 1}))
    await ask(proxy, "responses", conversation="conv_1")
    await ask(proxy, "responses", extra_headers={"x-spliceway-fallback": "none"})
    assert proxy.counts == [2, 0] and not any(line.get("rehearsal") for line in await proxy.logged(2))


async def test_an_answer_with_side_effects_or_several_choices_is_not_cut(chain):
    proxy = await chain(model(), model(), apis="responses", providers=rehearsing(cut=1))
    await ask(proxy, "responses", **OFFERS_MAIL["responses"])
    several = await chain(model(), model(), providers=rehearsing(cut=1))
    await several.http.post("/v1/chat/completions", json=request(n=2, stream=True))
    assert proxy.counts == several.counts == [1, 0]


@pytest.mark.parametrize("act", ["fail", "cut"])
async def test_if_the_fallback_fails_after_all_the_primary_answers(chain, act):
    proxy = await chain(model(), status(401), providers=rehearsing(**{act: 1}))
    assert (await ask(proxy)).text == TEXT
    assert 'outcome="not_held"} 1' in await proxy.pages()
