"""Reads a JSON list of [vendor, model] and writes the `Facts` of each. It never fetches newer data."""

import json
import sys
from typing import Any

from genai_prices import Usage, calc_price
from genai_prices.types import TieredPrices

_RATES = ("input", "output", "cache_read", "cache_write")


def facts(vendor: str, model: str) -> dict[str, Any]:
    try:
        found = calc_price(Usage(), model, provider_id=vendor)
    except LookupError:
        return {}
    prices = {name: getattr(found.model_price, f"{name}_mtok") for name in _RATES}
    if prices["input"] is None:
        return {"context": found.model.context_window}
    starts = {tier.start for price in prices.values() if isinstance(price, TieredPrices) for tier in price.tiers}
    # Tokens that a cache handles cost as much as others, unless they have a price of their own.
    prices = {
        name: (0 if name == "output" else prices["input"]) if price is None else price for name, price in prices.items()
    }
    tiers = [
        {"above": start} | {name: _at(price, start) for name, price in prices.items()} for start in sorted({0, *starts})
    ]
    return {"context": found.model.context_window, "tiers": tiers}


def _at(price: Any, start: int) -> float:
    if not isinstance(price, TieredPrices):
        return float(price)
    return float(next((tier.price for tier in reversed(price.tiers) if tier.start <= start), price.base))


if __name__ == "__main__":
    json.dump([facts(*name) for name in json.loads(sys.stdin.buffer.read())], sys.stdout)
