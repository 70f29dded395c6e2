"""A target that names what it will not take is asked again without that, and the next request does not pay again."""

from spliceway import wire
from spliceway.dialects import needs
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.dialects.values import dig
from spliceway.relay.planner import RequestPlanner
from spliceway.routing import token_limits
from spliceway.routing.cursor import Try
from spliceway.routing.failure import Failure, Fault, Kind
from spliceway.routing.token_limits import Room

_LIMIT_FIELDS = ("max_completion_tokens", "max_tokens", "max_output_tokens")
_REASONING_FIELDS = ("reasoning_effort", "reasoning", "thinking", "output_config")
_FORMAT_FIELDS = ("schema", "response_format", "text", "output_config", "output_format")
# A translated request has each of these under another name than the one that was refused.
_SPELLINGS = {name: names for names in (_FORMAT_FIELDS, _REASONING_FIELDS, _LIMIT_FIELDS) for name in names}


def can_do_without(refused: str, turn: Try, sent: UpstreamRequest, planner: RequestPlanner) -> bool:
    """Whether leaving it out would make a different call, and one that still holds."""
    if refused in turn.without:
        return False
    try:
        call = planner.plan(turn.target, turn.without | {refused}, turn.ceiling).call
    except Fault:
        return False
    if (call.url, call.body) != (sent.url, sent.body):
        return True
    return not call.headers.keys() >= sent.headers.keys() - {"traceparent", "tracestate"}


def room_named(failure: Failure, sent: UpstreamRequest, request: Request) -> Room | None:
    """The token limit that the target says it would take, if the one that it was sent is why it refused."""
    if failure.kind not in (Kind.INVALID_REQUEST, Kind.CONTEXT_OVERFLOW) or not request.dialect.limit_fields:
        return None
    fields = wire.fields(sent.body)
    limits = [bytes(fields[name]) for name in _LIMIT_FIELDS if name in fields]
    if (path := sent.dialect.limit_path) and path[0] in fields:
        limits = [wire.dumps(dig(wire.loads(fields[path[0]]), path[1]))]
    limit = next((int(each[:12]) for each in limits if each.isdigit()), None)
    return token_limits.room_named(failure.message, limit) if limit else None


def remember(turn: Try, request: Request, now: float) -> None:
    """The changed request has been answered."""
    lessons = turn.health.lessons
    # What is wrong with one history says nothing about the next.
    for refused in set(turn.refusals) - {"history"}:
        lessons.refused(refused, _value(request, refused), now)
    if turn.named_room:
        lessons.limited(turn.named_room, needs.prompt_tokens(request), now)


def recall(turn: Try, request: Request, now: float) -> tuple[frozenset[str], int | None]:
    """What to leave out from the start, and the highest token limit to send."""
    lessons = turn.health.lessons
    without = lessons.refusals(lambda refused: _value(request, refused), now)
    return without, lessons.ceiling(lambda: needs.prompt_tokens(request), now)


def _value(request: Request, refused: str) -> int:
    """A hash of what the client sent for it. One client's odd value must not cost another a good one."""
    name = refused.partition(".")[0]
    values = [bytes(request.fields.get(each, b"")) for each in _SPELLINGS.get(name, (name,))]
    flags = [value for header, value in request.headers.items() if refused == "beta" and header.endswith("-beta")]
    return hash((request.dialect.name, *values, *flags))
