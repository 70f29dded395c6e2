"""Ollama drops what a model cannot take, and answers as if it had read it all.

It drops images, and the oldest turns of a prompt that overflows its window. So a fallback with the quirk `drops_input`
is asked what the model can take, and its answer counts only if nothing was lost.
"""

import re
from contextlib import suppress

from spliceway import wire
from spliceway.config.target import Credential, Target
from spliceway.dialects import needs
from spliceway.dialects.frames import Usage
from spliceway.dialects.request import UpstreamRequest
from spliceway.dialects.values import dicts, dig
from spliceway.routing.failure import Fault, Kind
from spliceway.upstream.client import UpstreamClient

SHORT_PROMPT = 1024
"""In tokens. Every window holds this much."""
FULL_SHARE = 0.9
"""Whole turns are dropped, so a trimmed prompt comes close to the window and need not fill it."""
ESTIMATE_MARGIN = 1.6
"""A prompt has at most this many times the tokens that we estimate."""
_IMAGE_PART = re.compile(rb'"type":\s*"(?:image_url|input_image|image)"')
_MOST_BYTES = 1 << 20


class InputGuard:
    """For one call. Its methods raise Fault if some of the request would be lost."""

    def __init__(
        self, upstream: UpstreamClient, target: Target, call: UpstreamRequest, credential: Credential | None
    ) -> None:
        self._upstream, self._target, self._call, self._credential = upstream, target, call, credential
        self._estimate = needs.body_tokens(call.body)
        self._reported = 0

    @property
    def _window(self) -> int:
        return self._reported or self._target.context or 0

    @property
    def in_doubt(self) -> bool:
        """Whether only the reply's usage can tell, so that the answer must be held until that comes."""
        return 0 < self._window < self._estimate * ESTIMATE_MARGIN

    async def before_call(self) -> None:
        await self.check_estimate()
        if _IMAGE_PART.search(self._call.body):
            shown = await self._ask("POST", "/api/show", wire.dumps({"model": self._target.model}))
            if isinstance(abilities := dig(shown, "capabilities"), list) and "vision" not in abilities:
                raise Fault.of(Kind.UNUSABLE, "the model cannot see, so it drops the request's images")

    async def check_estimate(self) -> None:
        """Only a model that is loaded has a window, so call this again when the reply begins."""
        if self._estimate > SHORT_PROMPT and not self._reported:
            self._reported = await self._running_window()
        self._refuse_above(self._reported, self._estimate)

    def check_usage(self, usage: Usage | None) -> None:
        self._refuse_above(self._window, self._estimate)
        self._refuse_above(self._window * FULL_SHARE, usage.input if usage else 0)

    def _refuse_above(self, most: float, tokens: int) -> None:
        if 0 < most < tokens:
            reason = f"its window of {self._window:,} tokens is too small, so it drops the start of the prompt"
            raise Fault.of(Kind.CONTEXT_OVERFLOW, reason)

    async def _running_window(self) -> int:
        loaded = dicts(dig(await self._ask("GET", "/api/ps"), "models"))
        windows = {str(each.get("name")).lower(): each.get("context_length") for each in loaded}
        window = windows.get(name := self._target.model.lower()) or windows.get(f"{name}:latest")
        return window if isinstance(window, int) else 0

    async def _ask(self, method: str, path: str, body: bytes = b"") -> object:
        """One of Ollama's own endpoints. None if it does not answer, as when a gateway stands before it."""
        target = self._target
        question = UpstreamRequest(self._call.dialect, target.base_url.removesuffix("/v1") + path, body, {})
        with suppress(Fault, ValueError, RecursionError):
            reply = await self._upstream.send(target, question, self._credential, method)
            try:
                return wire.loads(await reply.read(_MOST_BYTES, target.policy.timeout.connect))
            finally:
                self._upstream.release(reply, finished=False)
        return None
