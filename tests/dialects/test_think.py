"""A leading `<think>` block is reasoning."""

import random

import pytest

from spliceway.dialects.frames import LIVE, Frame
from spliceway.dialects.think import ThinkSplitter
from testkit.answer import APIS, TEXT
from testkit.scripts import cut, model, rest, status
from tests.support.clients import ask

SPLITS = [
    ("<think>a < b</think>\n\nYes.", "a < b", "Yes."),
    ("\n<think>\n\n</think>\n\n\nNext", "\n\n", "\nNext"),
    ("<think>x</think> goes on", "x", " goes on"),
    ("<think>never closed </thi", "never closed </thi", ""),
    ("<thinker> is a tag", "", "<thinker> is a tag"),
    ("Use <think> tags</think>", "", "Use <think> tags</think>"),
    ("<th", "", "<th"),
]
THINKS = f"<think>Let me see.</think>\n\n{TEXT}"


@pytest.mark.parametrize(("sent", "reasoning", "text"), SPLITS)
def test_the_split_is_the_same_wherever_the_deltas_end(sent, reasoning, text):
    rng = random.Random(sent)
    for _ in range(50):
        ends, splitter, frames = sorted(rng.sample(range(len(sent)), rng.randrange(len(sent)))), ThinkSplitter(), []
        for start, end in zip([0, *ends], [*ends, None], strict=True):
            frame = Frame(LIVE, text=sent[start:end])
            frames += [frame] if splitter.found is False else splitter.feed(frame)
        frames += [] if splitter.found is False else splitter.end()
        assert ("".join(f.reasoning for f in frames), "".join(f.text for f in frames)) == (reasoning, text)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("upstream_api", APIS)
@pytest.mark.parametrize("api", APIS)
async def test_a_fallbacks_block_reaches_the_client_as_reasoning(chain, api, upstream_api, stream):
    result = await ask(await chain(status(503), model(THINKS), apis=upstream_api), api, stream=stream)
    assert (result.reasoning, result.text) == ("Let me see.", TEXT)


async def test_the_requested_models_block_is_split_for_a_client_that_asks_for_reasoning_in_another_api(chain):
    proxy = await chain(model(THINKS))
    assert (await ask(proxy, "responses", reasoning={"effort": "low"})).text == TEXT
    assert (await ask(proxy, "responses")).text == THINKS
    assert (await ask(proxy, "chat", reasoning_effort="low")).text == THINKS


@pytest.mark.parametrize("prefill", [True, False])
@pytest.mark.parametrize("thought", ["", "I stopped at: and a second bulge forms"])
async def test_a_continuations_block_is_dropped(chain, thought, prefill):
    def thinks(call):
        return call.answer(f"<think>{thought}</think>\n\n{rest(call, TEXT)}")

    proxy = await chain(cut(), thinks, providers={"b": {"quirks": {"prefill": prefill}}})
    assert ((await ask(proxy)).text, proxy.counts) == (TEXT, [1, 1])
