"""State that a provider keeps for the client. A request that names some can go only to that provider."""

from typing import NamedTuple

from spliceway.dialects.draft import Draft, unfit


class Pin(NamedTuple):
    field: str
    what: str
    records_turns: bool = False
    """The provider adds each request to it, so a continuation would write our instruction there."""
    key: str = ""
    """If set, the field names state only when it has this key."""


def check_pins(draft: Draft, pins: tuple[Pin, ...]) -> None:
    for name, what, records_turns, key in pins:
        if name in draft.fields and (draft.mapping(name).get(key) if key else draft.filled(name)):
            if not draft.holds_state or draft.translated:
                unfit(f"`{name}` ties the request to {draft.chain.state_holder}, which keeps {what} in its own API")
            if draft.rest and records_turns:
                unfit(f"an answer with `{name}` cannot be continued, since the provider records every turn")
