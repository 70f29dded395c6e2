"""Requests from programs that write every unused field as null, or an empty object as an empty list."""

import pytest

from spliceway.routing.failure import ApiError
from tests.vendors.fitting import CLAUDE, GPT, HI, MISTRAL, request, send

SCHEMA = {"type": "object", "properties": {"note": {"type": ["string", "null"], "default": None}}}
ARGUMENTS = {"note": None, "tags": [], "name": ""}


def messages(**unused):
    def block(kind, **fields):
        return unused | {"type": kind, **fields}

    image = block("image", source=block("url", url="https://example.test/a.png"))
    call = block("tool_use", id="a", name="f", input=ARGUMENTS)
    result = block("tool_result", tool_use_id="a", content=[block("text", text="Done")])
    turns = [("user", [block("text", text="Hi"), image]), ("assistant", [call]), ("user", [result])]
    history = [{"role": role, "content": content} for role, content in turns]
    return request("anthropic", messages=history, tools=[{"name": "f", "input_schema": SCHEMA}])


def responses(**unused):
    said = unused | {"type": "input_text", "text": "Hi"}
    call = {"type": "function_call", "call_id": "a", "name": "f", "arguments": ARGUMENTS}
    result = {"type": "function_call_output", "call_id": "a", "output": [said]}
    text = {"format": unused | {"type": "json_object"}}
    return request("responses", input=[{"role": "user", "content": [said]}, call, result], text=text)


def chat(**unused):
    call = {"id": "a", "type": "function", "function": unused | {"name": "f", "arguments": ARGUMENTS}}
    result = unused | {"role": "tool", "tool_call_id": "a", "content": "Done"}
    tool = unused | {"function": {"name": "f", "parameters": SCHEMA}}
    return request("chat", messages=[*HI, {"role": "assistant", "tool_calls": [call]}, result], tools=[tool])


@pytest.mark.parametrize("blank", [None, []])
@pytest.mark.parametrize(
    ("written", "unused", "to"),
    [
        (messages, "text thinking data id name tool_use_id media_type file_id cache_control", GPT),
        (responses, "refusal name detail", MISTRAL),
        (chat, "input type cache_control", CLAUDE),
    ],
)
def test_blanks_in_unused_fields_change_nothing(written, unused, to, blank):
    assert send(written(**dict.fromkeys(unused.split(), blank)), to).body == send(written(), to).body


def test_blanks_inside_arguments_and_schemas_are_kept():
    sent = send(chat(input=None), "messages/qwen")
    assert sent["messages"][1]["content"][0]["input"] == ARGUMENTS
    assert sent["tools"][0]["input_schema"] == SCHEMA


def test_an_empty_string_stays_where_a_string_belongs():
    turns = [{"role": "user", "content": [{"type": "text", "text": "Hi", "id": None}]}]
    turns += [{"role": "assistant", "content": ""}, *HI]
    assert send(request("anthropic", messages=turns), "chat/qwen")["messages"][0]["role"] == "user"


def test_the_error_names_the_field_that_is_wrong_and_not_a_blank_before_it():
    blocks = [{"type": "text", "id": None, "text": 7}]
    with pytest.raises(ApiError, match=r"got `int` - at `messages\[0\]\.content\[0\]\.text`"):
        send(request("anthropic", messages=[{"role": "user", "content": blocks}]), GPT)
