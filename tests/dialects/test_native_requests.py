"""What Gemini and Converse are sent."""

import json

import pytest

from spliceway.config.providers import Resolved
from spliceway.config.schema import Policy, Provider
from spliceway.dialects.request import Rest
from testkit import native_rules
from testkit.answer import APIS
from tests.support.clients import TOOLS
from tests.vendors import fitting
from tests.vendors.conversations import CONVERSATIONS
from tests.vendors.fitting import HI, request, unfit

GEMINI, OLD_GEMINI = "google-native/gemini-3.8-flash", "google-native/gemini-2.5-flash"
CLAUDE, NOVA, LLAMA = (f"converse/us.{id}" for id in ("anthropic.claude-haiku-4-5", "amazon.nova-2", "meta.llama4"))
PNG, PDF = "iVBORw0KGgo=", "JVBERi0="
MARK, POINT = {"cache_control": {"type": "ephemeral"}}, {"cachePoint": {"type": "default"}}
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 2000}}


def send(asked, to, *more, **options):
    sent = fitting.send(asked, to, *more, **options)
    native_rules.check(sent.fitted.dialect.name, sent.body)
    return sent


def configured(model, **section):
    section = Provider(**{"base_url": "http://server.test/v1", "api_key": "k", **section})
    return Resolved("p", section, Policy()).target(model, listed=True, others=set())


def user(*content):
    return {"role": "user", "content": list(content)}


def media(kind, mime, data):
    return {"type": kind, "source": {"type": "base64", "media_type": mime, "data": data}}


def loop(*result, before=()):
    """A Messages history that ends with a tool's result."""
    call = {"type": "tool_use", "id": "t1", "name": "save", "input": {}}
    answer = {"type": "tool_result", "tool_use_id": "t1", "content": list(result) or "Saved."}
    return {
        "messages": [*HI, {"role": "assistant", "content": [*before, call]}, user(answer)],
        "tools": TOOLS["anthropic"],
    }


def schema(**properties):
    document = {"type": "object", "properties": properties}
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": document}}}


@pytest.mark.parametrize("to", [GEMINI, OLD_GEMINI, CLAUDE, NOVA, LLAMA])
@pytest.mark.parametrize("api", APIS)
def test_a_tool_conversation_is_valid_and_is_not_changed_by_an_attempt(api, to):
    asked = request(api, **CONVERSATIONS[api](False))
    first = send(asked, to)
    assert first.fitted.body.count(b'"functionResponse"') + first.fitted.body.count(b'"toolResult"') > 0
    assert send(asked, to).body == first.body


@pytest.mark.parametrize(
    ("to", "stream", "end"),
    [
        (GEMINI, False, "googleapis.com/v1beta/models/gemini-3.8-flash:generateContent"),
        ("gemini/models/x", True, "/v1/models/x:streamGenerateContent?alt=sse"),
        ("gemini/../a?b#", False, "/v1/models/..%2Fa%3Fb%23:generateContent"),
        (
            "converse/arn:aws:bedrock:r:1:profile/p",
            False,
            "/v1/model/arn%3Aaws%3Abedrock%3Ar%3A1%3Aprofile%2Fp/converse",
        ),
        ("converse/x", True, "/v1/model/x/converse-stream"),
    ],
)
def test_the_model_is_one_segment_of_the_url(to, stream, end):
    assert send(request("chat", stream=stream), to).fitted.url.endswith(end)


@pytest.mark.parametrize("to", [GEMINI, CLAUDE])
def test_an_untidy_history_is_made_valid(to):
    calls = [
        {"id": id, "function": {"name": name, "arguments": "{"}} for id, name in (("", "a"), ("b/1", "b"), ("c", "c"))
    ]
    messages = [
        {"role": "system", "content": "Early."},
        {"role": "assistant", "content": " ", "tool_calls": calls},
        {"role": "system", "content": "Late."},
        *({"role": "tool", "tool_call_id": id, "content": f"Result {id}."} for id in ("b/1", "", "stray")),
    ]
    text = send(request("chat", messages=messages, tools=TOOLS["chat"]), to).fitted.body.decode()
    said = ["Result .", "Result b/1.", "The call has no result.", "<system_message>\\nLate.", "Result stray.", "Early."]
    assert sorted(said, key=text.index) == said


