"""What to send to each target: the client's request, or the request for the rest of a cut answer."""

from msgspec import Struct

from spliceway.config.target import Chain, Target
from spliceway.dialects.fit import fit
from spliceway.dialects.frames import tokens
from spliceway.dialects.request import Request, Rest, UpstreamRequest
from spliceway.dialects.response_store import ResponseStore
from spliceway.routing.failure import ApiError, Failure, Fault, Kind
from spliceway.splice.resume import resume
from spliceway.splice.splice import Splice
from spliceway.splice.transcript import Transcript

_PREFACE_TOKENS = 8
"""Room for a word or two before the anchor, and for a tokenizer that is worse than our estimate."""


class Plan(Struct):
    call: UpstreamRequest
    splice: Splice | None
    """How to join its reply to what the client has, if the client has anything."""


class RequestPlanner:
    __slots__ = ("_chain", "_request", "_store", "_transcript")

    def __init__(self, request: Request, chain: Chain, store: ResponseStore, transcript: Transcript) -> None:
        self._request, self._chain, self._store, self._transcript = request, chain, store, transcript

    def plan(self, target: Target, without: frozenset[str] = frozenset()) -> Plan:
        """Raises a Fault if the target is unfit, and an ApiError if not even the requested model can be asked."""
        request, transcript = self._request, self._transcript
        rest = splice = None
        if transcript.begun:
            schema, prefill = request.dialect.schema(request), target.quirks.prefill and "prefill" not in without
            asked = resume(transcript.text, prefill=prefill, schema=schema, template=target.policy.continuation_prompt)
            splice = Splice(transcript, asked, schema)
            if asked:
                left = self.tokens_left()
                limit = left and left + (tokens(asked.anchor) + _PREFACE_TOKENS if asked.anchor else 0)
                rest = Rest(asked.partial, asked.instruction, limit)
        try:
            return Plan(fit(request, target, self._chain, self._store, rest, without), splice)
        except Fault as fault:
            if fault.failure.refused == "prefill" and "prefill" not in without:
                return self.plan(target, without | {"prefill"})
            raise
        except ApiError as error:
            if target is self._chain.requested and not transcript.begun:
                raise
            # The requested model may have found nothing wrong with it, and a later target may not either.
            raise Fault(Failure(Kind.UNFIT, "the request cannot be rewritten for it", message=error.message)) from None

    def tokens_left(self) -> int | None:
        """Of the client's limit. None if it set none, or if the answer is to start again."""
        if not self._transcript.text.strip():
            return None
        limit = self._request.dialect.token_limit(self._request)
        return limit and max(0, limit - self._transcript.tokens)

    def suits(self, target: Target) -> bool:
        try:
            self.plan(target)
        except (Fault, ApiError):
            return False
        return True

    def can_do_without(self, refused: str, target: Target, without: frozenset[str], sent: UpstreamRequest) -> bool:
        """Whether leaving out what the target refused would make a different call, and one that still holds."""
        try:
            return refused not in without and self.plan(target, without | {refused}).call.body != sent.body
        except Fault:
            return False
