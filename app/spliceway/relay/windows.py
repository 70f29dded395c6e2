"""A fallback whose context window clearly cannot hold the prompt is not called."""

from functools import partial

from spliceway.config.target import Chain, Target
from spliceway.dialects import counting
from spliceway.dialects.frames import BYTES_PER_TOKEN
from spliceway.dialects.request import Request
from spliceway.relay.services import Services
from spliceway.routing.failure import Failure, Kind

SMALLEST_KNOWN_WINDOW = 4096
SURE_SHARE = 0.7
"""A prompt has at least this share of the tokens that we estimate, whatever the tokenizer."""


async def too_small(
    target: Target, request: Request, chain: Chain, failures: list[tuple[Target, Failure]], services: Services
) -> str:
    """Why the target's window is too small, or "" if it may do."""
    overflowed = [
        other for other, failure in failures if failure.kind is Kind.CONTEXT_OVERFLOW and not failure.bypassed
    ]
    at_most = SURE_SHARE * len(request.body) / BYTES_PER_TOKEN
    if request.dialect.health_path or not (overflowed or at_most > (target.context or SMALLEST_KNOWN_WINDOW)):
        return ""

    def window(each: Target) -> int:
        facts = None if each.context else services.facts.known(each)
        return each.context or (facts and facts.context) or 0

    await services.facts.load(each for each in chain.targets if not each.context)
    if not (own := window(target)):
        return ""
    if any(own <= window(other) for other in overflowed if other is not target):
        return f"its window of {own:,} tokens is no larger than one that the prompt has overflowed"
    if at_most > own:
        count = partial(counting.estimate, request, *request.fields)
        if SURE_SHARE * (tokens := await services.pacer.run(count, len(request.body), recovering=True)) > own:
            return f"its window of {own:,} tokens cannot hold a prompt of about {tokens:,}"
    return ""
