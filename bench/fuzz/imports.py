"""Any LiteLLM config gives a clear error, or a config that loads, in which no text of the input has become live.

An undamaged one must also give each name the order of models that a plain walk of its fallback lists gives.
"""

import json
import re
from random import Random

import yaml

from bench.fuzz.mutate import Mutator, damage, places
from spliceway.cli.importer.convert import convert
from spliceway.config.catalog import Catalog
from spliceway.config.document import Document
from spliceway.config.loading import Options, catalog_of
from spliceway.errors import ConfigError

SECRET = "canary-secret"
_PARAMS = [
    {"model": "openai/{}", "temperature": 0.2, "max_tokens": 10, "extra_body": {"a": ["b", {"c": "1e3"}]}},
    {"model": "openai/{}", "api_base": "http://127.0.0.1:1/v1", "api_key": SECRET, "extra_headers": {"x-a": "b"}},
    {"model": "anthropic/{}", "api_key": "os.environ/KEY", "timeout": 30, "rpm": 5, "additional_drop_params": ["n"]},
    {"model": "azure/{}", "litellm_credential_name": "east", "base_model": "azure/gpt-4o", "weight": 2},
    {"model": "azure_ai/{}", "api_base": "https://a.services.ai.azure.com/models", "client_secret": SECRET},
    {"model": "bedrock/converse/{}", "aws_region_name": "us-east-1", "aws_secret_access_key": SECRET, "order": 1},
    {"model": "vertex_ai/{}", "vertex_project": "p", "vertex_location": "global", "cooldown_time": 9},
    {"model": "ollama/{}", "input_cost_per_token": 1e-6, "output_cost_per_token": 0, "num_retries": 1},
]
_WILDCARDS = [("openai/*", "openai/*"), ("*", "*"), ("*", "groq/*"), ("claude-*", "anthropic/claude-*")]
_WILDCARDS += [("x/*", "ollama/one"), ("claude-*", "bedrock/us.claude-*"), ("x/a*", "groq/a*"), ("x/*", "xai/*")]
_TEXTS = ["${cmd:id}", "${file:/none}", "$${file:/none}", "${a${file:/none}}", "os.environ/cmd:id", "os.environ/V"]
_TEXTS += [
    "a\nlive: 1",
    "a\u2028live: 1",
    "a\x85live: 1",
    "<<",
    "*",
    "a/*",
    "set",
    "models",
    "null",
    "a/ b",
    "openai/m0",
]
_TEXTS += ["http://a/v1/messages/", "http://[::]:99999", "https://a.openai.azure.com/openai?api-version=1", " ", "é"]


def _config(rng: Random, scale: int) -> dict:
    names = [f"n{number}" for number in range(rng.randint(1, 5) * scale)]
    models = []
    for number, name in enumerate(names + rng.choices(names, k=2 * scale)):
        params = json.loads(json.dumps(rng.choice(_PARAMS)).replace("/{}", f"/m{number}"))
        models.append({"model_name": name, "litellm_params": params, "model_info": {"max_input_tokens": 9000}})
    for name, model in rng.sample(_WILDCARDS, rng.choice([0, 0, 1, 3])):
        models.append({"model_name": name, "litellm_params": {"model": model, **rng.choice([{}, {"timeout": 5}])}})
    lists = [{name: rng.choices(names, k=rng.randint(0, 3))} for name in names if rng.random() < 0.6]
    router = {"fallbacks": lists, "model_group_alias": {"other": names[0]}, "allowed_fails": 1, "redis_url": SECRET}
    east = {"api_base": "https://a.openai.azure.com", "api_version": "2024-10-21", "api_key": "os.environ/EAST"}
    return {
        "model_list": models,
        "credential_list": [{"credential_name": "east", "credential_values": east}],
        "router_settings": router,
        "litellm_settings": {"default_fallbacks": rng.choices(names, k=rng.randint(0, 2)), "request_timeout": 60},
        "general_settings": {"master_key": SECRET},
    }


_MUTATOR = Mutator([_config(Random(seed), 1) for seed in range(5)])


def trial(rng: Random, scale: int) -> None:
    config = _config(rng, scale)
    changes = rng.choice([0, 1, 2, 5]) * (scale == 1)
    for _ in range(changes):
        _change(rng, config)
    as_yaml = scale == 1 and rng.random() < 0.3
    data = (yaml.dump(config) if as_yaml else json.dumps(config, indent=1)).encode()
    try:
        text, listing = convert("in", damage(rng, data) if changes and rng.random() < 0.15 else data)
    except ConfigError as error:
        assert changes or (scale > 1 and "too many to load" in str(error)), "a valid file is refused"
        return
    assert all(line.isprintable() for line in listing), "a line of the listing is broken"
    if scale > 1:
        return
    document = Document("out", text.encode(), variables=_variables(text))
    assert not document.commands and not document.secret_files and "live" not in document.data, "text became live"
    catalog = catalog_of(document, Options(needs_keys=False))
    catalog.chains(patterns=True)
    if not changes:
        assert SECRET not in "".join(listing), "the listing shows a secret"
        _check_order(config, catalog)


def _variables(text: str) -> dict[str, str]:
    """Regions and projects must be set for a config to load. Other variables may be missing."""
    return dict.fromkeys(re.findall(r'(?:region|project): "\$\{(\w+)', text), "x")


def _change(rng: Random, config: dict) -> None:
    if not (found := list(places(config))) or rng.random() < 0.5:
        return _MUTATOR.mutate(rng, config)
    holder, key = rng.choice(found)
    if isinstance(holder, dict) and rng.random() < 0.3:
        holder[rng.choice(_TEXTS)] = holder.pop(key)
    else:
        holder[key] = rng.choice(_TEXTS)


def _check_order(config: dict, catalog: Catalog) -> None:
    owners = {each["litellm_params"]["model"].rpartition("/")[2]: each["model_name"] for each in config["model_list"]}
    lists = {name: names for entry in config["router_settings"]["fallbacks"] for name, names in entry.items()}

    def walk(names: list[str], seen: list[str]) -> list[str]:
        for name in names:
            if name not in seen:
                seen.append(name)
                walk(lists.get(name, []), seen)
        return seen

    for name in {name for name in owners.values() if "*" not in name}:
        order = walk(lists.get(name, config["litellm_settings"]["default_fallbacks"]), [name])
        wanted = [each for each in order for owner in owners.values() if owner == each]
        assert [owners[target.model] for target in catalog.chain(name).targets] == wanted, "the order differs"
