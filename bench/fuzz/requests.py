"""Any request, for any preset, becomes a call, a Fault that rules the target out, or an ApiError in the 400s."""

import json
import tempfile
from functools import cache
from importlib.resources import files
from pathlib import Path
from random import Random
from urllib.parse import unquote

import yaml

from bench.fuzz.mutate import Mutator, amplify, copy, damage, dumps
from bench.fuzz.samples import LAST, RARE_IN_REQUESTS, REQUESTS
from spliceway.config.source import load
from spliceway.config.target import Chain, Target
from spliceway.dialects import counting, needs
from spliceway.dialects.frames import LIVE, Frame
from spliceway.dialects.registry import DIALECTS
from spliceway.dialects.response_store import ResponseStore
from spliceway.relay.known_histories import KnownHistories
from spliceway.relay.planner import RequestPlanner
from spliceway.routing.failure import ApiError, Fault, Kind
from spliceway.splice.transcript import Transcript
from testkit import native_rules as rules
from testkit.answer import APIS, NATIVE_APIS
from testkit.formats import Json

_MODELS = ["any", "gpt-6.2-sol", "gpt-4o", "o3", "claude-sonnet-5-6", "claude-haiku-4-5", "gemini-3.8-flash"]
_MODELS += ["gemini-2.5-pro", "us.amazon.nova-2-lite-v1:0", "us.meta.llama4"]
REFUSED = ["history", "prefill", "reasoning_effort", "max_tokens", "text.verbosity", "thinking", "temperature"]
REFUSED += ["tool_choice", "response_format", "stop", "system", "strict", "stream", "beta", "any_reasoning"]
REFUSED += ["schema", "surrogates"]
MUTATOR = Mutator([list(map(list, REQUESTS.values())), RARE_IN_REQUESTS])


@cache
def targets() -> list[Target]:
    """They are never called."""
    place = {"base_url": "http://127.0.0.1/v1", "api_key": "key"}
    presets = yaml.safe_load(files("spliceway.config").joinpath("presets.yaml").read_text())
    providers = {name: place for name in presets if name[0].isalpha()}
    providers |= {f"own-{api}": {**place, "api": api} for api in APIS + NATIVE_APIS}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "config.json")).write_text(json.dumps({"provider": providers}))
        catalog = load(path)
    favoured = [
        *providers,
        *["openai", "anthropic", "own-responses", "own-anthropic", "own-gemini", "own-converse"] * 4,
    ]
    return [catalog.chain(f"{name}/{model}").requested for name in favoured for model in _MODELS]


def mutant(rng: Random, api: str, scale: int = 1) -> Json:
    usual, extras = REQUESTS[api]
    body: Json = copy(usual | {name: value for name, value in extras.items() if rng.random() < 0.2})
    if scale > 1:
        amplify(rng, body, scale)
    for _ in range(rng.choice([0, 1, 1, 1, 2, 4]) * (scale == 1)):
        MUTATOR.mutate(rng, body)
    return body


def trial(rng: Random, scale: int) -> None:
    api, (primary, *others) = rng.choice(APIS), rng.choices(targets(), k=4)
    value, transcript = mutant(rng, api, scale), Transcript()
    body = dumps(value)
    if damaged := rng.random() < 0.05:
        body = damage(rng, body)
    turns = value.get("input" if api == "responses" else "messages")
    asks_last = not damaged and isinstance(turns, list) and LAST in turns
    if rng.random() < 0.3:
        transcript.add(Frame(LIVE, text="The answer so fa"))
    try:
        request = (dialect := DIALECTS[api]).read("id", body, {})
        for need in (needs.heavy_reasoning, dialect.follows_tool_result, dialect.schema, dialect.token_limit):
            need(request)
        counting.estimate(request, "system", "messages", "input", "tools")
        for target in (primary, *others):
            without = frozenset(rng.sample(REFUSED, rng.choice([0, 0, 0, 1, 2])))
            _check(
                RequestPlanner(request, Chain.of(primary), ResponseStore(), transcript, KnownHistories(0)),
                target,
                without,
                asks_last,
                body,
            )
    except ApiError as error:
        assert 400 <= error.status < 500 and error.message


def _check(planner: RequestPlanner, target: Target, without: frozenset[str], asks_last: bool, sent: bytes) -> None:
    try:
        call = planner.plan(target, without).call
    except Fault as fault:
        assert fault.failure.kind is Kind.UNFIT
        return
    assert not asks_last or LAST["content"].encode() in call.body, "the user's last turn is lost"
    if call.dialect.name in NATIVE_APIS:
        assert f"/{target.model}" in unquote(call.url)
        rules.check(call.dialect.name, json.loads(call.body))
    elif _is_json(sent):
        assert json.loads(call.body).get("model") == target.model or f"/{target.model}" in call.url


def _is_json(data: bytes) -> bool:
    """To Python. What it cannot read may still be relayed, for the upstream to judge."""
    try:
        json.loads(data)
    except (ValueError, RecursionError):
        return False
    return True
