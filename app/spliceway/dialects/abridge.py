"""Fits a long conversation to a target without reading its older turns again.

    the client's turns   opening | stretch | recent turns
    what is fitted       opening | recent turns
    what is sent         that body, with the bytes that the stretch became last time put back in

Nothing here knows a format. The bytes for a stretch are found by fitting one request with it and without it.

That is sound only if turns in the stretch and turns after it have no effect on each other. `_calls_in` checks this for
the rules that most histories meet: pairing calls with results, merging neighbours, and counting cache marks. Any other
rule that looks further than the next turn sets `Draft.needs_whole_history`. bench/fuzz/sessions.py looks for the rest.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from msgspec import Raw

from spliceway.dialects.dialect import Dialect
from spliceway.dialects.history import SPLIT
from spliceway.dialects.prompt import Prompt, Text, ToolCall, ToolResult, Turn
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.routing.failure import ApiError, Fault

Fit = Callable[[Request], UpstreamRequest]

RECENT_STEPS = 2
"""A step is the model's turn and the reply to it. Clients still change the newest, as they move their cache marks."""
_REACH = 64
"""How many items are read, from either end of a history, in search of a step's start."""
_SEPARATOR = re.compile(rb"[\s,\[]*")


class Stretch(NamedTuple):
    given: bytes
    """The client's list of turns, from its `[` to the end of the stretch."""
    start: int
    """Where the stretch begins in `given`."""
    call_ids: frozenset[str]
    tools: tuple[bytes, ...]
    """The request's tools, on which the form of its calls depends."""
    dialect: Dialect
    written: bytes
    """The upstream's body, from its `{` to the end of the stretch."""
    written_start: int
    """Where the stretch begins in `written`."""
    notes: list[str]

    def is_in(self, request: Request) -> bool:
        turns, size = memoryview(request.turns), len(self.given)
        return len(turns) > size and self.given.startswith(turns[:size]) and self.tools == _tools_of(request)

    @property
    def size(self) -> int:
        """In memory, roughly."""
        return len(self.given) + len(self.written) + sum(map(len, self.tools)) + 128 * len(self.call_ids)


def fit_with(stretch: Stretch, request: Request, fit: Fit) -> UpstreamRequest | None:
    """What `fit` would give for a request that the stretch `is_in`. None if the whole of it must be fitted."""
    recent = memoryview(request.turns)[len(stretch.given) :]
    if (call := _fit_abridged(request, stretch.given[: stretch.start], recent, stretch.call_ids, fit)) is None:
        return None
    at = stretch.written_start
    if call.dialect is not stretch.dialect or not call.body.startswith(memoryview(stretch.written)[:at]):
        return None
    call.body = b"".join((stretch.written, memoryview(call.body)[at:]))
    call.notes += [note for note in stretch.notes if note not in call.notes]
    return call


def find_stretch(request: Request, whole: UpstreamRequest, known: Stretch | None, fit: Fit) -> Stretch | None:
    """The longest stretch that `request`, which became `whole`, can do without. It may extend a `known` one."""
    turns = memoryview(request.turns)
    settled = len(known.given) if known else 1
    try:
        items = SPLIT.decode(b"".join((b"[", turns[settled:])))
    except ValueError:
        # Half of an emoji: see `wire`.
        return None
    places = _places(turns, settled, items)
    first = 0 if known else next(_step_starts(request, items[:_REACH]), len(items))
    skipped = max(first, len(items) - _REACH)
    last = [places[skipped + index] for index in _step_starts(request, items[skipped:])][-RECENT_STEPS:]
    if len(last) < RECENT_STEPS:
        return None
    start, end = known.start if known else places[first], last[0]
    if not known and _may_hold_calls(_read(request, _closed(turns[1:start]))):
        return None
    added = _calls_in(request, _closed(turns[places[first] : end]), ends_step=True)
    if added is None or (known and not added.isdisjoint(known.call_ids)):
        return None
    call_ids = added | known.call_ids if known else added
    short = _fit_abridged(request, bytes(turns[:start]), turns[end:], call_ids, fit)
    if short is None or short.dialect is not whole.dialect or (span := _inserted(short.body, whole.body)) is None:
        return None
    notes = [note for note in whole.notes if note not in short.notes]
    return Stretch(
        bytes(turns[:end]),
        start,
        call_ids,
        _tools_of(request),
        whole.dialect,
        whole.body[: span.stop],
        span.start,
        notes,
    )


