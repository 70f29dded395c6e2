"""Edit a Messages body, the client's own or a translated one, to suit the target's quirks."""

from spliceway.dialects import fields, search
from spliceway.dialects.anthropic.history import OUTLINE, fit_history, loop_lacks_thinking
from spliceway.dialects.anthropic.parse import BUILT_IN
from spliceway.dialects.draft import Draft
from spliceway.dialects.tail import fit_tail
from spliceway.dialects.values import dicts, dig, present
from spliceway.wire import Json

COMMON = fields.names(
    """model messages system stream max_tokens temperature top_p top_k stop_sequences tools tool_choice thinking
    output_config output_format metadata"""
)
MIN_BUDGET = 1024


def adapt(draft: Draft) -> None:
    forced = forced_tool(draft.get("tool_choice")) is not None
    if draft.continues_text:
        draft.fields.pop("output_format", None)
        draft.nest("output_config", "format", None)
    if not draft.own_request:
        schema = bool(draft.mapping("output_config").get("format")) or draft.filled("output_format")
        fields.check_needs(draft, forced=forced, schema=schema)
    if not draft.native_tools and not draft.translated and draft.filled("tools"):
        _keep_functions(draft)
    fit_history(draft)
    fit_tail(draft, draft.history(OUTLINE), forced=forced)
    fields.fit_limit(draft, "max_tokens")
    if fields.limit_too_high(draft, "max_tokens"):
        draft.fields["max_tokens"] = fields.SAFE_LIMIT
        draft.note(f"lowered the token limit to {fields.SAFE_LIMIT}")
    _fit_sampling(draft, _fit_thinking(draft, forced))
    fields.screen(draft, COMMON)


def forced_tool(choice: object) -> str | None:
    return str(dig(choice, "name") or "") if dig(choice, "type") in ("any", "tool") else None


def _keep_functions(draft: Draft) -> None:
    tools, choice = draft.objects("tools"), draft.mapping("tool_choice")
    kept = [tool for tool in tools if tool.get("type") in (None, "custom")]
    if len(kept) == len(tools):
        return
    if any(str(tool.get("type")).startswith(BUILT_IN) for tool in tools):
        return draft.object_to("the request offers a built-in tool that only Claude knows")
    searches = any(str(tool.get("type")).startswith("web_search") for tool in tools)
    if searches and not kept and choice.get("type") != "none":
        search.do_without(draft)
    names = [tool.get("name") for tool in kept]
    if (choice.get("type") == "tool" and choice.get("name") not in names) or (choice.get("type") == "any" and not kept):
        return draft.object_to("the request forces a hosted tool that it lacks")
    draft.note("left out a hosted tool")
    draft.fields["tools"] = kept
    if not kept:
        del draft.fields["tools"]
        draft.fields.pop("tool_choice", None)


def _fit_thinking(draft: Draft, forced: bool) -> bool:
    """Returns whether the client asked for thinking and gets it."""
    asked, effort = draft.mapping("thinking"), draft.mapping("output_config").get("effort")
    thinking, wanted = (asked, effort) if draft.own_request else _accepted(draft, asked, effort)
    if thinking.get("type") == "enabled":
        thinking = _within_budget(draft, thinking, forced)
    elif draft.prefilled and thinking.get("type") == "adaptive":
        thinking = {"type": "disabled"}
    if thinking != asked:
        draft.fields.pop("thinking", None)
        draft.fields |= present(thinking=thinking or None)
        draft.note("changed `thinking` to suit the model" if thinking else "left out thinking")
        if thinking.get("type") not in ("enabled", "adaptive"):
            _forget_clearing(draft)
    if (wanted := fields.nearest_effort(draft, wanted)) != effort:
        draft.nest("output_config", "effort", wanted)
    return thinking.get("type") in ("enabled", "adaptive")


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
    if draft.rest or draft.prefilled or (draft.target.preset and loop_lacks_thinking(draft)):
        return {}
    if draft.own_request or forced:
        return thinking if draft.own_request else {}
    limit, budget = draft.get("max_tokens"), thinking.get("budget_tokens")
    if not isinstance(limit, int) or not isinstance(budget, int) or budget < limit:
        return thinking
    return {**thinking, "budget_tokens": limit // 2} if limit // 2 >= MIN_BUDGET else {}


def _fit_sampling(draft: Draft, thinking: bool) -> None:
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
