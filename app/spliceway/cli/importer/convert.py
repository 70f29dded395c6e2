"""From the bytes of a LiteLLM config to the text of ours."""

from spliceway.cli.importer.aliases import AliasTable
from spliceway.cli.importer.deployments import read_deployments
from spliceway.cli.importer.output import listing, render
from spliceway.cli.importer.policy import Defaults
from spliceway.cli.importer.tree import InputItem, read_tree
from spliceway.cli.importer.values import Json, secret
from spliceway.errors import ConfigError

_SECTIONS = {"model_list", "litellm_settings", "router_settings", "general_settings", "include"}
_EVERY_REFUSAL = ["auth", "context_overflow", "content_filter"]
"""LiteLLM falls back on these too."""


def convert(name: str, data: bytes) -> tuple[str, list[str]]:
    """The config, and the lines that say what was not carried over. Raises ConfigError."""
    root = read_tree(name, data)
    if not isinstance(root.value, dict) or _SECTIONS.isdisjoint(root.value):
        raise ConfigError(f"{name}: this is not a LiteLLM proxy config: it has no model_list at its top level")
    config, lines = _config(name, root), listing(root)
    if not config["provider"]:
        raise ConfigError(
            "\n".join([f"{name}: its model_list is empty, or has no model that can be carried over", *lines])
        )
    return render({key: value for key, value in config.items() if value}, lines), lines


def _config(name: str, root: InputItem) -> Json:
    router, library = root.section("router_settings"), root.section("litellm_settings")
    defaults = Defaults(router, library)
    aliases = AliasTable(name, read_deployments(root, defaults), router, library)
    aliases.write()
    if (strategy := router.take("routing_strategy")) and strategy.text != "simple-shuffle":
        strategy.skip("a pool always shares conversations by weight")
    return {
        "provider": aliases.providers.entries,
        "alias": aliases.entries,
        "fallback": aliases.default,
        "fallback_on": _EVERY_REFUSAL if aliases.lists else None,
        **defaults.policy,
        "clients": _clients(root.section("general_settings").take("master_key")),
    }


def _clients(master_key: InputItem | None) -> Json:
    if master_key is None:
        return {}
    if (key := secret(master_key)) is None:
        master_key.skip("it is neither a key in ASCII with no space, nor os.environ/NAME. The output has no client key")
        return {}
    return {"master": {"key": key, "models": ["*"]}}
