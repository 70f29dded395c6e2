"""Context windows, and the text before a held call."""

import asyncio

import pytest

from spliceway.facts.book import look_up
from testkit.answer import APIS, TEXT, Answer, Tool
from testkit.scripts import model, status
from tests.support.clients import TOOLS, ask, ask_in_vain
from tests.support.proxy import until

OVERFLOW = status(400, {"error": {"message": "The prompt is too long.", "code": "context_length_exceeded"}})


def windows(**sizes):
    sections = {name: {"models": {"xyzw"["abcd".index(name)]: {"context": size}}} for name, size in sizes.items()}
    sections["a"]["models"]["x"]["fallback"] = ["b/y", "c/z"]
    return sections


def prompt(tokens):
    return {"messages": [{"role": "user", "content": "word" * tokens}]}


@pytest.mark.parametrize(("tokens", "counts"), [(1200, [1, 1, 0]), (3000, [1, 0, 1])])
async def test_only_a_fallback_that_clearly_cannot_hold_the_prompt_is_skipped(chain, tokens, counts):
    proxy = await chain(status(503), model(), model(), providers=windows(a=9000, b=1000, c=9000))
    await ask(proxy, **prompt(tokens))
    assert proxy.counts == counts


async def test_a_hosted_models_window_is_known(chain):
    small = {"a": {"models": {"x": {"fallback": ["b/gpt-4", "c/z"]}}}, "b": {"preset": "openai"}}
    proxy = await chain(status(503), model(), model(), providers=small)
    await ask(proxy, **prompt(20_000))
    assert proxy.counts == [1, 0, 1] and "8,192" in (await proxy.logged())[0]["attempts"][1]["reason"]


def test_a_lookup_ignores_modules_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "genai_prices.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    found = look_up([("openai", "gpt-4o"), ("openai", "nothing-like-it")])
    assert [facts.context for facts in found.values()] == [128_000, None]


async def test_an_overflow_goes_straight_to_a_larger_window(chain):
    providers = windows(a=9000, b=9000, c=90_000)
    proxy = await chain(OVERFLOW, model(), model(), providers=providers, fallback_on=["context_overflow"])
    assert ((await ask(proxy)).text, proxy.counts) == (TEXT, [1, 0, 1])


async def test_an_overflow_on_the_way_raises_no_alarm(chain):
    proxy = await chain(OVERFLOW, OVERFLOW, model(), fallback_on=["context_overflow"])
    await ask(proxy)
    assert ((await proxy.logged())[0]["level"], '"refusing":true' in await proxy.pages()) == ("warning", False)


async def test_a_model_that_is_not_found_is_named_in_the_log(chain):
    proxy = await chain(model())
    await ask_in_vain(proxy, model="claude-new\n")
    assert (await proxy.logged())[0]["model"] == "claude-new\\n"


@pytest.mark.parametrize("ending", ["whole", "cut"])
@pytest.mark.parametrize("api", APIS)
async def test_the_text_before_a_held_call_is_closed_at_once(chain, api, ending):
    answer, go_on = Answer("I will save it.", tools=(Tool.of("save", text="long " * 20),)), asyncio.Event()

    async def pauses(call):
        events = list(call.format.events(answer))
        at = next(number for number, event in enumerate(events) if "long" in str(event))
        call.open()
        await call.send(*events[: at + 1])
        await go_on.wait()
        await call.send(*events[at + 1 :] * (ending == "whole"))
        call.end()

    proxy = await chain(pauses, model(answer), apis=api)
    asking = asyncio.create_task(ask(proxy, "anthropic", tools=TOOLS["anthropic"]))
    await until(lambda: proxy.taps and b"content_block_stop" in proxy.taps[0].body)
    assert b"tool_use" not in proxy.taps[0].body
    go_on.set()
    result = await asking
    assert (result.text, result.tools) == (answer.text, list(answer.tools))
