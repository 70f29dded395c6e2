"""Google's generateContent, on the Gemini API and on Vertex AI. Only upstreams speak it."""

from spliceway.config.base import DEFAULT_API
from spliceway.config.target import Target
from spliceway.dialects import fields, params, translation
from spliceway.dialects.dialect import Dialect
from spliceway.dialects.draft import Draft
from spliceway.dialects.gemini.build import adapt, build, encode
from spliceway.dialects.gemini.reader import GeminiReader
from spliceway.dialects.request import Request
from spliceway.routing.failure import ApiError

_PARAMS = params.SETTINGS | fields.names(
    "generationConfig safetySettings systemInstruction toolConfig cachedContent labels serviceTier modelArmorConfig"
)
_CHAT_ONLY = ("extra_body", "google", "presence_penalty", "service_tier")
"""Google's chat endpoint reads these, and the neutral form does not hold them."""


class Gemini(Dialect):
    name = "gemini"
    path = ":generateContent"
    reader = GeminiReader
    build, adapt, encode = staticmethod(build), staticmethod(adapt), staticmethod(encode)
    key_header = "x-goog-api-key"
    continues_last_turn = True
    limit_path = ("generationConfig", "maxOutputTokens")

    def declines(self, request: Request, target: Target, without: frozenset[str]) -> bool:
        """Whether the request, or the target's `params`, were written for the chat endpoint."""
        if not _PARAMS.issuperset((*target.params.set, *target.params.rename)):
            return True
        if request.dialect.name != DEFAULT_API:
            return False
        if "-image" in target.model or any(request.get(name) for name in _CHAT_ONLY if name in request.fields):
            return True
        try:
            prompt = request.prompt()
        except ApiError:
            return True
        # Some models go on from a last assistant turn, and chat leaves that to them.
        if prompt.obstacles or (prompt.turns and prompt.turns[-1].role == "assistant"):
            return True
        return not request.fields.keys().isdisjoint({*target.params.drop} - _PARAMS)

    def url(self, draft: Draft) -> str:
        model = translation.model_in_url(draft.target.model.removeprefix("models/"), safe="@")
        method = ":streamGenerateContent?alt=sse" if draft.request.stream else self.path
        return f"{draft.target.base_url}/models/{model}{method}"


DIALECT = Gemini()
