"""Validate a config offline and print its chains."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from spliceway.config.catalog import Catalog
from spliceway.config.loading import Options
from spliceway.config.names import is_pattern
from spliceway.config.settings import Settings, read_settings
from spliceway.config.source import ConfigSource
from spliceway.config.target import Chain, Target
from spliceway.dialects.embeddings import is_embedding_model, same_model
from spliceway.errors import ConfigError
from spliceway.facts.book import UNKNOWN, look_up
from spliceway.routing.failure import ApiError
from spliceway.upstream.leases import Leased


def run(model: str | None = None, live: bool = False, no_keys: bool = False, **flags: Any) -> None:
    settings = read_settings(**flags)
    catalog = _load(settings, needs_keys=live or not no_keys)
    try:
        chains = {model: catalog.chain(model)} if model else catalog.chains(patterns=True)
    except ApiError as error:
        raise ConfigError(error.message) from None
    _print_chains(chains)
    for warning in catalog.warnings:
        print(f"warning: {warning}.{'' if no_keys else ' No chain needs it, but a request for it will fail.'}")
    print(f"The config is valid{'' if chains else ', but lists no model, so nothing will fall back'}.")
    if live:
        from spliceway.cli.drill.report import drill

        if not drill(settings, catalog, chains):
            sys.exit(1)


def _load(settings: Settings, *, needs_keys: bool) -> Catalog:
    lenient = ConfigSource.of(settings, Options(needs_keys=False)).load
    try:
        return ConfigSource.of(settings).load() if needs_keys else lenient()
    except ConfigError as error:
        with suppress(ConfigError):
            lenient()
            error.args = (f"{error}\nTo check a file where there are no keys, pass --no-keys.",)
        raise


def _print_chains(chains: dict[str, Chain]) -> None:
    targets = [target for chain in chains.values() for target in chain.targets]
    facts = look_up({target.known_as for target in targets if target.known_as and not is_pattern(target.model)})
    windows = {target: target.context or facts.get(target.known_as or ("", ""), UNKNOWN).context for target in targets}
    for name, chain in chains.items():
        if not chain.pool and name != chain.requested.name and chain.requested.name in chains:
            print(f"{name} = {chain.requested.name}\n")
            continue
        print(name)
        width = max((len(target.name) for target in chain.targets), default=0)
        shares = {
            start + at: weight / sum(weights) for start, weights in chain.pools for at, weight in enumerate(weights)
        }
        for number, target in enumerate(chain.targets, 1):
            share = f"  {shares[number - 1]:.0%} of a pool" if number - 1 in shares else ""
            print(f"  {number}. {target.name:{width}}  {_describe(target, first=chain.is_asked_for(target))}{share}")
        for note in _notes(chain):
            print(f"  note: {note}")
        for warning in _warnings(chain, windows):
            print(f"  warning: {warning}")
        print()


def _warnings(chain: Chain, windows: dict[Target, int | None]) -> Iterator[str]:
    for target in chain.targets:
        if (own := windows[target]) and own < (wanted := windows.get(chain.requested) or 0):
            yield f"{target.name} has a smaller context window than its primary: {own:,} tokens, not {wanted:,}"
        if target.takes_login and not target.has_key and target.provider != chain.requested.provider:
            yield f"{target.name} will be skipped: as a fallback it needs an api_key"


def _describe(target: Target, *, first: bool) -> str:
    keys = {0: "no key", 1: "1 key"}.get(len(target.credentials), f"{len(target.credentials)} keys")
    keys = "keys that it fetches" if any(isinstance(each, Leased) for each in target.credentials) else keys
    keys = "the caller's login" if target.takes_login and (first or not target.has_key) else keys
    apis = " or ".join(target.apis)
    method = "prefill" if target.quirks.prefill else "instruction"
    return f"{target.base_url}  ({apis}, {keys}, continues by {method})"


def _notes(chain: Chain) -> list[str]:
    if not chain.requested.enabled:
        return [f"{chain.requested.name} has `enabled: false`"]
    primary, *fallbacks = chain.targets
    if not fallbacks:
        return ["it has no fallback, so only retries protect it"]
    others = [target.name for target in fallbacks if not same_model(target, primary)]
    if others and is_embedding_model(primary):
        return [
            f"/v1/embeddings will not fall back to {', '.join(others)}. Vectors from different models do not mix, "
            "so only the same model at another provider can stand in"
        ]
    return []
