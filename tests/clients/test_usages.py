"""Ways of using the libraries that the page's snippets do not show, as small edits of those snippets."""

import json

import pytest

from testkit.answer import APIS, TEXT, Tool
from testkit.scripts import cut, model
from tests.clients.page import blocks, snippet
from tests.clients.programs import node, python
from tests.clients.turn import INTRO, SPLICED, STORIES, Story, assert_played, healthy, stage

pytestmark = pytest.mark.clients

VERCEL = {"responses": 0, "chat": 1, "anthropic": 2}
"""The variant on the page that speaks each API."""


def edit(source: str, old: str, new: str) -> str:
    assert old in source
    return source.replace(old, new)


@pytest.mark.parametrize("store", ["true", "false"])
@pytest.mark.parametrize("story", ["both-steps-spliced", "healthy-then-spliced", "cut-in-reasoning-then-back"])
@pytest.mark.parametrize("fallback", APIS)
async def test_vercel_with_a_reasoning_model(chain, tmp_path, fallback, story, store):
    proxy = await stage(chain, STORIES[story], ["responses", fallback], alias={"gpt-5.5": "a/x"})
    source = edit(snippet("Vercel AI SDK", proxy.url, 0), '"default"', '"gpt-5.5"')
    options = f'providerOptions: {{ openai: {{ store: {store}, reasoningSummary: "auto" }} }},'
    result = await node(edit(source, "  model,", f"model, {options}"), tmp_path)
    assert (result.code, result.out) == (0, INTRO + TEXT), str(result)
    assert_played(proxy, STORIES[story], "06:42")


@pytest.mark.parametrize("fallback", APIS)
@pytest.mark.parametrize("api", APIS)
async def test_vercel_without_streaming(chain, tmp_path, api, fallback):
    story = STORIES["cut-in-call-then-back"]
    proxy = await stage(chain, story, [api, fallback])
    source = edit(snippet("Vercel AI SDK", proxy.url, VERCEL[api]), "streamText", "generateText")
    source = source.partition("for await")[0] + "for (const step of (await result).steps) console.log(step.text)"
    result = await node(source, tmp_path)
    assert (result.code, result.out) == (0, f"{INTRO}\n{TEXT}\n"), str(result)
    assert_played(proxy, story, "06:42")


@pytest.mark.parametrize("upstream_api", APIS)
@pytest.mark.parametrize("api", APIS)
async def test_vercel_with_parallel_calls_streamed_live(chain, tmp_path, api, upstream_api):
    story, tools = Story(healthy, healthy, [2, 0]), (Tool.of("high_tide", at="Brest"), Tool.of("high_tide", at="Cork"))
    proxy = await stage(chain, story, [upstream_api] * 2, tools, stream_tool_calls=True)
    source = snippet("Vercel AI SDK", proxy.url, VERCEL[api])
    source = edit(source, 'z.object({}), execute: () => "06:42"', "z.object({ at: z.string() }), execute: (i) => i.at")
    result = await node(source, tmp_path)
    assert (result.code, result.out) == (0, INTRO + TEXT), str(result)
    assert_played(proxy, story, "Brest", "Cork")


@pytest.mark.parametrize("fallback", APIS)
@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_vercel_gets_a_whole_object_over_a_splice(chain, tmp_path, api, fallback):
    document = json.dumps({"harbour": "Brest", "why": TEXT})
    proxy = await chain(cut(answer=document), model(document), apis=[api, fallback], alias={"default": "a/x"})
    source = """
        import { Output, streamText } from "ai";
        import { z } from "zod";
        const output = Output.object({ schema: z.object({ harbour: z.string(), why: z.string() }) });
        console.log(JSON.stringify(await streamText({ model, output, prompt: "Why?" }).output));
    """
    result = await node(blocks("Vercel AI SDK", proxy.url)[VERCEL[api]] + source, tmp_path)
    assert result.code == 0 and json.loads(result.out) == json.loads(document), str(result)
    assert proxy.counts == [1, 1]


async def test_langchain_is_told_that_no_provider_holds_a_spliced_response(chain, tmp_path):
    proxy = await stage(chain, SPLICED, ["responses", "responses"])
    source = edit(snippet("LangChain", proxy.url, 1), "use_responses_api", "use_previous_response_id")
    result = await python(source, tmp_path)
    assert result.code and result.out == INTRO and "Resend the whole input" in result.err, str(result)
    assert proxy.counts == [1, 1]


@pytest.mark.parametrize("store", ["true", "false"])
async def test_vercel_needs_store_false_where_items_are_not_remembered(chain, tmp_path, monkeypatch, store):
    monkeypatch.setattr("spliceway.dialects.response_store.MAX_ITEM_BYTES", 0)
    proxy = await stage(chain, SPLICED, ["chat", "anthropic"])
    options = f"providerOptions: {{ openai: {{ store: {store} }} }},"
    result = await node(edit(snippet("Vercel AI SDK", proxy.url, 0), "  model,", f"model, {options}"), tmp_path)
    if store == "false":
        assert (result.code, result.out) == (0, INTRO + TEXT), str(result)
    else:
        assert result.code and "item_not_found" in result.err and "store: false" in result.err, str(result)
