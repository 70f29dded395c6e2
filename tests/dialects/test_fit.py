"""Relaying, top-level fields, headers and presets."""

import json
from dataclasses import replace

import pytest

from spliceway.config.presets import presets
from spliceway.config.quirks import Quirks
from spliceway.config.schema import Params
from spliceway.dialects import history
from testkit.answer import APIS
from tests.vendors.conversations import CONVERSATIONS, SCHEMA
from tests.vendors.fitting import CLAUDE, DEEPSEEK, GEMINI, GPT, HI, MISTRAL, OLD_CLAUDE, request, send, target, unfit

BARE = {"chat": "chat/x", "responses": "responses/x", "anthropic": "messages/x"}
TOOLS = CONVERSATIONS["chat"]()["tools"]


@pytest.mark.parametrize("api", APIS)
def test_a_request_reaches_its_own_model_with_only_the_name_changed(api):
    fields = json.loads(json.dumps(CONVERSATIONS[api]()).replace("functions.weather:", "c").replace("/" + "x" * 60, ""))
    asked = request(api, stream=True, novel={"a": [1.50, None]}, **fields)
    sent = send(asked, BARE[api], BARE[api])
    assert sent.body == json.loads(asked.body) | {"model": "x"}
    assert sent.notes == []


@pytest.mark.parametrize(
    ("api", "to", "primary"),
    [
        ("chat", "openai/gpt-4.1", "openai/gpt-4.1"),
        ("chat", MISTRAL, "chat/x"),
        ("responses", GPT, GPT),
        ("responses", "responses/x", GPT),
        ("anthropic", CLAUDE, CLAUDE),
        ("anthropic", "bedrock/anthropic.claude-haiku-4-5", CLAUDE),
    ],
)
def test_a_history_that_needs_no_edit_is_never_decoded(api, to, primary, monkeypatch):
    turns = [*HI, {"role": "assistant", "content": "Hello"}, *HI]
    asked = request(api, **{"input" if api == "responses" else "messages": turns})
    monkeypatch.setattr(history.History, "edit", None)
    assert json.dumps(turns).encode() in send(asked, to, primary).fitted.body
    assert asked.parsed is None


def test_unknown_fields_reach_every_target_but_another_known_vendor():
    asked = request("chat", secret_name=1, store=True)
    assert "secret_name" in send(asked, "groq/x", "groq/x")
    assert "secret_name" in send(asked, "groq/y", "groq/x")
    assert "secret_name" in send(asked, "chat/x", "groq/x")
    sent = send(asked, GEMINI, "groq/x")
    assert sent.body.keys() == {"model", "messages"}
    assert sent.notes == ["left out store", "left out fields that it does not know"]


@pytest.mark.parametrize(
    ("to", "given", "expected"),
    [
        (GPT, {"max_tokens": 50}, {"max_completion_tokens": 50}),
        (MISTRAL, {"max_completion_tokens": 50, "max_tokens": 9}, {"max_tokens": 50}),
        ("openai/gpt-4o", {"max_tokens": 64_000}, {"max_tokens": 16_384}),
        ("openai/gpt-9-nova", {"max_tokens": 50, "temperature": 0}, {"max_completion_tokens": 50}),
        ("openai/anything", {"temperature": 0}, {"temperature": 0}),
        (GPT, {"temperature": 0, "top_p": 0.5, "parallel_tool_calls": False}, {}),
        (GPT, {"reasoning_effort": "none"}, {"reasoning_effort": "low"}),
        ("openai/gpt-5.4", {"temperature": 0}, {"temperature": 0}),
        ("openai/gpt-5.5", {"temperature": 0, "reasoning_effort": "max"}, {"reasoning_effort": "xhigh"}),
        ("openai/gpt-4.1", {"reasoning_effort": "high", "verbosity": "low"}, {}),
        (GEMINI, {"seed": 1, "n": 2, "reasoning_effort": "xhigh"}, {"n": 2, "reasoning_effort": "high"}),
        (MISTRAL, {"stream_options": {"include_usage": True}, "user": "u", "tools": []}, {}),
        (DEEPSEEK, {"reasoning_effort": "none", "n": 1}, {"thinking": {"type": "disabled"}}),
        (DEEPSEEK, {"reasoning_effort": "medium"}, {"reasoning_effort": "high"}),
    ],
)
def test_chat_parameters_suit_the_fallback(to, given, expected):
    body = send(request("chat", **given), to).body
    assert {name: body[name] for name in body.keys() - {"model", "messages"}} == expected


