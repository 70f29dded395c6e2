"""The page's snippets for third-party libraries, each in a process of its own."""

import pytest

from testkit.answer import APIS, TEXT, Answer
from testkit.formats import FORMATS
from testkit.scripts import cut_after
from tests.clients.page import snippet
from tests.clients.programs import node, python
from tests.clients.turn import (
    FAILURE,
    HIGH_TIDE,
    INTRO,
    STORIES,
    THOUGHT,
    Story,
    assert_played,
    healthy,
    routes,
    stage,
    stage_failure,
)

pytestmark = pytest.mark.clients

LIBRARIES = {
    "node-chat": ("chat", node, "OpenAI for Node, chat", None),
    "node-responses": ("responses", node, "OpenAI for Node, Responses", None),
    "vercel-openai": ("responses", node, "Vercel AI SDK", 0),
    "vercel-compatible": ("chat", node, "Vercel AI SDK", 1),
    "vercel-anthropic": ("anthropic", node, "Vercel AI SDK", 2),
    "langchain-chat": ("chat", python, "LangChain", 0),
    "langchain-responses": ("responses", python, "LangChain", 1),
    "langchain-anthropic": ("anthropic", python, "LangChain", 2),
    "agents": ("responses", python, "OpenAI Agents SDK", None),
}
"""The API that each speaks, what runs it, and its heading and variant on the page."""
CASES = [
    pytest.param(name, story, apis, id="-".join([name, story, *apis]))
    for name, (api, *_) in LIBRARIES.items()
    for story, apis in routes(api)
]


async def run(name, proxy, home, times=1):
    _, runner, heading, variant = LIBRARIES[name]
    return await runner(snippet(heading, proxy.url, variant), home, times)


@pytest.mark.parametrize(("name", "story", "apis"), CASES)
async def test_a_tool_turn_is_finished(chain, tmp_path, name, story, apis):
    proxy = await stage(chain, STORIES[story], apis)
    result = await run(name, proxy, tmp_path)
    assert result.code == 0, str(result)
    assert result.out == INTRO + TEXT
    assert_played(proxy, STORIES[story], "06:42")


@pytest.mark.parametrize("name", LIBRARIES)
async def test_a_final_failure_is_raised_with_its_text(chain, tmp_path, name):
    proxy = await stage_failure(chain, LIBRARIES[name][0])
    result = await run(name, proxy, tmp_path)
    assert result.code and FAILURE in result.err, str(result)
    assert result.out and INTRO.startswith(result.out)


@pytest.mark.parametrize("primary", APIS)
@pytest.mark.parametrize("name", LIBRARIES)
async def test_a_cut_after_any_event_goes_unnoticed(chain, tmp_path, name, primary):
    """One process plays the turn again and again, with the first step cut one event later each time."""
    cuts = []

    def cut_later(answer):
        return cut_after(cuts.pop(), "close", answer)

    answer = Answer(INTRO, THOUGHT, tools=HIGH_TIDE)
    cuts += range(len(list(FORMATS[primary]({"model": "x"}, "").events(answer))))
    times, apis = len(cuts), [primary, LIBRARIES[name][0]]
    proxy = await stage(chain, Story(cut_later, healthy, []), apis, health={"enabled": False})
    result = await run(name, proxy, tmp_path, times)
    assert result.code == 0, str(result)
    assert result.out == (INTRO + TEXT) * times
    assert not cuts and proxy.counts[0] == 2 * times
    actor = proxy.upstreams[0].script
    assert [actor.recalled("text", call) for call in actor.calls[1::2]] == [INTRO] * times


async def test_the_vercel_sdk_names_earlier_output_by_reference(chain, tmp_path):
    """So the stories above do test references: the provider that stores an item gets its name, and another the item."""
    proxy = await stage(chain, STORIES["healthy-then-spliced"], ["responses", "responses"])
    assert (await run("vercel-openai", proxy, tmp_path)).code == 0
    assert [b'"item_reference"' in calls[-1].content for calls in proxy.calls] == [True, False]
