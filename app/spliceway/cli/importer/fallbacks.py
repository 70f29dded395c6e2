"""LiteLLM's fallback lists, and the order in which it follows them.

It goes depth first: a fallback's own list comes before the next fallback. Our chains go breadth first, so each name
is given its whole order.
"""

from collections.abc import Callable, Iterator
from itertools import islice

from spliceway.cli.importer.tree import InputItem, first_of
from spliceway.cli.importer.values import is_name, name_of
from spliceway.cli.importer.vendors import prefix_for, vendors

ANY = "*"
LONGEST_CHAIN = 20
"""Names in one written order. Without a limit, the output could grow with the square of the input."""

_Lists = dict[str, list[str]]


class FallbackLists:
    def __init__(self, router: InputItem, library: InputItem, serves: Callable[[str], bool]) -> None:
        """`serves` says whether a name has a deployment, and makes one from a wildcard if it can."""
        self._serves = serves
        self._items: dict[str, InputItem] = {}

        def setting(name: str) -> InputItem | None:
            return first_of(*(item for each in (router, library) if (item := each.take(name)) and item.value))

        self._ordinary = self._read(setting("fallbacks"))
        if default := setting("default_fallbacks"):
            # LiteLLM appends it to the others as a `*` entry, and the last of those wins.
            first_of(default, self._items.get(ANY))
            self._ordinary[ANY], self._items[ANY] = self._names(default), default
        self._special = []
        for item in filter(None, map(setting, ("context_window_fallbacks", "content_policy_fallbacks"))):
            item.change("a name has one chain, so these come after its other fallbacks, and are tried on any failure")
            self._special.append(self._read(item))

    def __bool__(self) -> bool:
        return any(names for lists in (self._ordinary, *self._special) for names in lists.values())

    def has_own(self, name: str) -> bool:
        return bool(_list_for(name, self._ordinary, default=False))

    def order(self, name: str) -> list[str]:
        """The names that are tried after this one. For `ANY`, those of a name that has no list."""
        own = [each for lists in (self._ordinary, *self._special) for each in _list_for(name, lists)[:LONGEST_CHAIN]]
        followed = list(islice(self._follow(_list_for(name, self._ordinary), {name}), LONGEST_CHAIN + 1))
        if len(followed) > LONGEST_CHAIN and (item := self._items.get(name) or self._items.get(ANY)):
            item.change(
                f"its chain has over {LONGEST_CHAIN} names. Those past that may be missing, or in another order"
            )
        return [each for each in dict.fromkeys(followed[:LONGEST_CHAIN] + own) if each != name]

    def _follow(self, names: list[str], seen: set[str]) -> Iterator[str]:
        for each in names:
            if each not in seen:
                seen.add(each)
                yield each
                yield from self._follow(_list_for(each, self._ordinary, default=False), seen)

    def _read(self, setting: InputItem | None) -> _Lists:
        lists: _Lists = {}
        items: dict[str, InputItem] = {}
        for entry in setting.members() if setting else ():
            for place, (name, item) in enumerate(entry.entries().items()):
                if place:
                    item.skip("LiteLLM reads only the first key of an entry. Start this one with a dash")
                elif name in lists and name != ANY:
                    first_of(items[name], item)
                elif "*" in name and name != ANY:
                    item.skip("LiteLLM matches no pattern here but `*`, so this list was never used")
                elif name == ANY or (is_name(name) and [each for each in _spellings(name) if self._serves(each)]):
                    lists[name], items[name] = self._names(item), first_of(item, items.get(name)) or item
                else:
                    item.skip("no deployment that is carried over has this name")
        self._items = items | self._items
        return lists

    def _names(self, item: InputItem) -> list[str]:
        names = []
        for member in item.members():
            if (name := name_of(member.take("model") or member)) and self._serves(name):
                names.append(name)
            else:
                member.skip("no deployment that is carried over has this name")
        if len(names) > LONGEST_CHAIN:
            item.change(f"only its first {LONGEST_CHAIN} names are kept")
        return list(dict.fromkeys(names))[:LONGEST_CHAIN]


def _spellings(name: str) -> list[str]:
    """A list's key matches a name with or without its provider's prefix."""
    prefix, slash, rest = name.partition("/")
    if slash:
        return [name, rest] if prefix in vendors() and is_name(rest) else [name]
    return [name, f"{assumed}/{name}"] if (assumed := prefix_for(name)) else [name]


def _list_for(name: str, lists: _Lists, *, default: bool = True) -> list[str]:
    own = (lists[key] for key in _spellings(name) if key in lists) if lists else iter(())
    return next(own, lists.get(ANY, []) if default else [])
