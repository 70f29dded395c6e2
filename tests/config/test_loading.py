"""A config loads to the right chains, or fails with the line, the key and the fix."""

import json
from pathlib import Path

import pytest
import yaml

from spliceway.config.presets import presets
from spliceway.config.settings import Settings, read_settings
from spliceway.config.source import ConfigSource, load
from spliceway.errors import ConfigError
from spliceway.routing.failure import ApiError

ROOT = Path(__file__).parents[2]
SHORTEST = """\
provider:
  anthropic:
    models:
      claude-sonnet-5-6:
        fallback: [openai/gpt-6.2-sol, google/gemini-3.8-flash]
"""
CHAIN = ["anthropic/claude-sonnet-5-6", "openai/gpt-6.2-sol", "google/gemini-3.8-flash"]
LOCAL = "provider:\n  a:\n    base_url: http://127.0.0.1:1/v1\n"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for preset in presets().values():
        for name in preset.key_variables:
            monkeypatch.delenv(name, raising=False)
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, f"secret-{name}\n")


@pytest.fixture
def loaded(tmp_path):
    def run(text: str | bytes):
        path = tmp_path / "config.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load(path)

    return run


def keys_of(target):
    return tuple(credential.key for credential in target.credentials)


def names(chain):
    return [target.name for target in chain.targets]


def test_the_example_loads():
    catalog = load(ROOT / "config.example.yaml")
    assert names(catalog.chain("default")) == CHAIN
    assert catalog.chain("local/anything").requested.policy.timeout.first_token == 300


@pytest.mark.parametrize(
    "data",
    [
        SHORTEST,
        "\ufeff" + SHORTEST,
        SHORTEST.replace("\n", "\r\n"),
        SHORTEST.replace("\n", "\r"),
        SHORTEST.encode("utf-16"),
        f"---\n{SHORTEST}...\n",
        json.dumps(yaml.safe_load(SHORTEST)),
        json.dumps(yaml.safe_load(SHORTEST), indent="\t").replace("/", "\\/"),
        yaml.dump(yaml.safe_load(SHORTEST), default_style='"'),
        yaml.dump(yaml.safe_load(SHORTEST), default_style="'"),
    ],
    ids=["plain", "bom", "crlf", "cr", "utf16", "markers", "json", "json-tabs", "double", "single"],
)
def test_a_file_loads_the_same_however_it_was_saved(loaded, data):
    chain = loaded(data).chain("claude-sonnet-5-6")
    assert names(chain) == CHAIN
    assert [keys_of(target) for target in chain.targets] == [
        (f"secret-{n}_API_KEY",) for n in ("ANTHROPIC", "OPENAI", "GOOGLE")
    ]


