"""Edit the flat body from `build` to suit the target's quirks."""

from spliceway.dialects import claude, fields, translation
from spliceway.dialects.converse import models
from spliceway.dialects.draft import Draft
from spliceway.wire import Json


def adapt(draft: Draft) -> None:
    forced, thinking = "tool_choice" in draft.fields, False
    translation.fit_ending_and_limit(draft, forced=forced)
    if models.is_claude(draft):
        thinking = claude.fit_thinking(draft, forced, lambda: claude.lacks_thinking(_steps(draft.fields["messages"])))
    else:
        draft.drop("top_k")
    if thinking:
        draft.drop(*fields.SAMPLING)
    claude.fit_sampling(draft, thinking)
    translation.leave_out_refused(draft)


def _steps(messages: list[Json]) -> claude.Steps:
    kinds = {"toolUse": "tool_use", "toolResult": "tool_result", "reasoningContent": "thinking"}
    for message in reversed(messages):
        yield message["role"], [kinds.get(next(iter(block))) for block in message["content"]]
