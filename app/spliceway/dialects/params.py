"""A target's `params`, for a format that keeps its settings inside an object.

The common settings go by their chat names, so one entry serves every API. Any other name is a field of the body.
"""

from typing import Any

from msgspec import structs

from spliceway.config.schema import Params
from spliceway.dialects import fields
from spliceway.dialects.prompt import Prompt
from spliceway.wire import Json

_SAMPLING = ("temperature", "top_p", "top_k")
_LIMITS = ("max_tokens", "max_completion_tokens")
SETTINGS = frozenset({*_SAMPLING, *_LIMITS, "stop", "reasoning_effort"})


def with_settings(prompt: Prompt, params: Params) -> Prompt:
    """A copy with the common settings that `params` drops or sets."""
    given: Json = {name: value for name, value in (dict.fromkeys(params.drop) | params.set).items() if name in SETTINGS}
    if not given:
        return prompt
    sampling = prompt.sampling | {name: given[name] for name in _SAMPLING if name in given}
    prompt = structs.replace(prompt, sampling={name: value for name, value in sampling.items() if value is not None})
    if limits := [given[name] for name in _LIMITS if name in given]:
        prompt.limit = next(filter(None, limits), None)
    if "stop" in given:
        prompt.stop = given["stop"] if isinstance(given["stop"], list) else [given["stop"]] * bool(given["stop"])
    if "reasoning_effort" in given:
        prompt.effort, prompt.budget = given["reasoning_effort"], None
    return prompt


def apply_others(body: Json, params: Params) -> None:
    """An object that is set is merged, since it would otherwise replace the request's own settings."""
    if params.set or params.drop or params.rename:
        kept = {name: value for name, value in body.items() if name not in params.drop}
        merged = {name: _merged(kept.get(name), value) for name, value in params.set.items() if name not in SETTINGS}
        fields.apply_params(body, params.model_copy(update={"set": merged}))


def _merged(old: Any, new: Any) -> Any:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}
