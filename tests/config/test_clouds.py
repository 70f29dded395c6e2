"""The cloud presets: where each model is called, and what it keeps when it stands in for itself."""

import json

import anthropic
import openai
import pytest

from spliceway.config.source import ConfigSource
from spliceway.dialects.fit import fit
from spliceway.dialects.response_store import ResponseStore
from spliceway.errors import ConfigError
from testkit.scripts import model
from tests.vendors.fitting import HI, request

CLAUDE = "claude-sonnet-5-6"
RUNTIME, AZURE = "https://bedrock-runtime.us-east-1.amazonaws.com", "https://r.openai.azure.com"
PROJECT = "projects/p/locations"
DATED = "?api-version=2025-04-01-preview"


def call(preset, section, id, api="chat", **fields):
    """Nothing is sent."""
    catalog = ConfigSource({"provider": {preset: {"api_key": "k"} | section}}).load()
    chain = catalog.chain(f"{preset}/{id}")
    return fit(request(api, **fields), chain.requested, chain, ResponseStore())


@pytest.mark.parametrize(
    ("preset", "section", "id", "api", "url"),
    [
        ("bedrock", {"region": "us-east-1"}, f"global.anthropic.{CLAUDE}", "chat", f"{RUNTIME}/anthropic/v1/messages"),
        ("bedrock", {"region": "us-east-1"}, "openai.gpt-6-luna", "chat", f"{RUNTIME}/openai/v1/chat/completions"),
        ("bedrock", {"region": "us-east-1"}, "amazon.nova-pro", "chat", f"{RUNTIME}/model/amazon.nova-pro/converse"),
        (
            "bedrock",
            {"region": "us-east-1", "api": "converse"},
            "anthropic.c",
            "chat",
            f"{RUNTIME}/model/anthropic.c/converse",
        ),
        (
            "bedrock",
            {"base_url": f"{RUNTIME}/openai/v1"},
            "amazon.nova-pro",
            "chat",
            f"{RUNTIME}/openai/v1/chat/completions",
        ),
        (
            "vertex",
            {"project": "p"},
            "gemini-9",
            "chat",
            f"https://aiplatform.googleapis.com/v1beta1/{PROJECT}/global/publishers/google/models/gemini-9:generateContent",
        ),
        (
            "vertex",
            {"project": "p", "region": "eu"},
            "meta/llama",
            "chat",
            f"https://aiplatform.eu.rep.googleapis.com/v1/{PROJECT}/eu/endpoints/openapi/chat/completions",
        ),
        ("azure", {"base_url": AZURE}, "prod", "responses", f"{AZURE}/openai/v1/responses"),
        ("azure", {"base_url": f"{AZURE}/openai/v1"}, CLAUDE, "chat", f"{AZURE}/anthropic/v1/messages"),
        (
            "azure",
            {"base_url": f"{AZURE}/openai/v1?api-version=preview"},
            "p",
            "chat",
            f"{AZURE}/openai/v1/chat/completions?api-version=preview",
        ),
        (
            "azure",
            {"base_url": f"{AZURE}/{DATED}"},
            "p",
            "chat",
            f"{AZURE}/openai/deployments/p/chat/completions{DATED}",
        ),
        (
            "azure",
            {"base_url": f"{AZURE}/openai/responses{DATED}"},
            "p",
            "responses",
            f"{AZURE}/openai/responses{DATED}",
        ),
        (
            "azure",
            {"base_url": f"{AZURE}/openai/deployments/d/chat/completions{DATED}"},
            "p",
            "chat",
            f"{AZURE}/openai/deployments/d/chat/completions{DATED}",
        ),
    ],
)
def test_where_a_model_is_called(preset, section, id, api, url):
    assert call(preset, section, id, api).url == url


@pytest.mark.parametrize(
    ("provider", "fix"),
    [
        ({"bedrock": {"api_key": "k"}}, "needs a region"),
        ({"vertex": {"api_key": "k"}}, "needs a project"),
        ({"vertex": {"project": "p", "region": "a/b"}}, "must be an id"),
        ({"azure": {"base_url": AZURE, "auth": "azure", "api_key": "k"}}, "sends no key"),
        ({"azure": {"base_url": f"{AZURE}?api-key=k"}}, "query"),
        ({"azure": {"base_url": AZURE, "api_key": "k", "models": {"p": {"like": "gpt-6"}}}}, "must name a preset"),
    ],
)
def test_what_is_missing_is_named(provider, fix, monkeypatch):
    for name in ("AWS_REGION", "AWS_DEFAULT_REGION", "GOOGLE_CLOUD_PROJECT"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ConfigError, match=fix):
        ConfigSource({"provider": provider}).load()


