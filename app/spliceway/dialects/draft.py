"""The body of one attempt while it is being made. Values stay as the client wrote them until an edit needs them."""

from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

import msgspec

from spliceway.config.quirks import Quirks
from spliceway.config.target import Target
from spliceway.core import wire
from spliceway.core.failure import ApiError, Fault, Kind
from spliceway.core.frames import Seal
from spliceway.core.ledger import Ledger
from spliceway.core.wire import Json
from spliceway.dialects import tags
from spliceway.dialects.request import Request, Rest, ToolName

T = TypeVar("T")


class Skimmed(msgspec.Struct, gc=False):
    """The few fields of a turn that say whether a history needs an edit."""

    role: str | None = None


_OBJECTS = msgspec.json.Decoder(list[Json])
_ROLES = msgspec.json.Decoder(list[Skimmed])


@dataclass(slots=True)
class Draft:
    request: Request
    target: Target
    primary: Target
    quirks: Quirks
    ledger: Ledger
    api: str
    rest: Rest | None
    without: frozenset[str]
    direct: bool
    """The client's own request, in its own API, to the model that it named. Only that model may refuse it."""
    home: bool
    """The target's provider is the one that the client wrote for, and holds its files and ids."""
    fields: Json = field(default_factory=dict)
    prefilled: bool = False
    skimmed: tuple[object, object, Any] = (None, None, None)
    """The last value that was skimmed, its decoder and the result, since several steps ask."""
    notes: list[str] = field(default_factory=list)
    tools: dict[str, ToolName] = field(default_factory=dict)

    @property
    def translated(self) -> bool:
        return self.api != self.request.api

    @property
    def refused(self) -> frozenset[str]:
        """The parameters to do without. A refusal of the client's own request is the client's to see."""
        return frozenset() if self.direct and self.rest is None else self.without

    @property
    def guarded(self) -> bool:
        """The target is a known vendor, and the request was written for another."""
        return not self.home and self.target.preset not in (None, self.primary.preset)

    @property
    def native_tools(self) -> bool:
        return self.home if self.quirks.native_tools is None else self.quirks.native_tools

    def get(self, name: str) -> Any:
        """A field's value. Edit a copy of it and store that: it may be shared with other attempts."""
        value = self.fields.get(name)
        return wire.loads(value) if type(value) is msgspec.Raw else value

    def mapping(self, name: str) -> Json:
        value = self.get(name)
        return value if isinstance(value, dict) else {}

    def objects(self, name: str) -> list[Json]:
        """A list of objects that belongs to this draft, and may be edited in place."""
        value = self.fields.get(name)
        if type(value) is msgspec.Raw:
            value = self.fields[name] = decode(value, _OBJECTS, name) if value != NULL else None
        return value or []

    def skim(self, name: str, decoder: msgspec.json.Decoder[list[T]]) -> list[T] | None:
        """A few fields of each item, with no long string copied. None if only a full look can tell."""
        value = self.fields.get(name)
        if type(value) is not msgspec.Raw:
            return None if value else []
        if self.skimmed[0] is not value or self.skimmed[1] is not decoder:
            try:
                self.skimmed = value, decoder, decoder.decode(value)
            except ValueError:
                self.skimmed = value, decoder, None
        items: list[T] | None = self.skimmed[2]
        return items

    def ends_on_assistant(self, name: str) -> bool:
        value, _, turns = self.skimmed
        if not turns or value is not self.fields.get(name):
            turns = self.skim(name, _ROLES)
        if turns is None:
            return (self.objects(name) or [{}])[-1].get("role") == "assistant"
        return bool(turns) and turns[-1].role == "assistant"

    def is_text(self, name: str) -> bool:
        value = self.fields.get(name)
        return type(value) is msgspec.Raw and memoryview(value)[0] == ord('"')

    def filled(self, name: str) -> bool:
        """Whether a field holds anything, without decoding a long one."""
        value = self.fields.get(name)
        return (type(value) is msgspec.Raw and len(value) > 32) or bool(self.get(name))

    def nest(self, name: str, key: str, value: object) -> None:
        """Set one key of an object field. None removes the key, and the field with its last key."""
        inner = {k: v for k, v in {**self.mapping(name), key: value}.items() if v is not None}
        if inner:
            self.fields[name] = inner
        else:
            self.fields.pop(name, None)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def drop(self, *names: str) -> None:
        for name in names:
            if self.fields.pop(name, NULL) not in (None, NULL):
                self.note(f"left out {name}")

    def object_to(self, reason: str) -> None:
        """Rule the target out, unless the request is direct: what is known of a vendor can be out of date."""
        if not self.direct:
            unfit(reason)

    def unseal(self, text: object) -> Seal | None:
        """What a tagged signature holds, if this target's provider wrote it and still takes it."""
        found = tags.read_seal(text) if isinstance(text, str) and "history" not in self.without else None
        return found[1] if found and found[0] == self.target.provider and found[1].value else None

    def owns(self, text: object) -> bool:
        """Whether an untagged signature may go to this target."""
        untagged = isinstance(text, str) and text != "" and not text.startswith(tags.SEAL_MARK)
        return untagged and self.home and "history" not in self.without


NULL = msgspec.Raw(b"null")


def unfit(reason: str) -> NoReturn:
    raise Fault.of(Kind.UNFIT, reason)


def invalid(name: str, problem: str) -> NoReturn:
    raise ApiError(400, f"`{name}` is malformed: {problem}", "invalid_value", param=name)


def decode(raw: msgspec.Raw, decoder: msgspec.json.Decoder[T], name: str) -> T:
    try:
        return wire.decode(raw, decoder)
    except ValueError as error:
        invalid(name, str(error).replace("`$", f"`{name}"))


def read(request: Request, name: str, decoder: msgspec.json.Decoder[T]) -> T | None:
    raw = request.fields.get(name, NULL)
    return None if raw == NULL else decode(raw, decoder, name)


def dicts(value: object) -> list[Json]:
    """The objects in a list. Anything else is the upstream's to refuse."""
    return [item for item in value if type(item) is dict] if type(value) is list else []


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
