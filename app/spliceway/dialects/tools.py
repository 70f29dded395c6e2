"""Tools as plain functions, and tool-call ids in the form that a target takes."""

import re
from collections import deque
from hashlib import blake2b
from typing import Any

from spliceway import wire
from spliceway.dialects import search
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.prompt import Choice, Prompt, Tool, ToolCall
from spliceway.dialects.request import ToolName
from spliceway.dialects.values import invalid
from spliceway.wire import Json

ID_FORMS = {
    "any": re.compile(r".+", re.DOTALL),
    "short": re.compile(r".{1,40}", re.DOTALL),
    "nine": re.compile(r"[a-zA-Z0-9]{9}"),
    "word": re.compile(r"[a-zA-Z0-9_-]+"),
    "long_word": re.compile(r"[a-zA-Z0-9_-]{1,64}"),
    "long": re.compile(r".{1,64}", re.DOTALL),
}
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_TEXT_INPUT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as raw text."}},
    "required": ["input"],
    "additionalProperties": False,
}


def _digest(text: str) -> str:
    data = blake2b(text.encode(errors="surrogatepass"), digest_size=9).digest()
    return "".join([_ALPHABET[byte % 62] for byte in data])


class CallIds:
    """Gives each call a distinct id of the right form, and each result the id of its call.

    An id depends only on the history before it, so a growing conversation keeps its cached prefix.
    Some vendors number their calls afresh in each turn, or leave ids empty, so results are paired in order.
    """

    def __init__(self, form: str, *, distinct: bool = True) -> None:
        """Without `distinct`, an id that comes twice is no reason to change any."""
        self._fits, self._distinct = ID_FORMS[form].fullmatch, distinct
        self._used: set[str] = set()
        self._open: dict[str, deque[str]] = {}

    def all_fit(self, call_ids: list[Any]) -> bool:
        """Whether a history with these calls can keep its ids."""
        ids = [id for id in call_ids if type(id) is str]
        return all(map(self._fits, ids)) and not (self._distinct and len(set(ids)) < len(ids))

    def turn(self) -> None:
        """A model's turn begins, so no earlier call will be answered now."""
        self._open.clear()

    def call(self, id: str) -> str:
        new = id if self._fits(id) else _digest(id)
        while new in self._used:
            new = _digest(f"{new}{len(self._used)}")
        self._used.add(new)
        self._open.setdefault(id, deque()).append(new)
        return new

    def result(self, id: str) -> str:
        waiting = self._open.get(id)
        return waiting.popleft() if waiting else id if self._fits(id) else _digest(id)


class Toolbox:
    """A prompt's tools under names that any model can call. `draft.tools` learns the way back."""

    def __init__(
        self, prompt: Prompt, draft: Draft, search_filters: tuple[str, ...] = (), *, identifiers: bool = False
    ) -> None:
        """`identifiers`: a name may not start with a digit or a dash."""
        self._draft, self._identifiers = draft, identifiers
        self.search = search.translated(prompt, draft, search_filters)
        self._names: dict[tuple[str | None, str], str] = {}
        self._taken = {tool.name for tool in prompt.tools if not tool.namespace}
        self.functions: list[Tool] = []
        for tool in {(tool.namespace, tool.name): tool for tool in prompt.tools}.values():
            name = self.name(tool)
            if tool.custom or tool.search or tool.encrypted or name != tool.name:
                draft.tools[name] = ToolName(tool.name, tool.namespace, tool.custom, tool.search, tool.encrypted)
                tool = _function(tool, name, draft)
            self.functions.append(tool)
        self.choice = prompt.choice if self.functions or self.search else None
        self.parallel = prompt.parallel if self.functions else None
        if prompt.choice and prompt.choice.mode == "required" and not self.choice:
            unfit("a tool call is required, and it has none of the tools")
        if self.choice and self.choice.name:
            self.choice = Choice("required", self._chosen(self.choice.name, self.choice.namespace))

    def name(self, tool: Tool | ToolCall) -> str:
        key = tool.namespace, tool.name
        if key not in self._names:
            # For a tool that is no longer offered, the name depends on those that earlier calls have taken.
            self._draft.needs_whole_history |= type(tool) is ToolCall and bool(tool.namespace)
            name = f"{tool.namespace.rstrip('_')}__{tool.name}" if tool.namespace else tool.name
            if not _NAME.fullmatch(name) or (tool.namespace and name in self._taken):
                name = f"{re.sub(r'[^a-zA-Z0-9_-]', '_', name)[-54:]}_{_digest(repr(key))}"
            if self._identifiers and name[0] in "-0123456789":
                name = f"_{name[:53]}_{_digest(repr(key))}"
            self._taken.add(name)
            self._names[key] = name
        return self._names[key]

    def _chosen(self, name: str, namespace: str | None) -> str:
        found = self._names.get((namespace, name)) or next((v for k, v in self._names.items() if k[1] == name), None)
        return found or invalid("tool_choice", "it names a tool that is not in `tools`")


def _function(tool: Tool, name: str, draft: Draft) -> Tool:
    if not tool.custom:
        return Tool(name, tool.description, tool.schema, tool.strict)
    description = f"{tool.description or ''}\n\nPut the raw text in `input`.".lstrip()
    if tool.grammar:
        description += f" It must follow this {tool.grammar.get('syntax')} grammar:\n{tool.grammar.get('definition')}"
        draft.note("a custom tool's grammar is described, not enforced")
    return Tool(name, description, _TEXT_INPUT)


def arguments_text(arguments: str | Json) -> str:
    """Always a JSON object, since servers that give the history to a chat template refuse anything else."""
    if isinstance(arguments, str) and wire.is_object(arguments):
        return arguments
    return wire.dumps(arguments_object(arguments)).decode()


def arguments_object(arguments: str | Json) -> Json:
    """A model's broken JSON stays in the history, since the tool's result usually complains of it."""
    if not isinstance(arguments, str):
        return arguments
    try:
        value = wire.loads(arguments.encode(errors="backslashreplace") or b"{}")
    except ValueError:
        value = None
    return value if isinstance(value, dict) else {"invalid_arguments": arguments}