@pytest.mark.parametrize(
    ("to", "given", "reason"),
    [
        (CLAUDE, {"n": 2}, "`n`"),
        ("groq/x", {"n": 2}, "`n`"),
        (CLAUDE, {"modalities": ["text", "audio"]}, "`modalities`"),
        (CLAUDE, {"logprobs": True}, "`logprobs`"),
        (GEMINI, {"grammar": "root ::= x"}, "`grammar`"),
        (DEEPSEEK, CONVERSATIONS["chat"](), "images"),
        (CLAUDE, {"messages": [{"role": "user", "content": [{"type": "input_audio", "input_audio": {}}]}]}, "audio"),
    ],
)
def test_a_fallback_that_would_change_the_meaning_is_ruled_out_but_the_primary_is_always_asked(to, given, reason):
    asked = request("chat", **given)
    assert reason in unfit(asked, to)
    if to != CLAUDE:
        sent = send(asked, to, to)
        assert sent.fitted.dialect.name == "chat"
        assert sent.body.keys() >= given.keys() - {"temperature"}


@pytest.mark.parametrize(
    ("api", "model", "given", "expected"),
    [
        ("chat", "gpt-6.2-sol", {}, "chat"),
        ("chat", "gpt-6.2-sol", {"tools": TOOLS}, "responses"),
        ("chat", "gpt-6.2-sol", {"tools": TOOLS, "reasoning_effort": "none"}, "responses"),
        ("chat", "gpt-6-luna", {"tools": TOOLS, "reasoning_effort": "none"}, "chat"),
        ("chat", "gpt-5.5", {"tools": TOOLS}, "chat"),
        ("chat", "gpt-5.5", {"tools": TOOLS, "reasoning_effort": "low"}, "responses"),
        ("chat", "gpt-5.1-codex", {}, "responses"),
        ("responses", "gpt-4.1", {}, "responses"),
        ("anthropic", "gpt-6.2-sol", {}, "chat"),
        ("anthropic", "gpt-6.2-sol", {"tools": [{"name": "f", "input_schema": SCHEMA}]}, "responses"),
    ],
)
def test_openai_is_called_through_responses_where_chat_cannot_serve(api, model, given, expected):
    sent = send(request(api, **given), f"openai/{model}", f"openai/{model}")
    assert sent.fitted.dialect.name == expected
    assert sent.body.get("store") is (False if api != expected == "responses" else None)


def test_usage_is_asked_for_only_when_a_stream_is_translated_or_has_a_price():
    assert send(request("chat", stream=True), GEMINI).fitted.usage_is_ours
    assert "stream_options" not in send(request("chat", stream=True), replace(target(GEMINI), known_as=None))
    assert "stream_options" not in send(request("anthropic"), GEMINI)
    assert "stream_options" not in send(request("anthropic", stream=True), MISTRAL)
    assert send(request("anthropic", stream=True), GEMINI)["stream_options"] == {"include_usage": True}


@pytest.mark.parametrize(
    ("api", "given", "refused", "expected"),
    [
        ("chat", {"temperature": 0, "seed": 1}, {"temperature"}, {"seed": 1}),
        ("chat", {"stream_options": {"include_usage": True}}, {"stream_options.include_usage"}, {}),
        ("chat", {"novel": 1}, {"novel"}, {}),
        ("chat", {"max_tokens": 50}, {"max_tokens"}, {"max_completion_tokens": 50}),
        ("chat", {"max_tokens": 64_000}, {"max_tokens", "max_completion_tokens"}, {}),
        ("chat", {"max_tokens": 50}, {"max_tokens", "max_completion_tokens"}, {"max_completion_tokens": 50}),
        ("chat", {"stop": "x"}, {"stop", "messages", "model"}, {}),
        ("anthropic", {"max_tokens": 64_000}, {"max_tokens"}, {"max_tokens": 4096}),
        ("anthropic", {"output_config": {"effort": "low"}}, {"output_config"}, {"max_tokens": 4000}),
        (
            "responses",
            {"reasoning": {"effort": "low", "summary": "auto"}},
            {"reasoning.summary"},
            {"reasoning": {"effort": "low"}},
        ),
    ],
)
def test_a_refused_parameter_goes_if_it_is_harmless_and_the_request_is_not_direct(api, given, refused, expected):
    asked, to, without = request(api, **given), BARE[api], frozenset(refused)
    body = send(asked, to, without=without).body
    assert {name: body[name] for name in body.keys() - {"model", "messages", "input"}} == expected
    assert send(asked, to, to, without=without).body == send(asked, to, to).body


