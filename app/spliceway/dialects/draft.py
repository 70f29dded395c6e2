"""The body of one attempt while it is being made. Values stay as the client wrote them until an edit needs them."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import msgspec

from spliceway import wire
from spliceway.config.target import Chain, Target
from spliceway.dialects import tags
from spliceway.dialects.emulation import Emulation
from spliceway.dialects.frames import Seal
from spliceway.dialects.history import WHOLE, History, Outline
from spliceway.dialects.prompt import Prompt
from spliceway.dialects.request import Request, Rest, ToolName
from spliceway.dialects.response_store import ResponseStore
from spliceway.dialects.values import NULL, decode
from spliceway.routing.failure import Fault, Kind
from spliceway.wire import Json

if TYPE_CHECKING:
    from spliceway.dialects.dialect import Dialect

ANY_REASONING = "any_reasoning"
"""In `without`: the target is to reason as little as it can."""


class Draft:
    """A dialect's `build` and `adapt` work on it: they change `fields`, and add to `notes` and `tools`."""

    prefilled = False
    """The model is to go on from the last turn."""
    usage_is_ours = False
    """We have asked for a usage report that the client did not."""
    emulation: Emulation | None = None
    needs_whole_history = False
    """A rule sets this if a turn's fate depended on turns that are not its neighbours, or on what the proxy stores."""
    _history: History | None = None

    def __init__(
        self,
        request: Request,
        target: Target,
        chain: Chain,
        store: ResponseStore,
        dialect: "Dialect",
        rest: Rest | None,
        without: frozenset[str],
        ceiling: int | None,
    ) -> None:
        self.request, self.target, self.chain, self.store = request, target, chain, store
        self.dialect, self.rest, self.without, self.quirks = dialect, rest, without, target.quirks
        self.ceiling = ceiling
        """The highest token limit that the target has said it takes."""
        self.translated = dialect is not request.dialect
        self.own_request = not self.translated and target.name == chain.requested.name and ANY_REASONING not in without
        """The client's own request, in its own API, to the model that it named. Only that model may refuse it."""
        self.holds_state = target.provider == chain.state_holder
        """The target's provider holds the client's files, and wrote the ids and signatures that have no tag."""
        self.compatible = dialect.name != target.api and target.quirks.openai_path is not None
        """The call goes to the OpenAI-compatible endpoints of a provider that has an API of its own."""
        self.base_url = f"{target.base_url}{target.quirks.openai_path}" if self.compatible else target.base_url
        self.native_tools = self.holds_state if self.quirks.native_tools is None else self.quirks.native_tools
        self.fields: Json = dict(request.fields)
        self.notes: list[str] = []
        self.tools: dict[str, ToolName] = {}

    @property
    def emulated(self) -> Emulation:
        """What the target is not told in its own API, and we must see to."""
        self.emulation = self.emulation or Emulation()
        return self.emulation

    @property
    def refused(self) -> frozenset[str]:
        """The parameters to do without. A refusal of the client's own request is the client's to see."""
        return frozenset() if self.own_request and self.rest is None else self.without

    @property
    def continues_text(self) -> bool:
        return self.rest is not None and self.rest.has_text

    @property
    def other_vendor(self) -> bool:
        """The target is a known vendor, and the request was written for another."""
        return self.target.preset not in (None, self.chain.requested.preset) and not self.same_family

    @property
    def may_name_foreign_files(self) -> bool:
        """Whether the history must be searched for them. A pool's member is sent the client's own request too."""
        if not self.own_request or self.holds_state:
            return not self.own_request
        # CPython's backward search is the quicker one for a short word in a long text.
        named = self.request.body.rfind(b'"file_id"') >= 0
        self.needs_whole_history |= named
        return named

    @property
    def abridgeable(self) -> bool:
        return (self.translated or self._history is not None) and not self.needs_whole_history

    @property
    def same_family(self) -> bool:
        """The model that was asked for, or one of its kind, at whichever host."""
        return self.quirks.family is not None and self.quirks.family == self.chain.requested.quirks.family

    def restate_request(self) -> None:
        """Make the edits so far part of `request`, which is what a translation reads."""
        fields = {name: msgspec.Raw(wire.dumps(value)) for name, value in self.fields.items()}
        self.request = replace(self.request, fields=fields, body=wire.dumps(fields), parsed=None)
        self.fields = dict(fields)

    def usable_prompt(self) -> Prompt:
        """The neutral form, if the request can be rebuilt from that."""
        prompt = self.request.prompt()
        if prompt.obstacles:
            unfit(prompt.obstacles[0])
        return prompt

    def history(self, outline: Outline) -> History:
        """The turns in `fields`. They are read once, though several steps ask."""
        if self._history is None or self._history.outline is not outline or not self._history.is_of(self.fields):
            self._history = History(self.fields, outline)
        return self._history

    def get(self, name: str) -> Any:
        """A field's value. Edit a copy of it and store that: it may be shared with other attempts."""
        value = self.fields.get(name)
        return wire.loads(value) if type(value) is msgspec.Raw else value

    def mapping(self, name: str) -> Json:
        value = self.get(name)
        return value if isinstance(value, dict) else {}

    def objects(self, name: str) -> list[Json]:
        """Like `get`, for a field that must be a list of objects."""
        value = self.fields.get(name)
        if type(value) is msgspec.Raw:
            value = decode(value, WHOLE, name) if value != NULL else None
        return value or []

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
        """Rule the target out, unless this is the client's own request: what we know of a vendor can be out of date."""
        if not (self.own_request and self.holds_state):
            unfit(reason)

    def unseal(self, text: object) -> Seal | None:
        """What a tagged signature holds, if this target's provider wrote it and still takes it."""
        found = tags.read_seal(text) if isinstance(text, str) and "history" not in self.without else None
        if not found or not found[1].value:
            return None
        of_kin = found[0] in self.target.kin and found[1].kind in ("signature", "redacted")
        return found[1] if of_kin or found[0] == self.target.provider else None

    def owns(self, text: object) -> bool:
        """Whether an untagged signature may go to this target."""
        untagged = isinstance(text, str) and text != "" and not text.startswith(tags.SEAL_MARK)
        return (
            untagged
            and (self.holds_state or (self.same_family and self.chain.state_holder in self.target.kin))
            and "history" not in self.without
        )


def unfit(reason: str) -> NoReturn:
    raise Fault.of(Kind.UNFIT, reason)
