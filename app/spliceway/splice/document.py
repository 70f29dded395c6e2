"""Whether a continued JSON document is whole."""

from __future__ import annotations

import json
import re
from typing import Any, NoReturn

from spliceway.splice.seam import SeamError
from spliceway.splice.sent_text import pair_surrogates

_SPACE = " \t\r\n"  # JSON has no other white space.


def complete(sent: str, rest: str, schema: object) -> str:
    """Return the part of `rest` that makes `sent` one JSON document that fits `schema`, or raise SeamError."""
    text = sent + rest
    start = len(text) - len(text.lstrip(_SPACE))
    decoder = json.JSONDecoder(parse_constant=_refuse, object_pairs_hook=_once_each)
    try:
        end = decoder.raw_decode(text, start)[1]
        document = decoder.decode(pair_surrogates(text[:end])[0])
    except (ValueError, RecursionError):
        raise SeamError("the continued document is not valid JSON") from None
    # A fence or a remark can be dropped. More JSON means that the model closed the document too soon.
    after = text[end:]
    if sent[end:].strip(_SPACE) or re.match(r'\s*[,:\[\]{}"]|[^\s`]', after):
        raise SeamError("the continued document goes on after its end")
    if schema is False or (schema and isinstance(schema, dict)):
        _validate(document, schema)
    return rest[: max(0, end - len(sent))] if after.strip(_SPACE) else rest


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that comes twice shows that the model went back over what was sent."""
    if len(members := dict(pairs)) < len(pairs):
        raise SeamError("the continued document repeats a key")
    return members


def _validate(document: Any, schema: Any) -> None:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    try:
        validator = validators.validator_for(schema, default=Draft202012Validator)
        # With a registry of its own, jsonschema fetches no remote $ref.
        fits = validator(schema, registry=Registry()).is_valid(document)
    except Exception:  # The schema is the client's, and a broken one can raise anything.
        raise SeamError("the schema cannot be checked") from None
    if not fits:
        raise SeamError("the continued document does not fit the schema")
