"""What Codex adds to a history as a session is resumed, uses a sub-agent or is compacted."""

import json

import pytest

from spliceway.dialects.emulation import ASK_FOR_SUMMARY
from testkit import grammar
from testkit.answer import TEXT, Answer, Tool
from testkit.scripts import cut, fail, in_turn, model, rest, status
from tests.support.clients import TOOLS, ask, ask_in_vain
from tests.vendors.fitting import CLAUDE, GPT, HI, VENDORS, request, send, unfit

AZURE = "azure/gpt-6.2-sol"
OTHERS = [*(set(VENDORS) - {GPT}), AZURE, "responses-b/x", "google-native/gemini-3-flash", "converse/nova"]
UPSTREAM_APIS = ["chat", "responses", "anthropic", "gemini", "converse"]
HELLO = {"role": "assistant", "content": "Hello"}
TRIGGER = {"type": "compaction_trigger"}
each_other = pytest.mark.parametrize("to", sorted(OTHERS))


def update(effort):
    return {"type": "configuration_update", "reasoning": {"effort": effort}}


def from_agent(*parts):
    header = {"type": "input_text", "text": "Sender: /root/boats"}
    return {"type": "agent_message", "author": "/root/boats", "recipient": "/root", "content": [header, *parts]}


def codex(*items, **fields):
    return request("responses", input=[*items], **fields)


@pytest.mark.parametrize("to", [*sorted(OTHERS), "openai/gpt-5.5"])
def test_the_last_change_of_effort_is_the_requests_effort(to):
    resumed = codex(*HI, update("medium"), HELLO, *HI, update("high"), reasoning={"effort": "low"})
    assert send(resumed, to, GPT).body == send(codex(*HI, HELLO, *HI, reasoning={"effort": "high"}), to, GPT).body


SCHEMA = {"type": "object", "properties": {"boats": {"type": "integer"}}, "required": ["boats"]}
FORMAT = {"format": {"type": "json_schema", "name": "count", "schema": SCHEMA}}
REFORMATTED = [{"type": "configuration_update", "text": FORMAT}, *HI]


@each_other
def test_so_is_a_change_of_format(to):
    assert send(codex(*REFORMATTED), to, GPT).body == send(codex(*HI, text=FORMAT), to, GPT).body


async def test_the_rest_of_a_document_is_checked_against_the_changed_format(chain):
    right, wrong = '{"boats": 9}', '{"boats": "nine"}'
    first = in_turn(cut(9, answer=right), model(wrong))
    proxy = await chain(first, model(right), apis="responses", retry={"max_retries": 1})
    assert (await ask(proxy, "responses", input=REFORMATTED)).text == right
    assert b"json_schema" not in proxy.calls[0][1].content


def test_a_change_of_tools_goes_only_to_a_target_that_knows_such_items():
    change = {"type": "configuration_update", "tools": {"replace": []}}
    assert "only OpenAI takes" in unfit(codex(*HI, change), CLAUDE, GPT)
    assert send(codex(*HI, change | update("low")), AZURE, GPT)["input"] == [*HI, change]


def test_the_model_that_was_asked_for_gets_every_item_as_it_is():
    secret = {"type": "encrypted_content", "encrypted_content": "e"}
    noted = HI[0] | {"internal_chat_message_metadata_passthrough": {"turn_id": "t"}}
    items = [{"type": "compaction", "encrypted_content": "e"}, noted, update("high"), from_agent(secret), TRIGGER]
    sent = send(codex(*items), GPT, GPT)
    assert (sent["input"], sent.notes, sent.fitted.emulated) == (items, [], None)