def _fit_abridged(
    request: Request, opening: bytes, recent: memoryview, left_out: frozenset[str], fit: Fit
) -> UpstreamRequest | None:
    """`left_out` has the ids of the calls in the stretch."""
    call_ids = _calls_in(request, b"".join((b"[", recent)), ends_step=False)
    if call_ids is None or not call_ids.isdisjoint(left_out):
        return None
    fields = request.fields | {request.dialect.turns_field: Raw(b"".join((opening, recent)))}
    try:
        call = fit(replace(request, fields=fields, parsed=None))
    except (ApiError, Fault):
        # The whole request will raise it too, and with the right number for a faulty turn.
        return None
    return call if call.abridgeable else None


def _calls_in(request: Request, turns: bytes, *, ends_step: bool) -> frozenset[str] | None:
    """The ids of the calls in some steps, or None if the steps could affect others. `ends_step`: more will follow."""
    prompt = _read(request, turns)
    if (
        prompt is None
        or prompt.obstacles
        or prompt.tools
        or prompt.search
        or prompt.effort
        or not _is_solid(prompt.turns[0], "assistant")
    ):
        return None
    parts = [part for turn in prompt.turns for part in turn.parts]
    calls, results = [part.id for part in parts if type(part) is ToolCall], [p for p in parts if type(p) is ToolResult]
    ids = frozenset(calls)
    if len(ids) < len(calls) or not ids.issuperset([result.id for result in results]):
        return None
    if ends_step:
        inner = [part for result in results for part in result.parts]
        if not _is_solid(prompt.turns[-1], "user") or any(getattr(part, "cache", None) for part in (*parts, *inner)):
            return None
    return ids


def _tools_of(request: Request) -> tuple[bytes, ...]:
    return tuple(
        bytes(request.fields.get(name, b"")) for name in ("tools", "tool_choice", "functions", "function_call")
    )


def _may_hold_calls(opening: Prompt | None) -> bool:
    return opening is None or any(type(part) is ToolCall for turn in opening.turns for part in turn.parts)


def _closed(items: memoryview) -> bytes:
    """Some items from the middle of a list, as a list."""
    return b"[%b]" % bytes(items).rstrip(b" \t\r\n,")


def _is_solid(turn: Turn, role: str) -> bool:
    """A turn that is only blank text or reasoning may be left out, and its neighbours would then be merged."""
    return turn.role == role and any(
        type(part) in (ToolCall, ToolResult) or (type(part) is Text and part.text.strip()) for part in turn.parts
    )


def _read(request: Request, turns: bytes) -> Prompt | None:
    """The neutral form of some turns by themselves. None if they cannot be read, or say nothing."""
    dialect = request.dialect
    try:
        prompt = Request(dialect, "", b"", {dialect.turns_field: Raw(turns)}, "", False, {}).prompt()
    except (ApiError, ValueError, RecursionError):
        return None
    return prompt if prompt.turns else None


def _step_starts(request: Request, items: list[Raw]) -> Iterator[int]:
    """The index of each item in which the model begins to answer the one before."""
    before = ""
    for index, item in enumerate(items):
        if prompt := _read(request, b"".join((b"[", item, b"]"))):
            if (role := prompt.turns[0].role) == "assistant" and before not in ("", "assistant"):
                yield index
            before = role


def _places(turns: memoryview, at: int, items: list[Raw]) -> list[int]:
    """Where each of `items` begins in `turns`, in which they follow one another from `at` on."""
    places = []
    for item in items:
        gap = _SEPARATOR.match(turns, at)
        assert gap
        places.append(gap.end())
        at = gap.end() + len(item)
    return places


def _inserted(short: bytes, long: bytes) -> slice | None:
    """The one run of bytes that `long` has more than `short`, if that is all the difference."""
    view = memoryview(short)
    start = bisect_left(range(len(short)), True, key=lambda size: not long.startswith(view[: size + 1]))
    more = len(long) - len(short)
    return slice(start, start + more) if more > 0 and long.endswith(view[start:]) else None
