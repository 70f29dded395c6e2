"""The chains under test, and the config file that holds them."""

from dataclasses import dataclass
from itertools import cycle, product

from testkit.answer import APIS, KEY
from testkit.formats import Json

MAX_RETRIES = 2
POOL = 3
HEDGE_AFTER = 0.1
DOWN = "down/any"
"""A target whose port refuses connections."""
TRAITS = ("plain", "hedged", "pooled", "prefill", "live_calls", "lenient", "hedged pooled prefill")


@dataclass(frozen=True)
class Chain:
    targets: tuple[str, ...]
    traits: tuple[str, ...]


def _chain(number: int, apis: tuple[str, ...], traits: str) -> Chain:
    pool = "-pool" if "pooled" in traits else ""
    targets = [f"{api}{pool}/m{number}-{place}" for place, api in enumerate(apis)]
    return Chain((*targets, DOWN) if len(apis) == 2 else tuple(targets), tuple(traits.split()))


_ORDERS = [apis for length in (3, 2, 1) for apis in product(APIS, repeat=length)]
CHAINS = [_chain(number, *pair) for number, pair in enumerate(zip(_ORDERS, cycle(TRAITS)))]


def config(urls: dict[str, str], patience: float, edition: int = 0) -> Json:
    """`patience` is the time limit, in seconds. Each `edition` has new keys, and turns the fallbacks around."""
    providers: Json = {"down": {"base_url": urls["down"]}}
    for api, (suffix, size) in product(APIS, [("", 1), ("-pool", POOL)]):
        keys = [f"{KEY}-{edition}-{n}" for n in range(size)]
        providers[api + suffix] = {"base_url": urls[api], "api": api, "api_key": keys, "models": {}}
    for chain in CHAINS:
        primary, *fallbacks = chain.targets
        for target in (target for target in chain.targets if target != DOWN):
            provider, model = target.split("/")
            providers[provider]["models"][model] = {
                "fallback": fallbacks[:: -1 if edition % 2 else 1] if target == primary else [],
                "hedge_after": HEDGE_AFTER if "hedged" in chain.traits else None,
                "stream_tool_calls": "live_calls" in chain.traits,
                "fallback_on": ["auth", "context_overflow", "content_filter"] if "lenient" in chain.traits else [],
                "quirks": {"prefill": "prefill" in chain.traits and not provider.startswith("responses")},
            }
    limits = dict.fromkeys(("first_token", "idle", "response"), patience)
    return {
        "provider": providers,
        "retry": {"max_retries": MAX_RETRIES, "backoff": 0.01},
        "timeout": {**limits, "connect": 2 * patience, "last_resort": 2 * patience},
        "health": {"cooldown": 0.25, "max_cooldown": 1, "quota_cooldown": 0.5, "max_retry_after": 1},
        "keepalive": patience / 3,
    }
