from typing import Literal

from pydantic import BaseModel, ConfigDict

Api = Literal["chat", "responses", "anthropic"]


class Section(BaseModel):
    """A mapping in the config file. A field's docstring is its entry in the schema and in the reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )
