"""Items, blocks and requests that are a provider's own housekeeping. Their shapes are those of the official SDKs."""

import json

import pytest

from testkit.answer import TEXT, Answer, Tool
from testkit.scripts import cut, fail, model, status
from tests.support.clients import ask, ask_in_vain
from tests.vendors.fitting import CLAUDE, DEEPSEEK, GPT, HI, OLD_CLAUDE, request, send, unfit

NOON = "2027-01-08T12:00:00Z"
NOTES = [
    {"type": "current_time_reminder", "id": "n1", "current_time": NOON},
    {"type": "reasoning_deadline", "id": "n2", "deadline": NOON, "reason": "activated"},
    {"type": "clock_call", "id": "n3", "call_id": "c"},
    {"type": "clock_call_output", "id": "n4", "call_id": "c", "output": NOON},
]
HELLO = {"type": "text", "text": "Hello"}
each_fallback = pytest.mark.parametrize("to", [GPT, DEEPSEEK, "messages-b/x"])


@pytest.mark.parametrize("note", NOTES, ids=lambda note: note["type"])
async def test_text_after_a_note_streams_and_is_continued_with_no_call_owed(chain, note):
    async def cuts(call):
        created, *events = list(call.format.events(Answer(TEXT)))[:9]
        noted = [
            {"type": f"response.output_item.{name}", "output_index": 0, "item": note} for name in ("added", "done")
        ]
        call.open()
        await call.send(created, *noted, *(event | {"output_index": 1} for event in events[1:]))
        await fail(call, "eof")

    proxy = await chain(cuts, model(), apis=["responses", "chat"])
    assert (await ask(proxy)).text == TEXT
    assert [role for role, _ in proxy.calls[1][0].turns] == ["user", "assistant", "user"]


@pytest.mark.parametrize("to", [CLAUDE, "responses-b/x"])
def test_notes_in_a_history_rule_out_no_fallback(to):
    assert send(request("responses", input=[*NOTES, *HI]), to, GPT).body == send(request("responses"), to, GPT).body


@each_fallback
@pytest.mark.parametrize(
    "block",
    [
        {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}},
        {"type": "mcp_tool_listing", "mcp_server_name": "mail", "tools": []},
    ],
    ids=lambda block: block["type"],
)
def test_nor_do_claudes(to, block):
    assert after_claude_said([block, HELLO], to) == after_claude_said([HELLO], to)


def test_a_compaction_that_failed_says_nothing():
    assert after_claude_said([{"type": "compaction", "content": None}, HELLO], GPT) == after_claude_said([HELLO], GPT)


def after_claude_said(content, to):
    return send(request("anthropic", messages=[*HI, {"role": "assistant", "content": content}, *HI]), to, CLAUDE).body


@each_fallback
def test_a_tool_that_is_defined_in_mid_conversation_is_offered(to):
    tool = {"name": "tide", "input_schema": {"type": "object", "properties": {"port": {"type": "string"}}}}
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}
    sent = send(request("anthropic", messages=[*HI, {"role": "system", "content": [added]}]), to, CLAUDE)
    assert '"port"' in json.dumps(sent["tools"]) and b"The tool tide is now available." in sent.fitted.body


@each_fallback
def test_a_built_in_tool_that_is_defined_so_is_only_for_claude(to):
    bash = {"type": "bash_20250124", "name": "bash"}
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": bash}}
    asked = request("anthropic", messages=[*HI, {"role": "system", "content": [added]}])
    assert "built-in tool" in unfit(asked, to, CLAUDE)
    assert send(asked, OLD_CLAUDE, CLAUDE)["tools"] == [bash]


def reminder(text, **more):
    return {"role": "system", "content": text, **more}


@pytest.mark.parametrize("to", [GPT, DEEPSEEK, "messages-b/x", OLD_CLAUDE, "anthropic/claude-opus-5-5"])
def test_a_fallback_is_shown_only_the_reminders_that_claude_would_be(to):
    def sent(*messages, **fields):
        return send(request("anthropic", messages=[*messages], **fields), to, CLAUDE).body

    hello, once = {"role": "assistant", "content": "Hello"}, {"clear_at": "next_user_message"}
    kept = sent(
        *HI, reminder("Stale", **once), reminder("Always", clear_at="never"), hello, *HI, reminder("Now", **once)
    )
    assert kept == sent(*HI, reminder("Always"), hello, *HI, reminder("Now"))
    low, high = ({"output_config": {"effort": effort}} for effort in ("low", "high"))
    assert sent(*HI, reminder([], **high), hello, reminder([], **low), *HI, **high) == sent(*HI, hello, *HI, **low)


@pytest.mark.parametrize("to", [GPT, DEEPSEEK])
def test_a_request_for_a_compaction_is_not_answered_as_a_question(to):
    assert "`compaction`" in unfit(request("anthropic", compaction={"type": "summarize"}), to, CLAUDE)


@pytest.mark.parametrize("stream", [True, False])
async def test_warming_a_cache_needs_no_output_and_has_no_fallback(chain, stream):
    warm = {"stream": stream, "extra_body": {"prompt_cache_options": {"prewarm": True}}}
    proxy = await chain(model(""), model(), apis="responses", retry={"max_retries": 1})
    assert ((await ask(proxy, "responses", **warm)).final.output, proxy.counts) == ([], [1, 0])
    proxy.upstreams[0].script = status(503)
    assert ((await ask_in_vain(proxy, "responses", **warm)).status, proxy.counts[1]) == (503, 0)


@pytest.mark.parametrize("reason", ["server_timeout", "pause_turn"])
async def test_a_pause_that_the_client_can_resume_reaches_it_without_the_unfinished_call(chain, reason):
    async def pauses(call):
        *events, _, stop, delta, end = call.format.events(Answer(TEXT, tools=(Tool.of("save", path="a long path"),)))
        call.open()
        await call.send(*events, stop | {"incomplete": True}, delta | {"delta": {"stop_reason": reason}}, end)
        call.end()

    proxy = await chain(pauses, model(), apis="anthropic")
    options = {"max_tokens": 99, "resumption": {"type": "enabled"}}
    async with proxy.anthropic.beta.messages.stream(model="a/x", messages=HI, **options) as events:
        final = await events.get_final_message()
    assert (final.stop_reason, [block.type for block in final.content], proxy.counts) == (reason, ["text"], [1, 0])


@pytest.mark.parametrize("api", ["anthropic", "chat"])
async def test_resumption_ties_a_request_to_its_provider_only_with_a_token(chain, api):
    proxy = await chain(cut(), model(), apis=["anthropic", api])
    assert (await ask(proxy, "anthropic", extra_body={"resumption": {"type": "enabled"}})).text == TEXT
    assert "resumption" not in proxy.calls[1][0].body
    await ask_in_vain(proxy, "anthropic", extra_body={"resumption": {"type": "enabled", "token": "t"}})
    assert proxy.counts == [2, 1]
