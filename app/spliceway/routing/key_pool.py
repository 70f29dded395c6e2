"""Which of a target's credentials to use. The pool is passed in each time, since a reload can change it."""

from spliceway.config.target import Credential


class KeyPool:
    def __init__(self) -> None:
        self._current: Credential | None = None
        self._aside_until: dict[Credential, float] = {}

    def choose(self, pool: tuple[Credential, ...], now: float) -> Credential | None:
        """The one in use for as long as it works, which keeps the provider's prompt cache warm."""
        if len(pool) < 2:
            return pool[0] if pool else None
        if self._current not in pool or self._aside_until.get(self._current, 0) > now:
            self._current = min(pool, key=lambda key: max(now, self._aside_until.get(key, 0)))
        return self._current

    def set_aside(self, key: Credential, pool: tuple[Credential, ...], seconds: float, now: float) -> bool:
        """True if the pool has another to try."""
        self._aside_until = {k: until for k, until in self._aside_until.items() if until > now and k in pool}
        self._aside_until[key] = now + seconds
        return any(other not in self._aside_until for other in pool)