@pytest.mark.parametrize(
    ("to", "effort", "config"),
    [
        (GEMINI, None, None),
        (GEMINI, "none", {"thinkingLevel": "LOW"}),
        (GEMINI, "max", {"includeThoughts": True, "thinkingLevel": "HIGH"}),
        ("google-native/gemini-3-pro-preview", "medium", {"includeThoughts": True, "thinkingLevel": "HIGH"}),
        ("google-native/gemini-3-flash-preview", "none", {"thinkingLevel": "MINIMAL"}),
        (OLD_GEMINI, "none", {"thinkingBudget": 0}),
        ("gemini/gemini-2.5-pro", "none", {"thinkingBudget": 128}),
        ("gemini/gemini-2.5-pro", "max", {"includeThoughts": True, "thinkingBudget": 24_576}),
        ("gemini/gemini-2.0-flash", "high", None),
    ],
)
def test_gemini_thinks_by_level_or_by_budget(to, effort, config):
    sent = send(request("chat", reasoning_effort=effort, max_tokens=9), to)
    assert sent["generationConfig"].get("thinkingConfig") == config


def test_gemini_is_told_of_the_bounds_that_it_ignores_and_the_answer_is_checked():
    plain = send(request("chat", **schema(n={"minimum": 1}, kind={"const": "a"})), GEMINI)
    assert plain["generationConfig"]["responseJsonSchema"]["properties"] == {
        "n": {"minimum": 1},
        "kind": {"enum": ["a"]},
    }
    assert plain.fitted.emulated is None
    bounded = send(request("chat", **schema(pattern={"pattern": "^a"})), GEMINI)
    described = {"pattern": {"description": 'Must satisfy {"pattern":"^a"}'}}
    assert bounded["generationConfig"]["responseJsonSchema"]["properties"] == described
    assert bounded.fitted.emulated.schema["properties"] == {"pattern": {"pattern": "^a"}}


@pytest.mark.parametrize(
    ("to", "choice", "enforced"), [(GEMINI, "auto", True), (GEMINI, "required", False), (OLD_GEMINI, "auto", False)]
)
def test_a_schema_beside_tools_is_asked_for_in_words_where_gemini_refuses_the_pair(to, choice, enforced):
    sent = send(request("chat", tools=TOOLS["chat"], tool_choice=choice, **schema()), to)
    assert ("generationConfig" in sent, "systemInstruction" in sent) == (enforced, not enforced)


def test_a_forced_tool_is_named_and_gets_a_name_that_gemini_takes():
    function = {"type": "function", "function": {"name": "3d"}}
    asked = request("chat", tools=[function], tool_choice=function)
    sent = send(asked, GEMINI)
    (name,) = sent["toolConfig"]["functionCallingConfig"]["allowedFunctionNames"]
    assert sent.fitted.tools[name].name == "3d"
    assert send(asked, CLAUDE)["toolConfig"]["toolChoice"] == {"tool": {"name": "3d"}}


@pytest.mark.parametrize(
    ("seal", "without", "expected"),
    [
        ("sw:google-native:thought::c2ln", (), "c2ln"),
        ("sw:google-native:thought::c2ln", ("history",), "skip_thought_signature_validator"),
        ("sw:google-native:signature::c2ln", (), "skip_thought_signature_validator"),
        ("sw:other:thought::c2ln", (), "skip_thought_signature_validator"),
    ],
)
def test_gemini_gets_only_its_own_signatures(seal, without, expected):
    asked = request("anthropic", **loop(before=[{"type": "thinking", "thinking": "", "signature": seal}]))
    (part,) = send(asked, GEMINI, without=frozenset(without))["contents"][1]["parts"]
    assert part["thoughtSignature"] == expected


