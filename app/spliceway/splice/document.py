"""Whether a JSON document that we have continued, or asked for in words, is whole and fits its schema."""

from __future__ import annotations

import json
import re
from typing import Any, NoReturn

from spliceway.splice.seam import SeamError
from spliceway.splice.sent_text import pair_surrogates

_SPACE = " \t\r\n"  # JSON has no other white space.
_FENCED = re.compile(r"(?s)```(?:json)?[ \t]*\n(.*)\n```")
_BACKTRACKS = 20_000
"""Only a pattern with a back-reference or a look-around can backtrack at all. Past this it does not match."""


class UncheckableSchema(SeamError):
    """It is broken, or needs a remote `$ref`."""


def complete(sent: str, rest: str, schema: object) -> str:
    """Return the part of `rest` that makes `sent` one JSON document that fits `schema`, or raise SeamError."""
    text = sent + rest
    start = len(text) - len(text.lstrip(_SPACE))
    decoder = json.JSONDecoder(parse_constant=_refuse, object_pairs_hook=_once_each)
    try:
        end = decoder.raw_decode(text, start)[1]
        document = decoder.decode(pair_surrogates(text[:end])[0])
    except (ValueError, RecursionError):
        raise SeamError("the document is not valid JSON") from None
    # A fence or a remark can be dropped. More JSON means that the model closed the document too soon.
    after = text[end:]
    if sent[end:].strip(_SPACE) or re.match(r'\s*[,:\[\]{}"]|[^\s`]', after):
        raise SeamError("the document goes on after its end")
    if schema is False or (schema and isinstance(schema, dict)):
        validate(document, schema)
    return rest[: max(0, end - len(sent))] if after.strip(_SPACE) else rest


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that comes twice shows that the model went back over what was sent."""
    if len(members := dict(pairs)) < len(pairs):
        raise SeamError("the document repeats a key")
    return members


def extract(text: str, schema: object) -> str:
    """The document that `text` is, without any code fence around it. Raises SeamError."""
    fenced = _FENCED.search(text) if not text.lstrip().startswith(("{", "[")) else None
    found = complete("", (fenced[1] if fenced else text).strip(), schema)
    if not schema and not found.startswith("{"):
        raise SeamError("the document is not a JSON object")
    return found


def validate(document: Any, schema: Any) -> None:
    import jsonschema_rs

    try:
        patterns = jsonschema_rs.FancyRegexOptions(backtrack_limit=_BACKTRACKS)
        # Offline, a schema's `$ref` can fetch no URL and read no file.
        fits = jsonschema_rs.validator_for(schema, offline=True, pattern_options=patterns).is_valid(document)
    except Exception:  # The schema is the client's, and a broken one can raise anything.
        raise UncheckableSchema("the schema cannot be checked") from None
    if not fits:
        raise SeamError("the document does not fit the schema")
