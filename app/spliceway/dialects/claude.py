"""Claude's rules for schemas, caching, thinking and sampling, in any API that reaches it.

Fields have the names that Messages gives them.
"""

from collections.abc import Callable, Iterator

from spliceway.dialects import fields
from spliceway.dialects.draft import ANY_REASONING, Draft
from spliceway.dialects.prompt import Format, Prompt, Tool
from spliceway.dialects.schemas import Closed, parameters
from spliceway.dialects.values import dicts, present
from spliceway.wire import Json

Steps = Iterator[tuple[object, list[object]]]
"""The role and the types of block of each turn, from the last to the first."""

DEFAULT_LIMIT = 32_000
"""For a model whose ceiling is not known."""
MAX_STRICT_TOOLS = 20
MAX_CACHE_MARKS = 4
MIN_BUDGET = 1024
BUILT_IN = ("bash_", "text_editor_", "computer_", "memory_", "browser_")
"""Tools that the client runs, but that only Claude knows the schema of."""
UNKNOWN_BUILT_IN = "the request offers a built-in tool that only Claude knows"
_THOUGHT_KEYS = frozenset({"thinking", "data", "reasoningContent"})
"""A block with one of these holds thinking, which takes no cache mark."""


def tool_schemas(tools: list[Tool], draft: Draft) -> list[tuple[Json, bool]]:
    """Each tool's schema, and whether the target is to enforce it. We check the other strict ones."""
    found = []
    room = 0 if "schema" in draft.quirks.lacks or "strict" in draft.without else MAX_STRICT_TOOLS
    for tool in tools:
        schema, strict = parameters(tool, draft), False
        if tool.strict:
            closed = Closed(schema)
            if room and not closed.loosened and not closed.impossible and "type" in closed.schema:
                schema, strict, room = closed.schema, True, room - 1
            else:
                fields.emulate_strict(draft, tool.name, schema)
        found.append((schema, strict))
    return found


def enforced_schema(form: Format, draft: Draft) -> Json | None:
    """The schema to send, or None if the answer must be asked for in words."""
    if form.schema is None:
        return None
    closed = Closed(form.schema)
    if closed.impossible or not fields.takes_schema(draft):
        return None
    if closed.loosened:
        fields.check_bounds(draft, form.schema)
    return closed.schema


def thinking_for(prompt: Prompt, draft: Draft) -> tuple[Json | None, str | None]:
    """The `thinking` field and the effort. `fit_thinking` brings them within what the model takes."""
    kinds, effort = draft.quirks.thinking or (), prompt.effort
    if effort == "none":
        return {"type": "disabled"}, None
    if "adaptive" in kinds and (effort or draft.quirks.reasons):
        # Newer models leave the text out unless asked, and a silent stream looks stalled.
        return {"type": "adaptive", "display": "summarized"}, effort
    if effort:
        return {"type": "enabled", "budget_tokens": prompt.budget or fields.BUDGETS.get(effort, 8192)}, None
    return None, None


def mark_for_cache(draft: Draft, tools: list[Json], system: list[Json], messages: list[Json]) -> None:
    """A cache write costs extra, so the conversation is marked only if it is likely to go on."""
    blocks = [*tools, *system, *(block for message in messages for block in message["content"])]
    marked = [block for block in blocks if "cache_control" in block]
    for block in marked[:-MAX_CACHE_MARKS]:
        del block["cache_control"]
    if marked or not draft.quirks.auto_cache:
        return
    ends = (system or tools)[-1:]
    if tools or len(messages) > 1:
        ends += [block for block in messages[-1]["content"] if _THOUGHT_KEYS.isdisjoint(block)][-1:]
    for block in ends:
        block["cache_control"] = {"type": "ephemeral"}


