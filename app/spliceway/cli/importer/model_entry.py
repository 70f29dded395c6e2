"""A deployment's parameters, prices, window and base model, as a model's entry."""

from fnmatch import fnmatchcase
from typing import Any

from spliceway.cli.importer.tree import InputItem, first_of
from spliceway.cli.importer.values import Json, is_name, name_of, number, plain
from spliceway.cli.importer.vendors import vendors
from spliceway.config.base import DEFAULT_API, Api
from spliceway.config.presets import Preset, presets
from spliceway.dialects.params import SETTINGS

_EVERYWHERE = ("temperature", "top_p")
_LIMITS = ("max_tokens", "max_completion_tokens")
_OF_CLAUDE = (*_EVERYWHERE, *_LIMITS, "top_k", "thinking")
_OF_CHAT = (
    *_EVERYWHERE,
    *_LIMITS,
    *("top_k", "min_p", "stop", "seed", "n", "user", "reasoning_effort", "verbosity", "response_format", "store"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "logit_bias", "logprobs", "top_logprobs"),
    *("parallel_tool_calls", "service_tier", "chat_template_kwargs", "web_search_options", "dimensions"),
)
_PRICES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
_FORCED = "it now overrides a client's own value. In LiteLLM the client's wins"


def model_entry(id: str, preset: str, api: Api | None, params: InputItem, info: InputItem) -> Json:
    like = _like(first_of(info.take("base_model"), params.take("base_model")), id)
    entry: Json = {
        "like": like,
        "api": api,
        "context": number(info.take("max_input_tokens"), least=1, whole=True),
        "price": _price(params, info),
    }
    if limit := number(info.take("max_output_tokens"), least=1, whole=True):
        entry["quirks"] = {"max_output": limit}
    entry |= _body(like.partition("/")[2] or id, presets().get(preset, Preset()), api, params)
    return {name: value for name, value in entry.items() if value}


def _like(item: InputItem | None, id: str) -> str:
    if item is None or (name := name_of(item)) is None:
        return ""
    prefix, _, rest = name.partition("/")
    model = name.rpartition("/")[2]
    makers = (maker for maker, preset in presets().items() if any(fnmatchcase(model, g) for g in preset.names))
    if maker := next(makers, None):
        return "" if model == id else f"{maker}/{model}"
    if rest and prefix in vendors() and vendors()[prefix].preset:
        return f"{vendors()[prefix].preset}/{rest}"
    item.skip("no preset knows that model")
    return ""


def _price(params: InputItem, info: InputItem) -> Json:
    items = {ours: item for ours, name in _PRICES.items() if (item := first_of(params.take(name), info.take(name)))}
    price = {ours: value for ours, item in items.items() if (value := number(item)) is not None}
    if (mode := info.take("mode")) and mode.text == "embedding" and price:
        price.setdefault("output", 0)
    elif mode and mode.text not in (DEFAULT_API, "embedding"):
        mode.skip("a model has no mode: the client's endpoint decides, and not every endpoint is served")
    if price.keys() >= {"input", "output"}:
        return {name: _per_million(value) for name, value in price.items()}
    for item in items.values():
        item.skip("a price needs both input_cost_per_token and output_cost_per_token")
    return {}


def _per_million(per_token: float) -> float:
    dollars = float(f"{per_token * 1e6:.12g}")
    return int(dollars) if dollars.is_integer() else dollars


def _body(model: str, preset: Preset, api: Api | None, params: InputItem) -> Json:
    """`params.set` is sent as it is written, so only the fields of the model's own API are carried over."""
    quirks = dict(preset.quirks)
    for glob, more in preset.models.items():
        quirks |= more if fnmatchcase(model, glob) else {}
    apis = [api] if api else quirks.get("speaks") or [preset.cloud.api if preset.cloud else preset.api]
    values: Json = {}
    for name in _OF_CHAT if DEFAULT_API in apis else _fields_of(apis[0], quirks):
        if item := params.take(name):
            item.change(_FORCED)
            values[name] = plain(item)
    if DEFAULT_API in apis and (extra := params.take("extra_body")) and extra.entries():
        extra.change(_FORCED)
        values |= plain(extra)
    drop = _dropped(params.take("additional_drop_params"))
    if limits := [values.pop(name) for name in _LIMITS if name in values]:
        name = quirks.get("limit_name") or _LIMITS[0]
        values[name] = limits[-1]
        drop += [other for other in _LIMITS if other != name and DEFAULT_API in apis]
    edits = {name: value for name, value in (("drop", drop), ("set", values)) if value}
    only_chat = len(apis) > 1 and values.keys() - _EVERYWHERE
    return {"params": edits} | ({"api": DEFAULT_API} if only_chat else {})


def _fields_of(api: Api, quirks: dict[str, Any]) -> tuple[str, ...]:
    """For an API other than chat."""
    nesting = {preset.cloud.api for preset in presets().values() if preset.cloud}
    if api in nesting:
        # The clouds' own APIs take the common settings by their chat names.
        return tuple(sorted(SETTINGS))
    return _OF_CLAUDE if quirks.get("family") else _EVERYWHERE


def _dropped(item: InputItem | None) -> list[str]:
    names = []
    for each in item.members() if item else ():
        if is_name(each.text or "") and (each.text or "").isidentifier():
            names.append(each.text or "")
        else:
            each.skip("only a top-level field can be dropped")
    return names
