"""How requests ended over the last five minutes, hour and day, and the requests themselves for a search."""

from collections import Counter, defaultdict, deque
from itertools import chain

from spliceway.telemetry.report import Report

WINDOWS = (300, 3600, 86_400)
"""Seconds. Each is cut into `BARS` bars, and every bar is a whole number of the shortest."""
BARS = 60
SHARES = ("primary", "fallback", "failed", "turned_away")
MAX_TROUBLED, MAX_OTHERS = 10_000, 1000
_TICK = WINDOWS[0] // BARS

Key = tuple[str, str, str]
"""A chain, one of SHARES, and the target that answered or the code of the refusal."""


class Tallies:
    def __init__(self) -> None:
        self._tick = 0
        self._fresh: defaultdict[Key, int] = defaultdict(int)
        """The tally of the current tick, which reaches the bars when it ends or is looked at."""
        self._bars: dict[int, dict[int, Counter[Key]]] = {window: {} for window in WINDOWS}

    def add(self, key: Key, now: float) -> None:
        if (tick := int(now // _TICK)) > self._tick:
            self._settle()
            self._tick = tick
        self._fresh[key] += 1

    def bars(self, window: int, now: float) -> list[Counter[Key]]:
        self._settle()
        last = int(now // (window // BARS))
        return [self._bars[window].get(index, Counter()) for index in range(last - BARS + 1, last + 1)]

    def _settle(self) -> None:
        for window, bars in self._bars.items():
            index = self._tick * _TICK * BARS // window
            bars.setdefault(index, Counter()).update(self._fresh)
            for old in [old for old in bars if old <= index - BARS]:
                del bars[old]
        self._fresh.clear()


def shares(tally: Counter[Key]) -> dict[str, int]:
    found = dict.fromkeys(SHARES, 0)
    for (_, share, _), count in tally.items():
        found[share] += count
    return found


class RecentRequests:
    """Those in which something failed are kept apart, so that healthy traffic does not push them out."""

    def __init__(self) -> None:
        self.troubled: deque[Report] = deque(maxlen=MAX_TROUBLED)
        self.others: deque[Report] = deque(maxlen=MAX_OTHERS)

    def find(self, id: str) -> Report | None:
        """By our id or an upstream's."""
        entries = chain(reversed(self.troubled), reversed(self.others))
        return next((e for e in entries if e.id == id or any(each.upstream_id == id for each in e.attempts)), None)
