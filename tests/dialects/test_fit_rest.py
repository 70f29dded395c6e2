"""Asking for the rest of a cut answer, and a client's own prefill."""

import pytest

from spliceway.dialects.request import Rest
from spliceway.routing.failure import Fault
from testkit.answer import APIS
from tests.vendors.conversations import CONVERSATIONS, SCHEMA
from tests.vendors.fitting import CLAUDE, DEEPSEEK, GEMINI, GPT, HI, MISTRAL, OLD_CLAUDE, VENDORS, request, send, unfit

INSTRUCTED = Rest("It rains ", "Go on from: rains", 40)
PREFILLED = Rest("It rains", None, None)
TOOLS = CONVERSATIONS["chat"]()["tools"]
FORMATS = {
    "chat": {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": {"title": "Form"}}}},
    "responses": {"text": {"format": {"type": "json_schema", "name": "a", "schema": {"title": "Form"}}}},
    "anthropic": {"output_config": {"format": {"type": "json_schema", "schema": {"title": "Form"}}}},
}


def ending(sent, count=2):
    turns = (sent.body.get("messages") or sent["input"])[-count:]
    return [(t["role"], t["content"] if isinstance(t["content"], str) else t["content"][-1]["text"]) for t in turns]


@pytest.mark.parametrize("to", VENDORS)
@pytest.mark.parametrize("api", APIS)
def test_the_instruction_follows_the_partial_answer_with_a_lower_limit_and_no_format(api, to):
    sent = send(request(api, **CONVERSATIONS[api](False), **FORMATS[api]), to, rest=INSTRUCTED)
    assert ending(sent) == [("assistant", "It rains "), ("user", "Go on from: rains")]
    assert [value for name, value in sent.body.items() if name.endswith("_tokens")] == [40]
    assert b"Form" not in sent.fitted.body


def test_a_responses_input_that_is_one_string_can_be_continued():
    sent = send(request("responses", input="Hi", max_output_tokens=99), GPT, rest=INSTRUCTED._replace(limit=3))
    assert ending(sent, 3)[0] == ("user", "Hi") and sent["max_output_tokens"] == 16


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("to", "flags", "fields", "path"),
    [
        (MISTRAL, {"prefix": True}, {}, "/v1/chat/completions"),
        (DEEPSEEK, {"prefix": True}, {"thinking": {"type": "disabled"}}, ".com/beta/chat/completions"),
        ("vllm/x", {}, {"continue_final_message": True, "add_generation_prompt": False}, "/v1/chat/completions"),
        ("llama.cpp/x", {}, {"chat_template_kwargs": {"enable_thinking": False}}, "/v1/chat/completions"),
        (OLD_CLAUDE, {}, {}, "/v1/messages"),
    ],
)
def test_a_prefill_carries_each_vendors_flags(api, to, flags, fields, path):
    sent = send(request(api), to, rest=PREFILLED)
    assert sent["messages"][-1].items() >= {"role": "assistant", "content": "It rains", **flags}.items()
    assert sent.body.items() >= fields.items() and sent.fitted.url.endswith(path)


@pytest.mark.parametrize(("to", "choice"), [(DEEPSEEK, "auto"), (MISTRAL, "required"), (OLD_CLAUDE, "required")])
def test_a_prefill_that_cannot_work_with_the_tools_gives_way_to_the_instruction(to, choice):
    asked = request("chat", tools=TOOLS, tool_choice=choice)
    with pytest.raises(Fault) as caught:
        send(asked, to, rest=PREFILLED)
    assert caught.value.failure.refused == "prefill"
    assert send(asked, to, rest=INSTRUCTED)["tool_choice"] in (choice, {"type": "any"})


def test_deepseek_stops_thinking_to_be_forced():
    sent = send(request("chat", tools=TOOLS, tool_choice="required"), DEEPSEEK)
    assert sent["thinking"] == {"type": "disabled"} and sent.notes


@pytest.mark.parametrize("to", VENDORS)
@pytest.mark.parametrize("content", ["Well: ", [{"type": "text", "text": "Well: "}]])
def test_the_partial_answer_joins_a_clients_prefill(to, content):
    asked = request("anthropic", messages=[*HI, {"role": "assistant", "content": content}])
    assert ending(send(asked, to, OLD_CLAUDE, rest=INSTRUCTED), 3)[:2] == [
        ("user", "Hi"),
        ("assistant", "Well: It rains "),
    ]


def test_a_prefill_that_the_first_model_echoed_is_not_doubled():
    asked = request("chat", messages=[*HI, {"role": "assistant", "content": "It", "prefix": True}])
    assert send(asked, MISTRAL, MISTRAL, rest=INSTRUCTED)["messages"][1] == {
        "role": "assistant",
        "content": "It rains ",
    }


def test_a_clients_prefill_goes_only_where_it_is_continued_alike():
    asked = request("anthropic", messages=[*HI, {"role": "assistant", "content": "{"}])
    assert send(asked, DEEPSEEK, OLD_CLAUDE)["messages"][-1]["prefix"] is True
    for to in (CLAUDE, GPT, GEMINI, MISTRAL):
        assert "prefill" in unfit(asked, to, OLD_CLAUDE)


@pytest.mark.parametrize("to", [CLAUDE, OLD_CLAUDE, GEMINI, MISTRAL])
def test_a_last_assistant_turn_that_is_no_prefill_is_answered(to):
    asked = request("chat", messages=[*HI, {"role": "assistant", "content": "Hello."}])
    assert ending(send(asked, to, GPT)) == [("assistant", "Hello."), ("user", "Continue.")]
    assert ending(send(asked, to, GPT, rest=INSTRUCTED))[0] == ("assistant", "Hello.\n\nIt rains ")


def test_an_answer_under_a_servers_own_grammar_is_not_continued():
    assert "grammar" in unfit(request("chat", json_schema=SCHEMA), "llama.cpp/x", "llama.cpp/x", rest=PREFILLED)
