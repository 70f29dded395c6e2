"""A fallback can end with `length` too soon: it reasons before it writes, or has a lower limit of its own."""

import json

import pytest

from spliceway.dialects.draft import ANY_REASONING
from testkit.answer import APIS, CUT, NATIVE_APIS, TEXT, Answer, Tool
from testkit.scripts import cut, in_turn, model, rest, status
from tests.support.clients import TOOLS, ask, ask_in_vain
from tests.vendors.fitting import CLAUDE, DEEPSEEK, GPT, OLD_CLAUDE, request, send

MUSING = "Let me think about the Moon once more. " * 10
LIMIT = {"chat": {"max_tokens": 120}, "responses": {"max_output_tokens": 120}, "anthropic": {"max_tokens": 120}}
only_muses = model(Answer(reasoning=MUSING, finish="length", usage=(12, 120)))
says_nothing = model(Answer(finish="length"))
muses_then_stops = model(Answer(TEXT[: CUT + 16], reasoning=MUSING, finish="length"))


@pytest.mark.parametrize("flawed", [only_muses, muses_then_stops], ids=["no text", "some text"])
@pytest.mark.parametrize(("api", "other"), [*zip(APIS, APIS, strict=True), *(("chat", api) for api in NATIVE_APIS)])
async def test_a_continuation_is_asked_for_again_without_reasoning(chain, api, other, flawed):
    quirks = {"quirks": {"thinking": ["adaptive", "disabled"], "reasons": True}}
    proxy = await chain(cut(), in_turn(flawed, model()), apis=[api, other], providers={"b": quirks})
    result = await ask(proxy, api, **LIMIT[api])
    assert (result.text, result.reasoning, result.finish, proxy.counts) == (TEXT, "", "stop", [1, 2])


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("flawed", [only_muses, says_nothing], ids=["shown", "hidden"])
async def test_so_is_a_fallbacks_whole_answer(chain, flawed, stream):
    proxy = await chain(status(503), in_turn(flawed, model()))
    result = await ask(proxy, stream=stream, max_tokens=120)
    assert (result.text, result.finish) == (TEXT, "stop")
    assert [call.body.get("reasoning_effort") for call in proxy.calls[1]] == [None, "none"]


async def test_reasoning_that_is_only_counted_is_noticed(chain):
    async def counts(call):
        body = call.format.whole(Answer("Tides", finish="length"))
        body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 119}
        call.reply(200, body)

    proxy = await chain(status(503), in_turn(counts, model()))
    assert (await ask(proxy, stream=False, max_tokens=120)).text == TEXT


async def test_the_next_model_answers_if_reasoning_cannot_be_turned_off(chain):
    proxy = await chain(status(503), only_muses, model(), providers={"b": {"quirks": {"efforts": []}}})
    assert ((await ask(proxy, stream=False, max_tokens=120)).text, proxy.counts) == (TEXT, [1, 1, 1])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("first", "stream"), [(cut(), True), (status(503), False)])
async def test_if_no_model_does_better_the_answer_ends_with_length(chain, api, first, stream):
    proxy = await chain(first, in_turn(muses_then_stops, status(503)), status(503), apis=api)
    result = await ask(proxy, api, stream=stream, **LIMIT[api])
    assert (result.text, result.finish, proxy.counts) == (TEXT[: CUT + 16], "length", [1, 2, 1])


async def test_an_answer_that_a_limit_stopped_at_a_full_stop_is_not_declared_complete(chain):
    proxy = await chain(status(503), model(Answer(TEXT, finish="length")), model(), model())
    result = await ask(proxy, max_tokens=4000)
    assert (result.text, result.finish) == (TEXT, "length")


async def test_a_limit_after_a_stop_sequence_that_the_proxy_applies_is_no_matter(chain):
    providers = {"b": {"quirks": {"refuses": ["stop"]}}}
    proxy = await chain(status(503), model(Answer(TEXT, finish="length")), model(), providers=providers)
    result = await ask(proxy, stream=False, max_tokens=4000, stop=[" and"])
    assert (result.text, result.finish, proxy.counts) == ("Tides rise", "stop", [1, 1, 0])


