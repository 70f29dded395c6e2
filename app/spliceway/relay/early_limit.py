"""Notices a reply that ends with `length` before the client has had the tokens that it allowed.

A client sets its limit for the model that it asked for. A fallback may have a lower one, or may reason first, and a
continuation's reasoning is not even sent. The client would get half an answer, or none, though a whole one can be had.
"""

from spliceway.dialects import needs
from spliceway.dialects.frames import BYTES_PER_TOKEN
from spliceway.dialects.reader import Reader
from spliceway.relay.output_buffer import OutputBuffer
from spliceway.relay.planner import Plan
from spliceway.routing.failure import Failure, Kind
from spliceway.splice.transcript import Transcript

SPENT_ON_REASONING = Failure(Kind.UNUSABLE, "reasoning or other hidden output used up the token limit")
OWN_LIMIT = Failure(Kind.UNUSABLE, "the model reached a limit of its own, below the request's")
_TOLERATED_SHARE = 0.1
"""An answer may fall short by this much of the limit. The rest would not be worth another call."""


def why_early(plan: Plan, reader: Reader, buffer: OutputBuffer, transcript: Transcript) -> Failure | None:
    """For a reply that has ended with `length`. None if a direct call could have ended so too."""
    request, asked_for, usage = reader.request, plan.stands_in_for, reader.usage
    if buffer.stop_found is not None or transcript.dead_end or not (limit := request.dialect.token_limit(request)):
        return None
    tolerated, continues = limit * _TOLERATED_SHARE, bool(plan.splice and plan.splice.asked)
    if continues or (asked_for and not asked_for.quirks.reasons and not needs.any_reasoning(request)):
        spent = max(usage.reasoning if usage else 0, buffer.reasoning_chars // BYTES_PER_TOKEN)
        shown = 0 if continues else transcript.reasoning_chars // BYTES_PER_TOKEN
        # Some vendors neither show nor count their reasoning, so an empty reply is a sign too.
        if spent - shown > tolerated or not buffer.spoke:
            return SPENT_ON_REASONING
    left = limit - (plan.splice.sent_tokens if plan.splice else 0)
    return OWN_LIMIT if asked_for and usage and 0 < usage.output < left - tolerated else None
