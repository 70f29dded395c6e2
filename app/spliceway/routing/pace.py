"""How long a target usually takes to begin an answer, and whether it has fallen silent.

A hung target fails no request in a way that a breaker could count: its clients give up first. So silence is evidence.
After two silences the target is doubted, and each call to it is hedged. Those that lose count as failures.
"""

from collections import deque
from typing import Literal

SAMPLES, FEW_SAMPLES = 32, 5
DOUBT_AFTER = 2
DOUBT_SECONDS = 60

Outcome = Literal["outraced", "abandoned", "running"]
_FAR_PAST_USUAL: dict[Outcome, tuple[float, float, float]] = {
    # So many times the usual wait, at least so many seconds, and the seconds while little is known.
    "outraced": (2, 0, 0),
    "abandoned": (3, 4, 8),
    "running": (5, 15, 60),
}
_HEDGE = (2, 1, 4)


class Pace:
    def __init__(self) -> None:
        self.output_at = 0.0
        """When it last began or finished an answer, for anyone."""
        self._waits: tuple[deque[float], deque[float]] = deque(maxlen=SAMPLES), deque(maxlen=SAMPLES)
        """For whole replies and for streams."""
        self._silences, self._silent_at = 0, 0.0

    def began(self, wait: float, now: float, *, stream: bool) -> None:
        self._waits[stream].append(wait)
        self.output_at, self._silences = now, 0

    def finished(self, now: float) -> None:
        self.output_at = now

    def is_evidence(self, waited: float, outcome: Outcome, now: float, *, stream: bool) -> bool:
        """Whether a call that has had no output for `waited` seconds says something of the target."""
        return self.output_at < now - waited and waited >= self._scaled(*_FAR_PAST_USUAL[outcome], stream)

    def fell_silent(self, now: float) -> None:
        self._silences = self._silences + 1 if now - self._silent_at < DOUBT_SECONDS else 1
        self._silent_at = now

    def doubted(self, now: float) -> bool:
        return self._silences >= DOUBT_AFTER and now - self._silent_at < DOUBT_SECONDS

    def hedge_after(self, *, stream: bool) -> float:
        """For a call to a target that is doubted."""
        return self._scaled(*_HEDGE, stream)

    def _scaled(self, times: float, least: float, unknown: float, stream: bool) -> float:
        waits = sorted(self._waits[stream])
        usual = waits[len(waits) * 9 // 10] if waits else 0
        return max(times * usual, least if len(waits) >= FEW_SAMPLES else unknown)
