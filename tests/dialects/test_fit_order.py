"""A history's order, and one vendor's baggage, as another vendor takes them."""

import pytest

from tests.vendors.fitting import CLAUDE, GEMINI, HI, MISTRAL, OLD_CLAUDE, request, send

CALL = {"id": "abcdefghi", "type": "function", "function": {"name": "f", "arguments": "{}"}}
CALLED = [*HI, {"role": "assistant", "tool_calls": [CALL]}]
RESULT = {"role": "tool", "tool_call_id": CALL["id"], "content": "done"}
LATE = {"role": "system", "content": "Be brief."}
MARK = {"cache_control": {"type": "ephemeral"}}


def roles(sent):
    return [message["role"] for message in sent["messages"]]


@pytest.mark.parametrize("to", [MISTRAL, GEMINI, "chat/qwen", "messages/qwen", OLD_CLAUDE])
def test_a_late_system_message_becomes_the_users_where_it_is_not_taken(to):
    sent = send(request("anthropic", system="Main prompt.", messages=[*HI, LATE]), to, CLAUDE)
    assert [role for role in roles(sent) if role != "system"] == ["user"] and "system" not in roles(sent)[1:]
    assert "Be brief." in str(sent["messages"][-1]) and b"Main prompt." in sent.fitted.body


def test_a_developer_message_stays_in_its_place_for_a_claude_that_takes_it():
    turns = [*HI, {"role": "assistant", "content": "Hello"}, LATE | {"role": "developer"}, *HI]
    sent = send(request("responses", input=turns), CLAUDE)
    assert roles(sent) == ["user", "assistant", "user", "system"] and "Be brief." not in str(sent.body.get("system"))


@pytest.mark.parametrize("to", [CLAUDE, GEMINI, MISTRAL])
def test_a_message_between_a_call_and_its_result_goes_after_the_result(to):
    call = {"type": "function_call", "call_id": "c1", "name": "f", "arguments": "{}"}
    items = [*HI, call, LATE, {"type": "function_call_output", "call_id": "c1", "output": "all-done"}]
    body = send(request("responses", input=items), to).fitted.body
    assert body.index(b"all-done") < body.index(b"Be brief.")


def test_mistral_gets_no_made_up_turn():
    turns = [*CALLED, RESULT | {"name": "f"}, *HI]
    assert send(request("chat", messages=turns), MISTRAL, MISTRAL)["messages"] == turns


def test_claude_keeps_its_cache_marks_through_openrouter():
    asked = request("anthropic", system=[{"type": "text", "text": "Rules.", **MARK}])
    assert send(asked, "openrouter/anthropic/claude-opus-5.6")["messages"][0]["content"][0].items() >= MARK.items()
    assert b"cache_control" not in send(asked, MISTRAL).fitted.body


@pytest.mark.parametrize("to", ["chat/qwen", "messages/qwen", "responses/qwen"])
def test_claude_codes_billing_line_goes_to_claude_alone(to):
    system = [{"type": "text", "text": text} for text in ("x-anthropic-billing-header: cch=9f31;", "Rules.")]
    asked = request("anthropic", system=system)
    assert b"9f31" not in send(asked, to, CLAUDE).fitted.body and b"Rules." in send(asked, to, CLAUDE).fitted.body
    assert send(asked, OLD_CLAUDE, CLAUDE)["system"] == system


@pytest.mark.parametrize("union", ["anyOf", "oneOf"])
def test_a_union_at_the_root_of_a_tool_becomes_one_object(union):
    options = [{"properties": {key: {"type": "string"}, "id": {}}, "required": [key, "id"]} for key in "ab"]
    tool = {"type": "function", "function": {"name": "f", "parameters": {union: options}}}
    schema = send(request("chat", tools=[tool]), CLAUDE)["tools"][0]["input_schema"]
    assert (schema["type"], schema["properties"].keys(), schema["required"]) == ("object", {"a", "b", "id"}, ["id"])
    assert union not in schema and union in schema["description"]


def test_an_image_goes_under_its_true_media_type():
    part = {"type": "image_url", "image_url": {"url": "data:image/png;base64,/9j/4AAQ"}}
    asked = request("chat", messages=[{"role": "user", "content": [part]}])
    for to in (CLAUDE, GEMINI):
        assert b"image/jpeg" in send(asked, to).fitted.body


def test_refused_thinking_and_beta_flags_are_left_out():
    asked = request("anthropic", {"anthropic-beta": "new-1"}, thinking={"type": "adaptive"})
    sent = send(asked, "messages/qwen", CLAUDE, without=frozenset({"thinking", "beta"}))
    assert "thinking" not in sent and "anthropic-beta" not in sent.fitted.headers
