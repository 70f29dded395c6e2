"""Validate a config offline and print its chains."""

import sys
from typing import Any

from spliceway.config.catalog import Catalog
from spliceway.config.loading import from_settings
from spliceway.config.settings import read_settings
from spliceway.config.target import Target
from spliceway.dialects.embeddings import is_embedding_model, same_model


def run(live: bool = False, **flags: Any) -> None:
    settings = read_settings(**flags)
    catalog = from_settings(settings)
    _print_chains(catalog)
    if live:
        from spliceway.cli.drill.report import drill

        if not drill(settings, catalog):
            sys.exit(1)


def _print_chains(catalog: Catalog) -> None:
    chains = catalog.chains()
    for name, chain in chains.items():
        if name != chain.requested.name and chain.requested.name in chains:
            print(f"{name} = {chain.requested.name}\n")
            continue
        print(name)
        width = max(len(target.name) for target in chain.targets)
        for number, target in enumerate(chain.targets, 1):
            print(f"  {number}. {target.name:{width}}  {_describe(target)}")
        for note in _notes(chain.targets):
            print(f"  note: {note}")
        print()
    for warning in catalog.warnings:
        print(f"warning: {warning}. No chain needs it, but a request for it will fail.")
    print(f"The config is valid{'' if chains else ', but lists no model, so nothing will fall back'}.")


def _describe(target: Target) -> str:
    keys = {0: "no key", 1: "1 key"}.get(len(target.credentials), f"{len(target.credentials)} keys")
    apis = " or ".join(target.apis)
    method = "prefill" if target.quirks.prefill else "instruction"
    return f"{target.base_url}  ({apis}, {keys}, continues by {method})"


def _notes(chain: tuple[Target, ...]) -> list[str]:
    primary, *fallbacks = chain
    if not fallbacks:
        return ["it has no fallback, so only retries protect it"]
    others = [target.name for target in fallbacks if not same_model(target, primary)]
    if others and is_embedding_model(primary):
        return [
            f"/v1/embeddings will not fall back to {', '.join(others)}. Vectors from different models do not mix, "
            "so only the same model at another provider can stand in"
        ]
    return []
