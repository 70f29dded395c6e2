"""Gemini and Converse as upstreams, on real sockets and through the official client SDKs."""

import json
from itertools import product

import pytest

from testkit import native_rules
from testkit.answer import APIS, KEY, NATIVE_APIS, PROMPT, TEXT, Answer, Tool
from testkit.native import event_message
from testkit.scripts import cut, cut_after, in_turn, model, status
from tests.support.clients import TOOLS, ask, ask_in_vain
from tests.vendors.test_conversation import next_turns

CALLS = (Tool.of("save", path="a", text="é"), Tool.of("save"))
FULL = Answer("Saving.", "First I think.", seal="c2lnbmVk", tools=CALLS)
SCHEMA = {"type": "object", "properties": {"code": {"type": "string", "maxLength": 2}}}
FORMAT = {"response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": SCHEMA}}}
CLAUDE = {"a": {"quirks": {"thinking": ["enabled"]}}}


def events(*sent):
    async def script(call):
        call.open()
        await call.send(*sent)
        call.end()

    return script


def candidate(*parts, **more):
    return {"candidates": [{"content": {"parts": list(parts)}, **more}]}


@pytest.mark.parametrize("native", NATIVE_APIS)
async def test_every_client_gets_reasoning_text_calls_and_usage(chain, native):
    proxy = await chain(model(FULL), apis=native)
    for api, stream in product(APIS, (True, False)):
        usage = {"stream_options": {"include_usage": True}} if api == "chat" and stream else {}
        got = await ask(proxy, api, stream=stream, tools=TOOLS[api], **usage)
        assert (got.reasoning, got.text, got.tools) == (FULL.reasoning, FULL.text, [*CALLS])
        assert (got.finish, got.usage) == ("tool_calls", FULL.usage)
        assert proxy.calls[0][-1].stream is stream
    header = {"gemini": "x-goog-api-key", "converse": "authorization"}[native]
    assert proxy.calls[0][0].headers[header].removeprefix("Bearer ") == f"{KEY}-a"


@pytest.mark.parametrize("native", NATIVE_APIS)
async def test_a_signature_comes_back_on_the_next_turn(chain, native):
    proxy = await chain(model(FULL), apis=native, providers=CLAUDE)
    # Chat has no place for Claude's.
    for api, stream in product(APIS if native == "gemini" else APIS[1:], (True, False)):
        first = await ask(proxy, api, stream=stream, tools=TOOLS[api])
        history = [{"role": "user", "content": PROMPT}, *next_turns(api, first.final)]
        await ask(proxy, api, tools=TOOLS[api], **{"input" if api == "responses" else "messages": history})
        native_rules.check(native, body := proxy.calls[0][-1].body)
        if native == "gemini":
            assert [part.get("thoughtSignature") for part in body["contents"][1]["parts"]] == [None, FULL.seal, None]
        else:
            thought = body["messages"][1]["content"][0]["reasoningContent"]["reasoningText"]
            assert thought == {"text": FULL.reasoning, "signature": FULL.seal}


async def test_a_signature_on_a_text_reaches_only_clients_that_allow_reasoning_after_the_answer(chain):
    proxy = await chain(model(Answer(TEXT, "Hm.", seal="bGF0ZQ==")), apis="gemini")
    assert (await ask(proxy, "anthropic")).final.content[-1].type == "text"
    turn = {"role": "user", "content": PROMPT}
    await ask(proxy, "responses", input=[turn, *next_turns("responses", (await ask(proxy, "responses")).final), turn])
    assert proxy.calls[0][-1].body["contents"][1]["parts"] == [{"text": TEXT, "thoughtSignature": "bGF0ZQ=="}]


@pytest.mark.parametrize(
    "apis", [["gemini", "converse"], ["converse", "gemini"], ["anthropic", "converse"], ["gemini", "chat"]]
)
async def test_a_cut_answer_is_spliced_from_and_to_both(chain, apis):
    proxy = await chain(cut(), model(), apis=apis, health={"enabled": False})
    for api, how in zip(APIS, ("eof", "error", "close"), strict=True):
        proxy.upstreams[0].script = cut(how=how)
        assert (await ask(proxy, api)).text == TEXT
        assert [role for role, _ in proxy.calls[1][-1].turns] == ["user", "assistant", "user"]


async def test_a_damaged_binary_message_is_never_read(chain):
    damaged = event_message("contentBlockDelta", b'{"delta":{"text":" right"}}').replace(b"right", b"wrong")
    proxy = await chain(cut(how=damaged), model(), apis=["converse", "chat"])
    assert ((await ask(proxy)).text, proxy.counts) == (TEXT, [1, 1])