def test_yaml_does_not_guess_at_names_and_quoting_does_not_change_settings(loaded):
    text = """\
    api_key: 0123
    headers: {x-version: 2023-06-01, x-on: true}
    models:
      no: {fallback: [a/1.10], retry: {max_retries: "4"}, quirks: {prefill: "true"}}
      1.10: {params: {set: {seed: 7, user: "7", store: false, stop: null}}}
"""
    first, second = loaded(LOCAL + text).chain("no").targets
    assert (keys_of(first), first.headers) == (("0123",), {"x-version": "2023-06-01", "x-on": "true"})
    assert (first.policy.retry.max_retries, first.quirks.prefill, second.model) == (4, True, "1.10")
    assert second.params.set == {"seed": 7, "user": "7", "store": False, "stop": None}


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (SHORTEST.replace("fallback", "falback"), ["line 5", "claude-sonnet-5-6.falback", "mean 'fallback'"]),
        (SHORTEST.replace("provider", "providers"), ["line 1", "mean 'provider'"]),
        (SHORTEST.replace("openai/", "opnai/"), ["line 5", "fallback[0]", "mean 'openai'"]),
        (SHORTEST.replace("anthropic:", "antropic:"), ["line 2", "mean 'anthropic'"]),
        (SHORTEST.replace("openai/", ""), ["line 5", "provider/model"]),
        (SHORTEST.replace("openai/gpt-6.2-sol", "openai/"), ["line 5", "provider/model"]),
        (SHORTEST.replace("openai/", "groq/"), ["line 5", "GROQ_API_KEY"]),
        (SHORTEST.replace("[openai/gpt-6.2-sol, google/gemini-3.8-flash]", "openai/x"), ["line 5", "must be a list"]),
        (SHORTEST + "        fallback: []\n", ["line 6", "duplicate", "line 5"]),
        (SHORTEST + "    api_key: ${NOT_SET}\n", ["line 6", "api_key", "NOT_SET"]),
        (SHORTEST + "    api_key: ${file:absent}\n", ["line 6", "absent", "cannot be read"]),
        (SHORTEST + "    api_key: [${A}, ${B}]\n", ["line 6", "quotes"]),
        (SHORTEST + "    api_key: hunter2 hunter3\n", ["line 6", "space"]),
        (SHORTEST + "    api_key: {hunter2: 1}\n", ["line 6", "list of keys"]),
        (SHORTEST + "    preset: llamacpp\n", ["line 6", "mean 'llama.cpp'"]),
        (SHORTEST + "    api: openai\n", ["line 6", "'chat'"]),
        (f"```yaml\n{SHORTEST}```\n", ["line 1", "fence"]),
        (SHORTEST.replace("fallback: ", "fallback:\xa0") + "        api: chat\n", ["no-break space"]),
        ('{\n  // ours\n  "provider": {}\n}', ["Comments start with #"]),
        (SHORTEST + "\ttimeout: 1\n", ["line 6", "tabs"]),
        (SHORTEST + "timeout: {idle: soon}\n", ["line 6", "timeout.idle", "number"]),
        (SHORTEST + "timeout: {idle: 0}\n", ["line 6", "greater than 0"]),
        (SHORTEST + "timeout: {zzz: 1}\n", ["line 6", "first_token"]),
        (SHORTEST + "fallback_on: [auht]\n", ["line 6", "fallback_on[0]", "'auth'"]),
        (SHORTEST + "alias: {x: claude-sonnet-5-6}\n", ["line 6", "mean 'anthropic/claude-sonnet-5-6'"]),
        (SHORTEST + "---\nalias: {}\n", ["line 6", "document"]),
        (LOCAL.replace("http://", ""), ["line 3", "http://"]),
        (LOCAL.replace("/v1", "/v1/chat/completions"), ["line 3", "Remove /chat/completions"]),
        (LOCAL.replace("//", "//me:hunter2@"), ["line 3", "credentials"]),
        ("provider:\n  azure:\n", ["line 2", "needs a base_url"]),
        ("provider: ${NOT_SET}\n", ["line 1", "NOT_SET"]),
        ("", ["empty"]),
        ("- a\n", ["line 1", "mapping"]),
        ("provider: " + "[" * 100_000, ["line 1", "nesting"]),
        ("provider: &a {b: *a}", ["refers to itself"]),
        ("provider: &a {<<: *a}", ["refers to itself"]),
        (SHORTEST.encode() + b"# caf\xe9\n", ["UTF-8"]),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, list) else "",
)
def test_a_mistake_is_explained(loaded, text, parts):
    with pytest.raises(ConfigError) as caught:
        loaded(text)
    assert all(part in str(caught.value) for part in parts), caught.value
    assert "hunter2" not in str(caught.value)


def test_the_chain_is_breadth_first_and_visits_each_target_once(loaded):
    lists = {"1": "a/2, a/3", "2": "a/4, a/1", "3": "five, a/2", "4": "a/6"}
    models = "".join(f"      {id}: {{fallback: [{targets}]}}\n" for id, targets in lists.items())
    catalog = loaded(f"{LOCAL}    models:\n{models}alias: {{five: a/5}}\n")
    assert names(catalog.chain("a/1")) == [f"a/{n}" for n in range(1, 7)]
    assert names(catalog.chain("a/1", "five, a/1 ,a/other")) == ["a/1", "a/5", "a/other"]
    assert names(catalog.chain("a/1", "none")) == ["a/1"]


def test_names_resolve_or_say_why_not(loaded):
    catalog = loaded(LOCAL + "    models: {m: {fallback: [openai/m]}, org/llama: }\n")
    assert names(catalog.chain("org/llama")) == ["a/org/llama"]
    assert names(catalog.chain("m")) == ["a/m", "openai/m"]
    assert not catalog.chain("a/unlisted").requested.listed
    for name, status in [("n", 404), ("anthropic/x", 404), ("a/", 404), ("a/x\n", 404), ("a/" + "x" * 300, 404)]:
        with pytest.raises(ApiError, match="a/m") as caught:
            catalog.chain(name)
        assert caught.value.status == status


