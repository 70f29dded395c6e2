"""Work out which tool call each fragment belongs to. Servers omit, repeat and misnumber both `index` and `id`."""

import json
from contextlib import suppress

from msgspec import Struct, structs

from spliceway import wire
from spliceway.dialects.chat.content import filled
from spliceway.dialects.frames import Call, Fragment
from spliceway.dialects.reader import Reader, mapping, string

STANDARD_FIELDS = frozenset({"index", "id", "type", "function", "custom"})


class _Entry(Struct, gc=False):
    """One of a message's or a delta's `tool_calls`."""

    id: str
    name: str
    position: object
    arguments: str
    custom: bool
    extra: wire.Json


def _entry(sent: wire.Json) -> _Entry:
    custom = "custom" in sent and filled(sent["custom"])
    custom = custom and (sent.get("type") == "custom" or not filled(sent.get("function")))
    body = mapping(sent.get("custom" if custom else "function"))
    if type(position := sent.get("index")) in (list, dict):
        raise ValueError("a call's index is no number")
    id, name, arguments = sent.get("id"), body.get("name"), body.get("input" if custom else "arguments") or ""
    return _Entry(
        "" if id is None else str(id) if type(id) is int else string(id),
        "" if name is None else string(name),
        position,
        arguments if isinstance(arguments, str) else wire.dumps(arguments).decode(),
        custom,
        {} if STANDARD_FIELDS.issuperset(sent) else {k: v for k, v in sent.items() if v and k not in STANDARD_FIELDS},
    )


class Assembler:
    """A call's first fragment waits until its name is known."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._by_id: dict[str, Call] = {}
        self._by_index: dict[object, Call] = {}
        self._current: Call | None = None

    def add(self, deltas: list[wire.Json]) -> list[Fragment]:
        fragments = []
        for entry in map(_entry, deltas):
            if not self._is_copy(entry):
                fragments += self._extend(self._owner(entry), entry)
        return fragments

    def add_snapshot(self, calls: list[wire.Json]) -> list[Fragment]:
        """Each entry is a whole call. Those that have come as deltas are in the same order, and may lack their end."""
        known, fragments = list[Call | None](self._reader.calls), []
        for place, entry in enumerate(map(_entry, calls)):
            call = known[place] if place < len(known) else None
            if call is None:
                fragments += self._extend(None, entry)
            elif not call.is_whole or not call.arguments:
                rest = entry.arguments.removeprefix(call.arguments)
                fragments += self._extend(call, structs.replace(entry, arguments=rest))
        return fragments

    def _extend(self, call: Call | None, entry: _Entry) -> list[Fragment]:
        id, first = entry.id, call is None or not call.name
        if call is None:
            call = self._reader.new_call(None if id in self._by_id else id, None, custom=entry.custom)
        if id and id not in self._by_id:
            self._by_id[id] = call
            call.id = id
        self._by_index[entry.position] = self._current = call
        call.name = call.name or entry.name
        call.fragments.append(entry.arguments)
        call.extra.update(entry.extra)
        return [Fragment(call, call.arguments if first else entry.arguments, first)] if call.name else []

    def _owner(self, entry: _Entry) -> Call | None:
        """The call that a fragment continues, or None if it starts one."""
        id, name = entry.id, entry.name
        indexed = self._by_index.get(entry.position)
        lacks_id = indexed is not None and self._by_id.get(indexed.id) is not indexed
        if id and id not in self._by_id:
            # The name can come first and the id after it.
            return indexed if lacks_id and not name else None
        if name and indexed is None:
            return None
        # A server that gives parallel calls one id tells them apart by index, and the other way round.
        call = self._by_id[id] if id and not lacks_id else indexed or self._current
        if name and call and call.name and (name != call.name or _starts_again(call, entry.arguments)):
            return None
        return call

    def _is_copy(self, entry: _Entry) -> bool:
        """Whether the entry is a finished call once more, as some servers send at the end."""
        if not entry.name and "{" not in entry.arguments:
            return False
        indexed = self._by_index.get(entry.position)
        call = self._by_id.get(entry.id) if entry.id else indexed
        if call is None or entry.name not in ("", call.name) or (entry.position is not None and call is not indexed):
            return False
        # With no id, two calls that each came in one piece can be the same call made twice on purpose.
        if not entry.id and entry.name and sum(map(bool, call.fragments)) < 2:
            return False
        if call.custom:
            return bool(entry.name and entry.arguments) and entry.arguments == call.arguments
        with suppress(ValueError):
            return _starts_again(call, entry.arguments) and json.loads(entry.arguments) == json.loads(call.arguments)
        return False


def _starts_again(call: Call, arguments: str) -> bool:
    if not arguments.lstrip().startswith("{"):
        return False
    # A server can name the tool in every fragment, so all of the arguments are parsed only where they might end.
    ends = (fragment.rstrip()[-1:] for fragment in reversed(call.fragments))
    return next(filter(None, ends), "") == "}" and wire.is_object(call.arguments)
