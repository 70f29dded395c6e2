"""Ollama drops the oldest turns of a prompt that overflows its window, and answers as if it had read them all.

So a fallback with the quirk `trims_prompt` is asked what its window is. Its answer counts only if the prompt fitted.
"""

from contextlib import suppress

import msgspec

from spliceway.config.target import Credential, Target
from spliceway.dialects import needs
from spliceway.dialects.frames import Usage
from spliceway.dialects.request import UpstreamRequest
from spliceway.routing.failure import Fault, Kind
from spliceway.upstream.client import UpstreamClient

SHORT_PROMPT = 1024
"""In tokens. Every window holds this much."""
FULL_SHARE = 0.9
"""Whole turns are dropped, so a trimmed prompt comes close to the window and need not fill it."""
ESTIMATE_MARGIN = 1.6
_MOST_BYTES = 1 << 20


class _Loaded(msgspec.Struct):
    name: str
    context_length: int = 0


class _Running(msgspec.Struct):
    models: list[_Loaded]


class WindowGuard:
    """For one call. Its methods raise Fault if the prompt does not fit."""

    def __init__(self, upstream: UpstreamClient, target: Target, call: UpstreamRequest) -> None:
        self._upstream, self._target, self._call = upstream, target, call
        self._estimate = needs.body_tokens(call.body)
        self._reported = 0

    @property
    def _window(self) -> int:
        return self._reported or self._target.context or 0

    @property
    def in_doubt(self) -> bool:
        """Whether only the reply's usage can tell, so that the answer must be held until that comes."""
        return 0 < self._window < self._estimate * ESTIMATE_MARGIN

    async def check_estimate(self, credential: Credential | None) -> None:
        """Only a model that is loaded has a window, so call this before the call and again when its reply begins."""
        if self._estimate > SHORT_PROMPT and not self._reported:
            self._reported = await self._ask(credential)
        self._refuse_above(self._reported, self._estimate)

    def check_usage(self, usage: Usage | None) -> None:
        self._refuse_above(self._window, self._estimate)
        self._refuse_above(self._window * FULL_SHARE, usage.input if usage else 0)

    def _refuse_above(self, most: float, tokens: int) -> None:
        if 0 < most < tokens:
            reason = f"its window of {self._window:,} tokens is too small, so it drops the start of the prompt"
            raise Fault.of(Kind.CONTEXT_OVERFLOW, reason)

    async def _ask(self, credential: Credential | None) -> int:
        """0 if the server does not say."""
        target = self._target
        listing = UpstreamRequest(self._call.dialect, target.base_url.removesuffix("/v1") + "/api/ps", b"", {})
        with suppress(Fault, ValueError):
            reply = await self._upstream.send(target, listing, credential, "GET")
            try:
                body = await reply.read(_MOST_BYTES, target.policy.timeout.connect)
            finally:
                self._upstream.release(reply, finished=False)
            windows = {
                each.name.lower(): each.context_length for each in msgspec.json.decode(body, type=_Running).models
            }
            return windows.get(name := target.model.lower()) or windows.get(f"{name}:latest", 0)
        return 0