def test_the_nearest_setting_wins_key_by_key(loaded):
    text = """\
    timeout: {idle: 2}
    params: {drop: [a], set: {x: 1}}
    models:
      m: {timeout: {connect: 3}, fallback_on: [], params: {drop: [b], set: {y: 2}}}
timeout: {idle: 1, first_token: 7}
fallback_on: [auth]
"""
    catalog = loaded(LOCAL + text)
    listed, other = catalog.chain("a/m").requested, catalog.chain("a/other").requested
    timeout = listed.policy.timeout
    assert (timeout.connect, timeout.idle, timeout.first_token, timeout.response) == (3, 2, 7, 240)
    assert (listed.policy.fallback_on, other.policy.fallback_on) == ([], ["auth"])
    assert (listed.params.drop, listed.params.set) == (["a", "b"], {"x": 1, "y": 2})


@pytest.mark.parametrize(
    ("entry", "inherits"),
    [
        ("mine: {preset: openai}", True),
        ("openai: {base_url: 'https://api.openai.com/v1/'}", True),
        ("mine: {preset: openai, base_url: 'https://third.example/v1'}", False),
        ("openai: {base_url: 'https://api.openai.com.third.example/v1'}", False),
        ("openai: {base_url: 'http://api.openai.com/v1'}", False),
    ],
)
def test_a_key_variable_goes_only_to_its_vendor(loaded, entry, inherits):
    target = loaded(f"provider:\n  {entry}\n").chain(f"{entry.partition(':')[0]}/m").requested
    assert keys_of(target) == (("secret-OPENAI_API_KEY",) if inherits else ())


def test_a_named_api_overrides_the_presets_choice(loaded):
    catalog = loaded("provider:\n  openai: {models: {old: {api: chat}}}\n")
    assert [catalog.chain(f"openai/{m}").requested.quirks.speaks for m in ("old", "new")] == [[], ["chat", "responses"]]


def test_a_target_knows_in_which_apis_another_provider_could_have_written_a_signature(loaded):
    local = LOCAL + "    api: responses\n"
    assert loaded(local + "  anthropic:\n").chain("a/m").requested.others_speak == {"anthropic"}
    assert loaded(local + "  openai:\n").chain("a/m").requested.others_speak == {"chat", "responses"}


def test_variables_files_and_anchors(loaded, monkeypatch, tmp_path):
    monkeypatch.setenv("ONE", " key-one\r\n")
    (tmp_path / "two").write_text("\ufeffkey-two\n")
    text = """\
x-shared: &shared {base_url: "http://${HOST_NAME:-localhost}:1/v1", api: responses}
provider:
  a:
    <<: *shared
    api: anthropic
    api_key: ["${ONE}", "${file:two}"]
    headers: {x-literal: "$${ONE}"}
"""
    target = loaded(text).chain("a/m").requested
    assert (target.base_url, target.api, keys_of(target)) == (
        "http://localhost:1/v1",
        "anthropic",
        ("key-one", "key-two"),
    )
    assert target.headers == {"x-literal": "${ONE}"}


def test_a_missing_key_that_no_chain_needs_fails_only_its_own_requests(loaded):
    catalog = loaded(SHORTEST + "  groq:\n  local: {base_url: '${NOT_SET}'}\n")
    assert len(catalog.warnings) == 2
    for name, fix in [("groq/m", "GROQ_API_KEY"), ("local/m", "NOT_SET")]:
        with pytest.raises(ApiError, match=fix):
            catalog.chain(name)


def test_a_chain_needs_no_file():
    assert names(ConfigSource.of(Settings(chain=", ".join(CHAIN))).load().chain("default")) == CHAIN
    with pytest.raises(ConfigError, match="mean 'openai'"):
        ConfigSource.of(Settings(chain="anthropic/a,opnai/b")).load()


def test_the_port_variable_that_kubernetes_sets_is_ignored(monkeypatch):
    monkeypatch.setenv("SPLICEWAY_PORT", "tcp://10.96.0.7:4100")
    assert (read_settings().port, read_settings(port=5).port) == (4100, 5)
    monkeypatch.setenv("SPLICEWAY_PORT", "many")
    with pytest.raises(ConfigError, match="SPLICEWAY_PORT"):
        read_settings()
