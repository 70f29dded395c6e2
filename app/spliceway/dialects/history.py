"""A request's turns, read in outline and decoded one at a time, and only to be edited.

A history is most of a large request, and usually needs no edit. So each rule reads `turns`, which hold only the keys
that the rules look at, and calls `edit` for a turn that it must change. The others go on as the client wrote them.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.json import Decoder

from spliceway import wire
from spliceway.dialects.values import NULL, decode
from spliceway.wire import Json

SPLIT = Decoder(list[Raw])
WHOLE = Decoder(list[Json])


class Outline(NamedTuple):
    field: str
    """The field of the body that holds the turns."""
    decoder: Decoder[Any]
    """Gives a list of TypedDicts. A long value that the rules seldom read should be left `Raw`."""


class History:
    def __init__(self, fields: Json, outline: Outline) -> None:
        self.outline = outline
        self._fields, self._name = fields, outline.field
        value = fields.get(self._name)
        self.turns: list[Json] = []
        """To read, not to change. A turn that has been edited is here in full."""
        if type(value) is list:
            self.turns = value
        elif type(value) is Raw and value != NULL:
            try:
                self.turns = outline.decoder.decode(value)
            except ValueError:
                # An odd shape or a lone surrogate. This also makes the error for what is no list of objects.
                self.turns = fields[self._name] = decode(value, WHOLE, self._name)
        self._value: Any = fields.get(self._name)

    def is_of(self, fields: Json) -> bool:
        """False once the body, or its field of turns, has been replaced by something else."""
        return fields is self._fields and fields.get(self._name) is self._value

    def edit(self, index: int) -> Json:
        """The whole turn, to change in place."""
        items = self._items()
        if type(items[index]) is Raw:
            items[index] = self.turns[index] = wire.loads(items[index])
        turn: Json = items[index]
        return turn

    def append(self, turn: Json) -> None:
        self.arrange([*range(len(self.turns)), turn])

    def arrange(self, order: Iterable[int | Json]) -> None:
        """Keep the turns at these indexes, in this order, with any new turns between them."""
        items = self._items()
        pairs = [(items[each], self.turns[each]) if isinstance(each, int) else (each, each) for each in order]
        self._value = self._fields[self._name] = [item for item, _ in pairs]
        self.turns = [turn for _, turn in pairs]

    def _items(self) -> list[Any]:
        if type(self._value) is not list:
            self._value = self._fields[self._name] = SPLIT.decode(self._value) if self.turns else []
        items: list[Any] = self._value
        return items
