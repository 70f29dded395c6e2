"""What real llama.cpp and Ollama servers do. Their errors are in their own words."""

import json

import pytest

from testkit.answer import TEXT, Answer
from testkit.scripts import in_turn, model, status
from tests.support.clients import PATHS, ask, request
from tests.vendors import fitting
from tests.vendors.fitting import GPT, HI, send

NO_IMAGES = "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"
NO_PATTERN = "Automatic parser generation failed: JSON schema conversion failed:\nPattern must start with '^'"
NO_BOOLEAN = "json: cannot unmarshal bool into Go struct field ToolFunctionParameters.tools.function.parameters"
LLAMA_SURROGATE = "[json.exception.parse_error.101] invalid string: surrogate U+D800..U+DBFF must be followed by U+DC00"
CLAUDE_SURROGATE = "The request body is not valid JSON: no low surrogate in string: line 1 column 9 (char 8)"


def refusal(code, message):
    return status(code, {"error": {"code": code, "message": message}})


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(
    ("given", "sent"),
    [("", {}), ('{"ci', {"invalid_arguments": '{"ci'}), ("[1]", {"invalid_arguments": "[1]"}), ('{"a": 1}', {"a": 1})],
)
def test_an_earlier_calls_arguments_are_always_an_object(api, given, sent):
    function = {"name": "save", "arguments": given}
    histories = {
        "chat": {
            "messages": [
                *HI,
                {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]},
                {"role": "tool", "tool_call_id": "c", "content": "No."},
            ]
        },
        "responses": {
            "input": [
                *HI,
                {"type": "function_call", "call_id": "c", **function},
                {"type": "function_call_output", "call_id": "c", "output": "No."},
            ]
        },
    }
    [call] = send(fitting.request(api, **histories[api]), "ollama/x", GPT)["messages"][1]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == sent


def test_a_turn_that_says_nothing_has_an_empty_text():
    asked = fitting.request("chat", messages=[*HI, {"role": "assistant", "content": None}, *HI])
    assert send(asked, "ollama/x", GPT)["messages"][1]["content"] == ""


@pytest.mark.parametrize("words", [NO_PATTERN, NO_BOOLEAN])
async def test_a_tools_schema_is_made_plainer(chain, words):
    properties = {"any": True, "never": False, "id": {"type": "string", "pattern": "[0-9]+"}}
    tools = [{"name": "save", "input_schema": {"type": "object", "properties": properties}}]
    proxy = await chain(status(503), in_turn(refusal(400, words), model()), apis=["anthropic", "chat"])
    assert (await ask(proxy, "anthropic", tools=tools)).text == TEXT
    assert proxy.calls[1][1].body["tools"][0]["function"]["parameters"]["properties"] == {
        "any": {},
        "id": {"type": "string", "description": 'Must satisfy {"pattern":"[0-9]+"}'},
    }


@pytest.mark.parametrize(("code", "words"), [(500, LLAMA_SURROGATE), (400, CLAUDE_SURROGATE)])
async def test_half_of_an_emoji_is_replaced_only_for_a_fallback_that_refuses_it(chain, code, words):
    proxy = await chain(status(503), in_turn(refusal(code, words), model()))
    body = json.dumps(request(messages=[{"role": "user", "content": "🌊 \ud83c"}]))
    assert (await proxy.http.post(PATHS["chat"], content=body)).status_code == 200
    assert [call.turns[0][1] for call in proxy.calls[1]] == ["🌊 \ud83c", "🌊 ?"]


async def test_a_500_for_one_clients_images_is_not_retried_and_opens_no_breaker(chain):
    proxy = await chain(refusal(500, NO_IMAGES), model(), retry={"max_retries": 2})
    for number in range(5):
        await ask(proxy, messages=[{"role": "user", "content": f"Image {number}"}])
    assert proxy.counts == [5, 5]


@pytest.mark.parametrize(("api", "field"), [("chat", "max_tokens"), ("responses", "max_output_tokens")])
@pytest.mark.parametrize(
    ("preset", "tokens", "finish"),
    [
        ("ollama", 50, "length"),
        ("llama.cpp", 51, "length"),
        (None, 50, "length"),
        (None, 49, "stop"),
        ("openai", 50, "stop"),
    ],
)
async def test_a_response_that_is_completed_at_the_limit_is_not_whole(chain, api, field, preset, tokens, finish):
    proxy = await chain(model(Answer(TEXT, usage=(9, tokens))), apis="responses", providers={"a": {"preset": preset}})
    for stream in (True, False):
        assert (await ask(proxy, api, stream=stream, **{field: 50})).finish == finish