def fit_thinking(draft: Draft, forced: bool, loop_lacks_thinking: Callable[[], bool]) -> bool:
    """Returns whether the client asked for thinking and gets it."""
    asked, effort = draft.mapping("thinking"), draft.mapping("output_config").get("effort")
    thinking, wanted = (asked, effort) if draft.own_request else _accepted(draft, asked, effort)
    if "thinking" in draft.refused:
        thinking, wanted = {}, None
    if thinking.get("type") == "enabled":
        draft.needs_whole_history = True
        ruled_out = draft.rest or draft.prefilled or loop_lacks_thinking()
        thinking = {} if ruled_out else _within_budget(draft, thinking, forced)
    elif draft.prefilled and thinking.get("type") == "adaptive":
        thinking = {"type": "disabled"}
    if thinking != asked:
        draft.fields.pop("thinking", None)
        draft.fields |= present(thinking=thinking or None)
        draft.note("changed `thinking` to suit the model" if thinking else "left out thinking")
    thinks = thinking.get("type") in ("enabled", "adaptive")
    if not thinks and (thinking != asked or ANY_REASONING in draft.without):
        _forget_clearing(draft)
    if (wanted := fields.nearest_effort(draft, wanted)) != effort:
        draft.nest("output_config", "effort", wanted)
    return thinks


def lacks_thinking(steps: Steps) -> bool:
    """Whether a tool loop is under way whose first step does not open with thinking."""
    first = None
    for role, kinds in steps:
        if role == "assistant":
            first = kinds
        elif "tool_result" not in kinds:
            break
    return first is not None and "tool_use" in first and first[0] not in ("thinking", "redacted_thinking")


def _forget_clearing(draft: Draft) -> None:
    """An edit that clears thinking is refused when there is none."""
    if edits := dicts(draft.mapping("context_management").get("edits")):
        kept = [edit for edit in edits if not str(edit.get("type")).startswith("clear_thinking")]
        draft.nest("context_management", "edits", kept or None)


def _accepted(draft: Draft, thinking: Json, effort: object) -> tuple[Json, object]:
    """The nearest type of thinking that the model has, and the effort that goes with it."""
    kinds, kind, budget = draft.quirks.thinking, thinking.get("type"), thinking.get("budget_tokens")
    if kinds is None or kind in kinds:
        return thinking, effort
    if kind in ("disabled", "between_tools"):
        off = next((other for other in ("disabled", "between_tools") if other in kinds), None)
        return ({"type": off}, effort) if off else ({}, effort or "low")
    if kind == "enabled" and "adaptive" in kinds:
        level = effort or fields.effort_for(budget if isinstance(budget, int) else None)
        return {"type": "adaptive", "display": thinking.get("display", "summarized")}, level
    if kind == "adaptive" and "enabled" in kinds:
        return {"type": "enabled", "budget_tokens": fields.BUDGETS.get(str(effort), 8192)}, effort
    return ({} if kind in ("enabled", "adaptive") else thinking), effort


def _within_budget(draft: Draft, thinking: Json, forced: bool) -> Json:
    """Thinking on a budget rules out much else, and it is the part that does not change what is asked."""
    if draft.own_request or forced:
        return thinking if draft.own_request else {}
    limit, budget = draft.get("max_tokens"), thinking.get("budget_tokens")
    if not isinstance(limit, int) or not isinstance(budget, int) or budget < limit:
        return thinking
    return {**thinking, "budget_tokens": limit // 2} if limit // 2 >= MIN_BUDGET else {}


def fit_sampling(draft: Draft, thinking: bool) -> None:
    if draft.quirks.sampling == "never" or not draft.own_request:
        fields.fit_sampling(draft, thinking)
    if draft.own_request or "temperature" not in draft.fields:
        return
    temperature = draft.get("temperature")
    if isinstance(temperature, int | float) and temperature > 1:
        draft.fields["temperature"] = 1
        draft.note("lowered temperature to 1")
    if draft.quirks.sampling != "always":
        # Claude takes one of the two.
        draft.drop("top_p")
