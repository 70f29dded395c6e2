"""Read an upstream's error, in any vendor's envelope: by named code first, then known wording, then status."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import islice
from typing import Any, NamedTuple

from spliceway import wire
from spliceway.routing import wordings
from spliceway.routing.failure import Failure, Kind
from spliceway.routing.wordings import CODES

MESSAGE_CHARS = 16_000
_NAME_CHARS = 200
WRONG_URL = "base_url is probably wrong"

_STATUSES = {
    400: Kind.INVALID_REQUEST,
    401: Kind.AUTH,
    402: Kind.QUOTA,
    403: Kind.AUTH,
    404: Kind.NOT_FOUND,
    405: Kind.NOT_FOUND,
    410: Kind.NOT_FOUND,
    413: Kind.CONTEXT_OVERFLOW,
    422: Kind.INVALID_REQUEST,
    429: Kind.RATE_LIMIT,
}
# Too vague to overrule a status or a named code, but an error inside a 200 may have nothing better.
_IMPLIED_STATUS = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "permission_error": 403,
    "not_found_error": 404,
    "resource_exhausted": 429,
    "server_error": 500,
    "api_error": 500,
    "validationexception": 400,
    "internalserverexception": 500,
    "serviceunavailableexception": 503,
}

_REFUSALS = {
    "surrogates": wordings.SURROGATE,
    "prefill": wordings.PREFILL,
    "history": wordings.HISTORY,
    "beta": wordings.BETA,
    "thinking": wordings.REASONING,
    "tool_choice": wordings.FORCED_TOOL,
}
_READ = ("message", "Message", "type", "code", "param", "error", "attempts", "sequence_number")
_INTRODUCES = re.compile(r"""["“‘`{\[:=]|(?<!\w)'""")
_SPAN = r"(\d{1,9}(?:\.\d+)?) ?(ms|milliseconds?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?)(?![a-z])"
_WAIT = re.compile(rf"(?:try again|retry|wait|resets?) (?:in |after |for )?((?:{_SPAN} ?){{1,3}})")
_ID = re.compile(r"\b[A-Za-z]+[-_][A-Za-z0-9_-]{6,}")
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_LIMIT_TOO_HIGH = re.compile(
    r"\b(max_(?:completion_|output_)?tokens)\b.{0,60}(?:maximum|at most|less than|valid range)"
)
_QUOTED_NAME = re.compile(r"""(?:['"`]|^|supplied: )(?!body\b)([a-z][a-z_]+)(?:['"`:]|$)""")


class Context(NamedTuple):
    """What helps to read an error, where it is known."""

    request: bytes = b""
    """The body that was sent. Words that an error quotes from it are not the provider's."""
    wordings: Mapping[Any, list[str]] = {}
    """The provider's own `error_wordings`."""


def classify(
    status: int | None,
    body: bytes,
    headers: Mapping[str, str] | None = None,
    now: float = 0,
    context: Context = Context(),  # noqa: B008
) -> Failure:
    """`status` is None for an error inside a 200. `now` is the Unix time, for a `Retry-After` date."""
    layers = _layers(body)
    page = body.lstrip().startswith(b"<")
    message = "" if page else _message(layers, body)
    text = message.lower()
    names = [name.lower() for name in (*_names(layers), *_aws_name(headers or {}))]
    if status is None or status < 500:
        status = _embedded_status(layers) or status
    if not status and not any(name in CODES for name in names):
        status = next((_IMPLIED_STATUS[name] for name in names if name in _IMPLIED_STATUS), None)
    retry_after = _retry_after(headers or {}, layers, now)
    kind = Kind.SERVER if page and status in (400, 403) else _kind(status, names, text, context)
    if status == 402 and retry_after is not None:
        kind = Kind.RATE_LIMIT
    if retry_after is None and kind in (Kind.RATE_LIMIT, Kind.QUOTA, Kind.SERVER):
        retry_after = _wait_named(text)
    param = _string(layers, "param")
    unreadable = status == 500 and _says(wordings.UNREADABLE_REQUEST, text, context.request)
    return Failure(
        kind,
        _reason(kind, status, text, page),
        status,
        _string(layers, "code") or next((name for name in names if name in CODES), None),
        message,
        _string(layers, "type"),
        param,
        retry_after,
        _refused(param, " ".join([text, *names])) if kind is Kind.INVALID_REQUEST or unreadable else None,
        details={key: value for key, value in layers[0].items() if key not in _READ} if layers else None,
        blameless=unreadable or _is_this_requests_fault(kind, status, message, context.request),
    )


def _is_this_requests_fault(kind: Kind, status: int | None, message: str, request: bytes) -> bool:
    text = message.lower()
    if kind is Kind.NOT_FOUND and "model" not in text and "deployment" not in text:
        return any(id.encode() in request for id in _ID.findall(message[:1000])[:8])
    return kind in (Kind.RATE_LIMIT, Kind.QUOTA) and (status == 413 or _says(wordings.OVERSIZED, text, request))


