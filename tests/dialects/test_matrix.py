"""Any client API over any upstream APIs, through the SDKs' strict helpers. `ask` checks each stream's grammar."""

import json
from dataclasses import replace
from itertools import product

import pytest

from testkit import grammar
from testkit.answer import APIS, CUT, PROMPT, TEXT, Answer, Tool
from testkit.scripts import cut, cut_after, in_turn, model, status
from tests.support.clients import TOOLS, ask, ask_in_vain

NOTE, OTHER = Tool.of("save", path="tides.md", text="Two a day."), Tool.of("save", path="moon.md", text="It pulls.")
FULL = Answer(TEXT, "The user asks about tides.", tools=(NOTE, OTHER))
DOOMED = Answer(TEXT, "First thoughts on the matter.", tools=(Tool.of("save", path="doomed.md", text="Never runs."),))

triples = pytest.mark.parametrize(("client", "primary", "fallback"), list(product(APIS, repeat=3)))
pairs = pytest.mark.parametrize(("client", "api"), list(product(APIS, repeat=2)))
both_modes = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


async def answer(proxy, client, stream=True):
    """Ask with a tool on offer and usage wanted, and check the reply against the SDK's types."""
    usage = {"stream_options": {"include_usage": True}} if stream and client == "chat" else {}
    result = await ask(proxy, client, stream=stream, tools=TOOLS[client], **usage)
    grammar.check_types(client, result.events if stream else [json.loads(result.body)])
    return result


def assert_full(result):
    assert (result.text, result.tools, result.finish) == (TEXT, [NOTE, OTHER], "tool_calls")


@pairs
@both_modes
async def test_healthy(chain, client, api, stream):
    proxy = await chain(model(FULL), model(), apis=api)
    result = await answer(proxy, client, stream)
    assert_full(result)
    assert (result.reasoning, result.usage) == (FULL.reasoning, (12, 80))
    assert (proxy.counts, proxy.calls[0][0].api, proxy.calls[0][0].turns) == ([1, 0], api, [("user", PROMPT)])


@pairs
async def test_every_finish_reason_is_kept(chain, client, api):
    proxy = await chain(model(), apis=api)
    for finish, stream in product(["stop", "length", "content_filter"], [True, False]):
        proxy.upstreams[0].script = model(Answer("Tides rise.", finish=finish))
        result = await answer(proxy, client, stream)
        assert (result.text, result.finish) == ("Tides rise.", finish)


@triples
async def test_failed_before_output(chain, client, primary, fallback):
    faults = [(status(503), True), (cut(0, "error"), True), (status(503), False), (cut(), False)]
    scripts = in_turn(*(script for script, _ in faults))
    proxy = await chain(scripts, model(FULL), apis=[primary, fallback], health={"enabled": False})
    for _, stream in faults:
        result = await answer(proxy, client, stream)
        assert_full(result)
        assert (result.reasoning, result.usage, result.final.model) == (FULL.reasoning, (12, 80), "y")


@triples
async def test_cut_in_reasoning(chain, client, primary, fallback):
    proxy = await chain(cut(14, "error", DOOMED, "reasoning"), model(FULL), apis=[primary, fallback])
    result = await answer(proxy, client)
    assert_full(result)
    assert result.reasoning.startswith("First thoughts") and result.reasoning.endswith(FULL.reasoning)
    assert proxy.calls[1][0].turns == [("user", PROMPT)]


@triples
async def test_cut_in_text(chain, client, primary, fallback):
    proxy = await chain(cut(CUT + 2, "reset", DOOMED), model(FULL), apis=[primary, fallback])
    result = await answer(proxy, client)
    assert_full(result)
    assert result.reasoning == DOOMED.reasoning
    assert result.usage[0] <= 12 and 80 < result.usage[1] < 160
    if client == "responses":
        assert [len(item.content) for item in result.final.output if item.type == "message"] == [1]
    if client == "anthropic":
        assert [block.type for block in result.final.content] == ["thinking", "text", "tool_use", "tool_use"]


@triples
async def test_cut_in_a_tool_call(chain, client, primary, fallback):
    proxy = await chain(cut(25, "eof", DOOMED, "tool"), model(FULL), apis=[primary, fallback])
    result = await answer(proxy, client)
    assert_full(result)
    assert b"doomed" not in result.body


@pairs
async def test_cut_after_every_event(chain, client, api):
    short = Answer("I will save that note now.", "Hm, so.", tools=(Tool.of("save", path="a"),))
    proxy = await chain(model(short), model(short), apis=api, health={"enabled": False})
    await answer(proxy, client)
    for events in range(len(grammar.data(bytes(proxy.calls[0][0].sent)))):
        proxy.upstreams[0].script = cut_after(events, "eof", short)
        result = await answer(proxy, client)
        assert (result.text, result.tools) == (short.text, list(short.tools)), events


