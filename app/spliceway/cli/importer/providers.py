"""The output's providers. Deployments share one if they connect in the same way."""

import json
import re
from collections import Counter
from collections.abc import Iterable

from spliceway.cli.importer.deployments import Deployment
from spliceway.cli.importer.values import Json
from spliceway.config.base import DEFAULT_API
from spliceway.config.presets import presets


class ProviderTable:
    def __init__(self, reserved: Iterable[str]) -> None:
        """`reserved` are names that clients use, as in `name/*`. They are given out only when asked for."""
        self.entries: dict[str, Json] = {}
        self._reserved = set(reserved)
        self._numbers: Counter[str] = Counter()
        self._shared: dict[str, list[str]] = {}
        """The providers of each connection. A model has one entry in each, so other settings need another provider."""
        self._variants: dict[tuple[str, str], dict[str, int]] = {}

    def target(self, deployment: Deployment) -> str:
        """The deployment as `provider/model`."""
        name = self.shared(deployment)
        if deployment.model:
            self.entries[name].setdefault("models", {})[deployment.id] = deployment.model
        return f"{name}/{deployment.id}"

    def shared(self, deployment: Deployment) -> str:
        """A provider in which the deployment's id has no other settings than its own."""
        connection = _fingerprint(deployment.provider)
        variants = self._variants.setdefault((connection, deployment.id), {})
        place = variants.setdefault(_fingerprint(deployment.model), len(variants))
        names = self._shared.setdefault(connection, [])
        if place == len(names):
            names.append(self.add(deployment))
        return names[place]

    def add(self, deployment: Deployment, name: str = "") -> str:
        """A new provider, which no other deployment gets until `share` is called."""
        name = name or self._free_name(deployment)
        entry = dict(deployment.provider)
        if entry.get("preset") == name:
            del entry["preset"]
        elif "preset" not in entry and name in presets():
            # The name brings its preset, whose choice of APIs this server may not have.
            entry["api"] = DEFAULT_API
        self.entries[name] = entry
        return name

    def share(self, deployment: Deployment, name: str) -> None:
        if "preset" in deployment.provider or name not in presets():
            self._shared.setdefault(_fingerprint(deployment.provider), []).append(name)

    def _free_name(self, deployment: Deployment) -> str:
        stem = name = deployment.provider.get("preset") or _host_name(deployment)
        while name in self.entries or name in self._reserved:
            self._numbers[stem] += 1
            name = f"{stem}-{self._numbers[stem] + 1}"
        return str(name)


def _fingerprint(entry: Json) -> str:
    return json.dumps(entry, sort_keys=True)


def _host_name(deployment: Deployment) -> str:
    """For a server with no preset. It is never a preset's name, which would bring that preset."""
    host = re.match(r"https?://(?:api\.)?([a-z][a-z0-9-]{0,30})", deployment.provider["base_url"])
    names = (deployment.prefix, host[1] if host else "", "server")
    return next(name for name in names if name and name not in presets())
