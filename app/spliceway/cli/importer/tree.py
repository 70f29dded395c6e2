"""The input as a tree that remembers what was read, so that the rest can be listed.

`Document` cannot serve here: it fills in `${variables}`, and this file's text must stay text.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import yaml
from yaml.constructor import SafeConstructor

from spliceway.config.document import Key, _syntax_error
from spliceway.errors import ConfigError

_MAX_DEPTH = 50
_MAX_GROWTH, _FREE_SIZE = 50, 1_000_000
"""Anchors may expand a file to this many times its size, and this many characters more."""
_NODE_SIZE = 8
_LONGEST_NUMBER = 40
_TAG = "tag:yaml.org,2002:"


@dataclass(eq=False, slots=True)
class InputItem:
    """A value of the input. Reading a mapping or a list does not read what it holds."""

    key: Key
    line: int
    value: "dict[str, InputItem] | list[InputItem] | str | float | bool | None" = None
    text: str | None = None
    """A scalar as it was written, since a name such as `4.10` is no number."""
    read: bool = False
    skipped: str = ""
    """Why it is not carried over. That covers all that it holds."""
    changes: tuple[str, ...] = ()
    """How its meaning differs in the output."""
    repeats: "list[InputItem]" = field(default_factory=list)
    """Earlier entries of this mapping whose key came again."""

    def take(self, name: str) -> "InputItem | None":
        """Read one key of this mapping. A key with no value counts as absent."""
        item = self.value.get(name) if isinstance(self.value, dict) else None
        if item is None or item.value is None:
            return None
        item.read = True
        return item

    def section(self, name: str) -> "InputItem":
        """The mapping under a key, or an empty one."""
        item = self.take(name)
        if item and not isinstance(item.value, dict):
            item.skip("it must be a mapping of `key: value` lines")
        return item if item and not item.skipped else InputItem((*self.key, name), self.line, {})

    def entries(self) -> "dict[str, InputItem]":
        """Read every key of this mapping."""
        if not isinstance(self.value, dict):
            self.skip("it must be a mapping of `key: value` lines")
            return {}
        return {name: item for name in self.value if (item := self.take(name))}

    def members(self) -> "list[InputItem]":
        """Read every member of this list."""
        if not isinstance(self.value, list):
            self.skip("it must be a list")
            return []
        for item in self.value:
            item.read = True
        return [item for item in self.value if item.value is not None]

    def skip(self, why: str) -> None:
        self.skipped = self.skipped or why

    def change(self, how: str) -> None:
        if how not in self.changes:
            self.changes += (how,)

    def walk(self) -> "Iterator[InputItem]":
        """This item and those in it, except what lies in one that is skipped or unread."""
        if self.value is None:
            return
        yield self
        if self.read and not self.skipped and isinstance(self.value, dict | list):
            for item in (*self.repeats, *(self.value.values() if isinstance(self.value, dict) else self.value)):
                yield from item.walk()


def first_of(*items: InputItem | None) -> InputItem | None:
    """The first that is given. The others are listed as overridden."""
    winner, *others = [item for item in items if item] or (None,)
    for other in others:
        if winner and other and other.skipped == "" and (other.text is None or other.text != winner.text):
            other.skip(f"line {winner.line} overrides it")
    return winner


def read_tree(name: str, data: bytes) -> InputItem:
    """Raises ConfigError."""
    try:
        node = yaml.compose(data, yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise ConfigError(_syntax_error(name, error, data)) from None
    if node is None:
        raise ConfigError(f"{name}: the file is empty")
    root = _Builder(name, _FREE_SIZE + _MAX_GROWTH * len(data)).item(node, (), 1, 0)
    root.read = True
    return root


class _Builder:
    def __init__(self, name: str, room: int) -> None:
        self._name, self._room = name, room
        self._scalars = SafeConstructor()

    def item(self, node: yaml.Node, key: Key, line: int, depth: int) -> InputItem:
        self._room -= _NODE_SIZE + len(node.value) + len(str(key[-1:]))
        if self._room < 0:
            raise ConfigError(f"{self._name}: its anchors expand to over {_MAX_GROWTH} times its size")
        if depth > _MAX_DEPTH:
            raise ConfigError(f"{self._name}: line {line}: it is nested too deeply, or an anchor refers to itself")
        if not node.tag.startswith(_TAG):
            raise ConfigError(f"{self._name}: line {line}: a value starts with `!`, a YAML tag. Put quotes around it")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key, line, depth)
        if isinstance(node, yaml.SequenceNode):
            members = enumerate(node.value)
            return InputItem(key, line, [self.item(n, (*key, i), n.start_mark.line + 1, depth + 1) for i, n in members])
        return InputItem(key, line, self._scalar(node), node.value)

    def _mapping(self, node: yaml.MappingNode, key: Key, line: int, depth: int) -> InputItem:
        merged: dict[str, InputItem] = {}
        own: dict[str, InputItem] = {}
        repeats = []
        for name_node, value_node in node.value:
            name, at = name_node.value, name_node.start_mark.line + 1
            if not isinstance(name, str):
                raise ConfigError(f"{self._name}: line {at}: a key must be text. If this is a template, fill it in")
            if name_node.tag == f"{_TAG}merge":
                for source in reversed(value_node.value) if isinstance(value_node, yaml.SequenceNode) else [value_node]:
                    if not isinstance(values := self.item(source, key, at, depth + 1).value, dict):
                        raise ConfigError(f"{self._name}: line {at}: `<<` must name a mapping")
                    merged |= values
                continue
            if earlier := own.get(name):
                earlier.skip(f"the same key on line {at} replaces it, in LiteLLM too")
                repeats.append(earlier)
            own[name] = self.item(value_node, (*key, name), at, depth + 1)
        return InputItem(key, line, merged | own, repeats=repeats)

    def _scalar(self, node: yaml.Node) -> str | float | bool | None:
        kind = node.tag.removeprefix(_TAG)
        value: str | float | bool | None = node.value
        if kind in ("null", "bool", "int", "float") and len(node.value) <= _LONGEST_NUMBER:
            with suppress(ValueError, LookupError):
                value = getattr(self._scalars, f"construct_yaml_{kind}")(node)
        return value
