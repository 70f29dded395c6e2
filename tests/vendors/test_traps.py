"""The usual ways in which a fallback refuses a request that was written for the primary."""

import json

import pytest

from testkit.answer import KEY, TEXT
from testkit.scripts import in_turn, model, status
from tests.support.clients import ask
from tests.vendors.conversations import chat


async def ask_each(vendors, names, **fields):
    """The body that each vendor accepted, as the fallback of a primary that is down."""
    proxy, servers = await vendors(["anthropic", *names])
    for name in names:
        for vendor in servers.values():
            vendor.down = vendor.name != name
        assert (await ask(proxy, stream=False, model="default", **fields)).text == TEXT
    for name, vendor in servers.items():
        assert {call.key for call in vendor.upstream.calls} == {f"{KEY}-{name}"}
    return {name: servers[name].served[0].body for name in names}


async def test_parameters_are_renamed_dropped_and_clamped(vendors):
    fields = {"max_tokens": 100_000, "temperature": 0, "parallel_tool_calls": True, "store": True}
    bodies = await ask_each(vendors, ["openai", "google", "mistral"], **fields)
    assert {
        name: {k: v for k, v in body.items() if k not in ("model", "messages")} for name, body in bodies.items()
    } == {
        "openai": {"max_completion_tokens": 100_000, "store": True},
        "google": {"max_tokens": 65_536, "temperature": 0},
        "mistral": {"max_tokens": 100_000, "temperature": 0},
    }


def refusal(message, param=None):
    return status(400, {"error": {"message": message, "type": "invalid_request_error", "param": param}})


async def test_a_fallback_with_no_preset_is_asked_again_without_what_it_refused(chain):
    refusals = [refusal(f"Unsupported parameter: '{name}'.", name) for name in ("max_tokens", "temperature")]
    proxy = await chain(status(503), in_turn(*refusals, model()))
    assert (await ask(proxy, max_tokens=500, temperature=0)).text == TEXT
    assert proxy.calls[1][-1].body.keys() == {"model", "messages", "stream", "max_completion_tokens"}


async def test_a_limit_above_an_unknown_claudes_ceiling_is_lowered(chain):
    too_high = refusal("max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for y")
    proxy = await chain(status(503), in_turn(too_high, model()), apis=["chat", "anthropic"])
    assert (await ask(proxy)).text == TEXT
    assert [call.body["max_tokens"] for call in proxy.calls[1]] == [32_000, 8192]


@pytest.mark.parametrize(("name", "longest"), [("mistral", 9), ("openai", 40)])
async def test_tool_ids_are_remapped_in_pairs(vendors, name, longest):
    messages = (await ask_each(vendors, [name], messages=chat()["messages"]))[name]["messages"]
    calls = [call["id"] for call in messages[2]["tool_calls"]]
    assert calls == [message["tool_call_id"] for message in messages[3:]]
    assert len(set(calls)) == 2 and max(map(len, calls)) <= longest


async def test_one_history_passes_a_vendor_that_needs_reasoning_and_one_that_forbids_it(vendors):
    turns = chat(image=False)["messages"]
    turns += [{key: value for key, value in turn.items() if key != "reasoning_content"} for turn in turns[1:]]
    bodies = await ask_each(vendors, ["deepseek", "mistral"], messages=turns, tools=chat()["tools"])
    kept = [message["reasoning_content"] for message in bodies["deepseek"]["messages"] if "tool_calls" in message]
    assert kept == ["Two cities.", " "]
    assert "reasoning_content" not in json.dumps(bodies["mistral"])


async def test_gemini_gets_a_placeholder_on_the_first_call_of_each_current_step(vendors):
    turns = chat()["messages"]
    body = (await ask_each(vendors, ["google"], messages=turns + turns[1:] + turns[2:], tools=chat()["tools"]))[
        "google"
    ]
    steps = [["extra_content" in call for call in m["tool_calls"]] for m in body["messages"] if "tool_calls" in m]
    assert steps == [[False, False], [True, False], [True, False]]


async def test_a_target_that_cannot_see_the_image_is_skipped_and_the_log_says_why(vendors):
    proxy, servers = await vendors(["anthropic", "deepseek", "google"])
    servers["anthropic"].down = True
    assert (await ask(proxy, model="default", messages=chat()["messages"])).text == TEXT
    assert servers["deepseek"].upstream.calls == []
    line = json.dumps(await proxy.logged())
    assert "it does not take images" in line and "placeholder thought signature" in line
