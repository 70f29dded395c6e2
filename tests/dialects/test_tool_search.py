"""A Responses client that searches for its own tools, on a fallback."""

import pytest

from testkit.answer import APIS, PROMPT, Answer, Tool
from testkit.scripts import in_turn, model, status
from tests.clients.turn import Actor
from tests.support.clients import ask, request

QUERY = {"type": "object", "properties": {"query": {"type": "string"}}}
SEARCH = {"type": "tool_search", "execution": "client", "description": "Find tools.", "parameters": QUERY}
FOUND = {"type": "namespace", "name": "sea", "description": "", "tools": [{"type": "function", "name": "high_tide"}]}
SEARCHING = model(Answer(tools=(Tool.of("tool_search", query="tides"),)))


def offered(call) -> list[str]:
    return [tool.get("function", tool)["name"] for tool in call.body.get("tools", [])]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("fallback", APIS)
async def test_a_fallback_can_use_the_clients_tool_search(chain, fallback, stream):
    actor = Actor("b", ())
    proxy = await chain(status(503), in_turn(SEARCHING, actor), apis=["responses", fallback], stream_tool_calls=True)
    fields = request("responses", tools=[SEARCH])
    if stream:
        async with proxy.openai.responses.stream(**fields) as events:
            [call] = [event.item async for event in events if event.type == "response.output_item.done"]
    else:
        [call] = (await proxy.openai.responses.create(**fields)).output
    assert (call.type, call.execution, call.arguments) == ("tool_search_call", "client", {"query": "tides"})

    output = {"type": "tool_search_output", "execution": "client", "call_id": call.call_id, "tools": [FOUND]}
    history = [{"role": "user", "content": PROMPT}, call.to_dict(), output]
    await ask(proxy, "responses", stream=stream, tools=[SEARCH], input=history)
    assert [offered(call) for call in proxy.calls[1]] == [["tool_search"], ["tool_search", "sea__high_tide"]]
    assert "high_tide" in actor.recalled("output")
    own = {name: value for name, value in call.to_dict().items() if name != "id"}
    assert proxy.calls[0][1].body["input"][1:] == [own, output]


async def test_a_hosted_search_is_left_out_and_a_function_keeps_its_name(chain):
    proxy = await chain(status(503), SEARCHING, apis=["responses", "chat"])
    function = {"type": "function", "name": "tool_search", "parameters": QUERY}
    for search in ({"type": "tool_search"}, SEARCH):
        result = await ask(proxy, "responses", tools=[function, search])
        assert result.tools == [Tool.of("tool_search", query="tides")]
        assert offered(proxy.calls[1][-1]) == ["tool_search"]
