"""Credentials that expire. The clouds' libraries run in the proxy's own process, with a clean environment."""

import asyncio
import hashlib
import hmac
import re
import sys
import time
from urllib.parse import quote

import aiohttp
import pytest

from spliceway.config.source import load
from spliceway.errors import ConfigError
from spliceway.upstream import clouds
from testkit.answer import TEXT
from testkit.scripts import model, status
from tests.support.clients import ask, ask_in_vain, request
from tests.upstream.token_server import TokenServer

pytestmark = pytest.mark.slow

CLOUDS = {
    "aws": ({"preset": "bedrock", "region": "eu-west-3"}, "eu.anthropic.claude-sonnet-4-5-20250929-v1:0"),
    "gcp": ({"preset": "vertex"}, "claude-sonnet-4-5@20250929"),
    "azure": ({"preset": "azure", "auth": "azure"}, "prod"),
}
each_cloud = pytest.mark.parametrize("cloud", CLOUDS)


def token_of(call):
    return call.headers.get("x-amz-security-token") or call.key


def signature_of(call, secret="made-up-secret"):
    """Signature Version 4, written from AWS's description and with none of botocore."""
    scope, names = re.search(r"Credential=\w+/(.*), SignedHeaders=(.*), ", call.headers["authorization"]).groups()
    headers = "".join(f"{name}:{call.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join(["POST", quote(call.path), "", headers, names, hashlib.sha256(call.content).hexdigest()])
    key = f"AWS4{secret}".encode()
    for step in scope.split("/"):
        key = hmac.digest(key, step.encode(), "sha256")
    text = "\n".join(
        ["AWS4-HMAC-SHA256", call.headers["x-amz-date"], scope, hashlib.sha256(canonical.encode()).hexdigest()]
    )
    return hmac.digest(key, text.encode(), "sha256").hex()


@pytest.fixture
def tokens(stack):
    server = stack.enter_context(TokenServer())
    stack.callback(server.shutdown)
    return server


@pytest.fixture
def on_cloud(upstream, spawn_proxy, tokens, tmp_path):
    async def start(cloud, script):
        section, id = CLOUDS[cloud]
        first, spare = await upstream(script, keep_alive=True), await upstream(model("The fallback speaks."))
        own = section | {"base_url": first.url.removesuffix("/v1"), "models": {id: {"fallback": ["b/y"]}}}
        config = {"provider": {"a": own, "b": spare.provider()}, "alias": {"a/x": f"a/{id}"}}
        (home := tmp_path / "home").mkdir()
        proxy = await spawn_proxy(config, env=tokens.environment(home), clean=True)
        proxy.upstreams = [first, spare]
        return proxy

    return start


@each_cloud
async def test_a_thousand_requests_cross_a_tokens_end_with_one_refresh(on_cloud, tokens, cloud):
    # botocore refreshes at once what has under 15 minutes left, so it is the second token that must be short.
    tokens.lifetimes = [8, 8] if cloud == "aws" else [8]
    proxy = await on_cloud(cloud, lambda call: (model() if tokens.is_valid(token_of(call)) else status(401))(call))
    await asyncio.gather(*(proxy.http.post("/v1/chat/completions", json=request()) for _ in range(20)))
    fetched, until = len(tokens.ends), tokens.ends[-1] + 0.3
    assert fetched == len(tokens.lifetimes)

    async def client():
        for left in range(49, 0, -1):
            async with http.post("/v1/chat/completions", json=request()) as reply:
                assert TEXT in await reply.text()
            await asyncio.sleep((until - time.time()) / max(1, left - 1))

    async with aiohttp.ClientSession(proxy.url) as http:  # It takes far less CPU than `proxy.http`.
        await asyncio.gather(*(client() for _ in range(20)))
    assert (proxy.counts, len(tokens.ends) - fetched) == ([1000, 0], 1)
    assert token_of(proxy.calls[0][-1]) == f"canary-token-{fetched + 1}"


@each_cloud
async def test_a_refused_token_is_replaced_once_and_never_shown(on_cloud, tokens, cloud):
    async def refuses(call):
        call.reply(401, {"error": {"message": f"Bad token {token_of(call)}"}})

    proxy = await on_cloud(cloud, lambda call: (refuses if token_of(call).endswith("-1") else model())(call))
    assert (await ask(proxy)).text == TEXT
    proxy.upstreams[0].script = refuses
    result = await ask_in_vain(proxy)
    assert (result.status, [token_of(call)[-1] for call in proxy.calls[0]]) == (401, ["1", "2", "2", "3"])
    await proxy.logged(2)
    assert "canary-token" not in result.body.decode() + proxy.read_log() + await proxy.pages()
    first = proxy.calls[0][0]
    if cloud == "aws":
        assert "/eu-west-3/bedrock/aws4_request" in first.key and first.key.endswith(signature_of(first))
    elif cloud == "gcp":
        assert first.headers["x-goog-user-project"] == "pays"
    else:
        assert "cognitiveservices.azure.com" in tokens.paths[0]


@each_cloud
async def test_a_token_that_cannot_be_had_moves_on(on_cloud, tokens, cloud):
    tokens.broken = True
    proxy = await on_cloud(cloud, model())
    assert [(await ask(proxy)).text for _ in range(2)] == ["The fallback speaks."] * 2
    first, second = (line["attempts"][0] for line in await proxy.logged(2))
    assert (first["kind"], second["kind"], proxy.counts) == ("credential", "credential", [0, 2])


def counter(folder):
    """A command that prints `canary-token-n` the nth time that it runs."""
    (folder / "next.py").write_text(
        "with open('runs', 'a') as f: f.write('.'); print('canary-token', f.tell(), sep='-')"
    )
    return {"a": {"api_key": f"${{cmd:'{sys.executable}' -S next.py | awk '{{print $1}}'}}"}}


async def test_a_command_is_run_once_for_all_and_again_when_its_key_is_refused(chain, tmp_path):
    proxy = await chain(
        lambda call: (status(401) if call.key.endswith("-1") else model())(call), providers=counter(tmp_path)
    )
    replies = await asyncio.gather(*(proxy.http.post("/v1/chat/completions", json=request()) for _ in range(20)))
    assert ({reply.status_code for reply in replies}, (tmp_path / "runs").read_text()) == ({200}, "..")


async def test_a_role_that_is_always_refused_is_not_fetched_for_every_request(chain, tmp_path):
    proxy = await chain(status(403), providers=counter(tmp_path))
    for _ in range(10):
        assert b"canary-token" not in (await ask_in_vain(proxy)).body
    assert len((tmp_path / "runs").read_text()) == 4


@pytest.mark.parametrize(
    ("command", "why"), [("exit 3", "exited with 3"), ("echo two words", "one key"), ("sleep 2", "too long")]
)
async def test_a_command_that_fails_or_hangs_moves_on(chain, command, why):
    proxy = await chain(model(), model(), providers={"a": {"api_key": f"${{cmd:{command}}}"}}, timeout={"connect": 0.5})
    assert ((await ask(proxy)).text, proxy.counts) == (TEXT, [0, 1])
    assert why in (await proxy.logged())[0]["attempts"][0]["reason"]


def test_only_the_files_own_text_can_be_a_command(config_file, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "${cmd:id}")
    entry = {"base_url": "http://127.0.0.1:9/v1", "api_key": ["${SOME_KEY}", "$${cmd:id}"]}
    assert load(config_file({"provider": {"a": entry}})).providers["a"].commands == {}
    with pytest.raises(ConfigError, match="only be the whole of an api_key"):
        load(config_file({"provider": {"a": entry | {"headers": {"x": "${cmd:id}"}}}}))


def test_a_missing_extra_is_named_with_its_command(config_file, monkeypatch):
    monkeypatch.setattr(clouds, "find_spec", lambda name: None)
    with pytest.raises(ConfigError, match=r"install '\.\[aws\]'"):
        load(
            config_file(
                {"provider": {"bedrock": {"region": "x", "base_url": "http://127.0.0.1:9", "models": {"m": {}}}}}
            )
        )


BOTO = """
import sys, botocore.session
client = botocore.session.Session().create_client("bedrock-runtime", "eu-west-3", endpoint_url=sys.argv[1])
client.converse(modelId=sys.argv[2], messages=[dict(role="user", content=[dict(text="Hi")])])
"""


async def test_a_request_is_signed_as_botocore_signs_it(upstream, spawn_proxy, tokens, tmp_path):
    server, id = await upstream(model()), "arn:aws:bedrock:eu-west-3:1:application-inference-profile/a1"
    origin, env = server.url.removesuffix("/v1"), tokens.environment(tmp_path)
    assert await (await asyncio.create_subprocess_exec(sys.executable, "-c", BOTO, origin, id, env=env)).wait() == 0
    proxy = await spawn_proxy(
        {"provider": {"bedrock": {"region": "eu-west-3", "base_url": origin}}}, env=env, clean=True
    )
    await ask(proxy, stream=False, model=f"bedrock/{id}", messages=[{"role": "user", "content": "Hi"}])
    theirs, ours = server.calls
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    assert ours.key.partition("Signature=")[0] == theirs.key.partition("Signature=")[0]
    assert all(call.key.endswith(signature_of(call)) for call in server.calls)
