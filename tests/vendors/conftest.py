import pytest

from testkit.answer import KEY, TEXT, Answer
from tests.vendors.rules import MODELS
from tests.vendors.server import Vendor


@pytest.fixture
def vendors(upstream, start_proxy):
    """`await vendors(names, mind)` chains strict vendors through their presets, under the alias `default`.

    It returns the proxy and the vendors by name. A vendor that refuses a request fails the test, unless the test
    clears its `refusals`.
    """
    started: dict[str, Vendor] = {}

    async def start(names, mind=lambda call: Answer(TEXT)):
        first, *others = [f"{name}/{MODELS[name]}" for name in names]
        entries = {}
        for name in names:
            vendor = started[name] = Vendor(name, mind)
            vendor.upstream = await upstream(vendor)
            url = vendor.upstream.url + ("/openai" if name == "google" else "")
            entries[name] = {"base_url": url, "api_key": f"{KEY}-{name}"}
        entries[names[0]]["models"] = {MODELS[names[0]]: {"fallback": others}}
        policy = {"retry": {"max_retries": 0}, "health": {"enabled": False}}
        return await start_proxy({"provider": entries, "alias": {"default": first}, **policy}), started

    yield start
    assert {name: vendor.refusals for name, vendor in started.items() if vendor.refusals} == {}
