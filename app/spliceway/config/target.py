"""Where a request can go."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol, Self

from spliceway.config.base import DEFAULT_API
from spliceway.config.quirks import Quirks
from spliceway.config.schema import Params, Policy, Price, Rehearse

if TYPE_CHECKING:
    import httpx2 as httpx


class Credential(Protocol):
    """It must be hashable, and equal to the same credential in a reloaded config."""

    @property
    def secrets(self) -> tuple[str, ...]:
        """Those that it has fetched, and which the config therefore does not know."""

    async def sign(self, request: "httpx.Request") -> None:
        """Add what proves who is calling. The URL, the body and all other headers are final. May raise Fault."""

    def renew(self, refused: "httpx.Request") -> bool:
        """A request that it signed was refused. True if the next would be signed with something else."""


@dataclass(frozen=True, slots=True, eq=False)
class Target:
    """One model at one provider, with every layer of the config already applied."""

    name: str
    """`provider/model`."""
    provider: str
    model: str
    base_url: str
    api: str = DEFAULT_API
    """The provider's usual API."""
    preset: str | None = None
    credentials: tuple[Credential, ...] = field(default=(), repr=False)
    """More than one make a pool."""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    quirks: Quirks = field(default_factory=Quirks)
    params: Params = field(default_factory=Params)
    policy: Policy = field(default_factory=Policy)
    listed: bool = True
    """False for a model name that only a client has given."""
    others_speak: frozenset[str] = frozenset()
    """The APIs of the other providers in the file. A signature in any other API's form can only be this provider's."""

    pattern: str = "*"
    """The pattern that it matched, if it is not listed. Clients can invent names without end, so metrics use this."""
    context: int | None = None
    price: Price | None = None
    known_as: tuple[str, str] | None = None
    """The vendor and the model under which its price and its context window can be looked up."""
    key_header: str = "authorization"
    takes_login: bool = False
    """It has `auth: client`."""
    enabled: bool = True
    rehearse: Rehearse | None = None
    query: str = ""
    """To add to each URL in one of OpenAI's APIs."""
    kin: frozenset[str] = frozenset()
    """The providers that serve its family of models, and whose signatures it therefore takes."""
    caller: str = ""
    """A fingerprint of the caller's login, if that is its credential in this request."""
    on_plan: bool = False
    """That login is a subscription, to which list prices do not apply."""

    @property
    def may_be_priced(self) -> bool:
        return self.price is not None or (self.known_as is not None and not self.on_plan)

    @property
    def has_key(self) -> bool:
        return bool(self.credentials) or self.key_header in self.headers

    @property
    def apis(self) -> list[str]:
        """Every API that reaches the model, the preferred one first."""
        if self.quirks.openai_path and self.api != DEFAULT_API:
            return [self.api, DEFAULT_API]
        return [*self.quirks.speaks] if self.api == DEFAULT_API and self.quirks.speaks else [self.api]


@dataclass(frozen=True, slots=True, eq=False)
class Chain:
    """The targets for one request, and the parts that they play."""

    requested: Target
    """The model that the client asked for. Its refusal is final, and its quirks say what the client meant."""
    state_holder: str
    """The provider that holds the client's files, and wrote the ids and signatures that have no tag."""
    targets: tuple[Target, ...]
    """In the order in which to try them."""
    pool: str = ""
    """The alias that was asked for, if it is a pool. `requested` is then the member that was chosen."""
    members: tuple[Target, ...] = ()
    """That pool's, in the file's order. Each counts as the model that was asked for."""
    pools: tuple[tuple[int, tuple[float, ...]], ...] = ()
    """For each pool in `targets`: where its members start, and their weights. `routing.balance` orders them."""

    def is_asked_for(self, target: Target) -> bool:
        return target is self.requested or target in self.members

    def seen_from(self, target: Target) -> "Chain":
        """The chain as one of its targets is fitted to it."""
        return self if target is self.requested or target not in self.members else replace(self, requested=target)

    @classmethod
    def of(cls, requested: Target, *fallbacks: Target) -> Self:
        """The usual chain, in which one target plays all three parts."""
        return cls(requested, requested.provider, (requested, *fallbacks))
