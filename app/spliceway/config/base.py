from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

Api = Literal["chat", "responses", "anthropic", "gemini", "converse"]
"""The wire formats. Each is a folder in `dialects/`, which `dialects/registry.py` imports by this name."""
DEFAULT_API: Api = get_args(Api)[0]


class Section(BaseModel):
    """A mapping in the config file. A field's docstring is its entry in the schema and in the reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )
