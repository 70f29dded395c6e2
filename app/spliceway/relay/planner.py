"""What to send to each target: the client's request, or the request for the rest of a cut answer."""

from functools import partial

from msgspec import Struct

from spliceway.config.target import Chain, Target
from spliceway.dialects import think
from spliceway.dialects.fit import fit
from spliceway.dialects.frames import tokens
from spliceway.dialects.request import Request, Rest, UpstreamRequest
from spliceway.dialects.response_store import ResponseStore
from spliceway.relay.bugs import bug
from spliceway.relay.demands import Demands, demands_of
from spliceway.relay.known_histories import LONG_HISTORY, KnownHistories
from spliceway.routing.failure import ApiError, Failure, Fault, Kind
from spliceway.splice.briefing import NO_TEXT_YET, WRITE_THE_ANSWER, briefing
from spliceway.splice.resume import resume
from spliceway.splice.splice import Splice
from spliceway.splice.transcript import Transcript

_PREFACE_TOKENS = 8
"""Room for a word or two before the anchor, and for a tokenizer that is worse than our estimate."""


class Plan(Struct):
    call: UpstreamRequest
    splice: Splice | None
    """How to join its reply to what the client has, if the client has anything."""
    splits_think: bool
    """A `<think>` block at the start of its text is to be taken as reasoning."""
    stands_in_for: Target | None = None
    """The model that was asked for, if the target is a fallback."""
    demands: Demands | None = None
    """What to check in a fallback's answer. A continuation has its own checks."""


class RequestPlanner:
    __slots__ = ("_chain", "_histories", "_request", "_store", "_transcript")

    def __init__(
        self, request: Request, chain: Chain, store: ResponseStore, transcript: Transcript, histories: KnownHistories
    ) -> None:
        self._histories = histories
        self._request, self._chain, self._store, self._transcript = request, chain, store, transcript

    def plan(self, target: Target, without: frozenset[str] = frozenset(), ceiling: int | None = None) -> Plan:
        """Raises a Fault if the target is unfit, and an ApiError if not even the requested model can be asked."""
        request, transcript = self._request, self._transcript
        rest = splice = None
        if target.takes_login and not target.has_key:
            raise Fault.of(Kind.UNFIT, "it has no api_key, and the caller's login is not for it")
        try:
            if transcript.begun:
                request, rest, splice = self._go_on(target, without)
            chain = self._chain.seen_from(target)
            if rest or len(request.body) < LONG_HISTORY:
                call = fit(request, target, chain, self._store, rest, without, ceiling)
            else:
                whole = partial(fit, target=target, chain=chain, store=self._store, without=without, ceiling=ceiling)
                call = self._histories.fit(request, target, chain, without, whole)
            asked_for = self._chain.is_asked_for(target)
            if asked_for and call.dialect is request.dialect and not splice:
                return Plan(call, None, splits_think=False)
            splits_think = self._splits_think(target, call)
            if asked_for:
                return Plan(call, splice, splits_think)
            return Plan(call, splice, splits_think, chain.requested, None if rest else demands_of(request, call))
        except Fault as fault:
            if fault.failure.refused == "prefill" and "prefill" not in without:
                return self.plan(target, without | {"prefill"}, ceiling)
            raise
        except ApiError as error:
            if (self._chain.is_asked_for(target) and not transcript.begun) or (transcript.begun and not splice):
                raise
            # The requested model may have found nothing wrong with it, and a later target may not either.
            raise Fault(Failure(Kind.UNFIT, "the request cannot be rewritten for it", message=error.message)) from None
        except Exception as error:
            raise bug(error, "fit the request to the target") from None
        finally:
            self._request.forget_prompt()

    def _go_on(self, target: Target, without: frozenset[str]) -> tuple[Request, Rest | None, Splice]:
        request, transcript = self._request, self._transcript
        schema, forced = request.dialect.schema(request), request.dialect.forced_tool(request)
        ran = [call.name for call in transcript.hosted if call.finished]
        if ran and (forced == "" or forced in ran):
            # That has been done, and to force it again would run the tool twice.
            request, forced = request.changed({"tool_choice": None}), None
        told = briefing(transcript.hosted, transcript.lost_call)
        asked = resume(
            transcript.text,
            prefill=target.quirks.prefill and "prefill" not in without,
            schema=schema,
            template=target.policy.continuation_prompt,
            briefing=told,
            reworded="wording" in without,
            without_last_word="last_word" in without,
        )
        splice = Splice(transcript, asked, schema, call_owed=forced is not None or transcript.lost_call is not None)
        if asked is None:
            return request, Rest(NO_TEXT_YET, told + WRITE_THE_ANSWER, None, False, True) if ran else None, splice
        left = self.tokens_left()
        limit = left and left + (tokens(asked.anchor) + _PREFACE_TOKENS if asked.anchor else 0)
        return request, Rest(asked.partial, asked.instruction, limit, True, bool(ran)), splice

    def _splits_think(self, target: Target, call: UpstreamRequest) -> bool:
        """For any call but the client's own, relayed request."""
        if self._transcript.begun:
            return not think.is_inside(self._transcript.text)
        # A client that chose this model, and asked for neither reasoning nor JSON, may be reading the tags itself.
        return not (self._chain.is_asked_for(target) and call.wants_bare_text)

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
