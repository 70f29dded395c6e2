"""A conversation that grows and changes gets the same calls as if each of its requests were the first."""

import json
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

from bench.fuzz.mutate import copy, places
from bench.fuzz.requests import MUTATOR, REFUSED, targets
from bench.fuzz.samples import LAST, RARE_IN_REQUESTS, REQUESTS
from spliceway.config.target import Chain
from spliceway.dialects.fit import fit
from spliceway.dialects.registry import DIALECTS
from spliceway.dialects.request import UpstreamRequest
from spliceway.dialects.response_store import ResponseStore
from spliceway.relay.known_histories import KnownHistories
from spliceway.routing.failure import ApiError, Fault
from testkit.answer import APIS
from testkit.formats import Json

_OPENING = {"chat": 3, "responses": 1, "anthropic": 1}
"""How many items of each sample come before its one step."""
_ODD_TURNS: list[Json] = [
    LAST,
    *({"role": role, "content": text} for role in ("user", "assistant", "system") for text in ("Yes.", " ", "")),
    {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"},
    {"role": "system", "content": [], "output_config": {"effort": "max"}},
    *({"role": role, **rare} for rare in RARE_IN_REQUESTS[:5] for role in ("user", "assistant")),
]


def trial(rng: Random, scale: int) -> int:
    """Returns how many of its requests were abridged."""
    api, (primary, other) = rng.choice(APIS), rng.choices(targets(), k=2)
    usual, extras = REQUESTS[api]
    body: Json = copy(usual | {name: value for name, value in extras.items() if rng.random() < 0.15})
    if rng.random() < 0.15:
        del body["tools"]
    dialect, target, oddness = DIALECTS[api], rng.choice([primary, other]), rng.choice([0, 0.03, 0.1, 0.3])
    turns = body[dialect.turns_field]
    step, turns[_OPENING[api] :] = turns[_OPENING[api] : -1], []
    chain = Chain(primary, rng.choice([primary.provider] * 5 + [other.provider]), (primary, other))
    without = frozenset(rng.sample(REFUSED, rng.choice([0, 0, 0, 1, 2])))
    whole = partial(fit, target=target, chain=chain, store=ResponseStore(), without=without)
    known, separators = (
        KnownHistories(1 << 30, 0, rng.choice([0, 1000, 10_000])),
        rng.choice([(",", ":"), (",", ":"), None]),
    )
    turns += [turn for number in range(scale) for turn in _numbered(step, 100 + number)]
    for number in range(16):
        if rng.random() < oddness:
            del turns[-rng.randint(1, 2) * len(step) :]
        turns += _next_step(rng, step, number, oddness)
        if rng.random() < oddness / 4:
            MUTATOR.mutate(rng, rng.choice([turns[-3:], turns, body]))
        sent = body | {dialect.turns_field: _with_cache_mark(turns)} if rng.random() < 0.3 else body
        read = partial(dialect.read, "id", json.dumps(sent, separators=separators).encode(), {})
        remembering = partial(known.fit, target=target, chain=chain, without=without, fit=whole)
        assert _outcome(remembering, read) == _outcome(whole, read), f"request {number} differs"
    return known.abridged


def _numbered(step: list[Json], number: int) -> list[Json]:
    step = copy(step)
    for holder, key in places(step):
        if isinstance(key, str) and key.endswith("id"):
            holder[key] = f"{holder[key]}x{number}"
    return step


def _next_step(rng: Random, step: list[Json], number: int, oddness: float) -> list[Json]:
    step = _numbered(step, rng.randrange(number + 1) if rng.random() < oddness / 2 else number)
    while rng.random() < oddness:
        match rng.choice(["mutate", "add", "add", "drop", "talk", "mark"]):
            case "mutate":
                MUTATOR.mutate(rng, step)
            case "add":
                step.insert(rng.randint(0, len(step)), copy(rng.choice(_ODD_TURNS)))
            case "drop" if step:
                del step[rng.randrange(len(step))]
            case "talk":
                step = [{"role": "assistant", "content": f"Answer {number}."}, copy(LAST)]
            case "mark":
                step = _with_cache_mark(step)
    return step


def _with_cache_mark(turns: list[Any]) -> list[Any]:
    """A copy, marked at its end."""
    turns = [*turns[:-1], *copy(turns[-1:])]
    if objects := [holder[key] for holder, key in places(turns[-1:]) if isinstance(holder[key], dict)]:
        objects[:2][-1]["cache_control"] = {"type": "ephemeral"}
    return turns


def _outcome(fitter: Callable[..., UpstreamRequest], read: Callable[[], object]) -> object:
    try:
        call = fitter(read())
    except ApiError as error:
        return error.message
    except Fault as fault:
        return fault.failure
    # White space between turns is all that may differ.
    body = json.dumps(json.loads(call.body))
    return call.url, call.headers, call.tools, call.emulated, call.wants_bare_text, body
