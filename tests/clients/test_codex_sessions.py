"""The real Codex on its default model, with its vendor down: resumed, compacted, and with a sub-agent."""

import sys

import pytest

from testkit.answer import KEY, TEXT, Answer, Tool
from testkit.scripts import model, status
from tests.clients.programs import run
from tests.clients.test_agents_under_run import codex

pytestmark = pytest.mark.clients

SUMMARY = "The user asked about the tide at the old harbour."


@pytest.fixture
def session(upstream, tmp_path):
    """`await session(script)` gives a vendor that is down, a fallback with that script, and a way to run a turn."""

    async def start(script):
        vendor, spare = await upstream(status(503)), await upstream(script)
        (*command, _), env, fallback = codex(tmp_path)
        env |= {"OPENAI_BASE_URL": vendor.url, "ANTHROPIC_BASE_URL": spare.url, "ANTHROPIC_API_KEY": KEY}
        (work := tmp_path / "work").mkdir()

        async def turn(*arguments):
            proxy = sys.executable, "-m", "spliceway", "run", "--fallback", fallback, "--"
            result = await run(*proxy, *command, *arguments, home=tmp_path, cwd=work, **env)
            assert (result.code, result.out) == (0, TEXT + "\n"), str(result)

        return vendor, spare, turn

    return start


async def test_a_resumed_session_falls_back_with_its_new_effort(session):
    vendor, spare, turn = await session(lambda call: call.answer(TEXT))
    await turn("When is high tide?")
    await turn("-c", "model_reasoning_effort=high", "resume", "--last", "And low tide?")
    assert b"configuration_update" in vendor.calls[-1].content
    assert spare.calls[-1].body["output_config"]["effort"] == "high"


async def test_a_fallback_compacts_a_session_and_the_vendor_goes_on_from_there(session):
    vendor, spare, turn = await session(
        lambda call: call.answer(SUMMARY if "summary" in call.turns[-1][1][:80] else TEXT)
    )
    await turn("When is high tide?")
    await turn("-c", "model_auto_compact_token_limit=5", "resume", "--last", "And low tide?")
    assert any(b"compaction_trigger" in call.content for call in vendor.calls)
    vendor.script = lambda call: call.answer(TEXT)
    await turn("resume", "--last", "And tomorrow?")
    for call in (spare.calls[-1], vendor.calls[-1]):
        assert SUMMARY.encode() in call.content and b"sw::" not in call.content
    assert TEXT.encode() not in spare.calls[-1].content


async def test_a_sub_agent_gets_its_task_and_reports_back(session):
    async def works(call):
        said = call.content.decode()
        if "Nine boats" in said:
            await call.answer(TEXT)
        elif "Payload:\\nCount the boats" in said:
            await call.answer("Nine boats")
        elif "Count the boats" in said:
            await model(Answer(tools=(Tool.of("collaboration__wait_agent", timeout_ms=10_000),)))(call)
        else:
            spawn = Tool.of("collaboration__spawn_agent", task_name="boats", message="Count the boats")
            await model(Answer(tools=(spawn,)))(call)

    vendor, _, turn = await session(works)
    await turn("How many boats are there?")
    vendor.script = lambda call: call.answer(TEXT)
    await turn("resume", "--last", "And now?")
    assert b"agent_message" in vendor.calls[-1].content
    assert not any(b'"type":"encrypted_content"' in call.content for call in vendor.calls)
