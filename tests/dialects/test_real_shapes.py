"""Shapes that real servers send: closing snapshots, blank fields, content in odd places, usage and citations."""

import json

import pytest

from spliceway.dialects.frames import Usage
from testkit.answer import APIS, CUT, TEXT, Answer, Tool
from testkit.scripts import cut, model, status
from tests.support.clients import TOOLS, ask

SAVE = Tool.of("save", path="a.txt", text="Hello there")
FULL = Answer(TEXT, "Hm.", tools=(SAVE,))
every_api = pytest.mark.parametrize("api", APIS)


def streams(edit, answer=FULL):
    """`edit(events, call)` changes the list of events in place."""

    async def script(call):
        edit(events := json.loads(json.dumps(list(call.format.events(answer)))), call)
        call.open()
        await call.send(*events)
        call.end()

    return script


def replies(edit, answer=FULL):
    async def script(call):
        edit(whole := call.format.whole(answer))
        call.reply(200, whole)

    return script


def finish_of(events):
    return next(event["choices"][0] for event in events if event["choices"] and event["choices"][0]["finish_reason"])


def message_of(call):
    return call.format.whole(FULL)["choices"][0]["message"]


def whole_call(call, **changes):
    return {"tool_calls": [{"index": 0, **message_of(call)["tool_calls"][0], **changes}]}


COPIES = {
    "message": lambda events, call: finish_of(events).update(message=message_of(call)),
    "message and no delta": lambda events, call: finish_of(events).update(message=message_of(call), delta=None),
    "text": lambda events, call: finish_of(events).update(delta={"content": TEXT}),
    "call": lambda events, call: finish_of(events).update(delta=whole_call(call)),
    "call with no id": lambda events, call: finish_of(events).update(delta=whole_call(call, id=None)),
}


@every_api
@pytest.mark.parametrize("copy", COPIES)
async def test_a_closing_snapshot_is_not_new_output(chain, api, copy):
    result = await ask(await chain(streams(COPIES[copy])), api, tools=TOOLS[api])
    assert (result.text, result.reasoning, result.tools) == (TEXT, "Hm.", [SAVE])


@every_api
async def test_what_only_the_snapshot_holds_is_kept(chain, api):
    result = await ask(await chain(streams(COPIES["message"], Answer(TEXT[:CUT], "Hm."))), api, tools=TOOLS[api])
    assert (result.text, result.tools) == (TEXT, [SAVE])


@every_api
async def test_the_same_call_made_twice_is_two_calls(chain, api):
    assert (await ask(await chain(model(Answer(tools=(SAVE, SAVE)))), api, tools=TOOLS[api])).tools == [SAVE, SAVE]


@pytest.mark.parametrize("api", ["chat", "anthropic"])
async def test_ids_that_change_within_a_stream_double_nothing(chain, api):
    def rotate(events, call):
        for number, event in enumerate(events):
            event.get("item", {}).update(id=f"item{number}")
            event.update({"item_id": f"item{number}"} if "item_id" in event else {})

    result = await ask(await chain(streams(rotate), apis="responses"), api, tools=TOOLS[api])
    assert (result.text, result.reasoning, result.tools) == (TEXT, "Hm.", [SAVE])


def blanks(whole):
    choice = whole["choices"][0]
    choice["delta"] = {"role": "assistant", "content": ""}
    choice["message"] |= {"audio": {"data": "", "id": ""}, "function_call": {"name": "", "arguments": ""}}
    choice["message"]["tool_calls"][0]["custom"] = {"name": "", "input": ""}


@every_api
async def test_blank_fields_beside_the_answer_are_ignored(chain, api):
    result = await ask(await chain(replies(blanks)), api, stream=False, tools=TOOLS[api])
    assert (result.text, result.tools) == (TEXT, [SAVE])


def fill(value, blanks):
    """Give every object in an event each of these fields that it has no use for."""
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        fill(inner, blanks)
    if isinstance(value, dict) and "path" not in value and value:
        value.update({name: blank for name, blank in blanks.items() if value.get(name) is None})


UNUSED = {
    "chat": {"usage": [], "message": [], "x_groq": "", "refusal": None},
    "anthropic": dict.fromkeys(("text", "thinking", "signature", "partial_json", "index", "message")),
    "responses": {"summary_index": None, "item_id": None, "part": [], "annotation": []},
}


@every_api
@pytest.mark.parametrize("upstream_api", UNUSED)
async def test_unused_fields_may_hold_a_blank_of_any_type(chain, api, upstream_api):
    script = streams(lambda events, call: fill(events, UNUSED[upstream_api]))
    result = await ask(await chain(script, apis=upstream_api), api, tools=TOOLS[api])
    assert (result.text, result.reasoning, result.tools) == (TEXT, "Hm.", [SAVE])


@every_api
async def test_an_empty_list_of_calls_may_be_written_as_an_object(chain, api):
    script = streams(lambda events, call: fill(events, {"tool_calls": {}}), Answer(TEXT))
    assert (await ask(await chain(script), api)).text == TEXT