@pytest.mark.parametrize("client", APIS)
@pytest.mark.parametrize("apis", [APIS, APIS[1:] + APIS[:1], APIS[2:] + APIS[:2]], ids="-".join)
async def test_cut_twice(chain, client, apis):
    assert_full(await answer(await chain(cut(60), cut(CUT + 30, "error"), model(FULL), apis=apis), client))


@pairs
async def test_prefill(chain, client, api):
    proxy = await chain(cut(), model(), apis=api, providers={"b": {"quirks": {"prefill": True}}})
    assert (await answer(proxy, client)).text == TEXT
    assert proxy.calls[1][0].turns == [("user", PROMPT), ("assistant", TEXT[:CUT])]


@pairs
async def test_a_spent_token_limit(chain, client, api):
    limit = {"max_output_tokens" if client == "responses" else "max_tokens": 16}
    result = await ask(await chain(cut(), model(), apis=api), client, **limit)
    assert (result.text, result.finish) == (TEXT[:CUT], "length")


@pairs
async def test_live_tool_calls(chain, client, api):
    scripts = in_turn(model(FULL), cut(25, "eof", DOOMED, "tool"))
    proxy = await chain(scripts, model(FULL), apis=api, stream_tool_calls=True)
    assert_full(await answer(proxy, client))
    assert b"doomed" in (await ask_in_vain(proxy, client, tools=TOOLS[client])).body
    assert proxy.counts == [2, 0]


@pairs
@both_modes
async def test_every_target_answers_empty(chain, client, api, stream):
    proxy = await chain(model(), model(), apis=api)
    for thoughts in product(["", "Nothing to say."], repeat=2):
        for upstream, reasoning in zip(proxy.upstreams, thoughts, strict=True):
            upstream.script = model(Answer(reasoning=reasoning))
        result = await answer(proxy, client, stream)
        assert (result.text, result.finish) == ("", "stop")
    assert proxy.counts == [4, 4]


@pairs
async def test_every_target_filters_the_answer(chain, client, api):
    scripts = [model(Answer(text, finish="content_filter")) for text in (TEXT[:CUT], "")]
    result = await ask_in_vain(await chain(*scripts, apis=api, fallback_on=["content_filter"]), client)
    assert (result.status, result.problem["code"]) == (200, "content_filter")


@pairs
async def test_a_reply_in_the_wrong_mode(chain, client, api):
    async def contrary(call):
        call.body["stream"] = not call.body.get("stream")
        call.body["stream_options"] = {"include_usage": True}
        await call.answer(FULL)

    proxy = await chain(contrary, apis=api)
    for stream in (True, False):
        result = await answer(proxy, client, stream)
        assert_full(result)
        assert (result.reasoning, result.usage) == (FULL.reasoning, (12, 80))


@pairs
@both_modes
async def test_everything_down(chain, client, api, stream):
    result = await ask_in_vain(await chain(status(503), status(429), apis=api), client, stream=stream)
    assert (result.status, result.headers.get("x-should-retry")) == (503, None)
    assert [attempt["target"] for attempt in result.problem["attempts"]] == ["a/x", "b/y"]
    assert "having trouble" in result.problem["message"]
    if client == "anthropic":
        assert json.loads(result.body)["type"] == "error"
        assert result.problem["type"] in ("api_error", "overloaded_error")


@pairs
@pytest.mark.parametrize(("part", "at"), [("reasoning", 14), ("text", CUT), ("tool", 25)])
async def test_cut_with_everything_down(chain, client, api, part, at):
    proxy = await chain(cut(at, "error", DOOMED, part), status(503), apis=api)
    result = await ask_in_vain(proxy, client, tools=TOOLS[client])
    assert result.status == 200 and b"doomed" not in result.body
    grammar.check_types(client, result.events)
    if client == "responses":
        # Codex shows the text of `response.failed` alone.
        (failed,) = [event for event in result.events if event["type"] == "response.failed"]
        assert "a/x" in failed["response"]["error"]["message"]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("fallbacks", [0, 1])
@both_modes
async def test_one_api_on_both_sides_is_relayed_untouched(chain, api, fallbacks, stream):
    # In a chain of several providers a signature is marked with its writer, so this answer has none there.
    said = replace(FULL, reasoning="") if fallbacks else FULL

    async def with_unknown_fields(call):
        if not stream:
            return call.reply(200, {**call.format.whole(said), "vendor": {"é": [1.50, None]}})
        call.open()
        for event in call.format.events(said):
            await call.send(event if isinstance(event, str) else {**event, "vendor": {"é": [1.50, None]}})
        await call.send(*["[DONE]"] * (api == "responses"))

    proxy = await chain(with_unknown_fields, *[model()] * fallbacks, apis=api)
    result = await ask(proxy, api, stream=stream, tools=TOOLS[api], extra_body={"vendor_option": {"a": [1]}})
    call, sent = proxy.calls[0][0], json.loads(result.tap.response.request.content)
    assert call.body == {**sent, "model": "x"}
    if stream:
        assert grammar.data(result.body) == grammar.data(bytes(call.sent))
    else:
        assert result.body == call.sent
