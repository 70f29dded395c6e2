"""What a LiteLLM config becomes."""

import json
import re
from pathlib import Path

import pytest
import yaml

from spliceway.cli.importer.convert import convert
from spliceway.cli.importer.vendors import vendors
from spliceway.config.document import Document
from spliceway.config.loading import Options, catalog_of
from spliceway.config.presets import presets
from testkit.answer import KEY, TEXT
from testkit.scripts import model, status
from tests.support.clients import ask


def entry(name, model, info=None, **params):
    return {"model_name": name, "litellm_params": {"model": model, **params}, "model_info": info}


class Imported:
    def __init__(self, *models, **sections):
        source = json.dumps({"model_list": models, **sections}, indent=1)
        self.text, lines = convert("litellm.yaml", source.encode())
        self.listing, self.config = "\n".join(lines), yaml.safe_load(self.text)
        self.document = Document("out", self.text.encode(), variables={})
        self.catalog = catalog_of(self.document, Options(needs_keys=False))

    def chain(self, name):
        return [target.name for target in self.catalog.chain(name).targets]

    def models(self, name):
        return [target.model for target in self.catalog.chain(name).targets]

    def first(self, name):
        return self.catalog.chain(name).targets[0]


def lettered(letters):
    return [entry(letter, f"groq/{letter}") for letter in letters]


async def test_an_imported_config_serves_a_request_and_falls_back(upstream, start_proxy, monkeypatch):
    down, up = await upstream(status(500)), await upstream(model())
    monkeypatch.setenv("SPARE_KEY", KEY)
    imported = Imported(
        entry("smart", "openai/big", api_base=down.url, api_key="os.environ/SPARE_KEY"),
        entry("spare", "hosted_vllm/small", api_base=up.url, api_key="os.environ/SPARE_KEY", temperature=0.5),
        router_settings={"fallbacks": [{"smart": ["spare"]}], "num_retries": 0},
    )
    assert KEY not in imported.text
    assert (await ask(await start_proxy(imported.text), model="smart")).text == TEXT
    assert [call.body["model"] for call in down.calls] == ["big"]
    assert [(call.body["model"], call.body["temperature"], call.key) for call in up.calls] == [("small", 0.5, KEY)]


def test_the_example_in_the_docs_is_what_is_printed():
    page = (Path(__file__).parents[2] / "docs/litellm.md").read_text("utf-8")
    theirs, ours = re.findall(r"```yaml\n(.*?)```", page, re.S)
    assert convert("config.yaml", theirs.encode())[0] == ours


def test_every_preset_that_litellm_has_a_prefix_for_is_reached():
    assert set(presets()) - {vendor.preset for vendor in vendors().values()} == {"sglang"}
    params = {"api_base": "https://acme.services.ai.azure.com", "vertex_project": "p"}
    imported = Imported(*(entry(prefix, f"{prefix}/org/x", **params) for prefix in vendors()))
    assert [imported.models(prefix) for prefix in vendors()] == [["org/x"]] * len(vendors())


@pytest.mark.parametrize(
    ("params", "balance", "fallback"),
    [
        ([{}, {}], {"groq/0": 1, "groq/1": 1}, None),
        ([{"weight": 3, "rpm": 1}, {"weight": 1, "rpm": 9}], {"groq/0": 3, "groq/1": 1}, None),
        ([{"rpm": 10, "tpm": 1}, {"rpm": 30}], {"groq/0": 10, "groq/1": 30}, None),
        ([{"rpm": 10}, {"weight": 2}], {"groq/1": 1}, ["groq/0"]),
        ([{}, {"order": 2}, {"order": 1}], {"groq/2": 1}, ["groq/1", "groq/0"]),
    ],
)
def test_weight_rpm_tpm_and_order_choose_a_deployment(params, balance, fallback):
    pool = Imported(*(entry("a", f"groq/{n}", **each) for n, each in enumerate(params))).config["alias"]["a"]
    assert (pool["balance"], pool.get("fallback")) == (balance, fallback)


