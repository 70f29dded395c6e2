"""A fallback accepts `tool_choice` or an answer's format, and then takes no notice of it."""

import pytest

from testkit.answer import APIS, NATIVE_APIS, TEXT, Answer, Tool
from testkit.scripts import fail, in_turn, model, status
from tests.support.clients import TOOLS, ask, ask_in_vain, request

SAVE = Tool.of("save", path="tides.txt")
DOCUMENT = '{"metres": 7}'
SCHEMA = {
    "type": "object",
    "properties": {"metres": {"type": "integer"}},
    "required": ["metres"],
    "additionalProperties": False,
}
FORCED = {
    "chat": {"type": "function", "function": {"name": "save"}},
    "responses": {"type": "function", "name": "save"},
    "anthropic": {"type": "tool", "name": "save"},
}
PAIRS = [*zip(APIS, APIS, strict=True), ("anthropic", "chat"), *(("chat", api) for api in NATIVE_APIS)]
both_ways = pytest.mark.parametrize("stream", [True, False])


def in_format(api="chat", schema=SCHEMA, *, strict=True):
    named = {"name": "tide", "schema": schema, "strict": strict}
    return {
        "chat": {"response_format": {"type": "json_schema", "json_schema": named}},
        "responses": {"text": {"format": {"type": "json_schema", **named}}},
        "anthropic": {"output_config": {"format": {"type": "json_schema", "schema": schema}}},
    }[api]


@pytest.mark.parametrize(("api", "other"), PAIRS)
async def test_a_call_is_asked_for_again_in_words_and_the_next_request_starts_so(chain, api, other):
    async def heeds_only_words(call):
        await call.answer(Answer(tools=(SAVE,)) if b"by calling the tool `save`" in call.content else Answer(TEXT))

    proxy = await chain(status(503), heeds_only_words, apis=[api, other])
    for calls in (2, 3):
        result = await ask(proxy, api, tools=TOOLS[api], tool_choice=FORCED[api])
        assert (result.text, result.tools, proxy.counts[1]) == ("", [SAVE], calls)


@pytest.mark.parametrize(("api", "other"), PAIRS)
async def test_so_is_a_document(chain, api, other):
    async def heeds_only_words(call):
        await call.answer(Answer(f"```json\n{DOCUMENT}\n```" if b"no code fence" in call.content else TEXT))

    proxy = await chain(status(503), heeds_only_words, apis=[api, other])
    for calls in (2, 3):
        assert ((await ask(proxy, api, **in_format(api))).text, proxy.counts[1]) == (DOCUMENT, calls)


@both_ways
@pytest.mark.parametrize(
    ("fields", "wrong", "right"),
    [
        ({"tools": TOOLS["chat"], "tool_choice": "required"}, Answer(TEXT), Answer(tools=(SAVE,))),
        (
            {"tools": TOOLS["chat"], "tool_choice": FORCED["chat"]},
            Answer(tools=(Tool.of("drop"),)),
            Answer(tools=(SAVE,)),
        ),
        ({"tools": TOOLS["chat"], "tool_choice": "none"}, Answer(tools=(SAVE,)), Answer(TEXT)),
        ({"response_format": {"type": "json_object"}}, Answer(f"Here it is: {DOCUMENT}"), Answer(DOCUMENT)),
    ],
    ids=["no call", "another call", "a forbidden call", "no JSON"],
)
async def test_the_next_model_answers_if_words_do_not_help(chain, fields, wrong, right, stream):
    proxy = await chain(status(503), model(wrong), in_turn(model(right), status(503)))
    result = await ask(proxy, stream=stream, **fields)
    assert (result.text, result.tools, proxy.counts) == (right.text, [*right.tools], [1, 2, 1])
    assert (await ask_in_vain(proxy, stream=stream, **fields)).status == 503


async def test_tools_that_may_not_be_called_are_taken_away_and_no_call_is_owed(chain):
    async def calls_if_it_can(call):
        await (model(Answer(TEXT[:40], tools=(SAVE,))) if "tools" in call.body else model())(call)

    result = await ask(await chain(status(503), calls_if_it_can), tools=TOOLS["chat"], tool_choice="none")
    assert (result.text, result.tools) == (TEXT, [])


async def test_a_document_of_the_wrong_shape_is_replaced_or_ends_in_an_error(chain):
    proxy = await chain(status(503), model('{"feet": 23}'), model(DOCUMENT))
    assert (await ask_in_vain(proxy, **in_format())).status == 200
    assert (await ask(proxy, stream=False, **in_format())).text == DOCUMENT


async def test_a_document_and_the_reasoning_before_a_call_still_stream_live(chain):
    async def begins(call):
        await call.begin(Answer(reasoning="Hmm.") if "tools" in call.body else Answer(DOCUMENT[:5]))
        await fail(call, "stall")

    proxy = await chain(status(503), begins)
    for fields, first in ((in_format(), DOCUMENT[:5]), ({"tools": TOOLS["chat"], "tool_choice": "required"}, "Hmm.")):
        async with await proxy.openai.chat.completions.create(**request(stream=True, **fields)) as chunks:
            async for chunk in chunks:
                if first in chunk.choices[0].delta.model_dump().values():
                    break
            else:
                pytest.fail("it was not sent")


@pytest.mark.parametrize(
    ("scripts", "fields", "answer"),
    [
        ([], in_format(), Answer(TEXT)),
        ([], {"tools": TOOLS["chat"], "tool_choice": "required"}, Answer(TEXT)),
        ([status(503)], in_format(strict=False), Answer('{"feet": 23}')),
        ([status(503)], in_format(schema={"$ref": "https://schemas.test/tide"}), Answer(DOCUMENT)),
        ([status(503)], in_format() | {"tools": TOOLS["chat"]}, Answer("Saving.", tools=(SAVE,))),
        ([status(503)], in_format(), Answer(DOCUMENT[:5], finish="length")),
        (
            [status(503)],
            {"messages": [*request()["messages"], {"role": "assistant", "content": "{", "prefix": True}]} | in_format(),
            Answer(DOCUMENT[1:]),
        ),
    ],
    ids=[
        "its own model",
        "its own model's call",
        "not strict",
        "a remote schema",
        "a call first",
        "cut off",
        "a prefill",
    ],
)
async def test_what_is_not_known_to_be_a_fallbacks_fault_is_passed_on(chain, scripts, fields, answer):
    proxy = await chain(*scripts, lambda call: call.answer(answer), providers={"b": {"quirks": {"prefill": True}}})
    assert ((await ask(proxy, stream=False, **fields)).text, max(proxy.counts)) == (answer.text, 1)
