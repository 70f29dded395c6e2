"""The long conversations that have been fitted lately, so that their next request can be abridged.

A request gains only from turns that it holds itself, byte for byte, so nothing can pass from one client to another.
Large bodies are fitted in a thread. So the list is replaced and never changed, and a race costs at most an entry.
"""

import asyncio
from dataclasses import dataclass
from time import monotonic

from spliceway.config.target import Chain, Target
from spliceway.dialects import abridge
from spliceway.dialects.request import Request, UpstreamRequest

LONG_HISTORY = 128 << 10
"""Shorter turns cost no more to translate again than to abridge. Those that stay in their API must be twice as long."""
MOST_RECENT = 24 << 10
"""When the turns after a stretch have grown by this much, the stretch is made longer."""
MOST_CONVERSATIONS = 256
IDLE_SECONDS = 300
_SAMPLE = 1024


@dataclass(slots=True)
class _Conversation:
    setting: tuple[object, ...]
    """All that decides what a turn becomes, apart from the request itself."""
    used_at: float
    sample: bytes = b""
    sample_at: int = 0
    """The sample is from that place in its turns. It tells conversations apart quickly, and proves nothing."""
    stretch: abridge.Stretch | None = None
    grow_at: int = 0
    """The size of the turns at which to look for a longer stretch."""
    pause: int = 1
    wait: int = 0
    """How many requests to let pass before looking for a stretch. Each try in vain doubles it, by way of `pause`."""

    @property
    def size(self) -> int:
        return stretch.size if (stretch := self.stretch) else 0

    def take_sample(self, request: Request) -> None:
        """From late in the turns, since conversations may open alike, but not from the newest, which may change."""
        end = len(stretch.given) if (stretch := self.stretch) else len(request.turns) * 3 // 4
        self.sample_at = max(0, end - _SAMPLE)
        self.sample = bytes(memoryview(request.turns)[self.sample_at : self.sample_at + _SAMPLE])

    def has_sample_of(self, turns: memoryview) -> bool:
        return bytes(turns[self.sample_at : self.sample_at + _SAMPLE]) == self.sample

    def back_off(self) -> None:
        self.stretch, self.wait, self.pause = None, self.pause - 1, 2 * self.pause


class KnownHistories:
    def __init__(self, most_bytes: int, long_history: int = LONG_HISTORY, most_recent: int = MOST_RECENT) -> None:
        self.abridged = 0
        """How many requests have been."""
        self._most_bytes, self._long_history, self._most_recent = most_bytes, long_history, most_recent
        self._known: list[_Conversation] = []

    def fit(
        self, request: Request, target: Target, chain: Chain, without: frozenset[str], fit: abridge.Fit
    ) -> UpstreamRequest:
        """What `fit(request)` gives. `fit` is for the other three arguments."""
        if (view := memoryview(request.turns))[0] != ord("["):
            return fit(request)
        setting = _setting(request, target, chain, without)
        for known in self._known:
            if known.has_sample_of(view) and known.setting == setting:
                known.used_at = monotonic()
                return self._fit_again(known, request, fit)
        call = fit(request)
        least = self._long_history * (2 if call.dialect is request.dialect else 1)
        if call.abridgeable and self._most_bytes and len(view) >= least:
            # Most of the work is put off until a second request, since many conversations have none.
            self._add(new := _Conversation(setting, monotonic()))
            new.take_sample(request)
        return call

    async def sweep(self) -> None:
        """Runs for ever."""
        while True:
            await asyncio.sleep(IDLE_SECONDS / 10)
            self.forget_idle()

    def _fit_again(self, known: _Conversation, request: Request, fit: abridge.Fit) -> UpstreamRequest:
        stretch, size, call = known.stretch, len(request.turns), None
        if stretch and stretch.is_in(request):
            call = abridge.fit_with(stretch, request, fit)
        if call:
            self.abridged, known.pause = self.abridged + 1, 1
            if size < known.grow_at:
                return call
        else:
            if stretch:
                known.back_off()
            stretch, call = None, fit(request)
            if known.wait or not call.abridgeable:
                known.wait = max(0, known.wait - 1)
                return call
        others = sum(each.size for each in self._known if each is not known)
        has_room = others + len(request.body) + len(call.body) <= self._most_bytes
        if has_room and (found := abridge.find_stretch(request, call, stretch, fit)):
            known.stretch, known.grow_at = found, size + self._most_recent
        elif stretch:
            known.grow_at = 2 * size - len(stretch.given)
        else:
            known.back_off()
        known.take_sample(request)
        return call

    def _add(self, new: _Conversation) -> None:
        """One that has a stretch stays until it is idle. Were it pushed out, a crowd would each pay and none gain."""
        known = self._known
        if len(known) >= MOST_CONVERSATIONS:
            if (oldest := next((each for each in known if not each.stretch), None)) is None:
                return
            known = [each for each in known if each is not oldest]
        self._known = [*known, new]

    def forget_idle(self) -> None:
        since = monotonic() - IDLE_SECONDS
        self._known = [each for each in self._known if each.used_at > since]


def _setting(request: Request, target: Target, chain: Chain, without: frozenset[str]) -> tuple[object, ...]:
    asked = chain.requested
    return (
        *(request.client, request.dialect, without, chain.state_holder, asked.name, asked.preset, asked.quirks),
        *(target.name, target.preset, target.base_url, target.api, target.kin, target.quirks, target.params),
    )
