"""Read an upstream's error, in any vendor's envelope: by named code first, then known wording, then status."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from spliceway import wire
from spliceway.routing.failure import Failure, Kind

MESSAGE_CHARS = 16_000
_NAME_CHARS = 200
WRONG_URL = "base_url is probably wrong"

_NAMES = {
    Kind.QUOTA: """insufficient_quota credit_balance_exhausted usage_limit_reached enforced_spend_limit_reached
        billing_error billing_hard_limit_reached billing_not_active insufficient_balance payment_required""",
    Kind.RATE_LIMIT: "rate_limit_exceeded rate_limit_error rate_limited slow_down throttlingexception",
    Kind.SERVER: "server_is_overloaded overloaded_error service_unavailable_error",
    Kind.AUTH: "invalid_api_key api_key_invalid authentication_error unauthenticated",
    Kind.CONTEXT_OVERFLOW: "context_length_exceeded exceed_context_size_error request_too_large",
    Kind.CONTENT_FILTER: """content_filter content_policy_violation responsibleaipolicyviolation contentfiltered
        moderation_blocked bio_policy image_content_policy_violation""",
    Kind.NOT_FOUND: "model_not_found deploymentnotfound model_decommissioned model_not_available invalid_model",
    Kind.UNUSABLE: "tool_use_failed json_validate_failed output_parse_failed",
    Kind.INVALID_REQUEST: "previous_response_not_found invalid_encrypted_content",
}
_CODES = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_SPEND_CODE = re.compile(r"(spend|usage|budget|credit|billing)\w*_limit_exceeded")
_SAFETY_CODE = re.compile(
    r"policy_?violation|(bio|cyber|safety|misalignment|content|abuse)_policy|^(safety|content|prompt|output)_(block|violation)"
    r"|data_?inspection_?failed|sensitive_?content|guardrail_?(intervened|violation)"
)

_WORDING = {
    Kind.QUOTA: r"""credit balance is too low|specified api usage limits|key limit exceeded|requires more credits
        |spending (cap|limit)|insufficient (balance|credits|funds)|out of credits|used all available credits
        |account .{0,60}suspended""",
    Kind.RATE_LIMIT: r"too many tokens, please wait|rate limit (reached|exceeded)|tokens per min",
    Kind.CONTEXT_OVERFLOW: r"""maximum (context|prompt) length|prompt is too long|input is too long
        |exceeds? (the )?(model's |available )?context (window|limit|size|length)|maximum allowed input length
        |input token count .{0,40}exceeds|reduce the length of the messages|context size has been exceeded""",
    Kind.AUTH: r"api key not valid|(incorrect|invalid) api key|api key (has )?expired",
    Kind.CONTENT_FILTER: r"content (management|filtering) policy|(was|been) flagged|requires moderation",
    Kind.UNUSABLE: r"no endpoints found that",
    Kind.INVALID_REQUEST: r"""\b(item|response|file|conversation|container)s?\b(?!.{0,400}model)
        .{0,40}\w[-_]\w.{0,160}not found""",
}
_PATTERNS = {kind: re.compile(re.sub(r"\n\s*", "", pattern)) for kind, pattern in _WORDING.items()}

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
}

_PREFILL = re.compile(
    r"prefill|last (role|message)|ending with a model turn|end with (a user|trailing white)|continue_final_message"
    r"|used with prefix|prefix is only available"
)
_HISTORY = re.compile(r"signature|encrypted.content|redacted_thinking|items? with id|required 'reasoning' item")
_UNSUPPORTED = re.compile(r"unsupported|not support|unknown|unrecogni[sz]ed|extra.(forbidden|inputs)|deprecated")
_LIMIT_TOO_HIGH = re.compile(
    r"\b(max_(?:completion_|output_)?tokens)\b.{0,60}(?:maximum|at most|less than|valid range)"
)
_QUOTED_NAME = re.compile(r"""(?:['"`]|^|supplied: )(?!body\b)([a-z][a-z_]+)(?:['"`:]|$)""")


def classify(status: int | None, body: bytes, headers: Mapping[str, str] | None = None, now: float = 0) -> Failure:
    """`status` is None for an error inside a 200. `now` is the Unix time, for a `Retry-After` date."""
    layers = _layers(body)
    page = body.lstrip().startswith(b"<")
    message = "" if page else _message(layers, body)
    text = message.lower()
    names = [name.lower() for name in _names(layers)]
    if status is None or status < 500:
        status = _embedded_status(layers) or status
    if not status and not any(name in _CODES for name in names):
        status = next((_IMPLIED_STATUS[name] for name in names if name in _IMPLIED_STATUS), None)
    retry_after = _retry_after(headers or {}, layers, now)
    kind = Kind.SERVER if page and status in (400, 403) else _kind(status, names, text)
    if status == 402 and retry_after is not None:
        kind = Kind.RATE_LIMIT
    param = _string(layers, "param")
    return Failure(
        kind,
        _reason(kind, status, text, page),
        status,
        _string(layers, "code") or next((name for name in names if name in _CODES), None),
        message,
        _string(layers, "type"),
        param,
        retry_after,
        _refused(param, " ".join([text, *names])) if kind is Kind.INVALID_REQUEST else None,
    )


def _kind(status: int | None, names: list[str], text: str) -> Kind:
    named = [_CODES[name] for name in names if name in _CODES]
    if Kind.QUOTA in named or any(map(_SPEND_CODE.search, names)):
        return Kind.QUOTA
    if any(map(_SAFETY_CODE.search, names)):
        return Kind.CONTENT_FILTER
    if status and status >= 500:
        return Kind.SERVER
    if named:
        return named[0]
    worded = next((kind for kind, pattern in _PATTERNS.items() if pattern.search(text)), None)
    if worded and (status != 429 or worded is Kind.QUOTA):
        return worded
    return _STATUSES.get(status or 0, Kind.SERVER)


def _reason(kind: Kind, status: int | None, text: str, page: bool) -> str:
    if kind is Kind.NOT_FOUND and "model" not in text and "deployment" not in text:
        return f"the reply names no model, so {WRONG_URL}"
    if status and 300 <= status < 400:
        return f"redirects are not followed, so {WRONG_URL}"
    return "the reply is an HTML page" if page else ""


def _refused(param: str | None, text: str) -> str | None:
    if _PREFILL.search(text):
        return "prefill"
    if _HISTORY.search(text):
        return "history"
    if not param and (limit := _LIMIT_TOO_HIGH.search(text)):
        return limit[1]
    if _UNSUPPORTED.search(text) or param in ("max_tokens", "max_completion_tokens", "max_output_tokens"):
        quoted = _QUOTED_NAME.search(text)
        return param or (quoted[1] if quoted else None)
    return None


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
        for key in ("message", "detail", "status_msg", "error"):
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
