"""What a target has shown of itself, beyond what its config says."""

from collections.abc import Callable

from spliceway.routing.token_limits import LEAST_ROOM, Room

KEPT_SECONDS = 3600
"""Servers are upgraded, so a refusal is tested again after this long."""
MAX_REFUSALS = 64
_ESTIMATE_ERROR = 0.35


class Lessons:
    def __init__(self) -> None:
        self.sends_finish = False
        """It has ended a stream with a finish reason, so a stream with none was cut."""
        self.any_refusals = False
        self._refusals: dict[tuple[str, int], float] = {}
        """What it refused and a hash of the value, since it may take another, with the time to forget that."""
        self._room: tuple[Room, int, float] | None = None

    def saw_finish(self) -> None:
        self.sends_finish = True

    def refused(self, what: str, value: int, now: float) -> None:
        """Call this only once the request has succeeded without it, which shows that it was the cause."""
        self._refusals[what, value], self.any_refusals = now + KEPT_SECONDS, True
        if len(self._refusals) > MAX_REFUSALS:
            del self._refusals[next(iter(self._refusals))]

    def refusals(self, value_of: Callable[[str], int], now: float) -> frozenset[str]:
        """What it would refuse of a request. `value_of` gives the hash of that request's value."""
        known = self._refusals.items()
        return frozenset(what for (what, value), until in known if now < until and value_of(what) == value)

    def limited(self, room: Room, prompt_tokens: int, now: float) -> None:
        """`prompt_tokens` is our estimate for the request that was refused."""
        self._room, self.any_refusals = (room, prompt_tokens, now + KEPT_SECONDS), True

    def ceiling(self, prompt_tokens: Callable[[], int], now: float) -> int | None:
        """The highest token limit that it is expected to take for a request."""
        if self._room is None or now >= self._room[2]:
            return None
        room, then, _ = self._room
        if not room.shared:
            return room.tokens
        growth = prompt_tokens() - then
        left = int(room.tokens - growth - abs(growth) * _ESTIMATE_ERROR)
        return left if left >= LEAST_ROOM else None
