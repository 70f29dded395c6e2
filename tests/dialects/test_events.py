"""The less common things that an answer can hold, relayed, translated and spliced."""

import asyncio
import json
from dataclasses import replace
from itertools import product

import pytest

from testkit import grammar
from testkit.answer import APIS, QUOTE, TEXT, Answer, Tool
from testkit.formats import sse
from testkit.scripts import cut, model, rest
from tests.support.clients import TOOLS, ask, ask_in_vain

NOTE = Tool.of("save", path="tides.md", text="Two a day.")
FULL = Answer(TEXT, "The user asks about tides.", tools=(NOTE,))
clients = pytest.mark.parametrize("client", APIS)
pairs = pytest.mark.parametrize(("client", "api"), list(product(APIS, repeat=2)))
both_modes = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


def edited(change, answer=FULL):
    """A model whose list of events passes through `change`."""

    async def script(call):
        events = change(list(call.format.events(replace(answer, text=rest(call, answer.text)))))
        if call.api == "responses":
            events = [{**event, "sequence_number": number} for number, event in enumerate(events)]
        call.open()
        await call.send(*events)
        call.end()

    return script


def until_the_cut(events: list) -> list:
    return events[: next(n for n, event in enumerate(events) if '" far"' in json.dumps(event))]


@clients
@pytest.mark.parametrize(
    ("event", "status"),
    [
        ({"type": "error", "code": "rate_limit_exceeded", "message": f"Slow down.{QUOTE}", "param": None}, 429),
        ({"type": "error", "error": {"code": "insufficient_quota", "message": f"No credit.{QUOTE}"}}, 429),
        ({"type": "response.failed", "response": {"status": "failed", "error": None}}, 502),
    ],
    ids=["flat", "nested", "no-cause"],
)
async def test_each_error_event_of_a_responses_upstream_is_classified(chain, client, event, status):
    assert (await ask_in_vain(await chain(cut(0, sse(event).encode()), apis="responses"), client)).status == status


@pytest.mark.parametrize("client", ["chat", "anthropic"])
@pytest.mark.parametrize(
    "keeps",
    [lambda name: "delta" not in name, lambda name: name in ("response.created", "response.completed")],
    ids=["no-deltas", "only-the-end"],
)
async def test_a_sparse_responses_stream_loses_nothing(chain, client, keeps):
    proxy = await chain(edited(lambda events: [e for e in events if keeps(e["type"])]), apis="responses")
    result = await ask(proxy, client, tools=TOOLS[client])
    assert (result.reasoning, result.text, result.tools) == (FULL.reasoning, TEXT, [NOTE])


@clients
@pytest.mark.parametrize("api", ["responses", "anthropic"])
async def test_an_unknown_event_is_no_failure(chain, client, api):
    proxy = await chain(edited(lambda events: [*events[:9], {"type": "novelty"}, *events[9:]]), apis=api)
    result = await ask(proxy, client, tools=TOOLS[client])
    assert (result.text, result.tools) == (TEXT, [NOTE])
    assert (b"novelty" in result.body) == (client == api)


CACHED = {
    "chat": {"prompt_tokens": 100, "completion_tokens": 80, "prompt_tokens_details": {"cached_tokens": 70}},
    "responses": {"input_tokens": 100, "output_tokens": 80, "input_tokens_details": {"cached_tokens": 70}},
    "anthropic": {"input_tokens": 30, "output_tokens": 80, "cache_read_input_tokens": 70},
}


@pairs
async def test_cached_tokens_are_counted_as_each_api_counts_them(chain, client, api):
    async def cached(call):
        call.reply(200, {**call.format.whole(Answer(TEXT)), "usage": CACHED[api]})

    usage = json.loads((await ask(await chain(cached, apis=api), client, stream=False)).body)["usage"]
    for name, value in CACHED[client].items():
        assert usage[name] == value or value.items() <= usage[name].items()


@pytest.mark.parametrize(("client", "api"), [(c, a) for c, a in product(APIS, ["chat", "anthropic"]) if c != a])
async def test_a_tool_call_with_no_arguments_gets_an_empty_object(chain, client, api):
    proxy = await chain(model(Answer(tools=(Tool("save", ""),))), apis=api)
    result = await ask(proxy, client, tools=TOOLS[client])
    assert (result.tools, result.finish) == ([Tool("save", "{}")], "tool_calls")


@pairs
async def test_a_call_whose_arguments_are_no_json_never_runs(chain, client, api):
    proxy = await chain(model(Answer(tools=(Tool("save", '{"path": oops}'),))), model(FULL), apis=api)
    result = await ask(proxy, client, tools=TOOLS[client])
    assert result.tools == [NOTE] and b"oops" not in result.body


