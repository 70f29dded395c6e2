"""A tool conversation, through the official SDKs, whose provider changes on every turn."""

import pytest

from testkit.answer import APIS, PROMPT, TEXT, Answer, Tool
from testkit.scripts import cut
from tests.support.clients import TOOLS, ask
from tests.vendors.rules import MODELS, seal

ORDER = list(MODELS)
OPTIONS = {
    "chat": {"temperature": 0.2, "max_tokens": 200_000, "stream_options": {"include_usage": True}, "seed": 1},
    "responses": {"temperature": 0.2, "store": False, "reasoning": {"effort": "minimal", "summary": "auto"}},
    "anthropic": {"thinking": {"type": "adaptive"}, "metadata": {"user_id": "u"}},
}


def mind(turns):
    """A model that makes two calls a turn, and answers once it can see the results of all the earlier turns."""

    def answer(call):
        turn = call.content.count(b"saved #") // 2
        calls = tuple(Tool.of("save", path=f"{turn}{part}", text="x") for part in "ab")
        return Answer(TEXT) if turn == turns - 1 else Answer(f"Step {turn}.", f"Thinking {turn}.", tools=calls)

    return answer


def next_turns(api, final):
    """The reply as an SDK's user puts it in the history, and the results of its calls."""
    if api == "chat":
        message = final.choices[0].message.model_dump(exclude_none=True)
        for call in message["tool_calls"]:
            # The stream helper adds these, and they are no part of a request.
            call.pop("index", None), call["function"].pop("parsed_arguments", None)
        message.pop("parsed", None)
        return [
            message,
            *({"role": "tool", "tool_call_id": c["id"], "content": "saved #"} for c in message["tool_calls"]),
        ]
    if api == "responses":
        unsent = {"parsed_arguments": True, "content": {"__all__": {"parsed"}}}
        items = [item.model_dump(exclude_none=True, exclude=unsent, warnings=False) for item in final.output]
        calls = [item["call_id"] for item in items if "call_id" in item]
        return [*items, *({"type": "function_call_output", "call_id": id, "output": "saved #"} for id in calls)]
    blocks = [block.model_dump(exclude_none=True) for block in final.content]
    results = [{"type": "tool_result", "tool_use_id": b["id"], "content": "saved #"} for b in blocks if "input" in b]
    return [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]


async def converse(proxy, servers, api, order, stream):
    history = [{"role": "user", "content": PROMPT}]
    for turn, name in enumerate(order):
        for vendor in servers.values():
            vendor.down = vendor.name != name
        fields = {"input" if api == "responses" else "messages": history, **OPTIONS[api]}
        if not stream:
            fields.pop("stream_options", None)
        result = await ask(proxy, api, stream=stream, model="default", tools=TOOLS[api], **fields)
        assert result.final.model == MODELS[name]
        if turn == len(order) - 1:
            assert (result.text, result.finish) == (TEXT, "stop")
        else:
            assert (result.text, len(result.tools)) == (f"Step {turn}.", 2)
            history += next_turns(api, result.final)


@pytest.mark.parametrize("api", APIS)
async def test_five_turns_on_five_vendors(vendors, api):
    proxy, servers = await vendors(ORDER, mind(5))
    await converse(proxy, servers, api, ORDER, stream=True)
    assert [len(vendor.served) for vendor in servers.values()] == [1] * 5


@pytest.mark.parametrize("api", APIS)
async def test_each_vendor_gets_its_own_seals_back_when_the_conversation_returns(vendors, api):
    proxy, servers = await vendors(ORDER, mind(10))
    await converse(proxy, servers, api, ORDER * 2, stream=False)
    for name in ("anthropic", "openai", "google"):
        holders = {holder for holder, vendor in servers.items() if f'"{name}/'.encode() in vendor.served[1].content}
        # Chat has a place only for Gemini's, and the other two APIs have one for all but Gemini's.
        assert holders == ({name} if (api == "chat") == (name == "google") else set())
    assert b"Thinking 4." in servers["deepseek"].served[1].content


async def test_a_gemini_signature_survives_a_held_stream(vendors):
    proxy, servers = await vendors(["google"], mind(2))
    await converse(proxy, servers, "chat", ["google"] * 2, stream=True)
    (call, _) = servers["google"].served[1].body["messages"][1]["tool_calls"]
    assert call["extra_content"] == {"google": {"thought_signature": seal("google")}}


@pytest.mark.parametrize("tools", [False, True])
@pytest.mark.parametrize("name", ORDER)
async def test_every_vendor_finishes_a_cut_answer(vendors, name, tools):
    first = "google" if name != "google" else "anthropic"
    proxy, servers = await vendors([first, name])
    servers[first].upstream.script = cut()
    result = await ask(proxy, model="default", max_tokens=900, **({"tools": TOOLS["chat"]} if tools else {}))
    assert result.text == TEXT
