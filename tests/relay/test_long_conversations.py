"""An agent's long conversation, through the running proxy."""

import pytest

from testkit.answer import TEXT
from testkit.scripts import cut, in_turn, model
from tests.support.clients import ask


def history(steps):
    turns = [{"role": "user", "content": "Read the log."}]
    for number in range(steps):
        turns += [{"role": "assistant", "content": f"Page {number}?"}, {"role": "user", "content": f"{number} " * 8000}]
    return turns


@pytest.mark.parametrize(("settings", "abridged"), [({}, 4), ({"max_kept_history": 0}, 0)])
async def test_every_turn_reaches_the_model_each_time(chain, settings, abridged):
    proxy = await chain(model(), apis="anthropic", settings=settings)
    for steps in range(10, 16):
        assert (await ask(proxy, messages=history(steps))).text == TEXT
        assert proxy.calls[0][-1].turns == [(turn["role"], turn["content"]) for turn in history(steps)]
    assert proxy.server.services.histories.abridged == abridged


async def test_a_cut_answer_is_continued_with_the_whole_history(chain):
    proxy = await chain(in_turn(model(), model(), model(), cut(), model()), apis="anthropic", retry={"max_retries": 1})
    for steps in range(10, 14):
        assert (await ask(proxy, messages=history(steps))).text == TEXT
    assert proxy.calls[0][-1].turns[:27] == proxy.calls[0][-2].turns
