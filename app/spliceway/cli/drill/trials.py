"""Three tiny requests to one target, through the proxy's own processor."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from time import monotonic

from spliceway import wire
from spliceway.config.target import Chain, Target
from spliceway.dialects.embeddings import EMBEDDINGS, is_embedding_model
from spliceway.dialects.frames import LIVE, Frame
from spliceway.dialects.registry import ENDPOINTS
from spliceway.relay.client import ReplyHead
from spliceway.relay.journal import Journal
from spliceway.relay.processor import Processor
from spliceway.relay.services import Services
from spliceway.routing.failure import ApiError, Failure, Kind
from spliceway.splice.transcript import Transcript
from spliceway.telemetry.record import Record

TOKEN_LIMIT = 1024
"""Room for a model that reasons first. The answers themselves are a few words long."""
_STREAMED = {"stream": True, "max_tokens": TOKEN_LIMIT}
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
    keyed = [replace(_one_shot(target), credentials=(key,)) for key in target.credentials] or [_one_shot(target)]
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
    path, more = (EMBEDDINGS, {}) if "input" in body else ("/chat/completions", _STREAMED)
    request = ENDPOINTS[path].read(os.urandom(12).hex(), wire.dumps(body | more | {"model": target.name}), {})
    transcript, record = Transcript(), Record(request.id, path, monotonic())
    if sent:
        transcript.add(Frame(LIVE, text=sent))
    # The target is treated as a fallback, which is sent a request that was written for someone else.
    chain, journal = Chain(replace(target, name="-", provider="-"), "-", (target,)), Journal(record, (), request.body)
    with suppress(ApiError):
        await Processor(services, request, chain, _Nobody(), journal, transcript).run()
    last = record.attempts[-1]
    return (last.first_output or last.ended) - last.started if last.outcome == "ok" else journal.failures[-1][1]


def _one_shot(target: Target) -> Target:
    """With no retries, no breaker, and no longer wait for want of a fallback."""
    policy = target.policy
    changes = {
        "retry": policy.retry.model_copy(update={"max_retries": 0}),
        "health": policy.health.model_copy(update={"enabled": False}),
        "timeout": policy.timeout.model_copy(update={"last_resort": 0}),
    }
    return replace(target, rehearse=None, policy=policy.model_copy(update=changes))


class _Nobody:
    """A client that throws the answer away."""

    started = True

    async def reply(self, head: ReplyHead, body: bytes) -> None: ...

    async def start(self, head: ReplyHead) -> None: ...

    async def send(self, data: bytes) -> None: ...

    async def finish(self, data: bytes) -> None: ...

    def keep_alive(self, interval: float, make: Callable[[], tuple[ReplyHead, bytes]]) -> None: ...
