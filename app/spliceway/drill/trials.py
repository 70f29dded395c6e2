"""Three tiny requests to one target, made the way the proxy would make them."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from time import monotonic

from spliceway.attempt import Attempt
from spliceway.clock import Limit
from spliceway.config.target import Target
from spliceway.core import wire
from spliceway.core.failure import Failure, Fault, Kind
from spliceway.core.frames import LIVE, Frame
from spliceway.core.record import AttemptRecord
from spliceway.core.route import Visit
from spliceway.core.transcript import Transcript
from spliceway.dialects import request as requests
from spliceway.dialects.calls import Calls
from spliceway.dialects.plain.request import EMBEDDINGS, is_embedding_model
from spliceway.services import Services

TOKEN_LIMIT = 1024
"""Room for a model that reasons first. The answers themselves are a few words long."""
_CLOCK_CALL = {"id": "call_drill_0001", "type": "function", "function": {"name": "clock", "arguments": "{}"}}
_CLOCK = {"name": "clock", "description": "The time of day.", "parameters": {"type": "object", "properties": {}}}
_GREETING = {"messages": [{"role": "user", "content": "Say OK."}]}
_TOOL_HISTORY = {
    "tools": [{"type": "function", "function": _CLOCK}],
    "messages": [
        {"role": "user", "content": "What time is it? Answer in a few words."},
        {"role": "assistant", "content": None, "tool_calls": [_CLOCK_CALL]},
        {"role": "tool", "tool_call_id": _CLOCK_CALL["id"], "content": "12:00"},
    ],
}
_WEEKDAYS = {"messages": [{"role": "user", "content": "Name the days of the week, in one sentence."}]}
_CUT_ANSWER = "The days of the week are Monday, Tuesday, Wednesday,"


@dataclass
class Result:
    target: Target
    seconds: float | None = None
    """To the first output of the first trial."""
    trials: dict[str, Failure | None] = field(default_factory=dict)
    """`stream`, `tools` and `seam`, as far as they were run. None is a pass."""
    bad_keys: list[int] = field(default_factory=list)
    """Positions in the pool, from 1."""

    @property
    def holds(self) -> bool:
        return not self.bad_keys and not any(self.trials.values())


async def run(services: Services, target: Target, progress: Callable[[str, Failure | None], None]) -> Result:
    result = Result(target)
    embeds = is_embedding_model(target)
    first = {"input": "OK"} if embeds else _GREETING
    keyed = [replace(target, keys=(key,)) for key in target.keys] or [target]
    outcomes = [await _trial(services, each, first) for each in keyed]
    working = [(each, seconds) for each, seconds in zip(keyed, outcomes, strict=True) if isinstance(seconds, float)]
    failures = {number: outcome for number, outcome in enumerate(outcomes, 1) if isinstance(outcome, Failure)}
    result.trials["stream"] = None if working else failures[1]
    progress("stream", result.trials["stream"])
    if not working:
        return result
    result.seconds = working[0][1]
    result.bad_keys = [number for number, failure in failures.items() if failure.kind in (Kind.AUTH, Kind.QUOTA)]
    for name, body, sent in () if embeds else (("tools", _TOOL_HISTORY, ""), ("seam", _WEEKDAYS, _CUT_ANSWER)):
        outcome = await _trial(services, working[0][0], body, sent)
        result.trials[name] = outcome if isinstance(outcome, Failure) else None
        progress(name, result.trials[name])
    return result


async def _trial(services: Services, target: Target, body: wire.Json, sent: str = "") -> float | Failure:
    """Seconds to the first output, or why it failed. `sent` is a cut answer to continue."""
    if "input" in body:
        request = requests.read("plain", EMBEDDINGS, wire.dumps({**body, "model": target.name}), {})
    else:
        body = {**body, "model": target.name, "stream": True, "max_tokens": TOKEN_LIMIT}
        request = requests.read("chat", "/chat/completions", wire.dumps(body), {})
    transcript = Transcript()
    transcript.add(Frame(LIVE, text=sent))
    # The target is treated as a fallback, which is sent a request that was written for someone else.
    calls = Calls(request, replace(target, name="-", provider="-"), services.ledger, transcript)
    visit = Visit(target, services.health.of(target))
    while True:
        record = AttemptRecord(target, monotonic())
        try:
            call, splice = calls.make(target, visit.without)
        except Fault as unfit:
            return unfit.failure
        attempt = Attempt(services, request, visit, call, splice, record, os.urandom(6).hex(), _expire)
        try:
            await attempt.run()
            seconds = monotonic() - record.started
            if attempt.ending is None:
                await attempt.run((lambda frames: b"", _discard))
            return seconds
        except Fault as fault:
            refused = fault.failure.refused
            if not refused or not calls.can_do_without(refused, target, visit.without, call):
                return fault.failure
            visit.without |= {refused}
        finally:
            attempt.close()


def _expire(attempt: Attempt, limit: Limit) -> None:
    attempt.interrupt(Fault.of(Kind.TIMEOUT, f"past `{limit}`"))


async def _discard(data: bytes) -> None:
    pass