@pairs
async def test_an_answer_of_reasoning_alone_is_finished_by_the_next_target(chain, client, api):
    proxy = await chain(model(Answer(reasoning="Nothing to say.")), model(FULL), apis=api)
    result = await ask(proxy, client, tools=TOOLS[client])
    assert (result.text, result.tools) == (TEXT, [NOTE])


@pairs
async def test_a_whole_reply_can_finish_a_stream(chain, client, api):
    async def whole(call):
        call.reply(200, call.format.whole(Answer(rest(call, TEXT), "Hm.", tools=(NOTE,))))

    result = await ask(await chain(cut(), whole, apis=api), client, tools=TOOLS[client])
    assert (result.reasoning, result.text, result.tools) == ("", TEXT, [NOTE])


DOCUMENT = json.dumps({"harbour": "Whitby", "highs": ["04:12", "16:40"], "lows": ["10:26", "22:55"]})
TIMES = {"type": "array", "items": {"type": "string"}}
SCHEMA = {"type": "object", "properties": {"harbour": {"type": "string"}, "highs": TIMES, "lows": TIMES}}
SCHEMA |= {"required": ["harbour", "highs", "lows"], "additionalProperties": False}
STRUCTURED = {
    "chat": {"response_format": {"type": "json_schema", "json_schema": {"name": "tides", "schema": SCHEMA}}},
    "responses": {"text": {"format": {"type": "json_schema", "name": "tides", "schema": SCHEMA}}},
    "anthropic": {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
}


@pairs
async def test_structured_output_is_spliced_only_with_a_document_that_fits(chain, client, api):
    unfit = model(DOCUMENT.replace("lows", "ebbs"))
    proxy = await chain(cut(45, answer=DOCUMENT), unfit, model(DOCUMENT), apis=api)
    assert (await ask(proxy, client, **STRUCTURED[client])).text == DOCUMENT
    assert [b"json_schema" in calls[0].content for calls in proxy.calls] == [True, False, False]


@clients
@both_modes
async def test_a_refusal_reaches_every_client(chain, client, stream):
    async def refuses(call):
        call.open()
        chunk = call.format.chunk
        await call.send(chunk({"role": "assistant", "refusal": "I can"}), chunk({"refusal": "not."}, "stop"), "[DONE]")

    proxy = await chain(refuses, model())
    final = (await ask(proxy, client, stream=stream)).final
    assert "I cannot." in final.model_dump_json(warnings=False) and proxy.counts == [1, 0]


SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search", "query": "q"}}


def with_a_search(events: list) -> list:
    """A hosted search before the answer, in either API that has one."""
    if "response" in events[0]:
        search = [
            {"type": "response.output_item.added", "output_index": 0, "item": {**SEARCH, "status": "in_progress"}},
            {"type": "response.web_search_call.completed", "output_index": 0, "item_id": "ws_1"},
            {"type": "response.output_item.done", "output_index": 0, "item": SEARCH},
        ]
        events[-1]["response"]["output"].insert(0, SEARCH)
        key, shift = "output_index", 1
    else:
        use = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
        found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
        search = [
            {"type": "content_block_start", "index": 0, "content_block": use},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": "{}"}},
            {"type": "content_block_stop", "index": 0},
            {"type": "content_block_start", "index": 1, "content_block": found},
            {"type": "content_block_stop", "index": 1},
        ]
        key, shift = "index", 2
    return [*events[:2], *search, *({**e, key: e[key] + shift} if key in e else e for e in events[2:])]


@clients
@pytest.mark.parametrize("api", ["responses", "anthropic"])
@pytest.mark.parametrize("broken", [False, True], ids=["healthy", "cut"])
async def test_a_hosted_tool_is_kept_for_its_own_api_and_is_no_call_for_the_client(chain, client, api, broken):
    searches = edited(with_a_search, Answer(TEXT))
    primary = edited(lambda events: until_the_cut(with_a_search(events)), Answer(TEXT)) if broken else searches
    result = await ask(await chain(primary, searches, apis=api), client)
    assert (result.text, result.tools, result.finish) == (TEXT, [], "stop")
    assert (b"web_search" in result.body) == (client == api)
    grammar.check_types(client, result.events)


@pytest.mark.parametrize("events", [3, 4])
async def test_a_hosted_search_that_was_cut_is_still_closed(chain, events):
    proxy = await chain(edited(lambda all: with_a_search(all)[:events]), model(), apis="responses")
    result = await ask(proxy, "responses")
    assert result.text == TEXT
    grammar.check_types("responses", result.events)


@clients
async def test_a_slow_upstream_that_ignores_stream_still_gives_one_stream(chain, client):
    async def whole(call):
        await asyncio.sleep(0.25)
        call.reply(200, call.format.whole(FULL))

    result = await ask(await chain(whole, apis=client, keepalive=0.1), client, tools=TOOLS[client])
    assert (result.text, result.tools) == (TEXT, [NOTE])
