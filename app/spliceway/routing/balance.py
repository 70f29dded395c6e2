"""The order in which one conversation tries a pool's members.

Each member draws a lot from the conversation's key and its own name (rendezvous hashing). So replicas agree without a
word, and when a member is away only its conversations move, each to the member with the next lot.
"""

from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b
from math import log

from spliceway.config.target import Chain

_LOTS = 2.0**64 + 2


@lru_cache(maxsize=4096)
def for_conversation(chain: Chain, key: bytes) -> Chain:
    """`key` is short, and the same for every request of the conversation."""
    order = list(range(len(chain.targets)))
    for start, weights in chain.pools:
        lots = []
        for place, weight in enumerate(weights, start):
            drawn = int.from_bytes(blake2b(key + chain.targets[place].name.encode(), digest_size=8).digest())
            lots.append((-log((drawn + 1) / _LOTS) / weight, place))
        lots.sort()
        order[start : start + len(weights)] = [place for _, place in lots]
    return _ordered(chain, tuple(order))


@lru_cache(maxsize=1024)
def _ordered(chain: Chain, order: tuple[int, ...]) -> Chain:
    """Conversations are many and orders few, so a new conversation seldom needs a new chain."""
    targets = tuple(chain.targets[place] for place in order)
    return replace(chain, targets=targets, requested=targets[0] if targets[0] in chain.members else chain.requested)