def test_vertex_is_sent_no_call_ids():
    vertex = configured("gemini-3.8-flash", api="gemini", base_url="http://server.test/v1/publishers/google")
    asked = request("anthropic", **loop())
    assert [send(asked, to).fitted.body.count(b'"id":"t1"') for to in (GEMINI, vertex)] == [2, 0]


def test_a_results_image_goes_inside_it_from_gemini_3_on():
    asked, image = (
        request("anthropic", **loop(media("image", "image/jpeg", PNG))),
        {"inlineData": {"mimeType": "image/png", "data": PNG}},
    )
    assert send(asked, GEMINI)["contents"][2]["parts"][0]["functionResponse"]["parts"] == [image]
    assert send(asked, OLD_GEMINI)["contents"][3]["parts"][-1] == image


def test_media_by_url_reaches_gemini_alone():
    asked = request("chat", messages=[user({"type": "image_url", "image_url": {"url": "https://a.test/b.PNG?c"}})])
    assert send(asked, GEMINI)["contents"][0]["parts"] == [
        {"fileData": {"fileUri": "https://a.test/b.PNG?c", "mimeType": "image/png"}}
    ]
    assert "by URL" in unfit(asked, CLAUDE)


def test_search_alone_is_googles_and_rules_converse_out():
    asked = request("responses", tools=[{"type": "web_search"}])
    assert send(asked, GEMINI)["tools"] == [{"googleSearch": {}}]
    assert "web search" in unfit(asked, CLAUDE)


def test_documents_get_distinct_plain_names_and_a_text_beside_them():
    file = {"type": "file", "file": {"filename": "été  report.pdf", "file_data": PDF}}
    *documents, text = send(request("chat", messages=[user(file, file)]), CLAUDE)["messages"][0]["content"]
    assert [block["document"]["name"] for block in documents] == ["t report pdf", "t report pdf (2)"]
    assert "text" in text


def test_nova_gets_a_results_document_beside_it():
    asked = request("anthropic", **loop(media("document", "application/pdf", PDF)))
    kinds = [[next(iter(block)) for block in send(asked, to)["messages"][2]["content"]] for to in (CLAUDE, NOVA)]
    assert kinds == [["toolResult"], ["toolResult", "document", "text"]]


def test_llama_gets_results_in_a_turn_of_their_own():
    fields = loop()
    fields["messages"] += HI
    assert [len(send(request("anthropic", **fields), to)["messages"]) for to in (CLAUDE, LLAMA)] == [3, 5]


def test_calls_are_forbidden_by_offering_no_tools_and_earlier_ones_are_told_in_words():
    sent = send(request("anthropic", **loop(), tool_choice={"type": "none"}), CLAUDE)
    assert "toolConfig" not in sent and sent["messages"][2]["content"] == [{"text": "The tool returned: Saved."}]


