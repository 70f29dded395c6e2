"""A fallback accepts tools, `tool_choice` or an answer's format, and then does not honour them."""

import pytest

from spliceway.splice.leaked_calls import start_of_call
from testkit.answer import APIS, NATIVE_APIS, TEXT, Answer, Tool
from testkit.scripts import cut, fail, in_turn, model, status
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


async def test_prose_that_runs_into_the_token_limit_is_no_start_of_a_document(chain):
    proxy = await chain(status(503), in_turn(model(Answer(TEXT, finish="length")), model(DOCUMENT)))
    assert (await ask(proxy, **in_format())).text == DOCUMENT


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


LEAK = f'<tool_call>\n{{"name": "save", "arguments": {SAVE.arguments}}}\n</tool_call>'


@pytest.mark.parametrize(
    "markup",
    [
        LEAK,
        "<function=save>\n<parameter=path>`a`</parameter>\n</function>\n</tool_call>\n",
        '<minimax:tool_call><invoke name="save"></invoke></minimax:tool_call>',
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.save:0<|tool_calls_section_end|>",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>save<｜tool▁sep｜>{}<｜tool▁calls▁end｜>",
        '[TOOL_CALLS]save{"path": "a"}',
    ],
)
def test_markup_is_a_call_only_if_it_ends_the_text_and_is_not_quoted(markup):
    before = "Models write `<tool_call>`. I will use `save`."
    assert start_of_call(before + markup) == len(before)
    assert start_of_call(f"{markup} is how a model calls a tool.") is None
    assert start_of_call(f"Like this:\n```\n{markup}\n```\nSee [the guide]") is None


@both_ways
@pytest.mark.parametrize("first", [status(503), cut(20)], ids=["a fallback", "a continuation"])
async def test_a_call_that_comes_as_text_is_made_by_the_next_model(chain, first, stream):
    proxy = await chain(first, model(f"{TEXT}\n{LEAK}"), model(Answer(TEXT, tools=(SAVE,))))
    result = await ask(proxy, stream=stream, tools=TOOLS["chat"])
    assert (result.text, result.tools) == (TEXT, [SAVE])


async def test_the_words_before_such_a_call_are_no_whole_answer(chain):
    proxy = await chain(status(503), model(f"{TEXT}\n{LEAK}"), model(), model())
    assert b"tool_call>" not in (await ask_in_vain(proxy, tools=TOOLS["chat"])).body


@pytest.mark.parametrize("markup", [LEAK, "[TOOL_CALLS]save{}", "<｜DSML｜tool_calls></｜DSML｜tool_calls>"])
async def test_markup_is_held_back_however_it_is_split(chain, markup):
    async def leaks(call):
        role, _, *ending = call.format.events(Answer("x"))
        deltas = [[*call.format.events(Answer(letter))][1] for letter in f"1<2:[a]:{markup}"]
        call.open()
        await call.send(role, *deltas, *ending)
        call.end()

    proxy = await chain(status(503), leaks, model(Answer("1<2:[a]:", tools=(SAVE,))))
    result = await ask(proxy, tools=TOOLS["chat"])
    assert (result.text, result.tools) == ("1<2:[a]:", [SAVE])


async def test_markup_that_has_reached_the_client_ends_in_an_error(chain):
    proxy = await chain(cut(20, answer=LEAK), model(LEAK), model(Answer(tools=(SAVE,))))
    assert "as text" in (await ask_in_vain(proxy, tools=TOOLS["chat"])).problem["message"]
    assert proxy.counts == [1, 1, 0]


async def test_a_client_that_offers_no_tools_may_be_reading_the_markup_itself(chain):
    assert (await ask(await chain(status(503), model(LEAK)))).text == LEAK
