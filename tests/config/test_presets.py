"""The facts in presets.yaml, as what a target is sent. docs/presets.md gives their sources. Nothing is called."""

import json
from pathlib import Path

import pytest

from spliceway.config.presets import presets
from spliceway.config.providers import Resolved
from spliceway.config.schema import Policy, Provider
from tests.vendors.fitting import HI, request, send, target, unfit

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object", "properties": {}}}}]
FORCED = {"tools": TOOLS, "tool_choice": "required"}
SCHEMA = {"response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": {"type": "object"}}}}
IMAGE = {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]}
DEVELOPER = {"messages": [{"role": "developer", "content": "Be brief."}, *HI]}
STOP = {"stop": ["END"]}
NO_THINKING = {"thinking": {"type": "disabled"}}

ADDRESSES = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "azure": (None, "AZURE_OPENAI_API_KEY"),
    "anthropic": ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "google": ("https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY GOOGLE_API_KEY"),
    "bedrock": (None, "AWS_BEARER_TOKEN_BEDROCK"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "deepseek": ("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
    "together": ("https://api.together.ai/v1", "TOGETHER_API_KEY"),
    "fireworks": ("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "cerebras": ("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "perplexity": ("https://api.perplexity.ai/v1", "PERPLEXITY_API_KEY"),
    "moonshot": ("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY MOONSHOTAI_API_KEY"),
    "zai": ("https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
    "huggingface": ("https://router.huggingface.co/v1", "HF_TOKEN HUGGINGFACE_API_KEY"),
    "ollama": ("http://127.0.0.1:11434/v1", ""),
    "vllm": ("http://127.0.0.1:8000/v1", ""),
    "llama.cpp": ("http://127.0.0.1:8080/v1", ""),
    "sglang": ("http://127.0.0.1:30000/v1", ""),
    "lmstudio": ("http://127.0.0.1:1234/v1", ""),
}


def extras(sent):
    return {name: value for name, value in sent.body.items() if name not in ("model", "messages")}


@pytest.mark.parametrize("name", ADDRESSES)
def test_default_urls_and_key_variables_stay_as_released(name):
    assert (presets()[name].base_url, " ".join(presets()[name].key_variables)) == ADDRESSES[name]


@pytest.mark.parametrize("name", presets())
def test_each_preset_is_documented(name):
    page = (Path(__file__).parents[2] / "docs/presets.md").read_text("utf-8")
    assert all(f"`{word}`" in page for word in (name, *presets()[name].key_variables))


@pytest.mark.parametrize(
    ("name", "url", "own"),
    [
        ("openai", "https://eu.api.openai.com/v1", True),
        ("openai", "https://jp.api.openai.com/v1", True),
        ("openai", "http://eu.api.openai.com/v1", False),
        ("openai", "https://eu.api.openai.com.example.test/v1", False),
        ("mistral", "https://api.eu.mistral.ai/v1", True),
        ("moonshot", "https://api.moonshot.cn/v1", True),
        ("zai", "https://open.bigmodel.cn/api/paas/v4", True),
        ("zai", "https://api.z.ai/api/coding/paas/v4", True),
        ("huggingface", "https://example.test/v1", False),
    ],
)
def test_a_key_variable_serves_the_vendors_other_hosts_alone(name, url, own, monkeypatch):
    monkeypatch.setenv(presets()[name].key_variables[0], "made-up")
    assert Resolved(name, Provider(base_url=url), Policy()).keys == (("made-up",) if own else ())


@pytest.mark.parametrize(
    ("api", "to", "given"),
    [
        ("chat", "openai/o3-mini", STOP),
        ("chat", "openai/gpt-5.4", {"temperature": 0}),
        ("chat", "openai/gpt-5.5", {"temperature": 0, "reasoning_effort": "none"}),
        ("chat", "openai/gpt-5.6-sol", {"prompt_cache_retention": "24h"}),
        ("responses", "openai/gpt-5.3-codex", {"temperature": 0}),
        ("responses", "openai/gpt-5-pro", {"max_output_tokens": 200_000}),
        ("responses", "bedrock/openai.gpt-5.6-luna", {"store": False}),
        ("chat", "bedrock/openai.gpt-oss-120b-1:0", DEVELOPER),
        ("chat", "google/gemini-4-argon", {"max_tokens": 200_000}),
        ("chat", "groq/qwen/qwen3-32b", DEVELOPER | {"reasoning_effort": "default"}),
        ("chat", "cerebras/gpt-oss-120b", DEVELOPER),
        ("chat", "xai/grok-4.7", DEVELOPER),
        ("responses", "perplexity/perplexity/sonar", {"tools": [{"type": "web_search"}], "max_steps": 2}),
        ("chat", "perplexity/sonar-pro", {"search_mode": "academic"}),
        ("chat", "moonshot/moonshot-v1-8k", {"temperature": 0}),
        ("chat", "zai/glm-4.7", NO_THINKING | {"stream_options": {"include_usage": True}}),
        ("chat", "huggingface/deepseek-ai/DeepSeek-R1", FORCED | {"max_tokens": 50}),
        ("chat", "sglang/qwen", {"regex": "a+", "max_completion_tokens": 50}),
        ("chat", "lmstudio/qwen", FORCED | {"repeat_penalty": 1.1}),
    ],
)
def test_a_request_that_the_vendor_accepts_is_not_edited(api, to, given):
    asked = request(api, **given)
    assert send(asked, to, to).body == json.loads(asked.body) | {"model": target(to).model}


@pytest.mark.parametrize(
    ("to", "given", "expected"),
    [
        ("openai/gpt-5.5", {"temperature": 0}, {}),
        ("openai/gpt-6-luna", {"prompt_cache_retention": "24h"}, {}),
        ("openai/gpt-5-search-api", {"temperature": 0, "reasoning_effort": "low"}, {}),
        ("openai/o3-mini", STOP, STOP),
        ("bedrock/global.openai.gpt-6.2-sol", {"temperature": 0, "max_tokens": 50}, {"max_completion_tokens": 50}),
        ("google/gemini-3.8-flash", {"max_tokens": 200_000}, {"max_tokens": 65_536}),
        ("xai/grok-4.20-0309-non-reasoning", STOP, STOP),
        ("moonshot/kimi-k3", {"temperature": 0, "top_p": 0.5}, {}),
        ("moonshot/kimi-k2.6", {"reasoning_effort": "none"}, NO_THINKING),
        ("moonshot/kimi-k2.6", FORCED, FORCED | NO_THINKING),
        ("moonshot/kimi-k3", FORCED, FORCED),
        ("zai/glm-5.3", {"max_completion_tokens": 50}, {"max_tokens": 50}),
        ("zai/glm-5", {"reasoning_effort": "none"}, NO_THINKING),
        ("zai/glm-5.2", {"reasoning_effort": "none"}, NO_THINKING),
        ("zai/glm-4.6v", IMAGE, {}),
        ("huggingface/Qwen/Qwen3-8B", {"store": True}, {}),
        ("lmstudio/qwen", {"top_k": 20, "store": True}, {"top_k": 20}),
        (
            "sglang/qwen",
            {"reasoning_effort": "none"},
            {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}},
        ),
    ],
)
def test_a_fallback_is_sent_what_it_takes(to, given, expected):
    assert extras(send(request("chat", **given), to)) == expected


@pytest.mark.parametrize(
    ("to", "asked", "expected"),
    [
        ("openai/gpt-5.2-chat-latest", "high", "medium"),
        ("openai/gpt-5-pro", "low", "high"),
        ("openai/gpt-5.5-pro", "none", "medium"),
        ("openai/gpt-5.2-codex", "none", "low"),
        ("bedrock/openai.gpt-5.5", "max", "xhigh"),
        ("bedrock/us.openai.gpt-6-luna", "none", "none"),
        ("bedrock/global.openai.gpt-6.3-astra", "none", "low"),
        ("bedrock/openai.gpt-oss-120b", "xhigh", "high"),
        ("mistral/mistral-small-latest", "none", "none"),
        ("mistral/mistral-medium-3.5", "low", "high"),
        ("mistral/magistral-medium-latest", "medium", "high"),
        ("mistral/mistral-large-4", "none", "low"),
        ("mistral/zai-glm-5-3", "xhigh", "max"),
        ("mistral/mistral-small-2506", "high", None),
        ("mistral/mistral-large-latest", "high", None),
        ("groq/openai/gpt-oss-120b", "none", "low"),
        ("groq/qwen/qwen3.6-27b", "none", "none"),
        ("groq/qwen/qwen3.6-27b", "high", None),
        ("groq/qwen/qwen3.8-27b", "xhigh", "high"),
        ("groq/llama-3.3-70b-versatile", "high", None),
        ("xai/grok-4.7", "max", "xhigh"),
        ("xai/grok-4.5", "xhigh", "high"),
        ("xai/grok-4.3", "none", "none"),
        ("xai/grok-4.20-reasoning", "high", None),
        ("cerebras/zai-glm-4.7", "none", "none"),
        ("cerebras/kimi-k3", "medium", "high"),
        ("perplexity/perplexity/sonar", "max", "xhigh"),
        ("moonshot/kimi-k3.1-pro", "none", "low"),
        ("moonshot/kimi-k2.7-code", "none", None),
        ("zai/glm-5.3", "none", "low"),
        ("zai/glm-4.7", "high", None),
    ],
)
def test_the_nearest_effort_that_the_model_takes_is_sent(to, asked, expected):
    body = send(request("chat", reasoning_effort=asked), to).body
    assert body.get("reasoning_effort", body.get("reasoning", {}).get("effort")) == expected


@pytest.mark.parametrize("to", ["mistral/codestral-latest", "moonshot/moonshot-v1-8k", "zai/glm-5"])
def test_a_fallback_that_takes_no_images_is_skipped(to):
    assert "images" in unfit(request("chat", **IMAGE), to)


@pytest.mark.parametrize(
    ("to", "given", "emulated"),
    [
        ("openai/gpt-5.2", STOP, "stop"),
        ("openai/gpt-6.3-astra", STOP, "stop"),
        ("azure/gpt-6-luna", STOP, "stop"),
        ("bedrock/openai.gpt-6-luna", STOP, "stop"),
        ("xai/grok-4-1-fast-non-reasoning", STOP, "stop"),
        ("anthropic/claude-sonnet-4-20250514", SCHEMA, "schema"),
        ("groq/llama-3.1-8b-instant", SCHEMA, "schema"),
        ("perplexity/perplexity/sonar", SCHEMA, "schema"),
        ("moonshot/kimi-k2.7-code", FORCED, "forced"),
        ("zai/glm-5.3", FORCED, "forced"),
        ("zai/glm-5.3", SCHEMA, "schema"),
    ],
)
def test_what_a_fallback_cannot_enforce_is_emulated(to, given, emulated):
    sent = send(request("chat", **given), to)
    assert getattr(sent.fitted.emulated, emulated) not in (None, [])
    assert not {"stop", "response_format", "output_config", "text"} & sent.body.keys()
    assert sent.body.get("tool_choice", "auto") == "auto"


@pytest.mark.parametrize(
    ("to", "given", "path"),
    [
        ("bedrock/openai.gpt-5.5", {}, "/openai/v1/responses"),
        ("bedrock/global.openai.gpt-5.6-sol", {}, "/openai/v1/chat/completions"),
        ("bedrock/global.openai.gpt-5.6-sol", {"tools": TOOLS}, "/openai/v1/responses"),
        ("bedrock/openai.gpt-oss-120b", {"tools": TOOLS}, "/openai/v1/chat/completions"),
        ("perplexity/perplexity/sonar", {}, "/v1/responses"),
        ("zai/glm-5.3", {}, "/api/paas/v4/chat/completions"),
    ],
)
def test_a_model_is_called_where_it_is_served(to, given, path):
    assert send(request("chat", **given), to).fitted.url.endswith(path)


@pytest.mark.parametrize("to", ["moonshot/kimi-k3", "zai/glm-5.3", "sglang/qwen", "cerebras/kimi-k3"])
def test_a_developer_message_becomes_a_system_message_where_it_would_be_refused_or_lost(to):
    assert send(request("chat", **DEVELOPER), to)["messages"][0]["role"] == "system"


def test_kimi_is_sent_reasoning_with_another_models_tool_call():
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    turns = [*HI, {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "ok"}]
    assert send(request("chat", messages=turns, tools=TOOLS), "moonshot/kimi-k2.6")["messages"][1]["reasoning_content"]


@pytest.mark.parametrize(
    ("name", "apis"),
    [
        ("openai/gpt-6.2-sol", ["responses"]),
        ("openai/gpt-4.1", ["responses"]),
        ("openai/o3-deep-research", ["responses"]),
        ("openai/gpt-4o-search-preview", ["chat"]),
        ("openai/gpt-4.1-nano", []),
        ("openai/o3-mini", []),
        ("azure/gpt-5.5", ["responses"]),
        ("anthropic/claude-haiku-4-5", ["anthropic"]),
        ("bedrock/anthropic.claude-opus-5-5", []),
        ("bedrock/openai.gpt-5.6-sol", []),
        ("google/gemini-3.8-flash", ["gemini"]),
        ("openrouter/deepseek/deepseek-chat", []),
        ("openrouter/deepseek/deepseek-chat:online", ["chat"]),
        ("openrouter/perplexity/sonar", ["chat"]),
        ("xai/grok-4.7", ["responses"]),
        ("perplexity/perplexity/sonar", ["responses"]),
        ("perplexity/sonar-pro", ["chat"]),
    ],
)
def test_web_search(name, apis):
    assert target(name).quirks.web_search == apis


@pytest.mark.parametrize(
    ("models", "late"),
    [
        ("opus-4.8 opus-5 opus-5.5 sonnet-5.6 haiku-5.5 fable-5 fable-5.2 mythos-5 sonnet-6", True),
        ("3.5-haiku 3.7-sonnet sonnet-4.5 haiku-4.5 sonnet-4.6 opus-4.7 sonnet-5 sonnet-5.5", False),
    ],
)
def test_late_system_for_claude_is_the_same_on_every_route(models, late):
    for model in models.split():
        own = f"claude-{model.replace('.', '-')}"
        for name in (f"anthropic/{own}", f"bedrock/us.anthropic.{own}", f"openrouter/anthropic/claude-{model}"):
            assert target(name).quirks.late_system is late, name


@pytest.mark.parametrize(
    ("name", "late", "marks"),
    [
        ("openai/gpt-6.2-sol", True, False),
        ("azure/gpt-oss-120b", False, False),
        ("bedrock/openai.gpt-5.6-luna", True, False),
        ("bedrock/openai.gpt-oss-120b", False, False),
        ("openrouter/openai/gpt-5.5", True, False),
        ("openrouter/openai/gpt-5.6-sol", True, True),
        ("openrouter/openai/gpt-oss-120b", False, False),
        ("openrouter/anthropic/claude-sonnet-4.6", False, True),
        ("openrouter/google/gemini-2.5-flash", False, True),
        *((f"{name}/any", False, False) for name in ADDRESSES if name not in ("openai", "azure")),
    ],
)
def test_late_system_and_cache_marks(name, late, marks):
    assert (target(name).quirks.late_system, target(name).quirks.cache_marks) == (late, marks)