def test_cache_marks_become_points_for_the_models_that_take_them():
    hour = {"type": "text", "text": "Rules.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    tools = [TOOLS["anthropic"][0] | MARK]
    asked = request("anthropic", system=[hour], tools=tools, messages=[user({"type": "text", "text": "Hi", **MARK})])
    sent = send(asked, CLAUDE)
    assert sent["system"][1] == {"cachePoint": {"type": "default", "ttl": "1h"}}
    assert sent["toolConfig"]["tools"][1] == sent["messages"][0]["content"][1] == POINT
    assert [send(asked, to).fitted.body.count(b"cachePoint") for to in (NOVA, LLAMA)] == [2, 0]


def test_claude_gets_its_thinking_signatures_and_beta_flags():
    thoughts = [
        {"type": "thinking", "thinking": "Hm.", "signature": "sw:converse:signature::c2ln"},
        {"type": "redacted_thinking", "data": "sw:converse:redacted::cmVk"},
    ]
    asked = request(
        "anthropic", {"anthropic-beta": "a-1, oauth-2,b-3"}, temperature=0, **THINKING, **loop(before=thoughts)
    )
    sent = send(asked, CLAUDE)
    assert sent["additionalModelRequestFields"] == THINKING | {"anthropic_beta": ["a-1", "b-3"]}
    assert sent["inferenceConfig"] == {"maxTokens": 4000} and "anthropic-beta" not in sent.fitted.headers
    signed, redacted, _ = (block.get("reasoningContent") for block in sent["messages"][1]["content"])
    assert (signed, redacted) == ({"reasoningText": {"text": "Hm.", "signature": "c2ln"}}, {"redactedContent": "cmVk"})
    # A tool loop that has lost its thinking is refused while thinking is on.
    assert "additionalModelRequestFields" not in send(asked, CLAUDE, without=frozenset({"history", "beta"}))
    assert b"c2ln" not in send(asked, NOVA).fitted.body


def test_a_claude_that_thinks_adaptively_is_known_by_its_quirks():
    profile = configured("arn:profile/1", api="converse", quirks={"thinking": ["adaptive"]})
    fields = send(request("chat", reasoning_effort="high"), profile)["additionalModelRequestFields"]
    assert (fields["thinking"]["type"], fields["output_config"]) == ("adaptive", {"effort": "high"})


def test_converse_takes_a_closed_schema_in_a_string():
    definition = send(request("chat", **schema()), NOVA)["outputConfig"]["textFormat"]["structure"]["jsonSchema"]
    assert json.loads(definition["schema"]) == {"type": "object", "properties": {}, "additionalProperties": False}


def test_a_prefill_ends_the_conversation_with_what_is_left_of_the_limit_and_no_thinking():
    to = configured("claude-haiku-4-5", api="converse", quirks={"prefill": True})
    sent = send(request("anthropic", **THINKING), to, rest=Rest("So far", None, 3000))
    assert sent["messages"][-1] == {"role": "assistant", "content": [{"text": "So far"}]}
    assert sent["inferenceConfig"] == {"maxTokens": 3000} and "additionalModelRequestFields" not in sent


@pytest.mark.parametrize(
    ("api", "field", "limit"),
    [("gemini", "generationConfig", "maxOutputTokens"), ("converse", "inferenceConfig", "maxTokens")],
)
def test_params_name_settings_as_chat_does_and_merge_other_fields(api, field, limit):
    params = {"drop": ["temperature"], "set": {"max_tokens": 7, field: {"more": 1}, "labels": {"a": "b"}}}
    sent = send(request("chat", temperature=1, top_p=0.5, max_tokens=99), configured("m", api=api, params=params))
    assert (sent[field], sent["labels"]) == ({"topP": 0.5, limit: 7, "more": 1}, {"a": "b"})


V1BETA = "https://generativelanguage.googleapis.com/v1beta"
AUDIO = {"messages": [user({"type": "input_audio", "input_audio": {"data": "aGk=", "format": "wav"}})]}


@pytest.mark.parametrize(
    ("section", "fields", "base"),
    [
        ({"api": "chat"}, {}, V1BETA),
        ({"models": {"m": {"api": "chat"}}}, {}, V1BETA),
        ({"base_url": "http://gate.test/openai/"}, {}, "http://gate.test"),
        ({"headers": {"Authorization": "Bearer k"}}, {}, V1BETA),
        ({"params": {"set": {"extra_body": {"google": {}}}}}, {}, V1BETA),
        ({}, {"extra_body": {"google": {"cached_content": "c"}}}, V1BETA),
        ({}, {"n": 2}, V1BETA),
        ({}, AUDIO, V1BETA),
        ({}, {"messages": [user({"type": "file", "file": {"file_id": "f"}})]}, V1BETA),
        ({}, {"messages": [{"role": "model", "content": "Hi"}]}, V1BETA),
        ({}, {"messages": [*HI, {"role": "assistant", "content": "Well,"}]}, V1BETA),
    ],
)
def test_what_was_written_for_googles_chat_endpoint_still_goes_there(section, fields, base):
    to = configured("m", **{"preset": "google", "base_url": None, **section})
    sent = fitting.send(request("chat", **fields), to, to)
    assert sent.fitted.url == f"{base}/openai/chat/completions"
    assert {name: sent[name] for name in fields} == fields