def _kind(status: int | None, names: list[str], text: str, context: Context) -> Kind:
    for kind, phrases in context.wordings.items():
        if any(
            each.lower() in names or _says(re.compile(re.escape(each.lower())), text, context.request)
            for each in phrases
        ):
            return Kind(kind)
    named = [CODES[name] for name in names if name in CODES]
    if Kind.QUOTA in named or any(map(wordings.ACCOUNT_CODE.search, names)):
        return Kind.QUOTA
    if any(map(wordings.SAFETY_CODE.search, names)):
        return Kind.CONTENT_FILTER
    if status and status >= 500:
        return Kind.SERVER
    if named:
        return named[0]
    worded = next((kind for kind, words in wordings.WORDINGS.items() if _says(words, text, context.request)), None)
    if worded and (status != 429 or worded is Kind.QUOTA):
        return worded
    if status != 429 and _says(wordings.SPENT_QUOTA, text, context.request):
        return Kind.QUOTA
    return _STATUSES.get(status or 0, Kind.SERVER)


def _says(words: re.Pattern[str], text: str, request: bytes) -> bool:
    """Whether the provider says so itself. Words that follow a quote mark or a colon may be an echo of the request."""
    for found in islice(words.finditer(text), 8):
        introduced = _INTRODUCES.search(text, 0, found.start())
        spellings = (found[0].encode(errors="replace"), json.dumps(found[0])[1:-1].encode())
        if not (introduced and request and any(map(request.lower().__contains__, spellings))):
            return True
    return False


def _wait_named(text: str) -> float | None:
    """From words such as "try again in 1m2.5s"."""
    if not (found := _WAIT.search(text)):
        return None
    spans = re.findall(_SPAN, found[1])
    return sum(
        float(number) * (0.001 if unit.startswith(("ms", "mil")) else _SECONDS[unit[0]]) for number, unit in spans
    )


def _reason(kind: Kind, status: int | None, text: str, page: bool) -> str:
    if kind is Kind.NOT_FOUND and "model" not in text and "deployment" not in text:
        return f"the reply names no model, so {WRONG_URL}"
    if status and 300 <= status < 400:
        return f"redirects are not followed, so {WRONG_URL}"
    return "the reply is an HTML page" if page else ""


def _refused(param: str | None, text: str) -> str | None:
    if not param and (limit := _LIMIT_TOO_HIGH.search(text)):
        return limit[1]
    for what, words in _REFUSALS.items():
        if words.search(text):
            return what
    quoted = _QUOTED_NAME.search(text) if wordings.UNSUPPORTED.search(text) else None
    nested = (what for what, words in wordings.NESTED_FIELDS.items() if words.search(text))
    return param or next(nested, None) or (quoted[1] if quoted else None)


def _layers(body: bytes) -> list[wire.Json]:
    """The error object and the envelopes around it, innermost first."""
    layers: list[wire.Json] = []
    value: Any = _parsed(body)
    while len(layers) < 8:
        if isinstance(value, list) and value:
            value = value[0]
        if not isinstance(value, dict):
            break
        layers.append(value)
        metadata, inner = value.get("metadata"), value.get("error")
        raw = metadata.get("raw") if isinstance(metadata, dict) else None
        cause = _parsed(raw.encode(errors="replace")) if isinstance(raw, str) else raw
        value = inner if isinstance(inner, dict | list) else cause
    return layers[::-1]


def _parsed(data: bytes) -> Any:
    try:
        return wire.loads(data)
    except (ValueError, RecursionError):
        return None


def _str(value: object) -> str:
    return value if isinstance(value, str) else ""


def _message(layers: list[wire.Json], body: bytes) -> str:
    for layer in layers:
        for key in ("message", "Message", "detail", "status_msg", "error"):
            if value := layer.get(key):
                return (_str(value) or wire.dumps(value).decode())[:MESSAGE_CHARS]
    return body[:MESSAGE_CHARS].decode(errors="replace").strip()


def _details(layer: wire.Json) -> list[wire.Json]:
    found = [layer.get(key) for key in ("details", "innererror", "metadata")]
    return [d for value in found for d in (value if isinstance(value, list) else [value]) if isinstance(d, dict)]


def _names(layers: list[wire.Json]) -> list[str]:
    keys = ("error_code", "reason", "code", "error_type", "type", "status")
    places = [place for layer in layers for place in (*_details(layer), layer)]
    return [name for place in places for key in keys if 0 < len(name := _str(place.get(key))) <= _NAME_CHARS]


def _aws_name(headers: Mapping[str, str]) -> list[str]:
    """AWS names an error in a header, where a URL may follow."""
    name = headers.get("x-amzn-errortype", "").partition(":")[0]
    return [name] if 0 < len(name) <= _NAME_CHARS else []


def _string(layers: list[wire.Json], key: str) -> str | None:
    values = (_str(layer.get(key)) for layer in layers)
    # One too long to be a name is left out. Shortening it could leave part of a key, which redaction would miss.
    return next((value for value in values if 0 < len(value) <= _NAME_CHARS and value != "error"), None)


def _embedded_status(layers: list[wire.Json]) -> int | None:
    codes = (str(layer.get(key)) for layer in layers for key in ("code", "status_code", "status"))
    return next((int(code) for code in codes if re.fullmatch(r"[45][0-9][0-9]", code)), None)


def _retry_after(headers: Mapping[str, str], layers: list[wire.Json], now: float) -> float | None:
    hints = [(headers.get(name), 0.001) for name in ("retry-after-ms", "x-ms-retry-after-ms")]
    hints.append((headers.get("retry-after"), 1))
    hints += [(_str(d.get("retryDelay")).removesuffix("s"), 1) for layer in layers for d in _details(layer)]
    for hint, unit in hints:
        with suppress(ValueError):
            if hint and 0 <= float(hint) < math.inf:
                return float(hint) * unit
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - now)
    return None
