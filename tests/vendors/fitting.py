"""`fit` called directly, with targets made from the presets."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

import pytest

from spliceway.config.presets import presets
from spliceway.config.providers import Resolved
from spliceway.config.schema import Policy, Provider
from spliceway.config.target import Chain, Target
from spliceway.dialects.fit import fit
from spliceway.dialects.registry import DIALECTS
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.dialects.response_store import ResponseStore
from spliceway.routing.failure import Fault, Kind
from testkit.formats import Json
from tests.vendors import rules

CLAUDE, GPT, GEMINI, MISTRAL, DEEPSEEK = (f"{vendor}/{model}" for vendor, model in rules.MODELS.items())
VENDORS = (CLAUDE, GPT, GEMINI, MISTRAL, DEEPSEEK)
OLD_CLAUDE = "anthropic/claude-haiku-4-5"
HI = [{"role": "user", "content": "Hi"}]


@cache
def target(name: str) -> Target:
    """A provider is a preset's name, or the name of an API for a server with no preset, with any suffix."""
    provider, model = name.split("/", 1)
    if provider.startswith("google"):
        # VENDORS has Google's chat endpoint, and `google-native` is the preset as it comes.
        section = Provider(preset="google", api="chat" if provider == "google" else None, api_key="k")
    elif provider in presets():
        section = Provider(base_url=presets()[provider].base_url or "http://server.test/openai/v1", api_key="k")
    else:
        api = "anthropic" if provider.startswith("messages") else provider.partition("-")[0]
        section = Provider(base_url="http://server.test/v1", api=api)
    return Resolved(provider, section, Policy()).target(model, listed=True, others=set())


def request(api: str, headers: dict[str, str] | None = None, **fields: Any) -> Request:
    least = {"chat": {"messages": HI}, "responses": {"input": HI}, "anthropic": {"messages": HI, "max_tokens": 4000}}
    return DIALECTS[api].read("id", json.dumps({"model": "asked", **least[api], **fields}).encode(), headers or {})


@dataclass
class Sent:
    fitted: UpstreamRequest
    body: Json

    def __getitem__(self, name: str) -> Any:
        return self.body[name]

    def __contains__(self, name: str) -> bool:
        return name in self.body

    @property
    def notes(self) -> list[str]:
        return self.fitted.notes


def send(asked: Request, to: str | Target, primary: str | Target | None = None, store=None, **options: Any) -> Sent:
    """What `to` is sent. By default it is the fallback of a server that speaks the client's API.

    If it is one of VENDORS, its rules must accept that.
    """
    primary = primary or f"{asked.dialect.name.replace('anthropic', 'messages')}-first/x"
    chosen, first = (target(name) if isinstance(name, str) else name for name in (to, primary))
    fitted = fit(asked, chosen, Chain.of(first), store or ResponseStore(), **options)
    body = json.loads(fitted.body)
    if to in VENDORS and to != primary:
        rules.check(chosen.provider, fitted.url, fitted.headers, body)
    return Sent(fitted, body)


def unfit(*arguments: Any, **options: Any) -> str:
    """Why the target is ruled out."""
    with pytest.raises(Fault) as caught:
        send(*arguments, **options)
    assert caught.value.failure.kind is Kind.UNFIT
    return caught.value.failure.reason