async def test_a_later_cut_is_not_passed_off_as_the_limit(chain):
    proxy = await chain(cut(20), in_turn(model(Answer(TEXT[:60], reasoning=MUSING, finish="length")), cut()))
    assert (await ask_in_vain(proxy, max_tokens=120)).status == 200


async def test_a_call_that_reasoning_left_no_room_for_is_made_whole(chain):
    save = Tool.of("save", path="tides.txt")
    broken = model(Answer(reasoning=MUSING, tools=(Tool("save", save.arguments[:9]),), finish="length"))
    proxy = await chain(status(503), in_turn(broken, model(Answer(tools=(save,)))))
    assert (await ask(proxy, stream=False, max_tokens=120, tools=TOOLS["chat"])).tools == [save]


async def test_the_rest_of_a_document_gets_the_same_second_chance(chain):
    document = json.dumps({"tide": "high", "port": "Brest", "metres": 7})

    async def muses_unless_told(call):
        told = call.body.get("reasoning_effort") == "none"
        await call.answer(Answer(rest(call, document)) if told else Answer(reasoning=MUSING, finish="length"))

    proxy = await chain(cut(20, answer=document), muses_unless_told)
    assert (await ask(proxy, max_tokens=120, response_format={"type": "json_object"})).text == document


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(("last", "text", "finish"), [(model(), TEXT, "stop"), (status(503), TEXT[:CUT], "length")])
async def test_the_next_model_gets_its_turn_after_one_with_a_lower_limit(chain, last, text, finish, stream):
    proxy = await chain(status(503), model(Answer(TEXT[:CUT], finish="length")), last, apis="anthropic")
    result = await ask(proxy, "anthropic", stream=stream, max_tokens=4000)
    assert (result.text, result.finish, proxy.counts) == (text, finish, [1, 1, 1])


@pytest.mark.parametrize(
    ("scripts", "fields", "primary"),
    [
        ([only_muses], {"max_tokens": 120}, {}),
        ([status(503), only_muses], {"max_tokens": 120, "reasoning_effort": "high"}, {}),
        ([status(503), only_muses], {"max_tokens": 120}, {"quirks": {"reasons": True}}),
        ([status(503), only_muses], {}, {}),
        (
            [status(503), model(Answer(TEXT, reasoning="Brief.", finish="length", usage=(12, 120)))],
            {"max_tokens": 120},
            {},
        ),
    ],
    ids=["the model asked for", "reasoning asked for", "reasoning expected", "no limit", "a long answer"],
)
async def test_an_ending_that_a_direct_call_could_have_had_is_passed_on(chain, scripts, fields, primary):
    proxy = await chain(*scripts, model(), providers={"a": primary})
    assert (await ask(proxy, stream=False, **fields)).finish == "length"


THINKING = {
    "thinking": {"type": "adaptive"},
    "output_config": {"effort": "max"},
    "context_management": {"edits": [{"type": "clear_thinking_20251015"}]},
}
UPDATED = [{"role": "user", "content": "Hi"}, {"type": "configuration_update", "reasoning": {"effort": "high"}}]


@pytest.mark.parametrize(
    ("asked", "to", "expected"),
    [
        (request("chat"), "llama.cpp/x", {"chat_template_kwargs": {"enable_thinking": False}}),
        (request("chat"), DEEPSEEK, {"thinking": {"type": "disabled"}, "reasoning_effort": None}),
        (request("chat"), "openai/gpt-5", {"reasoning_effort": "minimal"}),
        (
            request("chat"),
            "google-native/gemini-2.5-flash",
            {"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}},
        ),
        (request("responses", input=UPDATED), "openai/gpt-5", {"reasoning": {"effort": "minimal"}}),
        (request("anthropic", **THINKING), OLD_CLAUDE, dict.fromkeys(THINKING) | {"thinking": {"type": "disabled"}}),
    ],
)
@pytest.mark.parametrize("own", [True, False], ids=["the model asked for", "a fallback"])
def test_each_vendor_is_told_in_its_own_words(asked, to, expected, own):
    primary = to if own else CLAUDE if asked.dialect.name == "anthropic" else GPT
    body = send(asked, to, primary, without=frozenset({ANY_REASONING})).body
    assert {name: body.get(name) for name in expected} == expected
