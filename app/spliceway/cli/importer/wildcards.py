"""Names with a `*`, as providers and patterns."""

import re
from collections import Counter
from dataclasses import replace

from spliceway.cli.importer.deployments import Deployment, tiers
from spliceway.cli.importer.providers import ProviderTable
from spliceway.cli.importer.values import Json, is_name
from spliceway.cli.importer.vendors import prefix_for
from spliceway.config.schema import Provider

_MAX_PATTERNS, _MAX_DEPLOYMENTS = 200, 20
"""Each name in a fallback list is tried against every pattern, and gets a copy of its deployments."""
_PREFIXED = re.compile(r"([A-Za-z0-9][\w.-]{0,40})/(.+)", re.ASCII)


class Wildcards:
    def __init__(self, groups: dict[str, list[Deployment]]) -> None:
        self._groups: dict[str, list[Deployment]] = {}
        for pattern, group in groups.items():
            for deployment in group:
                if why := self._fault(deployment):
                    deployment.item.skip(f"the deployment {pattern!r} is left out, since {why}")
                else:
                    self._groups.setdefault(pattern, []).append(deployment)
        self._longest_first = sorted(self._groups, key=len, reverse=True)
        self.prefixes = Counter(prefix for pattern in self._groups if (prefix := _split(pattern)[0]))
        """The providers that clients name, each with its number of patterns."""

    def group_for(self, name: str) -> list[Deployment]:
        """The deployments that would serve a name, as if it had been listed."""
        for spelling in (name, f"{prefix}/{name}") if (prefix := prefix_for(name)) else (name,):
            for pattern in self._longest_first:
                before, _, after = pattern.partition("*")
                if spelling.startswith(before) and (rest := spelling[len(before) :]).endswith(after):
                    matched = rest.removesuffix(after)
                    group = [replace(d, name=name, id=d.id.replace("*", matched)) for d in self._groups[pattern]]
                    return [deployment for deployment in group if is_name(deployment.id)]
        return []

    def write(self, table: ProviderTable) -> list[list[str]]:
        """Gives the fallback lists that it wrote. Patterns with a prefix go first, so others can share them."""
        lists = []
        hosts: dict[str, Json] = {}
        for pattern in sorted(self._groups, key=lambda each: not _split(each)[0]):
            prefix, asked = _split(pattern)
            first, *rest = group = [each for tier in tiers(self._groups[pattern]) for each, _ in tier]
            for each in rest:
                each.item.change("a wildcard cannot be a pool, so this deployment is now a fallback of the first")
            direct = first.id == asked and (not prefix or hosts.setdefault(prefix, first.provider) == first.provider)
            if not direct:
                hosts.setdefault(prefix, first.provider)
                first.item.change("its pattern is switched off and falls back to it, so the log shows a fallback")
            entry: Json = dict(first.model) if direct else {"enabled": False}
            if others := [_target(table, each, asked) for each in (rest if direct else group)]:
                entry["fallback"] = others
                lists.append(others)
            self._place(table, first, entry)
        return lists

    def _place(self, table: ProviderTable, first: Deployment, entry: Json) -> None:
        prefix, asked = _split(first.name)
        if not prefix:
            # A pattern's settings would reach every model of a shared provider that it matches.
            name = table.add(first) if entry else table.shared(first)
            table.entries[name].setdefault("models", {})[asked] = entry
            return
        if prefix not in table.entries:
            table.add(first, prefix)
        alone = self.prefixes[prefix] == 1
        if alone and not entry:
            table.share(first, prefix)
        elif alone and asked == "*" and entry.keys() <= Provider.model_fields.keys():
            table.entries[prefix] |= entry
        elif alone:
            table.entries[prefix]["models"] = {asked: entry}
        else:
            first.item.change("where its pattern overlaps a shorter one, it also gets that one's other settings")
            table.entries[prefix].setdefault("models", {})[asked] = {"enabled": True} | entry

    def _fault(self, deployment: Deployment) -> str | None:
        pattern, id = deployment.name, deployment.id
        if pattern.count("*") > 1 or id.count("*") > 1:
            return "it has more than one *"
        if not is_name(asked := _split(pattern)[1]) or ("*" in id and asked not in id):
            return "its model is not the name that was asked for with text around it. List each name instead"
        if len(self._groups.get(pattern, ())) >= _MAX_DEPLOYMENTS:
            return f"a wildcard may have only {_MAX_DEPLOYMENTS} deployments"
        if pattern not in self._groups and len(self._groups) >= _MAX_PATTERNS:
            return f"only {_MAX_PATTERNS} wildcards are carried over"
        return None


def _split(pattern: str) -> tuple[str, str]:
    """The provider that a client names, if any, and the pattern for the id that it asks for."""
    found = _PREFIXED.fullmatch(pattern)
    return (found[1], found[2]) if found else ("", pattern)


def _target(table: ProviderTable, deployment: Deployment, asked: str) -> str:
    """For a fallback list, in which `*` stands for the whole id that was asked for."""
    if "*" not in deployment.id:
        return table.target(deployment)
    name = table.add(deployment)
    settings = {key: value for key, value in deployment.model.items() if key in Provider.model_fields}
    if lost := [key for key in deployment.model if key not in settings]:
        deployment.item.change(f"as a wildcard's fallback it loses its {' and '.join(lost)}")
    table.entries[name] |= settings
    return f"{name}/{deployment.id.replace(asked, '*')}"