async def test_a_whole_message_may_have_a_null_where_an_event_has_its_message(chain):
    proxy = await chain(status(503), replies(lambda whole: whole.update(message=None)), apis="anthropic")
    assert (await ask(proxy, "anthropic", stream=False, tools=TOOLS["anthropic"])).text == TEXT


async def test_token_counts_may_be_floats(chain):
    script = replies(lambda whole: whole.update(usage={"prompt_tokens": 12.0, "completion_tokens": 5.0}), Answer(TEXT))
    assert (await ask(await chain(script), "anthropic", stream=False)).usage == (12, 5)


@every_api
async def test_content_inside_message_start_is_read(chain, api):
    async def at_once(call):
        call.open()
        await call.send({"type": "message_start", "message": call.format.whole(Answer(tools=(SAVE,)))})
        await call.send({"type": "message_stop"})

    result = await ask(await chain(at_once, apis="anthropic"), api, tools=TOOLS[api])
    assert (result.tools, result.finish) == ([SAVE], "tool_calls")


async def test_a_fallbacks_list_of_parts_is_flattened(chain):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": TEXT}]
    listing = replies(lambda whole: whole["choices"][0]["message"].update(content=parts), Answer(TEXT))
    result = await ask(await chain(status(503), listing), stream=False)
    assert (result.text, result.reasoning) == (TEXT, "Hm.")


CLOUDFLARE = "@cf/meta/llama"


def with_content(content, model_name):
    def change(whole):
        whole["model"], whole["choices"][0]["message"]["content"] = model_name, content

    return replies(change, Answer(TEXT))


def tokens(model_name, *contents):
    async def script(call):
        call.open()
        for content, finish in [*((each, None) for each in contents), (".", "stop")]:
            choice = {"index": 0, "delta": {"content": content}, "finish_reason": finish}
            await call.send({"id": "a", "object": "chat.completion.chunk", "model": model_name, "choices": [choice]})
        call.end()

    return script


@every_api
async def test_a_token_that_cloudflare_has_parsed_is_text(chain, api):
    script = tokens(CLOUDFLARE, "Set ", 0, ", ", 2.5, ", ", [], ", ", {}, " or ", False)
    assert (await ask(await chain(script), api)).text == "Set 0, 2.5, [], {} or false."


@every_api
@pytest.mark.parametrize("document", [{"name": "Rye"}, [{"type": "rye"}], ["rye", "spelt"], 7])
async def test_a_document_that_cloudflare_has_parsed_is_text(chain, api, document):
    proxy = await chain(status(503), with_content(document, CLOUDFLARE))
    assert json.loads((await ask(proxy, api, stream=False)).text) == document


@every_api
async def test_another_servers_blank_content_is_no_text(chain, api):
    assert (await ask(await chain(tokens("other", {}, "Set", [], " sail")), api)).text == "Set sail."


async def test_another_servers_zero_is_not_dropped_as_a_blank(chain):
    proxy = await chain(tokens("other", "Set sail at 1", 0), model(Answer("Set sail at 10 sharp.")))
    assert (await ask(proxy, "chat")).text == "Set sail at 10 sharp."


@every_api
@pytest.mark.parametrize("content", [False, 7, [7], {"a": 1}])
async def test_another_servers_content_of_the_wrong_type_fails_over(chain, api, content):
    proxy = await chain(with_content(content, "other"), model(Answer(TEXT)))
    assert (await ask(proxy, api, stream=False)).text == TEXT


@every_api
@pytest.mark.parametrize("reason", ["content_filter", "length"])
async def test_a_reply_with_a_reason_and_no_message_keeps_its_reason(chain, api, reason):
    bare = replies(lambda whole: whole.update(choices=[{"index": 0, "finish_reason": reason}]))
    result = await ask(await chain(bare, model(Answer(TEXT))), api, stream=False)
    assert (result.text, result.finish) == ("", reason)


@pytest.mark.parametrize(
    ("given", "usage"),
    [
        ((10, 5, 15, 0, 0, 3), Usage(10, 5, 0, 0, 3)),
        ((10, 5, 0, 0, 0, 0), Usage(10, 5)),
        ((10, 1, 211, 0, 0, 200), Usage(10, 201, 0, 0, 200)),
        ((10, 1, 61, 0, 0, 0), Usage(10, 51, 0, 0, 50)),
        ((10, 5, 115, 100, 0, 0), Usage(110, 5, 100)),
        ((100, 5, 105, 90, 90, 0), Usage(100, 5, 90, 10)),
    ],
)
def test_tokens_that_a_vendor_counts_apart_are_added(given, usage):
    assert Usage.counted(*given) == usage


async def test_a_translated_message_starts_with_an_estimate_of_its_input(chain):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 200_000}}
    messages = [{"role": "user", "content": [image, {"type": "text", "text": "word " * 800}]}]
    result = await ask(await chain(model()), "anthropic", messages=messages)
    assert 2000 < result.events[0]["message"]["usage"]["input_tokens"] < 3500


