"""JSON Schemas, in the subsets that vendors can enforce."""

from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from typing import Any

from spliceway import wire
from spliceway.dialects.draft import Draft
from spliceway.dialects.fields import names
from spliceway.dialects.prompt import Format, Tool
from spliceway.dialects.values import dicts, dig, present
from spliceway.wire import Json

_MAPS = ("properties", "$defs", "definitions")
_UNIONS = ("anyOf", "oneOf", "allOf")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
# What Anthropic's grammar compiler takes. It refuses other keywords, whether they constrain or only annotate.
_ENFORCED = names(
    """type properties required additionalProperties items enum const anyOf allOf $ref $defs definitions description
    title default format pattern minItems"""
)
_BOUNDS = names(
    """minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
    minProperties maxProperties prefixItems contains propertyNames patternProperties dependentRequired not if then
    else oneOf format pattern const enum allOf"""
)
_FORMATS = names("date-time time date duration email hostname uri ipv4 ipv6 uuid")


def rewrite(schema: Any, edit: Callable[[Json], Json]) -> Any:
    """A copy of `schema` with `edit` applied to it and to every schema inside it."""
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _MAPS and isinstance(value, dict):
            copy[key] = {name: rewrite(inner, edit) for name, inner in value.items()}
        elif key in _LISTS and isinstance(value, list):
            copy[key] = [rewrite(inner, edit) for inner in value]
        elif key == "items":
            copy[key] = rewrite(value, edit)
    return edit(copy)


def _is_object(node: Json) -> bool:
    return node.get("type") == "object" or isinstance(node.get("properties"), dict)


def parameters(tool: Tool, draft: Draft) -> Json:
    """A tool's schema with the root that all vendors take: an object that lists its properties, and is no union."""
    schema = tool.schema or {}
    if "schema" in draft.without and (plain := rewrite(schema, _plainly) | {"type": "object"}) != schema:
        draft.note("simplified a tool's schema")
        if tool.strict:
            draft.emulated.tool_schemas[tool.name] = schema
        schema = plain
    if "type" not in schema or "properties" not in schema:
        schema = _resolved(schema, schema) | {"type": "object"}
        schema = {**schema, "properties": schema.get("properties") or {}}
    if schema.keys().isdisjoint(_UNIONS):
        return schema
    flat = {key: value for key, value in schema.items() if key not in _UNIONS}
    unions = {key: [_resolved(each, schema) for each in dicts(schema[key])] for key in _UNIONS if key in schema}
    flat["properties"] = _all_properties([schema, *(each for union in unions.values() for each in union)])
    required = [*_required(schema)]
    for key, union in unions.items():
        every = [name for each in union for name in _required(each)]
        required += [name for name in every if key == "allOf" or every.count(name) == len(union)]
    rule = wire.dumps({key: schema[key] for key in unions}).decode()
    if tool.strict:
        draft.emulated.tool_schemas.setdefault(tool.name, schema)
    draft.note("described a union at the root of a tool's schema")
    description = f"{flat.get('description', '')} Must satisfy {rule}".lstrip()
    return flat | {"required": [*dict.fromkeys(required)], "description": description}


def _plainly(node: Json) -> Json:
    """llama.cpp cannot compile every pattern, and Ollama cannot read `true` or `false` in place of a schema."""
    describe_bounds(node, lambda key, _: key != "pattern")
    if isinstance(properties := node.get("properties"), dict):
        node["properties"] = {
            name: {} if each is True else each for name, each in properties.items() if each is not False
        }
    return node


def _required(node: Json) -> list[str]:
    required = node.get("required")
    return [name for name in required if isinstance(name, str)] if isinstance(required, list) else []


def _resolved(node: Json, root: Json) -> Json:
    """With what its local `$ref` points to in place of that."""
    reference = node.get("$ref")
    found = dig(root, *reference.split("/")[1:]) if isinstance(reference, str) and reference.startswith("#/") else None
    return found | {key: value for key, value in node.items() if key != "$ref"} if isinstance(found, dict) else node


def _all_properties(nodes: list[Json]) -> Json:
    forms: dict[str, list[Any]] = {}
    for node in nodes:
        for name, form in node["properties"].items() if isinstance(node.get("properties"), dict) else ():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    return {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()}


def _with_items(node: Json) -> Json:
    return {"items": {}} | node if node.get("type") == "array" else node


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
    if form.strict and draft.quirks.all_required and (schema := rewrite(schema, _require_all)) != form.schema:
        draft.note("made the schema's optional properties required")
    strict = form.strict
    if strict and draft.quirks.all_required and _has_open_object(schema):
        schema, strict, draft.emulated.schema = form.schema, False, form.schema
        draft.note("a schema with an open object is not strict")
    return present(name=form.name, description=form.description, schema=schema, strict=strict)


def _has_open_object(schema: Any) -> bool:
    found = []

    def look(node: Json) -> Json:
        found.append(_is_object(node) and node.get("additionalProperties") is not False)
        return node

    rewrite(schema, look)
    return any(found)


def openai_function(tool: Tool, draft: Draft) -> Json:
    """To require an optional argument would change the call, so such a tool is not strict."""
    schema = parameters(tool, draft)
    strict = tool.strict and not (draft.emulation and tool.name in draft.emulation.tool_schemas)
    if strict and draft.quirks.all_required and (rewrite(schema, _require_all) != schema or _has_open_object(schema)):
        strict, draft.emulated.tool_schemas[tool.name] = False, schema
        draft.note("a tool with optional arguments is not strict")
    # OpenAI refuses an array that does not say what its items are.
    if draft.quirks.all_required and (text := wire.dumps(schema)).count(b'"type":"array"') > text.count(b'"items":'):
        schema = rewrite(schema, _with_items)
    return present(name=tool.name, description=tool.description, parameters=schema, strict=strict or None)


class Closed:
    """A schema as Anthropic takes it: every object closed, and bounds told in words."""

    def __init__(self, schema: Json) -> None:
        self.loosened = False
        self.impossible = _recursive(schema)
        self.schema: Json = rewrite(schema, self._close)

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
        self.loosened |= describe_bounds(node, _enforced)
        return node


def describe_bounds(node: Json, enforced: Callable[[str, Any], bool]) -> bool:
    """Take out the keywords that are not `enforced`, and tell those that constrain in words. True if any did."""
    refused = {key: node.pop(key) for key in list(node) if not enforced(key, node[key])}
    if bounds := {key: value for key, value in refused.items() if key in _BOUNDS}:
        node["description"] = f"{node.get('description', '')} Must satisfy {wire.dumps(bounds).decode()}".lstrip()
    return bool(bounds)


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

    rewrite(schema, collect)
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
