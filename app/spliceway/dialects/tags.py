"""Marks that say which provider wrote an id or a signature, so that any replica can send it back to the right one.

Clients keep these in their histories, so the formats must stay readable:

    sw:<provider>:<kind>:<item id>:<value>    a signature, redacted thinking, encrypted reasoning or a thought signature
    sw::summary::<text>                       a summary, in place of a compaction's encrypted content
    <response id>~<provider>                  a response that a fallback holds
    resp_<request id>~                        a response that no provider holds
    <type>_sw_<request id>_<n>                an output item that the proxy wrote: msg, rs, fc, ctc, tsc or cmp
    sw:citation                               in place of the `encrypted_index` of a citation that we translated

What has no mark came from the provider of the model that the client asks for.
"""

from typing import Any, get_args

from spliceway.dialects.frames import Seal, SealKind

SEAL_MARK = "sw:"
OUR_CITATION = "sw:citation"
ITEM_MARK = "_sw_"
NOBODY = ""
UNSIGNED = "skip_thought_signature_validator"
"""Google's documented stand-in for the signature of a call that Gemini did not make."""
_SEAL_KINDS = get_args(SealKind)


def tag_seal(seal: Seal, provider: str) -> str:
    return f"{SEAL_MARK}{provider}:{seal.kind}:{seal.id}:{seal.value}"


def read_seal(text: str) -> tuple[str, Seal] | None:
    """The provider and what it wrote, or None if `text` has no mark."""
    parts: list[Any] = text.split(":", 4) if text.startswith(SEAL_MARK) else []
    if len(parts) != 5 or parts[2] not in _SEAL_KINDS:
        return None
    return parts[1], Seal(parts[2], parts[4], parts[3])


def tag_response(id: str, provider: str) -> str:
    return f"{id}~{provider}"


def read_response(id: str, primary: str) -> tuple[str, str]:
    """The provider that holds a response, or NOBODY, and the id that it has there."""
    own, mark, provider = id.rpartition("~")
    return (provider, own) if mark else (primary, id)
