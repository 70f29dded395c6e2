"""The command line, as users run it."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from spliceway.cli import main as cli
from spliceway.cli.demo_providers import ANSWER
from spliceway.config.settings import Settings
from testkit.answer import KEY
from testkit.scripts import model, status

ROOT = Path(__file__).parents[2]
WEEK = "The days of the week are Monday, Tuesday, Wednesday, Thursday, Friday, Saturday and Sunday."


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a command in a thread, so that the test's upstreams keep serving. Gives its exit code and its text."""

    def command(arguments):
        monkeypatch.setattr(sys, "argv", ["spliceway", *map(str, arguments)])
        try:
            cli.main()
        except SystemExit as exit:
            return 1, capsys.readouterr().out + str(exit.code)
        return 0, capsys.readouterr().out

    return lambda *arguments: asyncio.to_thread(command, arguments)


async def test_check_prints_each_chain_and_explains_embeddings(run, config_file):
    models = {"x": {"fallback": ["b/y"]}, "text-embed": {"fallback": ["b/org/text-embed", "b/other-embed"]}}
    url = "http://127.0.0.1:1/v1"
    path = config_file({"provider": {"a": {"base_url": url, "api_key": KEY, "models": models}, "b": {"base_url": url}}})
    code, text = await run("check", "--config", path)
    assert code == 0
    assert re.search(r"a/x\n  1\. a/x .*1 key.*\n  2\. b/y .*no key", text)
    assert "will not fall back to b/other-embed. Vectors" in text
    assert KEY not in text


@pytest.mark.parametrize("command", ["check", "serve"])
async def test_a_bad_config_ends_with_a_message(run, config_file, command):
    code, text = await run(command, "--config", config_file("provider:\n  a:\n    base_ur: x\n"))
    assert code == 1
    assert "line 3: provider.a.base_ur: unknown key. Did you mean 'base_url'?" in text
    assert "cannot be read" in (await run(command, "--config", "absent.yaml"))[1]
    assert "--config" in (await run(command))[1]


async def test_the_drill_passes_a_sound_chain_in_every_api(run, upstream, config_file):
    server = await upstream(model(WEEK))
    providers = {api: server.provider(api) for api in ("chat", "responses", "anthropic")}
    providers["chat"]["models"] = {"x": {"fallback": ["responses/y", "anthropic/z"]}}
    code, text = await run("check", "--live", "--config", config_file({"provider": providers}))
    assert (code, len(server.calls)) == (0, 9), text
    assert len(re.findall(r"yes +yes +yes +[\d.]+ s +yes +yes", text)) == 3


async def test_the_drill_tells_failures_apart(run, upstream, config_file):
    async def pool(call):
        await (model(WEEK) if call.key == "good-key" else status(401))(call)

    cases = {
        "down": (None, r"NO +- +-", "check base_url"),
        "path": (status(404, "404 page not found"), r"NO +- +-", "check base_url"),
        "typo": (status(404, {"error": {"message": "No such model."}}), r"yes +- +NO", "check its spelling"),
        "key": (status(401), r"yes +NO +-", "api_key"),
        "pool": (pool, r"yes +NO +yes", "key 2 of the pool"),
        "rewrites": (model("I am sorry. A week has seven days."), r"yes +yes +yes .* yes +NO", "cut answer"),
    }
    providers = {name: (await upstream(script)).provider(models={"m": {}}) for name, (script, *_) in cases.items()}
    providers["pool"]["api_key"] = ["good-key", "bad-key"]
    code, text = await run("check", "--live", "--config", config_file({"provider": providers}))
    assert code == 1
    for name, (_, row, fix) in cases.items():
        assert re.search(rf"\n{name}/m +{row}", text), text
        assert re.search(rf"\n{name}/m: .*{fix}", text), text
    assert KEY not in text


async def test_the_schema_accepts_the_example_and_rejects_a_typo(run):
    schema = json.loads((await run("schema"))[1])
    jsonschema.validate(yaml.safe_load((ROOT / "config.example.yaml").read_text()), schema)
    jsonschema.validate(yaml.safe_load("provider:\n  openai:\n  groq:\n    models:\n      m:\n"), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"provider": {"a": {"base_ur": "x"}}}, schema)


async def test_the_probe(run, chain):
    proxy = await chain(model(), settings={"api_keys": "some-key"})
    assert (await run("probe", "--ready", "--port", proxy.port))[0] == 0
    await proxy.server.stop()
    assert (await run("probe", "--port", proxy.port))[0] == 1


async def test_the_demo_shows_a_splice_and_its_snippet_runs():
    async def python(*arguments, **options):
        return await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=-1, **options)

    demo = await python("-m", "spliceway", "demo", "--serve", "--port", "0", env=os.environ | {"FORCE_COLOR": "1"})
    try:
        text = (await asyncio.wait_for(demo.stdout.readuntil(b"flush=True)\n"), 30)).decode()
        assert "scripted" in text and "\x1b[32m" in text
        assert ANSWER in re.sub(r"\x1b\[[\d;]+m|\|", "", text)
        snippet = "\n".join(line[4:] for line in text.splitlines() if line.startswith("    "))
        assert (await (await python("-c", snippet)).communicate())[0].decode() == ANSWER
    finally:
        demo.terminate()
    assert await demo.wait() == 0


async def test_check_prints_the_chain_of_any_name_and_needs_no_keys_in_ci(run, config_file, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    local = {"base_url": "http://127.0.0.1:9/v1", "api_key": "${UNSET_IN_CI}", "models": {"q": {"context": 8000}}}
    path = config_file({"provider": {"anthropic": {"models": {"claude-*": {"fallback": ["local/q"]}}}, "local": local}})
    code, out = await run("check", "--config", path)
    assert code and "--no-keys" in out
    code, out = await run("check", "claude-sonnet-4-5", "--config", path, "--no-keys")
    assert code == 0 and "1. anthropic/claude-sonnet-4-5" in out and "8,000 tokens, not 200,000" in out


async def test_check_needs_no_cloud_project_or_region_in_ci(run, config_file):
    vertex = {"project": "${UNSET_IN_CI}", "models": {"gemini-3.8-flash": {"fallback": ["bedrock/nova"]}}}
    path = config_file({"provider": {"vertex": vertex, "bedrock": {"region": "${UNSET_IN_CI}"}}})
    assert (await run("check", "--config", path, "--no-keys"))[0] == 0
    code, out = await run("check", "--config", path)
    assert code and "UNSET_IN_CI" in out


def test_every_setting_but_a_secret_is_a_flag():
    flags = {name: f"--{name.replace('_', '-')}" for name in Settings.model_fields}
    for name in flags.keys() - {"api_keys", "redis_url"}:
        given = [flags[name]] if name == "allow_unauthenticated" else [flags[name], "1"]
        assert name in vars(cli.parser().parse_args(["serve", *given]))
