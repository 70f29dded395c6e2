"""Stored state, tags and Codex's tools, through the proxy and the official SDKs."""

import json

import pytest

from testkit.answer import PROMPT, TEXT, Answer, Tool
from testkit.scripts import cut, in_turn, model, status
from tests.support.clients import ask, ask_in_vain

HI = [{"role": "user", "content": PROMPT}]
THOUGHT = Answer(TEXT, "Moon.", seal="opaque")


async def test_a_response_that_a_fallback_holds_is_followed_there(chain):
    proxy = await chain(in_turn(status(503), model()), model(), apis="responses")
    first = await ask(proxy, "responses")
    assert (await ask(proxy, "responses", previous_response_id=first.final.id)).text == TEXT
    assert proxy.counts == [1, 2]
    assert proxy.calls[1][1].body["previous_response_id"] == f"resp_{proxy.calls[1][0].format.serial}"


async def test_a_pinned_request_fails_with_the_reason_when_its_provider_is_down(chain):
    proxy = await chain(status(503), model(), apis="responses")
    result = await ask_in_vain(proxy, "responses", previous_response_id="resp_1")
    assert result.status == 503 and b"previous_response_id" in result.body
    assert proxy.counts == [1, 0]


@pytest.mark.parametrize("apis", ["responses", "chat"])
async def test_nobody_holds_a_spliced_response(chain, apis):
    proxy = await chain(cut(), model(), apis=apis)
    first = await ask(proxy, "responses")
    result = await ask_in_vain(proxy, "responses", previous_response_id=first.final.id)
    assert result.status == 400 and "Resend the whole input" in result.problem["message"]
    assert proxy.counts == [1, 1]


async def test_references_to_a_spliced_answer_are_inlined(chain):
    proxy = await chain(in_turn(cut(), model()), model(), apis="responses")
    references = [{"type": "item_reference", "id": item.id} for item in (await ask(proxy, "responses")).final.output]
    await ask(proxy, "responses", input=[*HI, *references, *HI, *HI])
    assert proxy.calls[0][1].body["input"][1] == {"type": "message", "role": "assistant", "content": TEXT}


@pytest.mark.parametrize("api", ["anthropic", "responses"])
async def test_a_fallbacks_seal_returns_to_it_and_never_reaches_the_primary(chain, api):
    proxy = await chain(status(503), model(THOUGHT), apis=api)
    final = (await ask(proxy, api, stream=False)).final.model_dump(exclude_none=True)
    reply = final["output"] if api == "responses" else [{"role": "assistant", "content": final["content"]}]
    await ask(proxy, api, **{"input" if api == "responses" else "messages": [*HI, *reply, *HI, *HI]})
    assert b"opaque" not in proxy.calls[0][1].content
    assert b'"opaque"' in proxy.calls[1][1].content


async def test_a_refused_signature_is_dropped_and_the_request_sent_again(chain):
    refusal = {"type": "error", "error": {"type": "invalid_request_error", "message": "Invalid `signature` in block"}}
    proxy = await chain(in_turn(status(400, refusal), model()), apis="anthropic")
    blocks = [{"type": "thinking", "thinking": "Hm", "signature": "stale"}, {"type": "text", "text": "Hello"}]
    assert (await ask(proxy, "anthropic", messages=[*HI, {"role": "assistant", "content": blocks}, *HI])).text == TEXT
    assert [b"stale" in call.content for call in proxy.calls[0]] == [True, False]


@pytest.mark.parametrize("api", ["chat", "anthropic", "responses"])
async def test_codex_tools_are_called_as_functions_and_come_back_as_themselves(chain, api):
    answer = Answer(tools=(Tool.of("files__patch", input="*** Begin\n"), Tool.of("files__read", path="a")))
    proxy = await chain(status(503), model(answer), apis=["responses", api])
    inner = [{"type": "custom", "name": "patch"}, {"type": "function", "name": "read", "parameters": {}}]
    tools = [{"type": "namespace", "name": "files", "description": "", "tools": inner}, {"type": "web_search"}]
    result = await ask(
        proxy, "responses", input=[{"type": "additional_tools", "role": "developer", "tools": tools}, *HI]
    )
    patch, read = result.final.output
    assert (patch.type, patch.namespace, patch.name, patch.input) == (
        "custom_tool_call",
        "files",
        "patch",
        "*** Begin\n",
    )
    assert (read.type, read.namespace, read.name) == ("function_call", "files", "read")
    assert b"web_search" in proxy.calls[0][0].content and b"web_search" not in proxy.calls[1][0].content
    assert "left out a hosted tool" in json.dumps(await proxy.logged())
