"""What a replica knows about Responses ids beyond what their tags say. It is bounded, and in memory."""

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

MAX_RESPONSES = 50_000
MAX_ITEM_BYTES = 16 << 20
_ITEM_OVERHEAD = 400


class StoredItem(NamedTuple):
    holder: str
    """The provider that stores this very item, or "" if none does."""
    data: bytes
    """The item as the client received it."""


Entry = StoredItem | tuple[str, str]


def item_key(client: str, id: str) -> str:
    """Each client has items of its own. No client's name holds a space."""
    return f"{client} {id}"


class ResponseStore:
    """A response's id goes out before its answer does, so a later splice can make the id's tag untrue.

    Some clients also name earlier output by `item_reference`, which no provider can resolve for an item
    that another provider, or the proxy, wrote.
    """

    def __init__(self) -> None:
        self.responses: OrderedDict[str, tuple[str, str]] = OrderedDict()
        """A response or item id as clients know it, to its holder ("" for none) and its id there."""
        self.items: OrderedDict[str, StoredItem] = OrderedDict()
        """By `item_key`."""
        self._listener: Callable[[str, Entry], None] | None = None
        self._item_bytes = 0

    def listen(self, listener: Callable[[str, Entry], None]) -> None:
        """It is told of each entry that this replica makes."""
        self._listener = listener

    def correct(self, id: str, holder: str, held_as: str, *, announce: bool = True) -> None:
        self.responses[id] = holder, held_as
        if len(self.responses) > MAX_RESPONSES:
            self.responses.popitem(last=False)
        if announce and self._listener:
            self._listener(id, (holder, held_as))

    def keep(self, id: str, item: StoredItem, *, announce: bool = True) -> None:
        if announce and self._listener:
            self._listener(id, item)
        if old := self.items.pop(id, None):
            self._item_bytes -= len(old.data) + _ITEM_OVERHEAD
        self.items[id] = item
        self._item_bytes += len(item.data) + _ITEM_OVERHEAD
        while self._item_bytes > MAX_ITEM_BYTES:
            self._item_bytes -= len(self.items.popitem(last=False)[1].data) + _ITEM_OVERHEAD
