from dataclasses import dataclass, field

from spliceway.config.base import Api
from spliceway.config.quirks import Quirks
from spliceway.config.schema import Params, Policy


@dataclass(frozen=True, slots=True, eq=False)
class Target:
    """Where to send, with every layer of the config already applied."""

    name: str
    """`provider/model`."""
    provider: str
    model: str
    base_url: str
    api: Api = "chat"
    preset: str | None = None
    keys: tuple[str, ...] = field(default=(), repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    quirks: Quirks = field(default_factory=Quirks)
    params: Params = field(default_factory=Params)
    policy: Policy = field(default_factory=Policy)
    listed: bool = True
    """False for a model name that a client made up, which must not become a metric label unchecked."""
    alone: bool = True
    """No other provider in the file speaks its API, so a signature in that API's form can only be its own."""
