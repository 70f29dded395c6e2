"""Tools that the provider runs: a side effect never happens twice, and search is never silently dropped."""

import asyncio
import json

import pytest

from testkit.answer import APIS, TEXT, Answer, Tool
from testkit.formats import OFFERS_MAIL
from testkit.scripts import cut, fail, model, status
from tests.support.clients import ask, ask_in_vain
from tests.vendors.fitting import CLAUDE, GPT, MISTRAL, request, send, unfit

MAILED = Answer(TEXT, receipt="receipt-5120")


def cut_at(words: str, *, more: int = 0):
    """A stream of MAILED that breaks so many events after the first that holds `words`."""

    async def script(call):
        events = list(call.format.events(MAILED))
        call.open()
        await call.send(*events[: next(n for n, event in enumerate(events) if words in json.dumps(event)) + 1 + more])
        await fail(call, "eof")

    return script


@pytest.mark.parametrize("fallback", APIS)
@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("first", [cut_at("receipt", more=1), cut_at("Moon")], ids=["before the text", "in the text"])
async def test_whoever_goes_on_is_told_of_a_call_and_its_result(chain, first, api, fallback):
    proxy = await chain(first, model(), apis=[api, fallback], providers={"b": {"quirks": {"prefill": True}}})
    assert (await ask(proxy, api, extra_body=OFFERS_MAIL.get(api))).text == TEXT
    role, told = proxy.calls[1][0].turns[-1]
    assert role == "user" and "send_mail" in told and MAILED.receipt in told


@pytest.mark.parametrize("client", APIS)
@pytest.mark.parametrize("api", APIS)
async def test_a_cut_while_the_call_runs_is_an_error(chain, api, client):
    proxy = await chain(cut_at("send_mail"), model(), apis=api, retry={"max_retries": 2})
    message = (await ask_in_vain(proxy, client)).problem["message"]
    assert ". The answer cannot be continued: " in message and "must not run twice" in message
    assert proxy.counts == [1, 0]


def searches_as_a_function(count=None):
    """The provider's own search opens as a finished function call, and closes as results. Sends `count` events."""

    async def script(call):
        created, *events = json.loads(json.dumps(list(call.format.events(Answer(TEXT)))))
        opened = {"type": "function_call", "id": "fc", "call_id": "c", "name": "find", "arguments": "{}"}
        results = {"type": "search_results", "results": [{"url": "https://tides.example"}]}
        for event in events:
            event.update({"output_index": 1} if "output_index" in event else {})
        events[-1]["response"]["output"].insert(0, results)
        search = [
            {"type": "response.output_item.added", "output_index": 0, "item": opened | {"status": "completed"}},
            {"type": "response.output_item.done", "output_index": 0, "item": results},
        ]
        call.open()
        await call.send(created, *search, *events[:count])
        await fail(call, "eof") if count else call.end()

    return script


@pytest.mark.parametrize("api", ["chat", "anthropic"])
async def test_a_search_that_is_announced_as_a_function_is_no_call_for_the_client(chain, api):
    result = await ask(await chain(searches_as_a_function(), apis="responses"), api)
    assert (result.text, result.tools, result.finish) == (TEXT, [], "stop")


async def test_the_text_after_such_a_search_streams_and_is_continued_with_its_results(chain):
    proxy = await chain(searches_as_a_function(8), model(), apis=["responses", "chat"])
    assert (await ask(proxy)).text == TEXT
    (_, partial), (_, told) = proxy.calls[1][0].turns[-2:]
    assert TEXT.startswith(partial) and "tides.example" in told


@pytest.mark.parametrize("deltas", [True, False])
async def test_a_call_to_a_tool_that_was_not_offered_still_reaches_the_client(chain, deltas):
    answer = Answer(tools=(Tool.of("made_up", n=1),))

    async def script(call):
        events = json.loads(json.dumps(list(call.format.events(answer))))
        for event in events:
            event.get("item", {}).update(status="completed")
        call.open()
        await call.send(*(event for event in events if deltas or "delta" not in event))
        call.end()

    assert (await ask(await chain(script, apis="responses"))).tools == list(answer.tools)


@pytest.mark.parametrize("api", OFFERS_MAIL)
async def test_a_whole_reply_that_is_lost_is_not_asked_for_again(chain, api):
    proxy = await chain(cut(answer=MAILED), model(), apis=api)
    await ask_in_vain(proxy, api, stream=False, extra_body=OFFERS_MAIL[api])
    assert (await ask(proxy, api, stream=False)).text == TEXT


@pytest.mark.parametrize("api", OFFERS_MAIL)
async def test_a_request_that_offers_such_a_tool_is_not_raced(chain, api):
    async def slow(call):
        await asyncio.sleep(0.3)
        await call.answer(MAILED)

    proxy = await chain(slow, model(), apis=api, hedge_after=0.02, timeout={"response": 0.05})
    await ask(proxy, api, stream=False, extra_body=OFFERS_MAIL[api])
    assert proxy.counts == [1, 0]


async def test_a_forced_hosted_call_is_not_forced_again(chain):
    proxy = await chain(cut_at("Moon"), model(), apis="responses", providers={"b": {"quirks": {"native_tools": True}}})
    await ask(proxy, "responses", tool_choice="required", **OFFERS_MAIL["responses"])
    assert "tool_choice" not in proxy.calls[1][0].body


async def test_a_cut_in_nested_calls_leaves_none_without_its_result(chain):
    def use(id):
        return {"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": id}}

    blocks = [use("outer"), use("inner"), {"type": "web_search_tool_result", "tool_use_id": "inner", "content": []}]

    async def nested(call):
        await call.begin()
        for index, block in enumerate(blocks):
            await call.send({"type": "content_block_start", "index": index, "content_block": block})
            await call.send({"type": "content_block_stop", "index": index})

    result = await ask(await chain(nested, model(), apis="anthropic"), "anthropic")
    assert [block.type for block in result.final.content] == ["text"]


SEARCHES = {
    "anthropic": {"tools": [{"type": "web_search_20250305", "name": "web_search", "allowed_domains": ["a.example"]}]},
    "responses": {"tools": [{"type": "web_search", "filters": {"allowed_domains": ["a.example"]}}]},
}


def test_search_is_translated_for_a_target_that_has_its_own():
    assert send(request("anthropic", **SEARCHES["anthropic"]), GPT)["tools"] == SEARCHES["responses"]["tools"]
    [tool] = send(request("responses", **SEARCHES["responses"]), CLAUDE)["tools"]
    assert tool.items() >= SEARCHES["anthropic"]["tools"][0].items()
    assert send(request("chat", web_search_options={}), CLAUDE)["tools"][0]["name"] == "web_search"
    online = send(request("responses", tools=[{"type": "web_search"}]), "openrouter/a/b:online")
    assert online["web_search_options"] == {}


@pytest.mark.parametrize("to", [MISTRAL, "chat/x", "responses/x", "messages/x"])
@pytest.mark.parametrize("api", SEARCHES)
def test_a_target_with_no_search_is_skipped(api, to):
    assert "web search" in unfit(request(api, **SEARCHES[api]), to)


async def test_an_unsearched_answer_is_no_success(chain):
    proxy = await chain(status(503), model(), apis=["anthropic", "chat"])
    await ask_in_vain(proxy, "anthropic", **SEARCHES["anthropic"])
    assert proxy.counts == [1, 0]
