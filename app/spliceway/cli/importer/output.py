"""The config as YAML, and the listing. The listing shows keys and models' names, and no other value."""

import io
import json
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import yaml

from spliceway.cli.importer.tree import InputItem
from spliceway.cli.importer.values import Json
from spliceway.config.document import Key

_LONGEST_KEY = 80
_ONE_LINE = 80
"""A collection whose contents are about this short is written on one line."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        quoted = not text.isprintable() or "${" in text or text.startswith("*")
        # Under `params.set`, a bare value that is JSON would be read as JSON.
        with suppress(ValueError, RecursionError):
            json.loads(text)
            quoted = True
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if quoted else None)

    def represent_entries(self, entries: Json) -> yaml.MappingNode:
        return self.represent_mapping("tag:yaml.org,2002:map", entries.items(), len(str(entries)) <= _ONE_LINE)

    def represent_members(self, members: list[Any]) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", members, len(str(members)) <= _ONE_LINE)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(dict, _Dumper.represent_entries)
_Dumper.add_representer(list, _Dumper.represent_members)


def render(config: Json, lines: list[str]) -> str:
    root = _Dumper(io.StringIO()).represent_entries(config)
    root.flow_style = False
    for key, value in root.value:
        if key.value in ("provider", "alias", "clients"):
            value.flow_style = False
    text = yaml.serialize(root, Dumper=_Dumper, allow_unicode=True, width=1_000_000)
    return text + "\n" * bool(lines) + "".join(f"# {line}\n" for line in lines)


def listing(root: InputItem) -> list[str]:
    lost, changed = [], []
    for item in sorted(root.walk(), key=lambda each: each.line):
        if item.skipped or not (item.read or item.value in ({}, [])):
            lost.append(_line(item, item.skipped or _reason(str(item.key[-1])[:_LONGEST_KEY])))
        else:
            changed += [_line(item, how) for how in item.changes]
    sections = {"Not carried over:": lost, "Carried over, with a change in meaning:": changed}
    return [line for title, lines in sections.items() if lines for line in (title, *lines)]


def _line(item: InputItem, text: str) -> str:
    return f"  line {item.line}: {_path(item.key)}: {text}."


def _path(key: Key) -> str:
    """An odd key is quoted and escaped, so that it cannot end the comment that it is in."""
    parts = []
    for part in key:
        if isinstance(part, int):
            parts.append(f"[{part}]")
        else:
            # `KEY=value` and `key:value` are slips that put a secret in a key.
            shown = re.sub(r"(?is)(=|(?:key|secret|token|password):).+", r"\1...", part[:_LONGEST_KEY])
            parts.append(f".{shown if re.fullmatch(r'[!-~]+', shown) else json.dumps(shown)}")
    return "".join(parts).removeprefix(".")


@lru_cache(maxsize=1024)
def _reason(name: str) -> str:
    return next(why for why, globs in _reasons().items() if any(fnmatchcase(name, glob) for glob in globs))


@cache
def _reasons() -> dict[str, list[str]]:
    reasons: dict[str, list[str]] = yaml.safe_load(files(__package__).joinpath("reasons.yaml").read_bytes())
    return reasons
