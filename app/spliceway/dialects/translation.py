"""What the formats that only upstreams speak have in common.

Their `build` leaves a flat body in `draft.fields`: settings under their usual names, and `messages` with the roles
`user` and `assistant`, whose `content` is a list of the format's own parts. So the shared edits work on it, and
only `encode` gives it its real shape.
"""

from urllib.parse import quote

from msgspec import structs

from spliceway.dialects import emulation, fields, turn_order
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.history import WHOLE, Outline
from spliceway.dialects.prompt import Choice, Media, Part, Prompt, Text, ToolCall, ToolResult, Turn, text_of
from spliceway.dialects.tail import NUDGE, fit_tail
from spliceway.dialects.tools import CallIds, Toolbox
from spliceway.dialects.values import present
from spliceway.wire import Json

_TURNS = Outline("messages", WHOLE)


def model_in_url(model: str, safe: str = "") -> str:
    """As one segment of a path, whatever it holds."""
    if not model.strip("."):
        unfit("the model's name cannot stand in a URL")
    return quote(model, safe=safe)


def conversation(prompt: Prompt, draft: Draft, instructions: list[str], ids: CallIds) -> tuple[list[Text], list[Turn]]:
    """The system prompt, ending in our `instructions`, and turns that alternate from the user's.

    No text is blank, and a turn that follows calls starts with their results, in the same order. That relies on
    `prompt` coming from `gaps.filled_prompt`.
    """
    system: list[Text] = []
    talk = Prompt()
    for turn in prompt.turns:
        parts = [part for part in turn.parts if type(part) is not Text or (part.text and not part.text.isspace())]
        if turn.role != "system":
            talk.add(turn.role, parts)
        elif len(texts := [part for part in parts if type(part) is Text]) < len(parts):
            unfit("its API takes only text in a system prompt")
        elif not talk.turns:
            system += texts
        elif texts:
            talk.add("user", [_as_users_words(texts)])
            draft.note(turn_order.NOTE)
    system += map(Text, instructions)
    turns = talk.turns
    if not turns or turns[0].role != "user":
        turns.insert(0, Turn("user", [Text(NUDGE)]))
    if system and "system" in draft.without:
        turns[0].parts.insert(0, _as_users_words(system))
        draft.note("sent the system prompt as the user's")
        system = []
    _pair(turns, ids)
    return system, turns


def _as_users_words(texts: list[Text]) -> Text:
    return Text(turn_order.as_users_words(text_of(texts)), texts[-1].cache)


def _pair(turns: list[Turn], ids: CallIds) -> None:
    """The parts belong to the request, so one that gets a new id is copied."""
    calls: list[str] = []
    for turn in turns:
        if turn.role == "assistant":
            ids.turn()
            calls = []
            for place, part in enumerate(turn.parts):
                if type(part) is ToolCall:
                    calls.append(ids.call(part.id))
                    turn.parts[place] = part if calls[-1] == part.id else structs.replace(part, id=calls[-1])
            continue
        results: dict[str, Part] = {}
        others: list[Part] = []
        for part in turn.parts:
            if type(part) is ToolResult:
                id = ids.result(part.id)
                results[id] = part if id == part.id else structs.replace(part, id=id)
            else:
                others.append(part)
        turn.parts = [results[id] for id in calls] + others


def check_media(part: Media, draft: Draft) -> None:
    fields.check_lacks(draft, f"{part.kind}s")
    if part.file_id:
        unfit("its API takes no file by id")


def tool_choice(toolbox: Toolbox, draft: Draft, instructions: list[str]) -> Choice:
    """The choice to send. What the target cannot be told in its API is added to `instructions`."""
    if not toolbox.functions:
        return Choice()
    fields.check_lacks(draft, "tools")
    choice = toolbox.choice or Choice()
    if toolbox.parallel is False and choice.mode != "none":
        draft.emulated.one_call = True
        draft.note("kept to one tool call a turn in the proxy")
    if choice.mode == "required" and fields.emulates_force(draft, choice.name or ""):
        instructions.append(emulation.ask_for_call(choice.name or ""))
        return Choice()
    return choice


def settings(prompt: Prompt, draft: Draft, *, takes_stop: bool) -> Json:
    """The token limit, sampling and stop sequences. `takes_stop`: the API has room for the request's."""
    stop = prompt.stop
    refused = "stop" in draft.quirks.refuses or not draft.without.isdisjoint(("stop", "stop_sequences"))
    if stop and (refused or not takes_stop):
        fields.emulate_stop(draft, stop)
        stop = []
    for name in sorted(prompt.shared.keys() & {"service_tier", "prompt_cache_retention"}):
        draft.note(f"left out {name}")
    if prompt.verbosity:
        draft.note("left out verbosity")
    return prompt.sampling | present(max_tokens=prompt.limit, stop=stop or None)


def fit_ending_and_limit(draft: Draft, *, forced: bool) -> None:
    history = draft.history(_TURNS)
    count = len(history.turns)
    fit_tail(draft, history, forced=forced)
    turns = history.turns[:count]
    for added in history.turns[count:]:
        if turns[-1]["role"] != added["role"]:
            turns.append({"role": added["role"], "content": []})
        turns[-1]["content"].append({"text": added["content"]})
    draft.fields["messages"] = turns
    fields.fit_limit(draft, "max_tokens")
    if fields.limit_too_high(draft, "max_tokens"):
        draft.drop("max_tokens")


def leave_out_refused(draft: Draft) -> None:
    fields.screen(draft, frozenset(draft.fields))
