"""JSON Schemas, in the subsets that vendors can enforce."""

from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from typing import Any

from spliceway import wire
from spliceway.dialects.draft import Draft
from spliceway.dialects.fields import names
from spliceway.dialects.prompt import Format, Tool
from spliceway.dialects.tools import parameters
from spliceway.dialects.values import present
from spliceway.wire import Json

_MAPS = ("properties", "$defs", "definitions")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
# What Anthropic's grammar compiler takes. It refuses other keywords, whether they constrain or only annotate.
_ENFORCED = names(
    """type properties required additionalProperties items enum const anyOf allOf $ref $defs definitions description
    title default format pattern minItems"""
)
_BOUNDS = names(
    """minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
    minProperties maxProperties prefixItems contains propertyNames patternProperties dependentRequired not if then
    else oneOf format"""
)
_FORMATS = names("date-time time date duration email hostname uri ipv4 ipv6 uuid")


def _rewrite(schema: Any, edit: Callable[[Json], Json]) -> Any:
    """A copy of `schema` with `edit` applied to it and to every schema inside it."""
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _MAPS and isinstance(value, dict):
            copy[key] = {name: _rewrite(inner, edit) for name, inner in value.items()}
        elif key in _LISTS and isinstance(value, list):
            copy[key] = [_rewrite(inner, edit) for inner in value]
        elif key == "items":
            copy[key] = _rewrite(value, edit)
    return edit(copy)


def _is_object(node: Json) -> bool:
    return node.get("type") == "object" or isinstance(node.get("properties"), dict)


def _require_all(node: Json) -> Json:
    properties, required = node.get("properties"), node.get("required")
    if isinstance(properties, dict):
        if not isinstance(required, list) or len(required) != len(properties):
            node["required"] = list(properties)
        node.setdefault("additionalProperties", False)
    return node


def openai_format(form: Format, draft: Draft) -> Json:
    """An answer with every property still fits a schema in which some are optional."""
    schema = form.schema
    if form.strict and draft.quirks.all_required and (schema := _rewrite(schema, _require_all)) != form.schema:
        draft.note("made the schema's optional properties required")
    return present(name=form.name, description=form.description, schema=schema, strict=form.strict)


def openai_function(tool: Tool, draft: Draft) -> Json:
    """To require an optional argument would change the call, so such a tool is not strict."""
    schema, strict = parameters(tool), tool.strict
    if strict and draft.quirks.all_required and _rewrite(schema, _require_all) != schema:
        strict = False
        draft.note("a tool with optional arguments is not strict")
    return present(name=tool.name, description=tool.description, parameters=schema, strict=strict or None)


class Closed:
    """A schema as Anthropic takes it: every object closed, and bounds told in words."""

    def __init__(self, schema: Json) -> None:
        self.loosened = False
        self.impossible = _recursive(schema)
        self.schema: Json = _rewrite(schema, self._close)

    def _close(self, node: Json) -> Json:
        if "oneOf" in node and "anyOf" not in node:
            node["anyOf"] = node.pop("oneOf")
        if "anyOf" in node:
            # It is refused beside other keywords. Its options normally repeat the type.
            self.impossible |= "properties" in node
            node.pop("type", None)
        elif _is_object(node):
            self.impossible |= bool(node.get("additionalProperties", "properties" not in node))
            node["additionalProperties"] = False
        refused = {key: node.pop(key) for key in list(node) if not _enforced(key, node[key])}
        if bounds := {key: value for key, value in refused.items() if key in _BOUNDS}:
            self.loosened = True
            node["description"] = f"{node.get('description', '')} Must satisfy {wire.dumps(bounds).decode()}".lstrip()
        return node


def _enforced(key: str, value: object) -> bool:
    if key == "minItems":
        return value in (0, 1)
    return str(value) in _FORMATS if key == "format" else key in _ENFORCED


def _references(schema: Any) -> set[str]:
    found: set[str] = set()

    def collect(node: Json) -> Json:
        if isinstance(node.get("$ref"), str):
            found.add(node["$ref"])
        return node

    _rewrite(schema, collect)
    return found


def _recursive(schema: Json) -> bool:
    graph = {"#": _references(schema)}
    for key in _MAPS[1:]:
        if isinstance(schema.get(key), dict):
            graph |= {f"#/{key}/{name}": _references(inner) for name, inner in schema[key].items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False
