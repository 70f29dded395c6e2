"""Make a chat history that one vendor wrote acceptable to another."""

from contextlib import suppress

from msgspec import Raw, Struct
from msgspec.json import Decoder

from spliceway.core.wire import Json
from spliceway.dialects import fields
from spliceway.dialects.draft import Draft, Skimmed, dicts
from spliceway.dialects.needs import dig
from spliceway.dialects.prompt import media
from spliceway.dialects.tools import ID_FORMS, CallIds

# Google's documented stand-in for the signature of a call that Gemini did not make.
PLACEHOLDER = {"google": {"thought_signature": "skip_thought_signature_validator"}}

_MESSAGE_KEYS = fields.names("role content name tool_calls tool_call_id function_call reasoning_content")
_CALL_KEYS = fields.names("id type function custom extra_content")
_NEEDS = {"image_url": "images", "file": "files", "input_audio": "audio"}
_ABSENT = Raw()


class _Call(Struct, gc=False):
    id: str = ""
    extra_content: Raw = _ABSENT


class _Message(Skimmed):
    name: Raw = _ABSENT
    content: Raw = _ABSENT
    tool_calls: list[_Call] | None = None
    reasoning_content: Raw = _ABSENT


class _Function(Struct, gc=False, forbid_unknown_fields=True):
    name: Raw
    arguments: Raw


class _CommonCall(_Call, forbid_unknown_fields=True):
    type: Raw = _ABSENT
    function: _Function | None = None


class _CommonMessage(_Message, forbid_unknown_fields=True):
    """Decodes only if the message holds nothing but the fields that every vendor takes."""

    tool_call_id: Raw = _ABSENT
    tool_calls: list[_CommonCall] | None = None  # type: ignore[assignment]


_ANY = Decoder().decode
_SHALLOW = Decoder(list[dict[str, Raw]])
_SKIM = Decoder(list[_Message])
_SKIM_COMMON: Decoder[list[_Message]] = Decoder(list[_CommonMessage])


def fit_history(draft: Draft) -> None:
    if _is_fine(draft):
        return
    messages, quirks = _editable(draft), draft.quirks
    remap = quirks.tool_ids != "any" or draft.translated or draft.guarded
    ids, names = CallIds(quirks.tool_ids if remap else None), dict[str, object]()
    for index, message in enumerate(messages):
        if not draft.direct:
            _fit_content(draft, message)
        if draft.guarded:
            flag = quirks.prefill_flag if draft.prefilled and index == len(messages) - 1 else None
            _keep_common(message, flag)
        _drop_refused(draft, message)
        role = message.get("role")
        if role == "assistant":
            _fit_reasoning(draft, message)
            _fit_calls(draft, message, ids, names)
        elif role == "tool" and isinstance(message.get("tool_call_id"), str):
            message["tool_call_id"] = ids.result(message["tool_call_id"])
            if quirks.tool_result_names and message["tool_call_id"] in names:
                message.setdefault("name", names[message["tool_call_id"]])
        elif role == "developer" and not quirks.developer_role:
            message["role"] = "system"
    if quirks.thought_signatures:
        _sign(draft, messages)
    if quirks.strict_order:
        draft.fields["messages"] = _ordered(draft, messages)


def _editable(draft: Draft) -> list[Json]:
    """The messages, with long texts left as they were written: no edit reads them, and they are most of the cost."""
    raw = draft.fields.get("messages")
    if type(raw) is Raw:
        with suppress(ValueError):
            draft.fields["messages"] = [
                {key: value if key == "content" and _is_long_text(value) else _ANY(value) for key, value in m.items()}
                for m in _SHALLOW.decode(raw)
            ]
    return draft.objects("messages")


def _is_long_text(value: Raw) -> bool:
    return len(value) > 256 and memoryview(value)[0] == ord('"')


def _is_fine(draft: Draft) -> bool:
    """Whether the history can go as it is, judged without decoding its text."""
    quirks = draft.quirks
    if quirks.plain and not draft.guarded and not draft.translated and "history" not in draft.without:
        return draft.home or b'"file_id"' not in draft.request.body
    messages = draft.skim("messages", _SKIM_COMMON if quirks.refuses_in_messages or not draft.home else _SKIM)
    if messages is None or "history" in draft.without:
        return False
    if not draft.direct and any(bytes(memoryview(message.content)[:1]) == b"[" for message in messages):
        return False
    ids = [call.id for message in messages if message.tool_calls for call in message.tool_calls]
    if not all(map(ID_FORMS[quirks.tool_ids].fullmatch, ids)) or (draft.guarded and len(set(ids)) < len(ids)):
        return False
    previous = "system"
    signed, reasoning = quirks.thought_signatures, quirks.reasoning_history
    for message in messages:
        role = message.role or ""
        if len(message.name) and "name" in quirks.refuses_in_messages:
            return False
        if role == "assistant":
            size, calls = len(message.reasoning_content), message.tool_calls
            if (reasoning == "strip" and size) or (reasoning == "require" and size <= len("null")):
                return False
            if calls and bool(len(calls[0].extra_content)) != signed:
                return False
        elif role == "tool":
            if quirks.tool_result_names and not len(message.name):
                return False
        elif (role == "developer" and not quirks.developer_role) or (quirks.strict_order and _clash(previous, role)):
            return False
        previous = role
    return True


