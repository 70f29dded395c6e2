"""The names that clients ask for, as aliases and pools.

In LiteLLM a fallback list belongs to a name, and two names for one model can have different lists. So a name with a
list becomes a pool, even of one member, since a pool has a list of its own.
"""

from spliceway.cli.importer.deployments import Deployment, Tier, tiers
from spliceway.cli.importer.fallbacks import ANY, FallbackLists
from spliceway.cli.importer.providers import ProviderTable
from spliceway.cli.importer.tree import InputItem
from spliceway.cli.importer.values import NAME_RULE, Json, is_name, name_of
from spliceway.cli.importer.wildcards import Wildcards
from spliceway.config.document import MAX_NODES
from spliceway.errors import ConfigError


class AliasTable:
    def __init__(self, file: str, groups: dict[str, list[Deployment]], router: InputItem, library: InputItem) -> None:
        self._file = file
        self._wildcards = Wildcards({name: group for name, group in groups.items() if "*" in name})
        self._groups = {name: kept for name, group in groups.items() if "*" not in name and (kept := _exact(group))}
        self.providers = ProviderTable(self._wildcards.prefixes)
        second_names = self._add_group_aliases(router.section("model_group_alias"))
        self.lists = FallbackLists(router, library, self._serves)
        for name, other, item in second_names:
            if self.lists.has_own(other) and not self.lists.has_own(name):
                item.change("it has no fallback list under its own name, and does not get the other name's")
        self.entries: Json = {}
        self.default: list[str] = []
        self._steps: dict[str, list[str]] = {}
        """What stands for each name in a fallback list: its tiers, the first of which is usually the name."""
        self._values = 0

    def write(self) -> None:
        # The default list is only known once its names have providers, and wildcards have the first choice of those.
        extended = self._wildcards.write(self.providers)
        self._keep_bare_names()
        first_tiers = {name: self._write_tiers(name, group) for name, group in self._groups.items()}
        self.default = self._expand(self.lists.order(ANY))
        for fallback in extended:
            fallback += self.default
        for name, balance in first_tiers.items():
            fallback = self._steps[name][1:] + self._expand(self.lists.order(name))
            if fallback != [each for each in self.default if each != name]:
                self.entries[name] = {"balance": balance, "fallback": fallback}
            else:
                self.entries[name] = self._only_target(balance, name) or {"balance": balance}

    def _serves(self, name: str) -> bool:
        if name not in self._groups and "*" not in name and (group := self._wildcards.group_for(name)):
            self._groups[name] = group
        return name in self._groups

    def _add_group_aliases(self, section: InputItem) -> list[tuple[str, str, InputItem]]:
        """Gives each name with the one that it stands for."""
        found = []
        for name, item in section.entries().items():
            if not is_name(name) or "*" in name:
                item.skip(f"as a key, {NAME_RULE}, and no *")
            elif (other := name_of(item.take("model") or item)) and self._serves(other):
                found.append((name, other, item))
                if name in self._groups and name != other:
                    item.change("it hides the deployments that have this name")
            else:
                item.skip("no deployment that is carried over has the name that it stands for")
        self._groups |= {name: self._groups[other] for name, other, _ in found}
        return found

    def _keep_bare_names(self) -> None:
        """An id under a provider's `models` would take that bare name away from a wildcard."""
        for group in {id(group): group for group in self._groups.values()}.values():
            for deployment in group:
                if deployment.model:
                    self._serves(deployment.id)

    def _write_tiers(self, name: str, group: list[Deployment]) -> dict[str, float]:
        """Gives the first tier."""
        self._count(len(group))
        first, *later = (self._balance(tier) for tier in tiers(group))
        # Such a name's list ends in the default one, which a chain that only falls back to it must not follow.
        ends_in_default = later and self.lists.order(ANY) and not self.lists.has_own(name)
        self._steps[name] = [self._step(first, f"{name}.1") if ends_in_default else name]
        self._steps[name] += [self._step(balance, f"{name}.{place}") for place, balance in enumerate(later, 2)]
        return first

    def _step(self, balance: dict[str, float], name: str) -> str:
        """A tier for a fallback list: its one target, or a new pool."""
        if target := self._only_target(balance):
            return target
        while name in self._groups or name in self.entries:
            name += "+"
        self.entries[name] = {"balance": balance}
        return name

    def _count(self, values: int) -> None:
        """Many names can stand for one long list, so a small file can ask for more than a config may hold."""
        self._values += values
        if self._values > MAX_NODES:
            raise ConfigError(
                f"{self._file}: its pools and fallbacks come to over {MAX_NODES} entries, too many to load"
            )

    def _balance(self, tier: Tier) -> dict[str, float]:
        balance: dict[str, float] = {}
        for deployment, weight in tier:
            target = self.providers.target(deployment)
            balance[target] = balance.get(target, 0) + weight
        return balance if len(balance) > 1 else dict.fromkeys(balance, 1)

    def _only_target(self, balance: dict[str, float], alias: str = "") -> str | None:
        """A pool's one member, if it can be written alone. It cannot if it is spelt like another alias."""
        target, *others = balance
        return None if others or (target in self._groups and target != alias) else target

    def _expand(self, names: list[str]) -> list[str]:
        steps = [step for name in names for step in self._steps[name]]
        self._count(len(steps))
        return steps


def _exact(group: list[Deployment]) -> list[Deployment]:
    for deployment in group:
        if "*" in deployment.id:
            deployment.item.skip(f"the deployment {deployment.name!r} is left out, since only its model has a *")
    return [deployment for deployment in group if "*" not in deployment.id]