async def test_a_converse_answer_is_whole_without_its_usage_but_not_without_its_stop(chain):
    proxy = await chain(in_turn(cut_after(-1, "close"), cut_after(-2, answer=FULL)), apis="converse")
    assert (await ask(proxy)).text == TEXT
    assert b"tooluse_" not in (await ask_in_vain(proxy, tools=TOOLS["chat"])).body


@pytest.mark.parametrize("native", NATIVE_APIS)
async def test_finish_reasons_keep_their_meaning(chain, native):
    proxy = await chain(model(), model("Spare."), apis=native)
    for reason in ("length", "content_filter"):
        proxy.upstreams[0].script = model(Answer("So", finish=reason))
        assert (await ask(proxy)).finish == reason
    proxy.upstreams[0].script = model(
        Answer(finish={"gemini": "MALFORMED_FUNCTION_CALL", "converse": "malformed_tool_use"}[native])
    )
    assert (await ask(proxy)).text == "Spare."


async def test_a_blocked_prompt_is_a_content_filter(chain):
    proxy = await chain(status(200, {"promptFeedback": {"blockReason": "OTHER"}}), model(), apis="gemini")
    assert [(await ask(proxy, stream=stream)).finish for stream in (True, False)] == ["content_filter"] * 2
    assert proxy.counts == [2, 0]


async def test_cached_and_thinking_tokens_are_counted_once(chain):
    counts = {"promptTokenCount": 10, "cachedContentTokenCount": 6, "candidatesTokenCount": 2, "thoughtsTokenCount": 3}
    gemini = candidate({"text": "Hi."}, finishReason="STOP") | {"usageMetadata": counts}
    usage = {"inputTokens": 3, "cacheReadInputTokens": 6, "cacheWriteInputTokens": 1, "outputTokens": 5}
    converse = {"output": {"message": {"content": [{"text": "Hi."}]}}, "stopReason": "end_turn", "usage": usage}
    proxy = await chain(status(200, gemini), status(200, converse), apis=NATIVE_APIS)
    for name in ("a/x", "b/y"):
        got = await ask(proxy, stream=False, model=name)
        assert (got.usage, got.final.usage.prompt_tokens_details.cached_tokens) == ((10, 5), 6)


async def test_citations_count_characters_and_not_bytes(chain):
    first, second = "Zürich 🌊 is inland. ", "It has no tides."
    start = len(first.encode())
    grounding = {
        "groundingChunks": [{"web": {"uri": f"https://{name}.test", "title": name}} for name in "abc"],
        "groundingSupports": [
            {"segment": {"endIndex": start - 1}, "groundingChunkIndices": [0]},
            {"segment": {"startIndex": start, "endIndex": start + len(second)}, "groundingChunkIndices": [1, 9]},
            # These offsets count from the start of the second part.
            {"segment": {"startIndex": 7, "endIndex": 15, "text": "no tides"}, "groundingChunkIndices": [2]},
        ],
    }
    last = candidate({"text": second}, finishReason="STOP", groundingMetadata=grounding)
    proxy = await chain(events(candidate({"text": first}), last), apis="gemini")
    chat = [each.url_citation for each in (await ask(proxy)).final.choices[0].message.annotations]
    responses = (await ask(proxy, "responses")).final.output[0].content[0].annotations
    for cited in (chat, responses):
        passages = {each.title: (first + second)[each.start_index : each.end_index] for each in cited}
        assert passages == {"a": first.strip(), "b": second, "c": "no tides"}
    assert len((await ask(proxy, "anthropic")).final.content[0].citations) == 3


def aws(code, name, message="No."):
    return status(code, {"message": message}, {"x-amzn-errortype": f"{name}:http://internal.test/"})


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        (aws(400, "ServiceQuotaExceededException"), "rate_limit"),
        (aws(429, "ModelNotReadyException"), "server_error"),
        (aws(400, "ValidationException", "The provided model identifier is invalid."), "not_found"),
        (aws(400, "ValidationException", "Input is too long for requested model."), "context_overflow"),
        (aws(403, "ExpiredTokenException"), "auth"),
        (events({"throttlingException": {"message": "Wait."}}), "rate_limit"),
        (events({"validationException": {"message": "No."}}), "invalid_request"),
        (events({"modelStreamErrorException": {"message": "No."}}), "server_error"),
    ],
)
async def test_bedrocks_errors_are_known_by_their_names(chain, script, kind):
    proxy = await chain(script, apis="converse")
    assert (await ask_in_vain(proxy)).problem["attempts"][0]["kind"] == kind


