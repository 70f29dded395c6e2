"""What a fallback cannot enforce is asked for in words or done by the proxy, and the result is checked."""

import json
from itertools import pairwise
from random import Random

import pytest

from spliceway.dialects.frames import LIVE, Frame
from spliceway.dialects.stops import StopFilter
from testkit.answer import APIS, TEXT, Answer, Tool
from testkit.scripts import in_turn, model, status
from tests.support.clients import TOOLS, ask, ask_in_vain

CALL = Answer(tools=(Tool.of("save", path="a"),))
FORCE = {
    "chat": {"type": "function", "function": {"name": "save"}},
    "responses": {"type": "function", "name": "save"},
    "anthropic": {"type": "tool", "name": "save"},
}
NEVER_FORCED = {name: {"quirks": {"forced_tool": "never"}} for name in "bc"}
AGE = {"type": "object", "properties": {"age": {"type": "integer", "minimum": 0}}, "required": ["age"]}
AS_AGE = {"response_format": {"type": "json_schema", "json_schema": {"name": "p", "schema": AGE, "strict": True}}}
both_modes = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


def refusal(message, **more):
    return status(400, {"error": {"message": message, "type": "invalid_request_error", **more}})


@both_modes
@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("client", APIS)
async def test_an_answer_without_the_forced_call_never_reaches_the_client(chain, client, api, stream):
    proxy = await chain(status(503), model("Where to?"), model(CALL), apis=api, providers=NEVER_FORCED)
    result = await ask(proxy, client, stream=stream, tools=TOOLS[client], tool_choice=FORCE[client])
    assert (result.text, result.tools) == ("", list(CALL.tools))
    sent = proxy.calls[2][0]
    assert sent.body["tool_choice"] in ("auto", {"type": "auto"}) and b"calling the tool `save`" in sent.content


async def test_a_call_of_another_tool_is_not_the_forced_one(chain):
    proxy = await chain(status(503), model(Answer(tools=(Tool.of("erase"),))), providers=NEVER_FORCED)
    result = await ask_in_vain(proxy, tools=TOOLS["chat"], tool_choice=FORCE["chat"])
    assert "required" in result.problem["attempts"][1]["message"]


async def test_a_target_that_refuses_a_forced_call_is_asked_in_words_from_then_on(chain):
    proxy = await chain(status(503), in_turn(refusal("tool_choice 'specified' is not supported"), model(CALL)))
    for _ in range(2):
        assert (await ask(proxy, tools=TOOLS["chat"], tool_choice=FORCE["chat"])).tools
    assert [call.body["tool_choice"] for call in proxy.calls[1]] == [FORCE["chat"], "auto", "auto"]


@both_modes
@pytest.mark.parametrize("wrong", ['{"age": -4}', '{"age": 4', "She is four.", '{"years": 4}'])
async def test_a_document_that_breaks_a_described_bound_fails_the_attempt(chain, wrong, stream):
    proxy = await chain(status(503), model(wrong), model('```json\n{"age": 4}\n```'), apis=["chat", *["anthropic"] * 2])
    assert (await ask(proxy, stream=stream, **AS_AGE)).text == '{"age": 4}'


async def test_a_strict_tools_arguments_are_checked(chain):
    tool = {"type": "function", "function": {"name": "save", "parameters": AGE, "strict": True}}
    answers = [model(Answer(tools=(Tool.of("save", age=age),))) for age in (-1, 7)]
    proxy = await chain(status(503), *answers, apis=["chat", "anthropic", "anthropic"])
    assert (await ask(proxy, tools=[tool])).tools == [Tool.of("save", age=7)]


@both_modes
async def test_stop_sequences_are_applied_for_a_target_that_has_none(chain, stream):
    proxy = await chain(status(503), model(), apis=["anthropic", "responses"])
    result = await ask(proxy, "anthropic", stream=stream, stop_sequences=["second bulge", "harbours"])
    assert result.text == TEXT[: TEXT.index("second bulge")]
    assert (result.final.stop_reason, result.final.stop_sequence) == ("stop_sequence", "second bulge")


@pytest.mark.parametrize("seed", range(5))
def test_where_a_text_stops_does_not_depend_on_its_chunks(seed):
    rng = Random(seed)
    for _ in range(200):
        text = "".join(rng.choices("ab\n", k=24))
        sequences = ["".join(rng.choices("ab\n", k=rng.randint(2, 5))) for _ in range(2)]
        ends = [(text.find(each) + len(each), text.find(each)) for each in sequences if each in text]
        cuts = [0, *sorted(rng.sample(range(24), 8)), 24]
        stops = StopFilter(sequences)
        frames = [stops.admit(Frame(LIVE, text=text[a:b])) for a, b in pairwise(cuts)]
        assert "".join(frame.text for frame in [*frames, stops.end()]) == (text[: min(ends)[1]] if ends else text)


@pytest.mark.parametrize("api", ["anthropic", "responses"])
async def test_legacy_functions_go_there_and_back(chain, api):
    proxy = await chain(status(503), model(CALL), apis=["chat", api])
    history = [
        {"role": "user", "content": "Save twice."},
        {"role": "assistant", "content": None, "function_call": {"name": "save", "arguments": "{}"}},
        {"role": "function", "name": "save", "content": "saved-once"},
    ]
    result = await ask(proxy, stream=False, messages=history, functions=[TOOLS["chat"][0]["function"]])
    choice = result.final.choices[0]
    assert (choice.finish_reason, json.loads(choice.message.function_call.arguments)) == (
        "function_call",
        {"path": "a"},
    )
    assert b"saved-once" in proxy.calls[1][0].content


async def test_a_limit_that_is_too_large_is_lowered_and_remembered(chain):
    async def small(call):
        too_large = refusal("max_tokens is too large: 64000. This model supports at most 8192 completion tokens.")
        await (too_large if call.body["max_tokens"] > 8192 else model())(call)

    proxy = await chain(status(503), small)
    for _ in range(2):
        assert (await ask(proxy, max_tokens=64_000)).text == TEXT
    assert [call.body["max_tokens"] for call in proxy.calls[1]] == [64_000, 8192, 8192]


async def test_empty_answers_in_json_mode_are_no_internal_error(chain):
    proxy = await chain(model(""), model(""), apis=["chat", "anthropic"])
    response = await proxy.http.post(
        "/v1/chat/completions",
        json={
            "model": "a/x",
            "messages": [{"role": "user", "content": "?"}],
            "response_format": {"type": "json_object"},
        },
    )
    assert response.status_code == 502 and response.json()["error"]["code"] != "internal_error"
