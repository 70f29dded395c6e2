"""The named ways in which a vendor or a model departs from its API. Presets set them, and users can too."""

from typing import Literal

from spliceway.config.base import Section


class Quirks(Section):
    auth_header: Literal["authorization", "x-api-key", "api-key"] | None = None
    """The header that carries the key. By default `x-api-key` for `api: anthropic`, else `authorization`."""
    prefill: bool = False
    """The model goes on from a trailing assistant message, so a cut answer is continued that way."""
    ends_on_usage: bool = False
    """A chat stream that ends with a usage chunk, with no finish reason and no `[DONE]`, is complete."""
