"""`spliceway run`, with small Python programs as the command."""

import asyncio
import json
import os
import pty
import signal
import sys

import pytest

from spliceway.cli.run import agents
from spliceway.config.loading import Options
from spliceway.config.source import ConfigSource
from testkit.answer import KEY
from testkit.scripts import cut, model, status

pytestmark = pytest.mark.slow

LOGIN = "sk-ant-oat01-canary-login"
CALL = """
import json, os, urllib.request
def call(path, model, key):
    url = os.environ["ANTHROPIC_BASE_URL" if "messages" in path else "OPENAI_BASE_URL"] + path
    body = dict(model=model, max_tokens=900, stream=True, messages=[dict(role="user", content="Tides?")])
    request = urllib.request.Request(url, json.dumps(body).encode(), dict(authorization="Bearer " + key))
    print(urllib.request.urlopen(request).read())
"""


@pytest.fixture
def start(tmp_path):
    async def spawn(source, *flags, stdin=asyncio.subprocess.PIPE, **env):
        command = [sys.executable, "-m", "spliceway", "run", *flags, "--", sys.executable, "-c", source]
        pipes = dict.fromkeys(["stdout", "stderr"], asyncio.subprocess.PIPE)
        env = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), **env}
        return await asyncio.create_subprocess_exec(*command, env=env, stdin=stdin, start_new_session=True, **pipes)

    return spawn


async def test_any_model_falls_back_with_no_file_and_the_summary_says_so(start, upstream, tmp_path):
    claude, gpt = await upstream(cut()), await upstream(model())
    env = {"ANTHROPIC_BASE_URL": claude.url.removesuffix("/v1"), "OPENAI_BASE_URL": gpt.url, "OPENAI_API_KEY": KEY}
    source = f"{CALL}call('/v1/messages', 'next-years-model', '{LOGIN}')\nraise SystemExit(input())"
    process = await start(source.replace("input()", "int(input())"), "--fallback", "openai/gpt-4.1", **env)
    out, err = await process.communicate(b"7\n")
    assert process.returncode == 7 and b"message_stop" in out, err
    assert ({call.key for call in claude.calls}, [call.key for call in gpt.calls]) == ({LOGIN}, [KEY])
    assert b"1  openai/gpt-4.1, in place of anthropic/next-years-model (cut)" in err
    assert b"1 answer spliced: begun by anthropic/next-years-model, finished by openai/gpt-4.1" in err
    [log] = tmp_path.iterdir()
    assert str(log).encode() in err and "with a splice" in log.read_text() and LOGIN not in log.read_text()


async def test_a_login_goes_only_to_the_vendor_whose_api_it_came_in(start, upstream):
    claude, gpt = await upstream(model()), await upstream(model())
    env = {"ANTHROPIC_BASE_URL": claude.url, "OPENAI_BASE_URL": gpt.url, "OPENAI_API_KEY": KEY}
    calls = (
        "call('/chat/completions', 'claude-x', 'router-key'); call('/chat/completions', 'anthropic/x', 'router-key')"
    )
    process = await start(
        f"{CALL}{calls}; call('/v1/messages', 'openai/gpt-4.1', 'plain-login')", "--fallback", "openai/gpt-4.1", **env
    )
    await process.communicate()
    assert [(call.body["model"], call.key) for call in gpt.calls] == [
        ("claude-x", "router-key"),
        ("anthropic/x", "router-key"),
        ("gpt-4.1", KEY),
    ]
    assert not claude.calls


async def test_a_configs_key_stays_out_of_the_commands_environment(start, upstream, config_file, tmp_path):
    claude = await upstream(status(400))
    (tmp_path / ".env").write_text(f"MINE={KEY}")
    config = config_file({"provider": {"anthropic": {"base_url": claude.url, "api_key": "${MINE}"}}})
    process = await start("import os; print(dict(os.environ))", "--config", str(config))
    out, err = await process.communicate()
    assert KEY.encode() not in out and agents.PLACEHOLDER.encode() in out and b"no request came" in err


WAITS = "import signal, sys, time\n{}\nprint('up', flush=True)\ntime.sleep(20)"


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
async def test_a_signal_is_the_commands(start, sent):
    process = await start(WAITS.format(f"signal.signal({sent}, lambda *_: sys.exit(42))"))
    await process.stdout.readline()
    process.send_signal(sent)
    assert await process.wait() == 42


async def test_a_death_by_signal_is_passed_on_as_one(start):
    assert await (await start("import os; os.kill(os.getpid(), 15)")).wait() == -signal.SIGTERM


async def test_ctrl_c_reaches_the_command_once_and_leaves_the_proxy_up(tmp_path):
    source = f"""{CALL}
import signal, time
presses = []
signal.signal(signal.SIGINT, lambda *_: presses.append(1))
print("up", flush=True)
while not presses: time.sleep(0.01)
time.sleep(0.3)
print("presses", len(presses), os.isatty(0), urllib.request.urlopen(os.environ["SPLICEWAY_URL"] + "/healthz").status)
"""
    ours, theirs = pty.openpty()
    words = [sys.executable, "-m", "spliceway", "run", "--", sys.executable, "-c", source]
    command = f"import os, sys; os.login_tty(0); os.execv(sys.executable, {words!r})"
    env = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", command, stdin=theirs, env=env)
    # With this end open here too, a read would wait for ever on a command that has died.
    os.close(theirs)
    shown = b""
    for word, keys in ((b"up\r\n", b"\x03"), (b"The log is", b"")):
        while word not in shown:
            shown += await asyncio.to_thread(os.read, ours, 4096)
        os.write(ours, keys)
    assert (await process.wait(), b"presses 1 True 200" in shown) == (0, True), shown
    os.close(ours)


@pytest.mark.parametrize(
    ("command", "code", "said"), [("no-such-program", 127, b"cannot run"), ("claude", 1, b"OPENAI_API_KEY")]
)
async def test_a_start_that_cannot_work_says_why(tmp_path, command, code, said):
    arguments = ["-m", "spliceway", "run", "--fallback", "openai/x", "--", command]
    env = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PATH": ""}
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, env=env, stderr=asyncio.subprocess.PIPE)
    assert (said in (await process.communicate())[1], process.returncode) == (True, code)


def test_codex_and_opencode_are_pointed_at_the_proxy_too():
    catalog, url = ConfigSource({}, options=Options(for_agent=True)).load(), "http://127.0.0.1:1"
    own = {"OPENCODE_CONFIG_CONTENT": '{"provider": {"openai": {"options": {"timeout": 5}}}}', "HTTPS_PROXY": "x"}
    command, env = agents.pointed_at(url, ["npx", "@openai/codex@1", "exec"], catalog, own)
    assert command == ["npx", "@openai/codex@1", "-c", f'openai_base_url="{url}/v1"', "exec"]
    assert json.loads(env["OPENCODE_CONFIG_CONTENT"])["provider"]["openai"]["options"] == {
        "timeout": 5,
        "baseURL": f"{url}/v1",
    }
    assert env["NO_PROXY"] == "127.0.0.1"
    assert agents.pointed_at(url, ["claude", "-p", "codex"], catalog, {})[0] == ["claude", "-p", "codex"]