def test_a_deployment_that_refuses_tools_with_reasoning_is_asked_through_responses():
    asked = request("chat", tools=TOOLS)
    assert send(asked, "azure/prod").fitted.dialect.name == "chat"
    assert send(asked, "azure/prod", without=frozenset({"reasoning_effort"})).fitted.dialect.name == "responses"


@pytest.mark.parametrize("api", APIS)
def test_params_are_applied_last(api):
    params = Params(rename={"temperature": "heat"}, drop=["top_p"], set={"seed": 7})
    to = replace(target("chat/x"), params=params)
    body = send(request(api, temperature=0.5, top_p=0.5), to, to).body
    assert (body["heat"], body["seed"]) == (0.5, 7)
    assert not body.keys() & {"temperature", "top_p"}


def test_vendor_headers_go_only_to_their_own_api():
    own = {"anthropic-version": "2026-10-21", "anthropic-beta": "b", "openai-beta": "b", "x-codex-lite": "1"}
    headers = {"user-agent": "u", **own}

    def names(api, to, primary=None):
        return send(request(api, headers), to, primary).fitted.headers

    assert names("anthropic", CLAUDE) == {"user-agent": "u", "anthropic-version": "2026-10-21", "anthropic-beta": "b"}
    assert names("chat", CLAUDE)["anthropic-version"] == "2023-06-01"
    assert names("responses", GPT, GPT).keys() == {"user-agent", "openai-beta", "x-codex-lite"}
    assert names("responses", GEMINI, GPT).keys() == {"user-agent", "openai-beta"}


def test_bedrock_serves_claude_at_its_own_path():
    claude = send(request("chat", temperature=0), "bedrock/us.anthropic.claude-opus-5-6")
    assert (claude.fitted.dialect.name, claude.fitted.url) == ("anthropic", "http://server.test/anthropic/v1/messages")
    assert "temperature" not in claude
    assert send(request("chat"), "bedrock/openai.gpt-oss").fitted.url == "http://server.test/openai/v1/chat/completions"


@pytest.mark.parametrize(
    ("model", "ceiling", "prefill"),
    [
        ("claude-sonnet-5-6", 128_000, False),
        ("claude-opus-4-6", 128_000, False),
        ("claude-opus-4-5-20251101", 64_000, True),
        ("claude-opus-4-1", 32_000, True),
        ("claude-3-5-haiku-20241022", 8192, True),
        ("claude-opus-7", 32_000, False),
    ],
)
def test_claude_models_are_told_apart(model, ceiling, prefill):
    assert send(request("chat"), f"anthropic/{model}")["max_tokens"] == ceiling
    assert target(f"anthropic/{model}").quirks.prefill is prefill


def test_every_preset_is_valid_and_serves_a_model_that_it_does_not_know():
    assert len(presets()) == 23
    for name, preset in presets().items():
        for quirks in preset.models.values():
            Quirks(**preset.quirks | quirks)
        for api in APIS:
            assert b"Rain in Lima" in send(request(api, **CONVERSATIONS[api](False)), f"{name}/new").fitted.body


@pytest.mark.parametrize("api", APIS)
def test_no_attempt_changes_what_the_next_is_sent(api):
    fields, chain = CONVERSATIONS[api](False), (CLAUDE, MISTRAL, GPT, OLD_CLAUDE, GEMINI, DEEPSEEK)
    shared = request(api, **fields)
    for to in chain * 2:
        assert send(shared, to).fitted == send(request(api, **fields), to).fitted