async def test_a_short_prompt_is_not_counted_with_the_instruction(chain):
    proxy = await chain(cut(), model(Answer(TEXT, usage=(70, 30))))
    assert 10 < (await ask(proxy, stream_options={"include_usage": True})).usage[0] < 40


SOURCE = {"url": "https://sea.example/tides", "title": "Tides"}
SPAN = {"start_index": 0, "end_index": len(TEXT)}


def cite_whole(whole):
    if "choices" in whole:
        whole["choices"][0]["message"]["annotations"] = [{"type": "url_citation", "url_citation": SOURCE | SPAN}]
    elif "output" in whole:
        whole["output"][0]["content"][0]["annotations"] = [{"type": "url_citation", **SOURCE, **SPAN}]
    else:
        whole["content"][0]["citations"] = [{"type": "web_search_result_location", **SOURCE, "encrypted_index": "e"}]


def cite_events(events, call, span=SPAN):
    if call.api == "chat":
        finish_of(events)["delta"] = {"annotations": [{"type": "url_citation", "url_citation": SOURCE | span}]}
    elif call.api == "responses":
        cite_whole({"output": [events[-2]["item"]]})
        events[-1]["response"]["output"], events[-3]["part"] = [events[-2]["item"]], events[-2]["item"]["content"][0]
    else:
        citation = {"type": "web_search_result_location", **SOURCE, "encrypted_index": "e", "cited_text": ""}
        delta = {"type": "citations_delta", "citation": citation}
        events.insert(3, {"type": "content_block_delta", "index": 0, "delta": delta})


def cited(api, result):
    final = result.final.to_dict()
    if api == "chat":
        found = [each["url_citation"] for each in final["choices"][0]["message"]["annotations"]]
    else:
        found = (
            final["output"][0]["content"][0]["annotations"] if api == "responses" else final["content"][0]["citations"]
        )
    return [{key: each[key] for key in SOURCE | ({} if api == "anthropic" else SPAN)} for each in found]


@every_api
@pytest.mark.parametrize("upstream_api", APIS)
@pytest.mark.parametrize("stream", [True, False])
async def test_citations_are_translated(chain, api, upstream_api, stream):
    script = streams(cite_events, Answer(TEXT)) if stream else replies(cite_whole, Answer(TEXT))
    result = await ask(await chain(script, apis=upstream_api), api, stream=stream)
    assert cited(api, result) == [SOURCE if api == "anthropic" else SOURCE | SPAN]


@every_api
@pytest.mark.parametrize("upstream_api", ["responses", "anthropic"])
async def test_a_citation_before_the_cut_is_kept(chain, api, upstream_api):
    def cite_then_cut(events, call):
        if upstream_api == "anthropic":
            cite_events(events, call)
            del events[-3:]
        else:
            added = {"type": "response.output_text.annotation.added", "annotation_index": 0, "delta": None}
            annotation = {"type": "url_citation", **SOURCE, "start_index": 0, "end_index": CUT}
            events[-4:] = [{key: value for key, value in (events[-4] | added).items() if key not in ("text", "delta")}]
            events[-1]["annotation"] = annotation

    proxy = await chain(streams(cite_then_cut, Answer(TEXT[:CUT])), model(), apis=upstream_api)
    result = await ask(proxy, api)
    assert result.text == TEXT
    assert cited(api, result) == [SOURCE if api == "anthropic" else SOURCE | {"start_index": 0, "end_index": CUT}]


async def test_a_citation_that_we_translated_is_not_sent_to_anthropic(chain):
    proxy = await chain(model(), replies(cite_whole, Answer(TEXT)), apis=["anthropic", "chat"])
    said = (await ask(proxy, "anthropic", stream=False, model="b/y")).final.to_dict()["content"]
    turns = [
        {"role": "user", "content": "Why?"},
        {"role": "assistant", "content": said},
        {"role": "user", "content": "Ah."},
    ]
    await ask(proxy, "anthropic", messages=turns)
    assert proxy.calls[0][0].body["messages"][1]["content"] == [{"type": "text", "text": TEXT}]


REQUIRED = """id object created_at completed_at status incomplete_details model previous_response_id instructions output
    error tools tool_choice truncation parallel_tool_calls text top_p presence_penalty frequency_penalty top_logprobs
    temperature reasoning user usage max_output_tokens max_tool_calls store background service_tier metadata
    safety_identifier prompt_cache_key"""


async def test_a_translated_response_has_what_open_responses_requires_and_echoes_the_request(chain):
    asked = {"instructions": "Be brief.", "temperature": 0.2, "metadata": {"a": "b"}, "prompt_cache_key": "k"}
    result = await ask(await chain(model()), "responses", tools=[{"type": "function", "name": "f"}], **asked)
    responses = [event["response"] for event in result.events if "response" in event]
    for response in responses:
        assert response.keys() == set(REQUIRED.split()) and asked.items() <= response.items()
        assert response["tools"][0].keys() == {"type", "name", "description", "parameters", "strict"}
    assert responses[-1]["completed_at"] >= responses[-1]["created_at"]