def test_keys_that_codex_adds_for_openai_go_to_no_other_host():
    call = {"type": "function_call", "call_id": "c", "name": "save", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c", "output": "Done"}
    noted = {"internal_chat_message_metadata_passthrough": {"turn_id": "t"}}
    asked = codex(HI[0] | noted, call | noted | {"encrypted_function_args": []}, result | noted)
    assert send(asked, AZURE, GPT)["input"] == [*HI, call, result]


@each_other
def test_an_agents_message_is_read_by_any_model_unless_it_is_encrypted(to):
    body = send(codex(*HI, HELLO, from_agent({"type": "input_text", "text": "Nine boats"})), to, GPT).fitted.body
    assert b"/root/boats" in body and b"Nine boats" in body and b"agent_message" not in body
    assert "encrypted" in unfit(codex(from_agent({"type": "encrypted_content", "encrypted_content": "e"})), to, GPT)


def spawning(**mark):
    schema = {"type": "object", "properties": {"message": {"type": "string", **mark}}}
    spawn = {"type": "function", "name": "spawn", "parameters": schema, "strict": False}
    return [{"type": "namespace", "name": "team", "description": "Agents.", "tools": [spawn]}]


@each_other
def test_no_fallback_is_asked_to_encrypt_an_argument(to):
    body = send(codex(*HI, tools=spawning(encrypted=True)), to, GPT).fitted.body
    assert b"team__spawn" in body and b'"encrypted"' not in body


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(("mark", "said"), [({"encrypted": True}, []), ({}, None)])
async def test_a_fallbacks_call_says_that_its_arguments_are_not_encrypted(chain, mark, said, stream):
    spawns = model(Answer(tools=(Tool.of("team__spawn", message="Count the boats"),)))
    proxy = await chain(status(503), spawns, apis=["responses", "chat"])
    [call] = (await ask(proxy, "responses", stream=stream, tools=spawning(**mark))).final.output
    assert (call.namespace, call.name, getattr(call, "encrypted_function_args", None)) == ("team", "spawn", said)


async def test_a_providers_own_word_on_that_outlasts_a_splice(chain):
    async def goes_on(call):
        events = [*call.format.events(Answer(rest(call, TEXT), tools=(Tool.of("save"),)))]
        for item in (event["item"] for event in events if "call_id" in event.get("item", ())):
            item["encrypted_function_args"] = []
        call.open()
        await call.send(*events)
        call.end()

    result = await ask(await chain(cut(), goes_on, apis="responses"), "responses")
    assert (result.text, result.final.output[-1].encrypted_function_args) == (TEXT, [])


async def compact(proxy, how=ask, **options):
    return await how(proxy, "responses", input=[*HI, HELLO, TRIGGER], tools=TOOLS["responses"], **options)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", UPSTREAM_APIS)
async def test_a_fallback_compacts_and_every_model_reads_the_result(chain, api, stream):
    summarises = model(Answer(TEXT, reasoning="What matters here?"))
    proxy = await chain(in_turn(status(503), status(503), model()), summarises, apis=["responses", api])
    [item] = (await compact(proxy, stream=stream)).final.output
    assert (item.type, item.encrypted_content) == ("compaction", f"sw::summary::{TEXT}")
    assert proxy.calls[1][0].turns[-1] == ("user", ASK_FOR_SUMMARY)
    for calls in reversed(proxy.calls):
        await ask(proxy, "responses", input=[item.model_dump(exclude_none=True)])
        [(role, words)] = calls[-1].turns
        assert role == "user" and words.endswith(TEXT) and b"sw:" not in calls[-1].content


@pytest.mark.parametrize(
    "flawed",
    [cut(), model(Answer(TEXT[:30], finish="length")), model(Answer("Wait.", tools=(Tool.of("save"),))), model(" ")],
    ids=["cut", "too long", "a call", "blank"],
)
async def test_only_a_whole_summary_replaces_a_history(chain, flawed):
    proxy = await chain(status(503), flawed, in_turn(model("All of it."), flawed), apis=["responses", "chat", "chat"])
    assert [item.encrypted_content for item in (await compact(proxy)).final.output] == ["sw::summary::All of it."]
    assert b"summary::" not in (await compact(proxy, ask_in_vain)).body


@pytest.mark.parametrize("count", [2, 3])
async def test_a_compaction_that_is_cut_leaves_the_client_with_one(chain, count):
    async def compacts(call):
        item = {"output_index": 0, "item": {"type": "compaction", "id": "cmp_1", "encrypted_content": "e"}}
        events = [{"type": f"response.output_item.{name}", **item} for name in ("added", "done")]
        call.open()
        await call.send(*[next(call.format.events(Answer())), *events][:count])
        await fail(call, "eof")

    result = await compact(await chain(compacts, model(), apis=["responses", "chat"]))
    done = [event["item"] for event in result.events if event["type"] == "response.output_item.done"]
    assert [item["encrypted_content"] for item in done] == [f"sw::summary::{TEXT}"]
    grammar.check_types("responses", result.events)


def test_a_trigger_that_is_not_last_is_not_taken_for_a_question():
    assert "last item" in unfit(codex(TRIGGER, *HI), CLAUDE, GPT)


def test_a_compaction_that_a_fallback_made_itself_goes_back_only_there():
    item = {"type": "compaction", "id": "cmp_1", "encrypted_content": "sw:azure:encrypted:cmp_1:e"}
    assert send(codex(item, *HI), AZURE, GPT)["input"][0] == item | {"encrypted_content": "e"}
    assert all("compacted" in unfit(codex(item, *HI), to, GPT) for to in (GPT, CLAUDE))


async def test_tokens_are_counted_for_a_history_with_a_summary(chain):
    proxy = await chain(status(200, {"object": "response.input_tokens", "input_tokens": 9}), apis="responses")
    item = {"type": "compaction", "encrypted_content": "sw::summary::Nine: boats"}
    assert (await proxy.openai.responses.input_tokens.count(model="a/x", input=[item])).input_tokens == 9
    assert json.loads(proxy.calls[0][0].content)["input"][0]["content"].endswith("Nine: boats")
