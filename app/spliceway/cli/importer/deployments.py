"""The entries of `model_list`, and the order in which LiteLLM tries those of one name."""

import re
from dataclasses import dataclass

from spliceway.cli.importer.connection import Connection
from spliceway.cli.importer.model_entry import model_entry
from spliceway.cli.importer.policy import Defaults
from spliceway.cli.importer.tree import InputItem, first_of
from spliceway.cli.importer.values import NAME_RULE, Json, Unfit, is_name, number, variable
from spliceway.cli.importer.vendors import Vendor, prefix_for, vendors
from spliceway.config.base import Api
from spliceway.config.presets import presets

_METRICS = ("weight", "rpm", "tpm")


@dataclass(frozen=True)
class Deployment:
    item: InputItem
    name: str
    """What clients ask for."""
    prefix: str
    id: str
    """What the provider is asked for."""
    provider: Json
    model: Json
    order: float | None
    metrics: dict[str, float]


Tier = list[tuple[Deployment, float]]
"""Deployments that share load, with their weights."""


def read_deployments(root: InputItem, defaults: Defaults) -> dict[str, list[Deployment]]:
    """By the name that clients ask for."""
    credentials = _credentials(root)
    groups: dict[str, list[Deployment]] = {}
    entries = root.take("model_list")
    for item in entries.members() if entries else ():
        try:
            found = _read(item, credentials, defaults)
        except Unfit as unfit:
            which = "it" if unfit.item is item else f"its {unfit.item.key[-1]} (line {unfit.item.line})"
            name = item.take("model_name")
            called = f" {name.text!r}" if name and is_name(name.text or "") else ""
            item.skip(f"the deployment{called} is left out, since {which} {unfit.why}")
            continue
        for deployment in found:
            groups.setdefault(deployment.name, []).append(deployment)
    return groups


def tiers(group: list[Deployment]) -> list[Tier]:
    """The lowest `order` comes first, and no order last.

    Within an order, the first of weight, rpm and tpm that any deployment has sets the shares. A deployment without it
    is chosen only when the others are down, so it goes in a later tier.
    """
    by_order: dict[float, list[Deployment]] = {}
    for deployment in group:
        by_order.setdefault(float("inf") if deployment.order is None else deployment.order, []).append(deployment)
    found: list[Tier] = []
    for _, left in sorted(by_order.items()):
        for metric in _METRICS:
            found.append([(each, each.metrics[metric]) for each in left if metric in each.metrics])
            left = [each for each in left if metric not in each.metrics]
        found.append([(each, 1) for each in left])
    return [tier for tier in found if tier]


def _credentials(root: InputItem) -> dict[str, InputItem]:
    found: dict[str, InputItem] = {}
    entries = root.take("credential_list")
    for item in entries.members() if entries else ():
        name = item.take("credential_name")
        if name and name.text and name.text not in found:
            found[name.text] = item
        else:
            item.skip("it needs a credential_name of its own")
    return found


def _read(item: InputItem, credentials: dict[str, InputItem], defaults: Defaults) -> list[Deployment]:
    params, info = item.section("litellm_params"), item.section("model_info")
    name, model = item.take("model_name"), params.take("model")
    if name is None or model is None:
        raise Unfit(item, "needs a model_name, and litellm_params with a model")
    for each in (name, model):
        if variable(each):
            raise Unfit(each, "is in a variable, which is not read. Write it in the file")
        if not is_name((each.text or "").strip()):
            raise Unfit(each, NAME_RULE.removeprefix("it "))
    credential = None
    if reference := params.take("litellm_credential_name"):
        if reference.text not in credentials:
            raise Unfit(reference, "is not in credential_list")
        credential = credentials[reference.text].section("credential_values")
    order = number(first_of(params.take("order"), info.take("order")), whole=True)
    metrics, policy = _metrics(item, params), defaults.policy_of(params)
    found = []
    for asked, written in _pairs((name.text or "").strip(), model):
        prefix, id, api = _split(written, model, params)
        provider = Connection(model, vendors().get(prefix, Vendor()), params, credential).entry(id)
        if prefix not in vendors():
            model.change("its provider has no preset, so api_base is called as an OpenAI-compatible server")
        entry = model_entry(id, provider.get("preset", ""), api, params, info) | policy
        found.append(Deployment(item, asked, prefix, id, provider, entry, order, metrics))
    return found


def _pairs(name: str, model: InputItem) -> list[tuple[str, str]]:
    """Names with their models. `*` for `*` stands for every provider, each with its default key."""
    written = (model.text or "").strip()
    if (name, written) != ("*", "*"):
        return [(name, written)]
    model.change("it now stands for the hosted providers that have a preset. Add the clouds and your own servers")
    hosted = [p for p, vendor in vendors().items() if vendor.preset and not vendor.url and not vendor.cloud]
    return [(f"{prefix}/*", f"{prefix}/*") for prefix in hosted if presets()[vendors()[prefix].preset].key_variables]


def _split(written: str, model: InputItem, params: InputItem) -> tuple[str, str, Api | None]:
    """LiteLLM's prefix, the provider's id for the model, and the API that a route between them names."""
    prefix, slash, id = written.partition("/")
    if named := params.take("custom_llm_provider"):
        prefix, id = named.text or "", written.removeprefix(f"{named.text}/")
    elif not slash:
        prefix, id = prefix_for(written) or "", written
    if not re.fullmatch(r"[A-Za-z][\w-]{0,30}", prefix, re.ASCII):
        raise Unfit(model, "names no provider. Write it as provider/model")
    vendor, api = vendors().get(prefix, Vendor()), None
    route, slash, rest = id.partition("/")
    if slash and route in vendor.routes:
        id, api = rest, vendor.routes[route]
    if vendor.cloud == "aws" and (arn := params.take("model_id")):
        id = arn.text or ""
        arn.change("it is now the model's id. Give it `like`, so that the model behind it is known")
    if vendor.names_host and id.count("/") == 2:
        id = f"{rest}:{route}"
        model.change("its host now comes after the model's id, as in org/model:host")
    if not is_name(id):
        raise Unfit(model, "has no usable id after its provider")
    if vendor.id_prefix and "*" in id:
        model.change(f"clients must now ask for a model's whole id, which starts with {vendor.id_prefix}")
    return prefix, id if "/" in id or "*" in id else vendor.id_prefix + id, api


def _metrics(item: InputItem, params: InputItem) -> dict[str, float]:
    metrics = {}
    for name in _METRICS:
        given = params.take(name) if name == "weight" else first_of(params.take(name), item.take(name))
        if (value := number(given)) and given:
            metrics[name] = value
            if name != "weight":
                given.change("it limits nothing. It only sets a share of a pool, where there is no weight")
    return metrics
