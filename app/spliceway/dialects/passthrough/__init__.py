"""Calls that name a model but carry no conversation to translate, such as embeddings, images and audio.

They are relayed as they are, and can fall back only until output begins.
"""

from collections.abc import Mapping

from spliceway import wire
from spliceway.config.target import Target
from spliceway.dialects.dialect import ClientDialect, Dialect
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.embeddings import EMBEDDINGS, same_model
from spliceway.dialects.passthrough.multipart import find_field
from spliceway.dialects.passthrough.reader import PassthroughReader
from spliceway.dialects.passthrough.writer import PassthroughWriter
from spliceway.dialects.prompt import Prompt
from spliceway.dialects.request import Request, read_json
from spliceway.routing.failure import ApiError
from spliceway.wire import Json


class Passthrough(ClientDialect):
    """One of a format's `side_paths`. It has that format's headers and errors."""

    name = "passthrough"
    turns_field = ""
    reader, writer = PassthroughReader, PassthroughWriter

    def __init__(self, host: ClientDialect, path: str) -> None:
        self.path = self.health_path = path
        self.header_prefixes, self.estimator = host.header_prefixes, host.side_paths[path]
        self._host, self._below_host = host, path.startswith(host.path)

    @property
    def family(self) -> str:
        return self._host.name

    def read(self, id: str, body: bytes, headers: dict[str, str], content_type: bytes = b"") -> Request:
        if not content_type.lower().startswith(b"multipart/form-data"):
            # Speech is played while it is made, though its request does not say `stream`.
            return read_json(self, id, body, headers, always_streams=self.path == "/audio/speech")
        form = content_type.decode("ascii", "ignore")
        model, stream = find_field(body, form, b"model"), find_field(body, form, b"stream")
        if model is None or not body[model]:
            raise ApiError(400, "The multipart request must name a model.", "missing_model", param="model")
        streams = stream is not None and body[stream].lower() == b"true"
        return Request(
            self, id, body, {}, body[model].decode(errors="replace"), streams, headers | {"content-type": form}
        )

    def upstream(
        self, request: Request, target: Target, dialects: Mapping[str, Dialect], without: frozenset[str]
    ) -> Dialect:
        if not any(self.path in dialects[name].side_paths for name in (target.api, *target.apis)):
            unfit("its API has no such endpoint")
        return self

    def stored_ids(self, request: Request) -> list[str]:
        return self._host.stored_ids(request) if self._below_host else []

    def parse(self, request: Request) -> Prompt:
        unfit("the request cannot be translated")

    def build(self, prompt: Prompt, draft: Draft) -> Json:
        unfit("the request cannot be translated")

    def adapt(self, draft: Draft) -> None:
        if self.path == EMBEDDINGS and not same_model(draft.target, (*draft.chain.members, draft.chain.requested)[0]):
            unfit("vectors from different models do not mix")
        if self._below_host:
            self._host.adapt_side_call(draft)

    def url(self, draft: Draft) -> str:
        return self._host.side_url(draft, self.path) if self._below_host else super().url(draft)

    def headers(self, draft: Draft, passed: dict[str, str]) -> dict[str, str]:
        return self._host.headers(draft, passed)

    def encode(self, draft: Draft) -> bytes:
        request, model = draft.request, draft.target.model
        if (form := request.headers.get("content-type")) and (span := find_field(request.body, form, b"model")):
            return b"".join([request.body[: span.start], model.encode(), request.body[span.stop :]])
        # `params` are about generating, and an endpoint that counts or compacts would refuse them.
        return wire.dumps(draft.fields | {"model": model}) if self._below_host else super().encode(draft)

    def error_body(self, error: ApiError) -> Json:
        return self._host.error_body(error)
