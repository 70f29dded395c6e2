"""What is remembered about each target between requests."""

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from spliceway.config.target import Target
from spliceway.routing.breaker import Breaker
from spliceway.routing.key_pool import KeyPool
from spliceway.routing.lessons import Lessons
from spliceway.routing.pace import Pace
from spliceway.routing.retry_budget import RetryBudget

MAX_UNLISTED = 1024
MAX_CALLERS = 10_000


class TargetHealth(NamedTuple):
    breaker: Breaker
    budget: RetryBudget
    keys: KeyPool
    lessons: Lessons
    pace: Pace


class HealthRegistry:
    """It outlives a reload, for targets whose name and URL stay the same."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[Breaker, float], None]] = []
        self._listed: dict[str, TargetHealth] = {}
        self._unlisted: OrderedDict[str, TargetHealth] = OrderedDict()
        self._callers: OrderedDict[tuple[str, str], TargetHealth] = OrderedDict()

    def listen(self, listener: Callable[[Breaker, float], None]) -> None:
        """It is told the length of each cooldown that this replica starts, and 0 when it ends one."""
        self._listeners.append(listener)

    def of(self, target: Target, path: str = "") -> TargetHealth:
        """`path` keeps other endpoints apart: a model with no embeddings can still chat."""
        id = f"{target.name} {target.base_url}{path}"
        health = self._listed.get(id)
        if health is None and target.listed:
            health = self._listed[id] = self.by_id(id)
        return health or self.by_id(id)

    def by_id(self, id: str) -> TargetHealth:
        health = self._listed.get(id) or self._unlisted.get(id)
        if health is None:
            breaker = Breaker(id, self._announce)
            health = self._unlisted[id] = TargetHealth(breaker, RetryBudget(), KeyPool(), Lessons(), Pace())
            if len(self._unlisted) > MAX_UNLISTED:
                self._unlisted.popitem(last=False)
        return health

    def of_caller(self, shared: TargetHealth, caller: str) -> TargetHealth:
        """For a caller's own login: its limits, and what it is refused. No listener hears of these."""
        key = shared.breaker.id, caller
        if (health := self._callers.pop(key, None)) is None:
            health = TargetHealth(Breaker(key[0], lambda *_: None), RetryBudget(), KeyPool(), Lessons(), shared.pace)
        self._callers[key] = health
        if len(self._callers) > MAX_CALLERS:
            self._callers.popitem(last=False)
        return health

    def _announce(self, breaker: Breaker, seconds: float) -> None:
        for listener in self._listeners:
            listener(breaker, seconds)
