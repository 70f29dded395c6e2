"""What each program needs in order to call the proxy. All of it goes in variables and flags, and none in a file."""

import json
from collections.abc import Mapping
from pathlib import PurePath

from spliceway.config.catalog import Catalog
from spliceway.config.presets import presets
from spliceway.errors import ConfigError
from spliceway.wire import Json

PLACEHOLDER = "spliceway-holds-the-key"
_CALLS_AT = {"claude": "ANTHROPIC_BASE_URL", "codex": "OPENAI_BASE_URL"}
"""An agent that has a login for one vendor only, and that vendor's variable."""


def pointed_at(
    url: str, command: list[str], catalog: Catalog, env: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The command and its environment."""
    env, opencode = {**env, "SPLICEWAY_URL": url}, {}
    for name, preset in presets().items():
        if logins := preset.logins:
            env |= dict.fromkeys(logins.url_variables, f"{url}/v1".removesuffix(logins.url_suffix))
            opencode[name] = {"options": {"baseURL": f"{url}/v1"}}
            # A program will not start without a key, though it is the proxy that has the one that counts.
            if catalog.providers[name].section.auth != "client" and not any(map(env.get, preset.key_variables)):
                env.setdefault(logins.placeholder_variable, PLACEHOLDER)
                opencode[name]["options"]["apiKey"] = PLACEHOLDER
    if any(name.lower().endswith("_proxy") for name in env):
        exempt = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
        env |= {"NO_PROXY": exempt, "no_proxy": exempt}
    env["OPENCODE_CONFIG_CONTENT"] = json.dumps(_merged(_opencode_config(env), {"provider": opencode}))
    if (at := _place_of("codex", command)) is not None:
        command = [*command[: at + 1], "-c", f'openai_base_url="{url}/v1"', *command[at + 1 :]]
    return command, env


def check_fallbacks(catalog: Catalog, command: list[str]) -> None:
    """A fallback that lacks a key would otherwise show only when the agent's quota has run out."""
    variable = next((variable for agent, variable in _CALLS_AT.items() if _place_of(agent, command) is not None), None)
    for name in catalog.file.fallback if variable else ():
        provider = catalog.providers[catalog.targets_of(name)[0].partition("/")[0]]
        logins = provider.preset.logins
        if (
            provider.section.auth == "client"
            and not provider.keys
            and not (logins and variable in logins.url_variables)
        ):
            raise ConfigError(f"The fallback {name} has no key. Export {' or '.join(provider.preset.key_variables)}.")


def _place_of(agent: str, command: list[str]) -> int | None:
    """It can follow a launcher, as in `npx @openai/codex@latest`."""
    names = [PurePath(word).name.partition("@")[0].partition(".")[0] for word in command[:3]]
    launched = names[0] in ("npx", "bunx", "pnpx", "pnpm", "env", "node")
    return names.index(agent) if agent in (names if launched else names[:1]) else None


def _opencode_config(env: Mapping[str, str]) -> Json:
    try:
        return dict(json.loads(env.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    except (ValueError, TypeError):
        raise ConfigError("OPENCODE_CONFIG_CONTENT is set, but is not a JSON object.") from None


def _merged(first: Json, second: Json) -> Json:
    both = {
        key for key in first.keys() & second.keys() if isinstance(first[key], dict) and isinstance(second[key], dict)
    }
    return first | second | {key: _merged(first[key], second[key]) for key in both}
