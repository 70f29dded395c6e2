"""The real Claude Code, Codex and opencode under `spliceway run`, with their default models and no config file.

Each plays a turn of three steps: two tool calls and an answer. The vendor fails the first step, and must get the last.
"""

import base64
import json
import sys
import time
from dataclasses import dataclass, field, replace

import pytest

from testkit.answer import KEY, TEXT, Answer, Tool
from testkit.scripts import cut, model, status
from tests.clients.programs import MODULES, run
from tests.clients.test_codex import OFFLINE as CODEX_OFFLINE
from tests.clients.test_opencode import OFFLINE as OPENCODE_OFFLINE
from tests.clients.turn import INTRO

pytestmark = pytest.mark.clients

LOGIN = "canary-login-5521"
RESET_SECONDS = 2
COMMANDS = ["echo step-$((0 + 1))-done > one.txt; cat one.txt", f"sleep {RESET_SECONDS + 1}; echo step-$((1 + 1))-done"]


def shell_call(call, command):
    """A call of whichever shell tool the request offers."""
    offered = call.content.decode()
    if '"Bash"' in offered:
        return Tool.of("Bash", command=command)
    if '"functions__exec"' in offered:
        return Tool.of(
            "functions__exec", input=f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)"
        )
    return Tool.of("bash", command=command, description="Run it")


def step_of(call):
    return sum(f"step-{number}-done" in call.content.decode() for number in (1, 2))


def answer_to(call):
    step = step_of(call)
    return Answer(TEXT) if step == 2 else Answer(INTRO, tools=(shell_call(call, COMMANDS[step]),))


@dataclass
class Vendor:
    """It fails until its quota is reset, or cuts its first answer."""

    failure: str
    reset: float = 0
    answered: list[int] = field(default_factory=list)

    async def __call__(self, call):
        if b'"tools"' not in call.content or step_of(call) == 2:
            self.answered += [2] * (step_of(call) == 2)
            return await model()(call)
        self.reset = self.reset or int(time.time()) + RESET_SECONDS
        if self.failure == "cut":
            return await cut(INTRO.index(" so I will"), "close", replace(answer_to(call), tools=()))(call)
        headers = {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": str(self.reset),
        }
        error = {"type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": self.reset}
        await (status(429, headers=headers) if call.api == "anthropic" else status(429, {"error": error}))(call)


def claude(home):
    env = {"CLAUDE_CODE_OAUTH_TOKEN": f"sk-ant-oat01-{LOGIN}", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    [program] = (MODULES / "@anthropic-ai").glob("claude-code-*/claude")
    return [program, "-p", "When is high tide?", "--allowedTools", "Bash"], env, "openai/gpt-6.2-sol"


def codex(home):
    """Signed in to ChatGPT."""
    claims = {
        "exp": time.time() + 86_400,
        "https://api.openai.com/auth": {"chatgpt_account_id": "acct-1", "chatgpt_plan_type": "pro"},
    }
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.{LOGIN}"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "none", "account_id": "acct-1"}
    (folder := home / ".codex").mkdir()
    (folder / "auth.json").write_text(
        json.dumps({"tokens": tokens, "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())})
    )
    (folder / "config.toml").write_text(CODEX_OFFLINE + 'features.apps=false\nchatgpt_base_url="http://127.0.0.1:9/"\n')
    flags = ["--skip-git-repo-check", "--sandbox", "workspace-write"]
    return [MODULES / ".bin" / "codex", "exec", *flags, "When is high tide?"], {}, "anthropic/claude-sonnet-5-6"


def opencode(home):
    env = OPENCODE_OFFLINE | {
        "ANTHROPIC_API_KEY": f"sk-ant-{LOGIN}",
        "OPENCODE_CONFIG_CONTENT": '{"share": "disabled", "enabled_providers": ["anthropic"]}',
    }
    return [MODULES / ".bin" / "opencode", "run", "--title", "Tides", "When?"], env, "openai/gpt-6.2-sol"


@pytest.mark.parametrize("failure", ["quota", "cut"])
@pytest.mark.parametrize("agent", [claude, codex, opencode])
async def test_a_turn_is_finished_and_the_vendor_gets_it_back(upstream, tmp_path, agent, failure):
    vendor, spare = await upstream(Vendor(failure)), await upstream(lambda call: model(answer_to(call))(call))
    command, env, fallback = agent(tmp_path)
    other = fallback.partition("/")[0].upper()
    own = "ANTHROPIC" if other == "OPENAI" else "OPENAI"
    env |= {f"{own}_BASE_URL": vendor.url, f"{other}_BASE_URL": spare.url, f"{other}_API_KEY": KEY}
    (work := tmp_path / "work").mkdir()
    log = tmp_path / "proxy.log"
    start = [sys.executable, "-m", "spliceway", "run", "--log-file", log, "--fallback", fallback, "--"]
    result = await run(*start, *command, home=tmp_path, cwd=work, **env)
    assert result.code == 0 and TEXT in result.out, f"{result}\n{log.read_text()}"
    assert (work / "one.txt").read_text() == "step-1-done\n"
    assert vendor.script.answered == [2] and [step_of(call) for call in spare.calls] == [0, 1]
    assert f"2  {fallback}, in place of" in result.err and (" spliced: begun by" in result.err) == (failure == "cut")
    assert all(LOGIN in call.key for call in vendor.calls) and {call.key for call in spare.calls} == {KEY}
    elsewhere = [log.read_text(), result.err, *(f"{call.headers}{call.content}" for call in spare.calls)]
    assert not any(LOGIN in text for text in elsewhere)
    assert not any(KEY in f"{call.headers}{call.content}" for call in vendor.calls)
