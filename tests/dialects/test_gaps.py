"""Histories that a lenient server takes and a strict one would refuse."""

import dataclasses
import random

import pytest

from spliceway.dialects.response_store import ResponseStore
from testkit.answer import APIS, TEXT
from testkit.scripts import cut, model, status
from tests.support.clients import TOOLS, ask
from tests.vendors.fitting import CLAUDE, GPT, HI, MISTRAL, VENDORS, request, send, target

SAID = {"role": "assistant", "content": "Hello"}
EVERY_FORMAT = [*VENDORS, "responses/qwen", "google-native/gemini-3-flash", "converse/nova"]


def calling(*ids):
    function = {"name": "f", "arguments": "{}"}
    return {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function} for id in ids]}


def result(id, text="kept-words"):
    return {"role": "tool", "tool_call_id": id, "content": text}


def in_api(api, messages):
    """A request with this chat history, message for message."""

    def block(each):
        if "function" in each:
            return {"type": "tool_use", "id": each["id"], "name": "f", "input": {}}
        return {"type": "tool_result", "tool_use_id": each["tool_call_id"], "content": each["content"]}

    def item(each):
        if "function" in each:
            return {"type": "function_call", "call_id": each["id"], **each["function"]}
        return {"type": "function_call_output", "call_id": each["tool_call_id"], "output": each["content"]}

    turns = []
    for message in messages:
        pieces = [message] if message["role"] == "tool" else message.get("tool_calls")
        if not pieces or api == "chat":
            turns.append(message)
        elif api == "responses":
            turns += map(item, pieces)
        else:
            turns.append({"role": message["role"].replace("tool", "user"), "content": [*map(block, pieces)]})
    return request(api, **{"input" if api == "responses" else "messages": turns}, tools=TOOLS[api])


def body(messages, to, api="chat"):
    return send(in_api(api, messages), to).fitted.body.decode()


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


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("to", VENDORS)
def test_any_order_of_calls_and_results_passes_a_vendors_rules_and_loses_no_result(to, api):
    rng = random.Random(1)
    for _ in range(60):
        kinds = [lambda _: HI[0], lambda _: SAID, lambda _: calling(*rng.sample("abc", rng.randint(1, 2)))]
        kinds += [lambda place: result(rng.choice("abc"), f"words-{place}")] * 2
        messages = [*HI, *(rng.choice(kinds)(place) for place in range(rng.randint(1, 7))), *HI]
        sent = body(messages, to, api)
        assert all(sent.count(message["content"]) == 1 for message in messages if message["role"] == "tool")


@pytest.mark.parametrize(("api", "to"), [("anthropic", CLAUDE), ("responses", GPT)])
def test_gaps_are_filled_for_another_vendor_of_the_clients_own_api(api, to):
    history = [result("trimmed"), *HI, calling("a", "b"), result("a", "ok"), *HI]
    sent = send(in_api(api, history), to)
    assert sent.fitted.dialect.name == api
    assert sent.fitted.body.count(b"The tool returned: kept-words") == 1
    assert sent.fitted.body.count(b"The call has no result.") == 1


@pytest.mark.parametrize(("api", "to"), [("anthropic", CLAUDE), ("responses", GPT)])
def test_a_history_with_no_gap_goes_to_such_a_vendor_as_it_is(api, to):
    asked = in_api(api, [*HI, calling("a"), result("a"), SAID, *HI, calling("b"), result("b")])
    assert send(asked, to)[asked.dialect.turns_field] == asked.get(asked.dialect.turns_field)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("failure", [status(503), cut()], ids=["failover", "splice"])
async def test_the_sdk_gets_a_whole_answer_from_a_fallback_whose_history_was_filled(chain, api, failure):
    asked = in_api(api, [*HI, calling("a"), *HI])
    turns = {asked.dialect.turns_field: asked.get(asked.dialect.turns_field)}
    proxy = await chain(failure, model(), apis=api, providers={"b": {"preset": "vllm"}})
    assert (await ask(proxy, api, **turns)).text == TEXT
    assert [b"The call has no result." in calls[0].content for calls in proxy.calls] == [False, True]
    assert proxy.calls[1][0].api == api


def test_a_filled_messages_request_keeps_its_system_prompt_but_not_the_billing_line():
    system = "x-anthropic-billing-header: nonce=1\nBe brief."
    turns = in_api("anthropic", [*HI, calling("a"), *HI]).get("messages")
    local = dataclasses.replace(target("llama.cpp/qwen"), api="anthropic")
    sent = send(request("anthropic", messages=turns, system=system), local)
    assert sent["system"] == [{"type": "text", "text": "Be brief."}]
    assert "The call has no result." in str(sent["messages"])


def test_a_result_whose_call_is_in_the_fallbacks_stored_response_is_no_gap():
    store, items = ResponseStore(), [{"type": "function_call_output", "call_id": "a", "output": "ok"}]
    store.responses["resp_1"] = ("openai", "resp_1")
    assert send(request("responses", input=items, previous_response_id="resp_1"), GPT, store=store)["input"] == items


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