def _fit_content(draft: Draft, message: Json) -> None:
    for part in dicts(message.get("content")):
        fields.check_lacks(draft, _NEEDS.get(str(part.get("type")), ""))
        fields.check_file(draft, dig(part, "file", "file_id"))
        if (kind := draft.quirks.file_part) != "file" and isinstance(data := dig(part, "file", "file_data"), str):
            link = media("file", data).link
            del part["file"]
            part |= {"type": kind, kind: {"url": link} if kind == "image_url" else link}
    if not draft.home and dig(message, "audio", "id"):
        draft.object_to(f"the history names audio that only {draft.primary.provider} holds")


def _keep_refusal(message: Json) -> None:
    if message.get("refusal") and not message.get("content"):
        message["content"] = message["refusal"]


def _drop_refused(draft: Draft, message: Json) -> None:
    if refused := draft.quirks.refuses_in_messages:
        _keep_refusal(message)
        for key in refused:
            if message.pop(key, None):
                draft.note(f"left out {key} from messages")


def _keep_common(message: Json, flag: str | None) -> None:
    _keep_refusal(message)
    if isinstance(message.get("reasoning"), str):
        message.setdefault("reasoning_content", message["reasoning"])
    for key in [key for key, value in message.items() if key not in _MESSAGE_KEYS or value in (None, [])]:
        if key not in ("content", flag):
            del message[key]
    if parts := dicts(message.get("content")):
        parts = [part for part in parts if part.get("type") not in ("thinking", "redacted_thinking")]
        for part in parts:
            part.pop("cache_control", None)
            part.pop("prompt_cache_breakpoint", None)
        # Several vendors take a list of parts from the user alone.
        texts = [part.get("text") for part in parts]
        plain = message.get("role") != "user" and all(isinstance(text, str) for text in texts)
        message["content"] = "\n\n".join(map(str, texts)) if plain else parts
    for call in dicts(message.get("tool_calls")):
        for key in call.keys() - _CALL_KEYS:
            del call[key]
        if isinstance(call.get("function"), dict):
            call["function"].pop("parsed_arguments", None)


def _fit_reasoning(draft: Draft, message: Json) -> None:
    policy = draft.quirks.reasoning_history
    if policy == "require":
        message["reasoning_content"] = message.get("reasoning_content") or " "
    elif policy == "strip" and message.pop("reasoning_content", None):
        draft.note("left out earlier reasoning")


def _fit_calls(draft: Draft, message: Json, ids: CallIds, names: dict[str, object]) -> None:
    quirks = draft.quirks
    foreign = "history" in draft.without or (draft.target.preset and not quirks.thought_signatures)
    ids.turn()
    for call in dicts(message.get("tool_calls")):
        if isinstance(call.get("id"), str):
            call["id"] = ids.call(call["id"])
            names[call["id"]] = dig(call, "function", "name")
        if foreign and call.pop("extra_content", None):
            draft.note("left out thought signatures")


def _sign(draft: Draft, messages: list[Json]) -> None:
    """Gemini checks the first call of each step since the user last spoke."""
    for message in reversed(messages):
        if message.get("role") == "user":
            break
        calls = dicts(message.get("tool_calls"))
        if calls and not dig(calls[0], "extra_content", "google", "thought_signature"):
            calls[0]["extra_content"] = PLACEHOLDER
            draft.note("gave unsigned tool calls a placeholder thought signature")


def _clash(previous: object, role: object) -> bool:
    return (previous == "tool" and role in ("user", "system")) or (previous == "assistant" and role == "system")


def _ordered(draft: Draft, messages: list[Json]) -> list[Json]:
    ordered: list[Json] = []
    for message in messages:
        if ordered and _clash(ordered[-1].get("role"), message.get("role")):
            if ordered[-1].get("role") == "tool":
                ordered.append({"role": "assistant", "content": "Noted."})
            message["role"] = "user"
            draft.note("adjusted the order of roles")
        ordered.append(message)
    return ordered
