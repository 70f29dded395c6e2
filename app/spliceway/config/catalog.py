"""From the name that a client asks for to its chain of targets."""

from collections import Counter
from functools import lru_cache
from pathlib import Path

from spliceway.config.providers import Resolved
from spliceway.config.schema import File
from spliceway.config.target import Chain, Target
from spliceway.routing.failure import ApiError

MAX_NAME = 256
MAX_OWN_FALLBACKS = 16
_MAX_SHOWN = 50


def split(name: str) -> tuple[str, str] | None:
    """`provider/model` at its first slash, or None if it is not of that form."""
    provider, _, model = name.partition("/")
    well_formed = provider and model and len(name) <= MAX_NAME and name.isprintable() and model == model.strip()
    return (provider, model) if well_formed else None


class Catalog:
    """One loaded config. It never changes: a reload makes a new one."""

    def __init__(self, file: File, providers: dict[str, Resolved], secret_files: list[Path]) -> None:
        self.keepalive, self.secret_files = file.keepalive, secret_files
        self.secrets = tuple(sorted({s for p in providers.values() for s in p.secrets}, key=len, reverse=True))
        self.warnings = [provider.unusable for provider in providers.values() if provider.unusable]
        self._providers, self._aliases = providers, file.alias
        self._fallbacks = {
            f"{name}/{id}": [file.alias.get(target, target) for target in model.fallback]
            for name, provider in providers.items()
            for id, model in provider.section.models.items()
        }
        listed = [*self._fallbacks, *file.alias.values(), *(t for names in self._fallbacks.values() for t in names)]
        self.names = {name: name for name in listed} | file.alias
        """Every name in the file that a client can ask for, with the target that it stands for."""
        self._by_model: dict[str, list[str]] = {}
        for name in dict.fromkeys(listed):
            self._by_model.setdefault(name.partition("/")[2], []).append(name)
        self._speakers = Counter(api for provider in providers.values() for api in provider.apis)
        self._listed = {name: self._make(name, listed=True) for name in dict.fromkeys(listed)}
        self._chain = lru_cache(maxsize=1024)(self._build_chain)

    def chain(self, name: str, fallback: str | None = None) -> Chain:
        """`fallback` is a request's own list, separated by commas, in place of the file's. Raises ApiError."""
        if len(name) > MAX_NAME:
            raise self._unknown(name)
        if fallback is None:
            return self._chain(name)
        names = [part.strip() for part in fallback.split(",") if part.strip() and part.strip() != "none"]
        if len(names) > MAX_OWN_FALLBACKS:
            raise ApiError(
                400, f"x-spliceway-fallback may name at most {MAX_OWN_FALLBACKS} targets.", "invalid_fallback"
            )
        requested = self._chain(name).requested
        try:
            targets = [requested, *(self.chain(name).requested for name in names)]
        except ApiError as error:
            raise ApiError(400, f"In x-spliceway-fallback: {error.message}", "invalid_fallback") from None
        return Chain.of(*{target.name: target for target in targets}.values())

    def chains(self) -> dict[str, Chain]:
        """The chain of every model and alias that the file lists."""
        return {name: self._chain(name) for name in (*self._fallbacks, *self._aliases)}

    def _build_chain(self, asked: str) -> Chain:
        names = [self._resolve(asked)]
        seen = set(names)
        for name in names:
            for fallback in self._fallbacks.get(name, ()):
                if fallback not in seen:
                    seen.add(fallback)
                    names.append(fallback)
        return Chain.of(*(self._listed.get(name) or self._make(name, listed=False) for name in names))

    def _resolve(self, name: str) -> str:
        if name in self._aliases:
            return self._aliases[name]
        if (parts := split(name)) and (provider := self._providers.get(parts[0])):
            if provider.unusable:
                raise ApiError(503, f"The proxy's config is incomplete: {provider.unusable}", "provider_not_configured")
            return name
        owners = self._by_model.get(name, [])
        if len(owners) > 1:
            raise ApiError(400, f"{name!r} is ambiguous. Ask for one of: {', '.join(owners)}.", "ambiguous_model")
        if not owners:
            raise self._unknown(name)
        return owners[0]

    def _unknown(self, name: str) -> ApiError:
        shown = [*self.names, *(f"{p.name}/<any model>" for p in self._providers.values() if not p.unusable)]
        available = ", ".join(shown[:_MAX_SHOWN]) + (", and more at /v1/models" if len(shown) > _MAX_SHOWN else "")
        return ApiError(
            404, f"Unknown model {name[:MAX_NAME]!r}. Available: {available}.", "model_not_found", param="model"
        )

    def _make(self, name: str, *, listed: bool) -> Target:
        provider_name, _, model = name.partition("/")
        provider = self._providers[provider_name]
        others = {api for api, count in self._speakers.items() if count > (api in provider.apis)}
        return provider.target(model, listed=listed, others=others)
