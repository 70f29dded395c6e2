"""Find the model in a JSON or multipart request, and swap it for a target's."""

import re
from email.message import Message

from spliceway.config.target import Target
from spliceway.core import wire
from spliceway.core.failure import ApiError, Fault, Kind
from spliceway.dialects import request as requests
from spliceway.dialects.anthropic import tokens
from spliceway.dialects.fit import ANTHROPIC_VERSION
from spliceway.dialects.request import Fitted, Request

EMBEDDINGS = "/embeddings"
SPEECH = "/audio/speech"
PATHS = (
    EMBEDDINGS,
    SPEECH,
    "/completions",
    "/moderations",
    "/images/generations",
    "/images/edits",
    "/images/variations",
    "/audio/transcriptions",
    "/audio/translations",
)


def read(path: str, body: bytes, content_type: str, headers: dict[str, str]) -> Request:
    if not content_type.lower().startswith("multipart/form-data"):
        request = requests.read("plain", path, body, headers)
        # Speech is played while it is made, though its request does not say `stream`.
        request.stream = request.stream or path == SPEECH
        return request
    header = Message()
    header["content-type"] = content_type
    delimiter = b"\r\n--" + header.get_boundary("").encode(errors="replace")
    model, stream = _field(body, delimiter, b"model"), _field(body, delimiter, b"stream")
    if model is None or not body[model]:
        raise ApiError(400, "The multipart request must name a model.", "missing_model", param="model")
    streams = stream is not None and body[stream].lower() == b"true"
    headers = {**headers, "content-type": content_type}
    return Request("plain", path, body, {}, body[model].decode(errors="replace"), streams, headers, parsed=model)


def fit(request: Request, target: Target, primary: Target) -> Fitted:
    anthropic = target.api == "anthropic"
    if anthropic != (request.path == tokens.PATH):
        raise Fault.of(Kind.UNFIT, "its API has no such endpoint")
    if request.path == EMBEDDINGS and not same_model(target, primary):
        raise Fault.of(Kind.UNFIT, "vectors from different models do not mix")
    if isinstance(span := request.parsed, slice):
        body = b"".join([request.body[: span.start], target.model.encode(), request.body[span.stop :]])
    else:
        body = wire.dumps({**request.fields, "model": target.model})
    foreign = ("openai-", "x-openai-", "x-codex-") if anthropic else "anthropic-"
    headers = {name: value for name, value in request.headers.items() if not name.startswith(foreign)}
    if anthropic:
        headers.setdefault("anthropic-version", ANTHROPIC_VERSION)
    return Fitted("plain", target.base_url + request.path, body, headers)


def same_model(one: Target, other: Target) -> bool:
    """Hosts put their own prefixes on a model's name, as in `openai/text-embedding-3-small`."""
    return one.model.rpartition("/")[2].lower() == other.model.rpartition("/")[2].lower()


def is_embedding_model(target: Target) -> bool:
    """A guess from the name, for `check` alone."""
    return bool(re.search(r"(?i)embed|\b(bge|e5|gte|minilm|mpnet|voyage)\b", target.model))


def _field(body: bytes, delimiter: bytes, name: bytes) -> slice | None:
    """Where a form field's value lies. It is edited in place, so that files pass through byte for byte."""
    disposition = re.compile(rb'(?i)\ncontent-disposition: *form-data; *name="?%b"?\s*\r' % name)
    start = body.find(delimiter[2:])
    while start >= 0 and (head_end := body.find(b"\r\n\r\n", start)) >= 0:
        end = body.find(delimiter, head_end)
        if end >= 0 and disposition.search(body, start, head_end + 1):
            return slice(head_end + 4, end)
        start = end
    return None
