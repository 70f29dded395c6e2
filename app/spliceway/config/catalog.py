"""From the name that a client asks for to its chain of targets."""

from collections import Counter
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from spliceway.config.names import MAX_NAME, is_pattern, split
from spliceway.config.providers import SHORTEST_SECRET, Resolved
from spliceway.config.schema import File, Pool
from spliceway.config.target import Chain, Target
from spliceway.routing.failure import ApiError

MAX_OWN_FALLBACKS = 16
_MAX_SHOWN = 50


class Catalog:
    """One loaded config. It never changes: a reload makes a new one."""

    def __init__(
        self,
        file: File,
        providers: dict[str, Resolved],
        secret_files: list[Path],
        vendors: Mapping[str, str],
        *,
        strict: bool,
    ) -> None:
        """`vendors` names, for each client API, a provider that `spliceway run` has added to the file.

        Unless it is `strict`, a provider that has no key still has chains, for `check` to show.
        """
        self._strict = strict
        self.file, self.providers, self.secret_files, self.vendors = file, providers, secret_files, vendors
        secrets = {secret for provider in providers.values() for secret in provider.secrets}
        secrets |= {key for client in file.clients.values() if len(key := client.key.strip()) >= SHORTEST_SECRET}
        self.secrets = tuple(sorted(secrets, key=len, reverse=True))
        self.warnings = [p.unusable for p in providers.values() if p.unusable and p.section.enabled]
        self._entries = [f"{name}/{id}" for name, provider in providers.items() for id in provider.section.models]
        self._pools = {name: value for name, value in file.alias.items() if isinstance(value, Pool)}
        lists = [file.fallback, [*file.alias], *(pool.fallback or [] for pool in self._pools.values())]
        for provider in providers.values():
            lists += [
                provider.section.fallback or [],
                *(each.fallback or [] for each in provider.section.models.values()),
            ]
        named = [*self._entries, *(target for names in lists for name in names for target in self.targets_of(name))]
        listed = [name for name in dict.fromkeys(named) if not is_pattern(name)]
        self.names = {name: self.targets_of(name)[0] for name in (*listed, *file.alias)}
        """Every name in the file that a client can ask for, with the target that it stands for."""
        self._by_model: dict[str, list[str]] = {}
        for name in listed:
            self._by_model.setdefault(name.partition("/")[2], []).append(name)
        self._speakers = Counter(api for provider in providers.values() for api in provider.apis)
        families = {family for provider in providers.values() for family in provider.families}
        self._kin = {f: frozenset(p.name for p in providers.values() if f in p.families) for f in families}
        self._listed = {name: self._make(name, listed=True) for name in listed}
        self._chain = lru_cache(maxsize=1024)(self._build_chain)

    def chain(self, name: str, fallback: str | None = None, api: str = "") -> Chain:
        """`fallback` is a request's own list, separated by commas, in place of the file's. Raises ApiError."""
        if len(name) > MAX_NAME:
            raise self._unknown(name)
        chain = self._chain(name, self.vendors.get(api))
        if fallback is None:
            return chain
        names = [part.strip() for part in fallback.split(",") if part.strip() and part.strip() != "none"]
        if len(names) > MAX_OWN_FALLBACKS:
            message = f"x-spliceway-fallback may name at most {MAX_OWN_FALLBACKS} targets."
            raise ApiError(400, message, "invalid_fallback")
        # Each is only itself, without its own fallbacks.
        try:
            wanted = [self._resolve(name.replace("*", chain.requested.model), None) for name in names]
        except ApiError as error:
            raise ApiError(400, f"In x-spliceway-fallback: {error.message}", "invalid_fallback") from None
        return self._assemble([chain.pool or chain.requested.name, *wanted])

    def targets_of(self, name: str) -> list[str]:
        """What a name in the file stands for: itself, an alias's target, or a pool's members."""
        value = self.file.alias.get(name, name)
        return [value] if isinstance(value, str) else [*value.balance]

    def chains(self, *, patterns: bool = False) -> dict[str, Chain]:
        """The chain of every model and alias that the file lists. With `patterns`, of those and of defaults too."""
        names = [*self._entries, *self.file.alias]
        if patterns:
            names += [
                f"{p.name}/*"
                for p in self.providers.values()
                if self._default_for(p) and not (p.unusable and self._strict)
            ]
        return {name: self._chain(name, None) for name in names if patterns or not is_pattern(name)}

    def _build_chain(self, asked: str, vendor: str | None) -> Chain:
        return self._assemble(self._walk(self._resolve(asked, vendor)))

    def _walk(self, first: str) -> list[str]:
        """Its own list or else the default, and then its fallbacks' own lists, breadth first. A pool is one name."""
        names, seen = [first], {first}
        asked_for = self.targets_of(first)[0].partition("/")[2]
        for name in names:
            if pool := self._pools.get(name):
                own, default = pool.fallback, self.file.fallback
            else:
                provider = self.providers[name.partition("/")[0]]
                own, default = provider.fallback_of(name.partition("/")[2]), self._default_for(provider)
            for each in default if own is None and name is first else own or ():
                fallback = each if each in self._pools else self.targets_of(each)[0].replace("*", asked_for)
                if fallback not in seen:
                    seen.add(fallback)
                    names.append(fallback)
        return names

    def _assemble(self, names: list[str]) -> Chain:
        """`names` are targets and pools, the first of which was asked for."""
        made: dict[str, Target] = {}
        targets: list[Target] = []
        pools = []
        for name in names:
            weights = self._pools[name].balance if name in self._pools else {name: 1}
            new = {
                each: self._listed.get(each) or self._make(each, listed=False) for each in weights if each not in made
            }
            made |= new
            if len(enabled := [target for target in new.values() if target.enabled]) > 1:
                pools.append((len(targets), tuple(weights[target.name] for target in enabled)))
            targets += enabled
        pool = names[0] if names[0] in self._pools else ""
        asked = [made[name] for name in (self.targets_of(pool) if pool else names[:1])]
        requested = next((target for target in asked if target.enabled), asked[0])
        return Chain(requested, asked[0].provider, tuple(targets), pool, tuple(asked) if pool else (), tuple(pools))

    def _default_for(self, provider: Resolved) -> list[str]:
        return self.file.fallback if provider.section.fallback is None else provider.section.fallback

    def _resolve(self, name: str, vendor: str | None) -> str:
        """`vendor` gets what the file does not claim, as it would if the client called it directly."""
        if name in self.file.alias:
            return name if name in self._pools else self.targets_of(name)[0]
        parts = split(name)
        if (
            parts
            and parts[0] in self.providers
            and (not vendor or parts[0] in self.file.provider or name in self.names)
        ):
            found: str | None = name
        else:
            found = self._owner(name, vendor) if split(f"-/{name}") else None
        if found is None:
            raise self._unknown(name)
        provider = self.providers[found.partition("/")[0]]
        if self._strict and provider.section.enabled and (why := provider.unusable):
            raise ApiError(503, f"The proxy's config is incomplete: {why}", "provider_not_configured")
        return found

    def _owner(self, model: str, vendor: str | None) -> str | None:
        """The target for a bare name."""
        named = self._by_model.get(model, [])
        patterns = {p.name: pattern for p in self.providers.values() if (pattern := p.pattern_for(model))}
        longest = max(map(len, patterns.values()), default=0)
        vendors = [
            provider
            for provider in self.providers.values()
            if any(fnmatchcase(model, glob) for glob in provider.preset.names)
            and (not vendor or provider.name in self.file.provider)
        ]
        makers = (
            [p.name for p in vendors if p.name == p.preset_name]
            or [p.name for p in vendors]
            or ([vendor] if vendor else [])
        )
        claims = [
            [name for name in named if name in self._entries],
            [f"{provider}/{model}" for provider, pattern in patterns.items() if len(pattern) == longest],
            named,
            [f"{provider}/{model}" for provider in makers],
        ]
        # One that another falls back to is there to stand in for that other.
        rests = {name: self._walk(name)[1:] for claim in claims for name in claim}
        chains = {name: [target for each in rest for target in self.targets_of(each)] for name, rest in rests.items()}
        for claim in claims:
            heads = [
                n for n in claim if not any(n in rest and other not in chains[n] for other, rest in chains.items())
            ]
            if len(heads) > 1:
                raise ApiError(400, f"{model!r} is ambiguous. Ask for one of: {', '.join(heads)}.", "ambiguous_model")
            if heads:
                return heads[0]
        return None

    def _unknown(self, name: str) -> ApiError:
        shown = [*self.names, *(f"{p.name}/<any model>" for p in self.providers.values() if not p.unusable)]
        available = ", ".join(shown[:_MAX_SHOWN]) + (", and more at /v1/models" if len(shown) > _MAX_SHOWN else "")
        return ApiError(
            404, f"Unknown model {name[:MAX_NAME]!r}. Available: {available}.", "model_not_found", param="model"
        )

    def _make(self, name: str, *, listed: bool) -> Target:
        provider_name, _, model = name.partition("/")
        provider = self.providers[provider_name]
        others = {api for api, count in self._speakers.items() if count > (api in provider.apis)}
        return provider.target(model, listed=listed, others=others, kin=self._kin)
