"""A YAML or JSON file as plain data, with each key's line and with `${variables}` filled in."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from spliceway.errors import ConfigError

Key = tuple[str | int, ...]

MAX_NODES = 200_000
_VARIABLE = re.compile(r"\$(\$?)\{([^}]*)\}")
_SYNTAX_HINTS = {
    "```": "Remove the Markdown fence.",
    "\xa0": "There is a no-break space here; type an ordinary one.",
    "[“”‘’]": "Use straight quotes.",
    r"^\s*/[/*]": "Comments start with #.",
    r"^ *\t": "Indent with spaces, not tabs.",
    r"[\[{].*\$\{": 'Inside [ ] or { }, put quotes around "${NAME}".',
}
_MERGE_TAG = "tag:yaml.org,2002:merge"
_NULL_TAG = "tag:yaml.org,2002:null"


class Document:
    def __init__(
        self, name: str, data: bytes, folder: Path | None = None, variables: Mapping[str, str] = os.environ
    ) -> None:
        """`folder` is where relative secret files lie. Without one the text is ours, so its lines are not shown."""
        self.name, self._folder, self.variables = name, folder, variables
        self.unset: dict[Key, str] = {}
        """Values whose variable has no value, with the fix. They are left out of `data`."""
        self.secret_files: list[Path] = []
        self.commands: dict[str, Path] = {}
        """Each `${cmd:...}`, which stays in `data` as it is, with the folder to run it in."""
        self._lines: dict[Key, int] = {}
        self._nodes = 0
        try:
            root = yaml.compose(data, yaml.CSafeLoader)
        except yaml.YAMLError as error:
            raise ConfigError(_syntax_error(name, error, data)) from None
        try:
            self.data: Any = self._value(root, ()) if root else None
        except RecursionError:
            raise ConfigError(f"{name}: it is nested too deeply, or an anchor refers to itself") from None

    def problem(self, key: Key, text: str) -> str:
        line = next((self._lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self._lines), 1)
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")
        return f"{self.name}: {f'line {line}: ' if self._folder else ''}{f'{path}: ' if path else ''}{text}"

    def _value(self, node: yaml.Node, key: Key) -> Any:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise ConfigError(f"{self.name}: it holds over {MAX_NODES} values, once its anchors are expanded")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key)
        if isinstance(node, yaml.SequenceNode):
            self._lines.update(((*key, i), item.start_mark.line + 1) for i, item in enumerate(node.value))
            values = [self._value(item, (*key, i)) for i, item in enumerate(node.value)]
            return [value for i, value in enumerate(values) if (*key, i) not in self.unset]
        return self._scalar(node, key)

    def _mapping(self, node: yaml.MappingNode, key: Key) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for name_node, value_node in node.value:
            name, line = str(name_node.value).strip(), name_node.start_mark.line + 1
            if name_node.tag == _MERGE_TAG:
                sources = self._value(value_node, key)
                for source in sources if isinstance(sources, list) else [sources]:
                    merged = {**source, **merged} if isinstance(source, dict) else {"<<": source}
                continue
            self._lines[(*key, name)] = line
            if name in lines:
                raise ConfigError(
                    self.problem((*key, name), f"duplicate key, first on line {lines[name]}. Merge the two")
                )
            lines[name] = line
            value = self._value(value_node, (*key, name))
            if value is None and key[-1:] in (("provider",), ("models",), ("clients",)):
                own[name] = {}
            elif value is not None or "set" in key:
                own[name] = value
        return merged | own

    def _scalar(self, node: yaml.Node, key: Key) -> Any:
        """YAML's own guesses are not used: they turn `no` into false, a date into an object and 1.10 into 1.1."""
        if node.tag == _NULL_TAG:
            return None
        if re.fullmatch(r"(?s)\$\{cmd:.*\S.*\}", whole := node.value.strip()) and key[2:3] == ("api_key",):
            self.commands[whole] = (self._folder or Path()).absolute()
            return whole
        text = _VARIABLE.sub(lambda match: match[0][1:] if match[1] else self._variable(match[2], key), node.value)
        if key in self.unset:
            return None
        if not getattr(node, "style", None) and {"set", "quirks"}.intersection(key):
            with suppress(ValueError):
                return json.loads(text.lower() if text in ("True", "False") else text)
        return text

    def _variable(self, expression: str, key: Key) -> str:
        if expression.startswith("cmd:"):
            if str(key[0]).startswith("x-"):
                return ""
            raise ConfigError(self.problem(key, "${cmd:...} can only be the whole of an api_key, with a command in it"))
        if expression.startswith("file:"):
            path = (self._folder or Path()) / expression.removeprefix("file:").strip()
            self.secret_files.append(path)
            try:
                value, why = path.read_text("utf-8-sig").strip(), "is empty"
            except (OSError, ValueError) as error:
                value, why = "", f"cannot be read ({getattr(error, 'strerror', 'it is not UTF-8')})"
            if not value:
                self.unset[key] = f"the file {path} {why}"
            return value
        name, has_default, default = expression.partition(":-")
        value = self.variables.get(name.strip(), "").strip() or default
        if not value and not has_default:
            self.unset[key] = f"the variable {name} is not set. Export it, or write the value here"
        return value


def _syntax_error(name: str, error: yaml.YAMLError, data: bytes) -> str:
    """Without PyYAML's excerpt of the line, which could hold a key."""
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return f"{name}: the file is not UTF-8 text, or holds a control character. Save it as UTF-8"
    number = error.problem_mark.line
    # The parser often stumbles only on the line after the mistake.
    near = b"\n".join(data.splitlines()[max(0, number - 1) : number + 1])[:2000].decode(errors="replace")
    hint = next((f" {text}" for sign, text in _SYNTAX_HINTS.items() if re.search(sign, near, re.MULTILINE)), "")
    opened = error.context_mark and error.context_mark.line != number
    context = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark and opened else ""
    return f"{name}: line {number + 1}: not valid YAML or JSON: {error.problem}{context}.{hint}"
