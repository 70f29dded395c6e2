"""The call to make to each target: the client's request, or the request for the rest of a cut answer."""

from spliceway.config.target import Target
from spliceway.core.failure import ApiError, Failure, Fault, Kind
from spliceway.core.ledger import Ledger
from spliceway.core.resume import resume
from spliceway.core.splice import Splice
from spliceway.core.transcript import Transcript, tokens
from spliceway.dialects import needs
from spliceway.dialects.fit import fit
from spliceway.dialects.plain import request as plain
from spliceway.dialects.request import Fitted, Request, Rest

_PREFACE_TOKENS = 8
"""Room for a word or two before the anchor, and for a tokenizer that is worse than our estimate."""


class Calls:
    __slots__ = ("_ledger", "_primary", "_request", "_transcript")

    def __init__(self, request: Request, primary: Target, ledger: Ledger, transcript: Transcript) -> None:
        self._request, self._primary, self._ledger, self._transcript = request, primary, ledger, transcript

    def make(self, target: Target, without: frozenset[str] = frozenset()) -> tuple[Fitted, Splice | None]:
        """Raises a Fault if the target is unfit, and an ApiError if the request cannot go even to the primary."""
        request, transcript = self._request, self._transcript
        if request.api == "plain":
            return plain.fit(request, target, self._primary), None
        rest = splice = None
        if transcript.begun:
            schema, prefill = needs.schema(request), target.quirks.prefill and "prefill" not in without
            asked = resume(transcript.text, prefill=prefill, schema=schema, template=target.policy.continuation_prompt)
            splice = Splice(transcript, asked, schema)
            if asked:
                left = self.tokens_left()
                rest = Rest(asked, left and left + (tokens(asked.anchor) + _PREFACE_TOKENS if asked.anchor else 0))
        try:
            return fit(request, target, self._primary, self._ledger, rest, without), splice
        except Fault as fault:
            if fault.failure.refused == "prefill" and "prefill" not in without:
                return self.make(target, without | {"prefill"})
            raise
        except ApiError as error:
            if target is self._primary and not transcript.begun:
                raise
            # The requested model may have found nothing wrong with it, and a later target may not either.
            raise Fault(Failure(Kind.UNFIT, "the request cannot be rewritten for it", message=error.message)) from None

    def tokens_left(self) -> int | None:
        """Of the client's limit. None if it set none, or if the answer is to start again."""
        limit = needs.token_limit(self._request)
        return max(0, limit - self._transcript.tokens) if limit and self._transcript.text.strip() else None

    def suits(self, target: Target) -> bool:
        try:
            self.make(target)
        except (Fault, ApiError):
            return False
        return True

    def can_do_without(self, refused: str, target: Target, without: frozenset[str], sent: Fitted) -> bool:
        """Whether leaving out what the target refused would make a different call, and one that still holds."""
        try:
            return refused not in without and self.make(target, without | {refused})[0].body != sent.body
        except Fault:
            return False