FORCED = {"tools": TOOLS["chat"], "tool_choice": "required"}


@pytest.mark.parametrize(
    ("native", "message", "fields", "gone"),
    [
        ("converse", "This model doesn't support the toolConfig.toolChoice.any field.", FORCED, "toolChoice"),
        ("converse", "This model doesn't support tool use in streaming mode.", FORCED, "-stream"),
        ("converse", "This model doesn't support the outputConfig field.", FORMAT, "outputConfig"),
        ("converse", "This model doesn't support the temperature field.", {"temperature": 0}, "temperature"),
        (
            "converse",
            "This model doesn't support system messages.",
            {"response_format": {"type": "json_object"}},
            '"system"',
        ),
        ("converse", "invalid beta flag", {"extra_headers": {"anthropic-beta": "new-1"}}, "new-1"),
        ("converse", "The maximum tokens you requested exceeds the model limit of 2048.", {"max_tokens": 3000}, "3000"),
        ("gemini", "Thinking level is not supported for this model.", {"reasoning_effort": "low"}, "thinkingConfig"),
        ("gemini", "JSON mode is not enabled for this model", FORMAT, "responseMimeType"),
        (
            "gemini",
            "maxOutputTokens: the range is from 1 (inclusive) to 2049 (exclusive).",
            {"max_tokens": 3000},
            "3000",
        ),
    ],
)
async def test_what_is_refused_is_left_out_and_remembered(chain, native, message, fields, gone):
    answer = Answer(tools=CALLS) if "tools" in fields else Answer("{}")
    proxy = await chain(in_turn(status(400, {"message": message}), model(answer)), apis=native, providers=CLAUDE)
    for _ in range(2):
        got = await ask(proxy, **fields)
        assert (got.text, got.tools) == (answer.text, [*answer.tools])
    assert [gone in call.path + call.content.decode() for call in proxy.calls[0]] == [True, False, False]


@pytest.mark.parametrize("native", NATIVE_APIS)
async def test_bounds_stop_sequences_and_single_calls_are_kept_by_the_proxy(chain, native):
    scripts = model('{"code": "long"}'), model(), model(FULL)
    proxy = await chain(in_turn(*scripts), model('{"code": "ok"}'), apis=native)
    assert json.loads((await ask(proxy, **FORMAT)).text) == {"code": "ok"}
    assert (await ask(proxy, stop=[" and fall", *"12345"])).text == "Tides rise"
    assert (await ask(proxy, tools=TOOLS["chat"], parallel_tool_calls=False)).tools == [CALLS[0]]


async def test_a_messages_client_is_told_which_stop_sequence_claude_met(chain):
    stop = {"stopReason": "stop_sequence", "additionalModelResponseFields": {"delta": {"stop_sequence": "END"}}}
    script = events({"contentBlockDelta": {"delta": {"text": "Hi."}}}, {"messageStop": stop})
    final = (
        await ask(await chain(script, apis="converse", providers=CLAUDE), "anthropic", stop_sequences=["END"])
    ).final
    assert (final.stop_reason, final.stop_sequence) == ("stop_sequence", "END")


async def test_the_google_preset_reaches_each_endpoint_with_the_key_where_it_is_read(upstream, start_proxy):
    google = await upstream(in_turn(model(), model(), status(200, {"data": []})))
    proxy = await start_proxy({"provider": {"google": {"base_url": google.url, "api_key": KEY}}})
    for fields in ({}, {"extra_body": {"extra_body": {"google": {}}}}):
        assert (await ask(proxy, model="google/m", **fields)).text == TEXT
    assert (await proxy.http.post("/v1/embeddings", json={"model": "google/e", "input": "a"})).json() == {"data": []}
    assert [
        (call.path, call.headers.get("x-goog-api-key"), call.headers.get("authorization")) for call in google.calls
    ] == [
        ("/v1/models/m:streamGenerateContent?alt=sse", KEY, None),
        ("/v1/openai/chat/completions", None, f"Bearer {KEY}"),
        ("/v1/openai/embeddings", None, f"Bearer {KEY}"),
    ]


async def test_a_field_that_cannot_be_echoed_does_not_break_a_translated_response(chain):
    proxy = await chain(model(), apis="converse")
    body = '{"model": "a/x", "stream": true, "input": "Hi", "text": {"unknown": %s}}' % ("9" * 5000)
    reply = await proxy.http.post("/v1/responses", content=body, headers={"content-type": "application/json"})
    assert "event: response.completed" in reply.text
