"""Whether a reply is right, given only the plan and the bytes that the client received."""

import json
from collections import Counter

from bench.soak.chains import MAX_RETRIES, POOL
from bench.soak.client import Reply
from bench.soak.plan import Case
from testkit.answer import KEY, Answer
from testkit.reading import MALFORMED, Said, read_reply, read_stream


class Wrong(Exception):
    """The client got something that it never should."""


def judge(case: Case, reply: Reply) -> str:
    """`whole`, `empty`, `error`, `left`, or `lost` for no answer where one was owed. Raises Wrong."""
    require(not reply.broken, f"the connection failed: {reply.broken}")
    require(KEY.encode() not in reply.body, "the reply holds a provider's key")
    require(case.mails <= 1, "a hosted tool with side effects ran twice")
    try:
        outcome = _outcome(case, reply)
    except MALFORMED as error:
        raise Wrong(f"the reply is malformed: {error!r}") from error
    if "hedged" not in (traits := case.chain.traits):
        # A call that found its pooled connection closed is made again. A failed continuation is asked another way,
        # and so is a fallback that ignored a schema.
        calls = Counter(target for target, fault in case.calls if fault not in ("hang_up", "not_http"))
        most = 1 + MAX_RETRIES + (POOL - 1) * ("pooled" in traits) + 1 + (case.shape == "json")
        require(max(calls.values(), default=0) <= most, "a target was called more often than the policy allows")
    return "lost" if case.owed and outcome in ("empty", "error") else outcome


def _outcome(case: Case, reply: Reply) -> str:
    if reply.left:
        if case.stream and reply.status == 200:
            said = read_stream(case.api, reply.body.rpartition(b"\n\n")[0])
            require(case.answer.text.startswith(said.text), "the text is not the start of the answer")
        return "left"
    said = read_reply(case.api, case.stream, reply.status, reply.body)
    if said.error:
        require(case.answer.text.startswith(said.text), "the text is not the start of the answer")
        require(case.live_calls or not said.calls, "a failed answer holds a tool call")
        return "error"
    if case.may_be_empty and not (said.text or said.calls or said.reasoning):
        return "empty"
    check_whole(case.answer, said)
    if len(case.calls) == 1 and not any(case.faults.values()):
        require(said.usage == case.answer.usage, "the usage differs")
    return "whole"


def check_whole(answer: Answer, said: Said) -> None:
    require(said.text == answer.text, f"the text differs: {said.text[-300:]!r}")
    calls = [(name, json.loads(arguments)) for _, name, arguments in said.calls.values()]
    require(calls == [(tool.name, json.loads(tool.arguments)) for tool in answer.tools], "the tool calls differ")
    require(len({id for id, _, _ in said.calls.values() if id}) == len(calls), "a tool call has no id of its own")
    require(said.finish == answer.reason, "the finish reason differs")
    # Reasoning that was cut stays with the client, and the next model's follows as a new paragraph.
    *cut, last = said.reasoning.split("\n\n")
    require(last == answer.reasoning and all(map(last.startswith, cut)), "the reasoning differs")


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Wrong(otherwise)
