"""Work out which tool call each fragment belongs to. Servers omit, repeat and misnumber both `index` and `id`."""

from spliceway import wire
from spliceway.dialects.frames import Call, Fragment
from spliceway.dialects.reader import Reader, string

STANDARD_FIELDS = frozenset({"index", "id", "type", "function", "custom"})


class Assembler:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._by_id: dict[str, Call] = {}
        self._by_index: dict[object, Call] = {}
        self._current: Call | None = None

    def add(self, deltas: list[wire.Json], *, whole: bool) -> list[Fragment]:
        """`whole`: each entry is a complete call. A call's first fragment waits until its name is known."""
        fragments = []
        for delta in deltas:
            custom = bool(delta.get("custom"))
            body = delta.get("custom" if custom else "function") or {}
            id, name, index = delta.get("id"), string(body.get("name")), delta.get("index")
            id = str(id) if type(id) is int else string(id)
            arguments = body.get("input" if custom else "arguments") or ""
            if not isinstance(arguments, str):
                arguments = wire.dumps(arguments).decode()
            call = None if whole else self._owner(id, name, index, arguments)
            first = call is None or not call.name
            if call is None:
                call = self._reader.new_call(None if id in self._by_id else id, None, custom=custom)
            if id and id not in self._by_id:
                self._by_id[id] = call
                call.id = id
            self._by_index[index] = self._current = call
            call.name = call.name or name
            call.fragments.append(arguments)
            call.extra.update((key, value) for key, value in delta.items() if value and key not in STANDARD_FIELDS)
            if call.name:
                fragments.append(Fragment(call, call.arguments if first else arguments, first))
        return fragments

    def _owner(self, id: str | None, name: str | None, index: object, arguments: str) -> Call | None:
        """The call that a fragment continues, or None if it starts one."""
        indexed = self._by_index.get(index)
        lacks_id = indexed is not None and self._by_id.get(indexed.id) is not indexed
        if id and id not in self._by_id:
            # The name can come first and the id after it.
            return indexed if lacks_id and not name else None
        if name and indexed is None:
            return None
        # A server that gives parallel calls one id tells them apart by index, and the other way round.
        call = self._by_id[id] if id and not lacks_id else indexed or self._current
        if name and call and call.name and (name != call.name or _starts_again(call, arguments)):
            return None
        return call


def _starts_again(call: Call, arguments: str) -> bool:
    # A server can name the tool in every fragment, so all of the arguments are parsed only where they might end.
    ends = (fragment.rstrip()[-1:] for fragment in reversed(call.fragments))
    return arguments.lstrip().startswith("{") and next(filter(None, ends), "") == "}" and wire.is_object(call.arguments)