def test_like_gives_a_deployment_its_models_quirks():
    section = {"base_url": AZURE, "models": {"a": {"like": "openai/gpt-6.2-sol"}, "b": {"like": f"anthropic/{CLAUDE}"}}}
    assert [b"temperature" in call("azure", section, id, temperature=0).body for id in "abc"] == [False, False, True]
    assert call("azure", section, "b").url == f"{AZURE}/anthropic/v1/messages"


HOSTS = {
    "anthropic": {},
    "bedrock": {"region": "us-east-1"},
    "vertex": {"project": "p"},
    "azure": {"base_url": AZURE},
    "other": {"base_url": "http://127.0.0.1:9", "api": "anthropic"},
}


@pytest.mark.parametrize("to", [f"bedrock/global.anthropic.{CLAUDE}", f"vertex/{CLAUDE}", f"azure/{CLAUDE}", "other/q"])
def test_claude_loses_nothing_on_another_cloud(to):
    catalog = ConfigSource(
        {"provider": {name: {"api_key": "k"} | each for name, each in HOSTS.items()}, "fallback": [to]}
    ).load()
    thoughts = [
        {"type": "thinking", "thinking": "Hm.", "signature": s} for s in ("sig-1", "sw:vertex:signature::sig-2")
    ]
    said = {"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}
    own = {"tools": [{"type": "bash_20250124", "name": "bash"}]} if to != "other/q" else {}
    own |= {"context_management": {"edits": []}, "next_years_beta": 1}
    asked = request(
        "anthropic",
        {"anthropic-beta": "b-1"},
        messages=[*HI, {"role": "assistant", "content": [*thoughts, said]}, *HI],
        **own,
    )
    chain = catalog.chain(f"anthropic/{CLAUDE}")
    sent = fit(asked, chain.targets[1], chain, ResponseStore())
    *kept, last = (body := json.loads(sent.body))["messages"][1]["content"]
    assert [each["signature"] for each in kept] == (["sig-1", "sig-2"] if to != "other/q" else [])
    assert (last, sent.headers["anthropic-beta"]) == (said, "b-1") and body.items() >= own.items()


def vertex_sdk(url):
    return anthropic.AsyncAnthropicVertex(
        base_url=f"{url}/v1", project_id="p", region="us-east5", access_token="made-up"
    )


SDKS = {
    "vertex": ({"project": "p", "region": "us-east5"}, "claude-sonnet-4-5@20250929", vertex_sdk),
    "azure": ({}, CLAUDE, lambda url: anthropic.AsyncAnthropicFoundry(base_url=f"{url}/anthropic", api_key="made-up")),
    "bedrock": (
        {"region": "us-east-1"},
        f"anthropic.{CLAUDE}",
        lambda url: anthropic.AsyncAnthropicBedrockMantle(
            base_url=f"{url}/anthropic", api_key="made-up", aws_region="us-east-1"
        ),
    ),
}


@pytest.mark.parametrize("method", ["create", "stream", "count"])
@pytest.mark.parametrize("preset", SDKS)
async def test_claude_is_called_as_the_anthropic_sdk_calls_it(upstream, start_proxy, preset, method):
    section, id, sdk = SDKS[preset]
    server = await upstream(lambda call: call.answer("Hello."))
    origin = server.url.removesuffix("/v1")
    proxy = await start_proxy({"provider": {preset: section | {"base_url": origin, "api_key": "made-up"}}})
    fields = {"messages": HI, "system": "Be brief.", "extra_headers": {"anthropic-beta": "b-1"}}
    async with sdk(origin) as direct:
        for client, name in ((direct, id), (proxy.anthropic, f"{preset}/{id}")):
            if method == "count":
                await client.messages.with_raw_response.count_tokens(model=name, **fields)
            else:
                await client.messages.with_raw_response.create(
                    model=name, max_tokens=9, stream=method == "stream", **fields
                )
    theirs, ours = server.calls
    assert (ours.path, ours.body, ours.key) == (theirs.path, theirs.body, theirs.key)
    assert all(
        ours.headers.get(name) == theirs.headers.get(name)
        for name in ("anthropic-beta", "anthropic-version", "content-type")
    )


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_dated_azure_url_is_called_as_the_openai_sdk_calls_it(upstream, start_proxy, api):
    server = await upstream(model())
    origin = server.url.removesuffix("/v1")
    proxy = await start_proxy({"provider": {"azure": {"base_url": f"{origin}/{DATED}", "api_key": "made-up"}}})
    async with openai.AsyncAzureOpenAI(
        azure_endpoint=origin, api_version=DATED.partition("=")[2], api_key="made-up"
    ) as direct:
        for client, name in ((direct, "prod"), (proxy.openai, "azure/prod")):
            await (
                client.chat.completions.create(model=name, messages=HI)
                if api == "chat"
                else client.responses.create(model=name, input=HI)
            )
    theirs, ours = server.calls
    assert (ours.path, ours.body, ours.headers["api-key"]) == (theirs.path, theirs.body, theirs.headers["api-key"])
