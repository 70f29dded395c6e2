"""Which chain a name gets: patterns, default lists and bare names."""

import pytest

from spliceway.config.settings import Settings
from spliceway.config.source import ConfigSource, load
from spliceway.errors import ConfigError
from spliceway.routing.failure import ApiError

AT = {"base_url": "http://127.0.0.1:9/v1", "api_key": "k"}
CONFIG = {
    "fallback": ["openai/spare"],
    "provider": {
        "anthropic": AT
        | {
            "models": {
                "claude-*": {"fallback": ["cloud/global.anthropic.*", "local/qwen"], "timeout": {"idle": 7}},
                "claude-haiku-*": {"fallback": ["local/qwen"]},
                "claude-haiku-3": {"fallback": []},
                "claude-opus-9": {"context": 5},
            }
        },
        "openai": AT | {"models": {"gpt": {"fallback": ["cloud/gpt"]}}},
        "cloud": AT | {"fallback": ["local/*"], "models": {"gpt": {}, "twin": {}}},
        "local": AT | {"fallback": [], "models": {"meta/*": {}}},
        "other": AT | {"models": {"twin": {}}},
    },
}


def names(catalog, name):
    return " ".join(target.name for target in catalog.chain(name).targets)


@pytest.mark.parametrize(
    ("name", "chain"),
    [
        ("claude-opus-5", "anthropic/claude-opus-5 cloud/global.anthropic.claude-opus-5 local/qwen"),
        ("anthropic/claude-x[1m]", "anthropic/claude-x[1m] cloud/global.anthropic.claude-x[1m] local/qwen"),
        ("claude-opus-9", "anthropic/claude-opus-9 cloud/global.anthropic.claude-opus-9 local/qwen"),
        ("claude-haiku-5", "anthropic/claude-haiku-5 local/qwen"),
        ("claude-haiku-3", "anthropic/claude-haiku-3"),
        ("anthropic/other", "anthropic/other openai/spare"),
        ("cloud/any", "cloud/any local/any"),
        ("local/any", "local/any"),
        ("meta/llama", "local/meta/llama"),
        ("gpt", "openai/gpt cloud/gpt"),
        ("gpt-7", "openai/gpt-7 openai/spare"),
        ("spare", "openai/spare"),
    ],
)
def test_the_chain_of_a_name(config_file, name, chain):
    assert names(load(config_file(CONFIG)), name) == chain


@pytest.mark.parametrize(("name", "code"), [("twin", "ambiguous_model"), ("grok-9", "model_not_found")])
def test_a_bare_name_needs_one_owner(config_file, name, code):
    with pytest.raises(ApiError) as caught:
        load(config_file(CONFIG)).chain(name)
    assert caught.value.code == code


def test_a_patterns_settings_apply_and_it_is_no_model(config_file):
    catalog = load(config_file(CONFIG))
    target = catalog.chain("claude-opus-9").requested
    assert (target.policy.timeout.idle, target.context) == (7, 5)
    assert not any("*" in name for name in catalog.names)


def test_the_default_config_and_its_dotenv_come_from_home_and_never_from_the_working_folder(tmp_path, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "A_KEY", "B_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    text = "provider: {a: {base_url: 'http://127.0.0.1:9', api_key: ['${A_KEY}', '${B_KEY}'], models: {x: {}}}}"
    (tmp_path / "spliceway.yaml").write_text(text)
    (tmp_path / ".env").write_text("A_KEY=from-a-clone\n")
    with pytest.raises(ConfigError, match="Nothing to serve"):
        ConfigSource.of(Settings())
    (folder := tmp_path / "home/.config/spliceway").mkdir(parents=True)
    (folder / "spliceway.yaml").write_text(text)
    (folder / ".env").write_bytes(b"\xef\xbb\xbfexport A_KEY='a$1' # mine\r\nB_KEY=overridden\r\n")
    monkeypatch.setenv("B_KEY", "b")
    assert ConfigSource.of(Settings()).load().providers["a"].keys == ("a$1", "b")


@pytest.mark.parametrize(
    ("config", "fix"),
    [
        ({"provider": {"a": AT | {"api_key": "os.environ/MY_KEY"}}}, 'Write "${MY_KEY}"'),
        ({"provider": {"a": AT}, "fallback": ["gemini/flash"]}, "Did you mean 'google'?"),
        ({"provider": {"a": AT}, "fallback": ["together_ai/x"]}, "Did you mean 'together'?"),
        ({"model_list": []}, "spliceway import"),
    ],
)
def test_a_habit_from_litellm_gets_its_fix(config_file, config, fix):
    with pytest.raises(ConfigError) as caught:
        load(config_file(config))
    assert fix in str(caught.value)