def test_deployments_share_a_provider_only_if_nothing_sets_them_apart():
    imported = Imported(
        entry("a", "groq/x"),
        entry("b", "groq/y", api_key="os.environ/GROQ_API_KEY"),
        entry("c", "groq/x", api_key="os.environ/OTHER"),
        entry("d", "groq/x", temperature=0),
    )
    assert imported.config["alias"] == {"a": "groq/x", "b": "groq/y", "c": "groq-2/x", "d": "groq-3/x"}
    assert [imported.first(name).params.set for name in "ad"] == [{}, {"temperature": 0}]


def test_the_clouds():
    east = {"api_base": "https://east.openai.azure.com/", "api_key": "os.environ/EAST", "api_version": "2024-10-21"}
    imported = Imported(
        entry("az", "azure/prod", {"base_model": "azure/gpt-4o"}, litellm_credential_name="east"),
        entry("ai", "azure_ai/claude-x", api_base="https://a.services.ai.azure.com/anthropic", tenant_id="t"),
        entry("aws", "bedrock/converse/us.anthropic.claude-x", aws_region_name="eu-west-1"),
        entry("gcp", "vertex_ai/claude-x", vertex_project="acme", vertex_location="us-east5"),
        credential_list=[{"credential_name": "east", "credential_values": east}],
    )
    assert [imported.first(name).base_url for name in ("az", "ai", "aws", "gcp")] == [
        "https://east.openai.azure.com/openai/deployments/prod",
        "https://a.services.ai.azure.com/anthropic/v1",
        "https://bedrock-runtime.eu-west-1.amazonaws.com",
        "https://us-east5-aiplatform.googleapis.com/v1/projects/acme/locations/us-east5/publishers/anthropic",
    ]
    assert (imported.first("az").query, imported.first("az").known_as) == (
        "api-version=2024-10-21",
        ("openai", "gpt-4o"),
    )
    assert (imported.first("aws").api, imported.config["provider"]["azure-2"]["auth"]) == ("converse", "azure")


def test_fallbacks_are_followed_depth_first_and_belong_to_names():
    imported = Imported(
        *lettered("abcdef"),
        entry("twin", "groq/a"),
        router_settings={
            "fallbacks": [{"a": ["b", "c"]}, {"b": ["d", "a"]}, {"c": []}, {"second": ["d"]}],
            "model_group_alias": {"second": {"model": "a", "hidden": True}},
        },
        litellm_settings={"default_fallbacks": ["e"], "context_window_fallbacks": [{"d": ["f"]}]},
    )
    chains = {name: "".join(imported.models(name)) for name in ("a", "c", "d", "twin", "second")}
    # A fallback's list for context overflows comes last, since our chains follow each fallback's own list.
    assert chains == {"a": "abdcef", "c": "c", "d": "def", "twin": "ae", "second": "adef"}
    assert "context_overflow" in imported.config["fallback_on"]


def test_a_name_that_is_spelt_like_another_names_model_does_not_take_it_over():
    imported = Imported(entry("fast", "groq/x"), entry("groq/x", "xai/y"), entry("groq/x", "xai/z"))
    assert (imported.chain("fast"), imported.chain("groq/x")) == (["groq/x"], ["xai/y", "xai/z"])


@pytest.mark.parametrize(
    ("pattern", "written", "asked", "preset", "sent"),
    [
        ("openai/*", "openai/*", "openai/gpt-9", "openai", "gpt-9"),
        ("gemini/*", "gemini/*", "gemini/gemini-9", "google", "gemini-9"),
        ("team/*", "groq/*", "team/org/x", "groq", "org/x"),
        ("*", "*", "together_ai/x", "together", "x"),
        ("*", "*", "claude-9", "anthropic", "claude-9"),
        ("*", "groq/*", "anything", "groq", "anything"),
        ("*", "ollama/qwen", "anything", "ollama", "qwen"),
        ("claude-*", "anthropic/claude-*", "claude-9", "anthropic", "claude-9"),
        ("claude-*", "bedrock/us.anthropic.claude-*", "claude-9", "bedrock", "us.anthropic.claude-9"),
    ],
)
def test_wildcards(pattern, written, asked, preset, sent):
    imported = Imported(entry(pattern, written), entry("z", "xai/z"), litellm_settings={"default_fallbacks": ["z"]})
    assert [(each.preset, each.model) for each in imported.catalog.chain(asked).targets] == [
        (preset, sent),
        ("xai", "z"),
    ]


