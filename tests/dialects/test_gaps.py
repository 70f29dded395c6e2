"""Histories that a lenient server takes and a strict one would refuse."""

import random

import pytest

from tests.vendors.fitting import CLAUDE, GPT, HI, MISTRAL, VENDORS, request, send

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object", "properties": {}}}}]
SAID = {"role": "assistant", "content": "Hello"}
EVERY_FORMAT = [*VENDORS, "responses/qwen", "google-native/gemini-3-flash", "converse/nova"]


def calling(*ids):
    function = {"name": "f", "arguments": "{}"}
    return {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function} for id in ids]}


def result(id, text="kept-words"):
    return {"role": "tool", "tool_call_id": id, "content": text}


def body(messages, to):
    return send(request("chat", messages=messages, tools=TOOLS), to).fitted.body.decode()


@pytest.mark.parametrize("to", EVERY_FORMAT)
@pytest.mark.parametrize(
    "messages",
    [[result("trimmed"), *HI], [*HI, SAID, result("a")], [*HI, calling("a"), result("a", "ok"), SAID, result("a")]],
    ids=["trimmed", "never called", "answered twice"],
)
def test_a_result_with_no_call_becomes_the_users_words(messages, to):
    assert "The tool returned: kept-words" in body(messages, to)


@pytest.mark.parametrize("to", EVERY_FORMAT)
@pytest.mark.parametrize("after", [[], HI, [result("a")], [result("a"), SAID, *HI]])
def test_a_call_with_no_result_gets_one(after, to):
    answered = sum(message["role"] == "tool" for message in after)
    assert body([*HI, calling("a", "b"), *after], to).count("The call has no result.") == 2 - answered


@pytest.mark.parametrize("to", VENDORS)
def test_any_order_of_calls_and_results_passes_a_vendors_rules_and_loses_no_result(to):
    rng = random.Random(1)
    for _ in range(60):
        kinds = [lambda _: HI[0], lambda _: SAID, lambda _: calling(*rng.sample("abc", rng.randint(1, 2)))]
        kinds += [lambda place: result(rng.choice("abc"), f"words-{place}")] * 2
        messages = [*HI, *(rng.choice(kinds)(place) for place in range(rng.randint(1, 7))), *HI]
        sent = body(messages, to)
        assert all(sent.count(message["content"]) == 1 for message in messages if message["role"] == "tool")


def test_the_model_that_was_asked_for_gets_its_history_as_it_is():
    messages = [*HI, SAID, result("abcdefghi") | {"name": "f"}]
    assert send(request("chat", messages=messages), MISTRAL, MISTRAL)["messages"] == messages


@pytest.mark.parametrize("before", [[], [*HI, SAID]])
@pytest.mark.parametrize(
    ("api", "to"), [("chat", "responses/qwen"), ("chat", CLAUDE), ("responses", "chat/qwen"), ("anthropic", GPT)]
)
def test_an_empty_last_message_is_still_the_users_turn(api, to, before):
    turns = [*before, {"role": "user", "content": ""}]
    sent = send(request(api, **{"input" if api == "responses" else "messages": turns}), to)
    last = (sent.body.get("messages") or sent["input"])[-1]
    assert last["role"] == "user" and "Continue." in str(last["content"])
