"""As a real agent's history grows, its older turns are not translated again, and that changes nothing."""

import json
import sys
from functools import partial

import pytest

from spliceway.config.target import Chain
from spliceway.dialects.fit import fit
from spliceway.dialects.registry import DIALECTS
from spliceway.dialects.response_store import ResponseStore
from spliceway.relay.known_histories import KnownHistories
from testkit.answer import TEXT, Answer, Tool
from testkit.scripts import model
from tests.clients.programs import run
from tests.clients.test_agents_under_run import claude, codex, opencode, shell_call
from tests.vendors.fitting import CLAUDE, GPT, target

pytestmark = pytest.mark.clients

STEPS = 20
FALLBACKS = [CLAUDE, GPT, "chat/x", "google-native/gemini-3.8-flash", "converse/us.amazon.nova-pro-v1:0"]


@pytest.mark.parametrize("agent", [claude, codex, opencode])
async def test_most_of_a_session_is_fitted_from_its_new_turns(upstream, tmp_path, agent):
    steps = []

    async def works(call):
        if b'"tools"' not in call.content or len(steps) == STEPS:
            return await model()(call)
        steps.append(call)
        tool = shell_call(call, f"seq {len(steps)}000 {len(steps)}999")
        if b'"custom"' in call.content and call.api == "responses":
            tool = Tool.of("exec_command", cmd=f"seq {len(steps)}000 {len(steps)}999")
        await model(Answer(f"Step {len(steps)}.", tools=(tool,)))(call)

    vendor = await upstream(works)
    command, env, _ = agent(tmp_path)
    env |= {"OPENAI_BASE_URL": vendor.url, "ANTHROPIC_BASE_URL": vendor.url}
    (work := tmp_path / "work").mkdir()
    result = await run(sys.executable, "-m", "spliceway", "run", "--", *command, home=tmp_path, cwd=work, **env)
    assert result.code == 0 and TEXT in result.out, str(result)
    chain = Chain.of(target(CLAUDE if steps[0].api == "anthropic" else GPT))
    for name in FALLBACKS:
        known, whole = (
            KnownHistories(1 << 30, long_history=0),
            partial(fit, target=target(name), chain=chain, store=ResponseStore()),
        )
        for call in steps:
            read = partial(DIALECTS[call.api].read, "id", call.content, {})
            kept = known.fit(read(), target(name), chain, frozenset(), whole)
            assert json.loads(kept.body) == json.loads(whole(read()).body)
        assert known.abridged >= STEPS * 0.6, name
