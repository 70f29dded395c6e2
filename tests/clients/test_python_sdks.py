"""The page's snippets for the two Python SDKs, which the project's own environment has."""

import asyncio
import io
from functools import partial

import pytest

from testkit.answer import TEXT
from tests.clients.page import snippet
from tests.clients.turn import FAILURE, INTRO, SPLICED, assert_played, stage, stage_failure

SDKS = {
    "OpenAI for Python": ["responses", "anthropic"],
    "Anthropic for Python": ["anthropic", "chat"],
}


async def execute(source: str, out: io.StringIO) -> None:
    names = {"print": partial(print, file=out)}
    try:
        await asyncio.to_thread(exec, source, names)
    finally:
        names["client"].close()


@pytest.mark.parametrize("heading", SDKS)
async def test_a_tool_turn_is_finished_over_splices(chain, heading):
    proxy, out = await stage(chain, SPLICED, SDKS[heading]), io.StringIO()
    await execute(snippet(heading, proxy.url), out)
    assert out.getvalue() == INTRO + TEXT
    assert_played(proxy, SPLICED, "06:42")


@pytest.mark.parametrize("heading", SDKS)
async def test_a_final_failure_is_raised_with_its_text(chain, heading):
    proxy, out = await stage_failure(chain, SDKS[heading][0]), io.StringIO()
    with pytest.raises(Exception, match=FAILURE):
        await execute(snippet(heading, proxy.url), out)
    assert out.getvalue() and INTRO.startswith(out.getvalue())