def test_a_fallback_list_can_name_what_only_a_wildcard_serves():
    imported = Imported(
        entry("openai/*", "openai/*"),
        entry("gemini/*", "gemini/*"),
        router_settings={"fallbacks": [{"gpt-4o": ["gemini/flash"]}]},
    )
    assert imported.chain("gpt-4o") == imported.chain("openai/gpt-4o") == ["openai/gpt-4o", "gemini/flash"]
    assert imported.chain("openai/gpt-5") == ["openai/gpt-5"]


def test_retries_timeouts_and_cooldowns():
    imported = Imported(
        entry("a", "groq/a"),
        entry("b", "groq/b", timeout=5, num_retries=0),
        router_settings={"num_retries": 4, "timeout": 30, "stream_timeout": 9, "allowed_fails": 2, "cooldown_time": 60},
        litellm_settings={"num_retries": 1},
    )
    a, b = imported.first("a").policy, imported.first("b").policy
    assert (a.retry.max_retries, a.timeout.response, a.health.failures, a.health.cooldown) == (4, 30, 3, 60)
    assert (b.retry.max_retries, b.timeout.response, b.timeout.idle) == (0, 5, 9)
    assert re.search(r"litellm_settings.num_retries: line \d+ overrides it", imported.listing)


def test_prices_are_per_million_tokens():
    info = {"input_cost_per_token": "3e-6", "output_cost_per_token": 1.5e-5, "max_input_tokens": 8000}
    text, _ = convert("in", json.dumps({"model_list": [entry("a", "groq/a", info)]}).encode())
    assert yaml.safe_load(text)["provider"]["groq"]["models"]["a"] == {
        "context": 8000,
        "price": {"input": 3, "output": 15},
    }


def test_a_parameter_is_set_only_in_a_form_that_its_api_takes():
    imported = Imported(entry("a", "openai/gpt-5", max_tokens=9), entry("b", "anthropic/claude-x", seed=1, top_k=2))
    assert imported.first("a").params.set == {"max_completion_tokens": 9}
    assert imported.first("b").params.set == {"top_k": 2}
    assert "litellm_params.seed: it is not a field" in imported.listing


def test_the_master_key_is_a_client_of_every_model():
    imported = Imported(*lettered("a"), general_settings={"master_key": "os.environ/MASTER"})
    assert imported.config["clients"] == {"master": {"key": "${MASTER}", "models": ["*"]}}


@pytest.mark.parametrize("text", ["${cmd:id}", "${file:/none}", "$${HOME}", "${a${HOME}}"])
def test_text_stays_text(text):
    imported = Imported(entry("a", "groq/a", api_key=text, extra_headers={"x": text}, user=text, stop=["1e3"]))
    provider = imported.catalog.file.provider["groq"]
    assert (provider.api_key, provider.headers) == (text, {"x": text})
    assert provider.models["a"].params.set == {"user": text, "stop": ["1e3"]}
    assert not (imported.document.commands or imported.document.secret_files or imported.document.unset)


def test_a_key_cannot_break_out_of_its_comment_nor_a_variable_become_a_command():
    imported = Imported(*lettered("a"), entry("b", "groq/b", api_key="os.environ/cmd:id"), **{"x\ncors: [a]\n": 1})
    assert imported.config == {"provider": {"groq": {}}, "alias": {"a": "groq/a"}}
    assert "the deployment 'b' is left out, since its api_key" in imported.listing


def test_a_fallback_with_an_order_does_not_bring_the_default_list_along():
    imported = Imported(
        *lettered("az"),
        entry("b", "groq/b", order=1),
        entry("b", "groq/c", order=2),
        router_settings={"fallbacks": [{"a": ["b"]}], "default_fallbacks": ["z"]},
    )
    assert (imported.models("a"), imported.models("b")) == (["a", "b", "c"], ["b", "c", "z"])


def test_an_id_is_spelt_as_its_vendor_wants_it():
    imported = Imported(entry("a", "huggingface/together/org/x"), entry("b", "fireworks_ai/y"))
    assert imported.models("a") + imported.models("b") == ["org/x:together", "accounts/fireworks/models/y"]
