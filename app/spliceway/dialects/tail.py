"""How a conversation ends: with the client's own prefill, or with our request for the rest of a cut answer.

All three APIs take `{"role": ..., "content": "..."}` as a turn, so this serves them all.
"""

from spliceway.core.failure import Failure, Fault, Kind
from spliceway.core.wire import Json
from spliceway.dialects.draft import Draft, dicts, unfit
from spliceway.dialects.fields import GRAMMARS
from spliceway.dialects.needs import dig
from spliceway.dialects.request import Rest

NUDGE = "Continue."


def fit_tail(draft: Draft, name: str, *, forced: bool) -> None:
    """`name` is the field that holds the turns. Sets `draft.prefilled` if the model is to go on from the last."""
    if draft.rest:
        _ask_for_rest(draft, draft.objects(name), draft.rest, forced)
    elif not draft.direct and draft.ends_on_assistant(name) and _is_open(draft.objects(name)[-1]):
        _end_on_assistant(draft, draft.objects(name))
    if draft.prefilled and draft.api == "chat":
        if draft.quirks.prefill_flag:
            draft.objects(name)[-1][draft.quirks.prefill_flag] = True
        draft.fields.update(draft.quirks.prefill_fields)


def _is_open(turn: Json) -> bool:
    return turn.get("role") == "assistant" and not turn.get("tool_calls") and _text_at(turn) is not None


def _text_at(turn: Json) -> tuple[Json, str] | None:
    """The object and the key that hold the turn's last text."""
    content = turn.get("content")
    if isinstance(content, str):
        return turn, "content"
    parts = dicts(content)
    return (parts[-1], "text") if parts and isinstance(parts[-1].get("text"), str) else None


def _meant_as_prefill(draft: Draft) -> bool:
    """Whether the model that the client asked for would go on from its last turn, and not answer it."""
    request, quirks = draft.request, draft.primary.quirks
    if request.api == "anthropic" or request.get("continue_final_message"):
        return True
    if quirks.prefill and not quirks.prefill_flag and not quirks.prefill_fields:
        return True
    return bool(dig(request.get("messages"), -1, "prefix"))


def _takes_prefill(draft: Draft) -> bool:
    return draft.quirks.prefill and (draft.quirks.prefill_tools or not draft.filled("tools"))


def _end_on_assistant(draft: Draft, turns: list[Json]) -> None:
    if not _meant_as_prefill(draft):
        if draft.quirks.ends_with_user or draft.api == "anthropic":
            turns.append({"role": "user", "content": NUDGE})
            draft.note("added a user turn after the last assistant turn")
    elif _takes_prefill(draft) and draft.quirks.prefill_echoed == draft.primary.quirks.prefill_echoed:
        draft.prefilled = True
        if draft.api == "anthropic" and (place := _text_at(turns[-1])):
            place[0][place[1]] = place[0][place[1]].rstrip()
    elif draft.target.preset:
        unfit("the request ends in a prefill, which it would not continue in the same way")


def _ask_for_rest(draft: Draft, turns: list[Json], rest: Rest, forced: bool) -> None:
    partial, instruction = rest.resume.partial, rest.resume.instruction
    if not turns:
        unfit("the request has no turns to add to")
    if any(draft.request.get(name) for name in GRAMMARS & draft.request.fields.keys()):
        unfit("an answer that follows a grammar cannot be continued")
    # A forced call is still owed, and a server that forces one writes it in place of the prefill's next words.
    if instruction is None and (forced or (not draft.quirks.prefill_tools and draft.filled("tools"))):
        raise Fault(Failure(Kind.UNFIT, "it takes no prefill with these tools", refused="prefill"))
    if _is_open(turns[-1]) and (place := _text_at(turns[-1])):
        holder, key = place
        if not _meant_as_prefill(draft):
            partial = f"{holder[key]}\n\n{partial}"
        elif not (draft.primary.quirks.prefill_echoed and partial.startswith(holder[key])):
            partial = holder[key] + partial
        holder[key] = partial
        turns[-1].pop("prefix", None)
    else:
        turns.append({"role": "assistant", "content": partial})
    for name in ("continue_final_message", "add_generation_prompt"):
        draft.fields.pop(name, None)
    if instruction is None:
        draft.prefilled = True
    else:
        turns.append({"role": "user", "content": instruction})
