"""The names that clients ask for, as aliases and pools.

In LiteLLM a fallback list belongs to a name, and two names for one model can have different lists. So a name with a
list becomes a pool, even of one member, since a pool has a list of its own.
"""

from spliceway.cli.importer.deployments import Deployment, Tier, tiers
from spliceway.cli.importer.fallbacks import ANY, LONGEST_CHAIN, FallbackLists
from spliceway.cli.importer.providers import ProviderTable
from spliceway.cli.importer.tree import Item
from spliceway.cli.importer.values import NAME_RULE, Json, is_name, name_of
from spliceway.cli.importer.wildcards import Wildcards
from spliceway.config.document import MAX_NODES
from spliceway.errors import ConfigError


class AliasTable:
    def __init__(self, file: str, groups: dict[str, list[Deployment]], router: Item, library: Item) -> None:
        self._file = file
        self._wildcards = Wildcards({name: group for name, group in groups.items() if "*" in name})
        self._groups = {name: kept for name, group in groups.items() if "*" not in name and (kept := _exact(group))}
        self.providers = ProviderTable(self._wildcards.prefixes)
        self._add_group_aliases(router.section("model_group_alias"))
        self.lists = FallbackLists(router, library, self._serves)
        self.entries: Json = {}
        self.default: list[str] = []
        self._steps: dict[str, list[str]] = {}
        """What stands for each name in a fallback list: the name, and then its later tiers."""
        self._members = 0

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

    def _add_group_aliases(self, section: Item) -> None:
        found = {}
        for name, item in section.entries().items():
            if not is_name(name) or "*" in name:
                item.skip(f"as a key, {NAME_RULE}, and no *")
            elif (other := name_of(item.take("model") or item)) and self._serves(other):
                found[name] = self._groups[other]
                if name in self._groups and name != other:
                    item.change("it hides the deployments that have this name")
            else:
                item.skip("no deployment that is carried over has the name that it stands for")
        self._groups |= found

    def _keep_bare_names(self) -> None:
        """An id under a provider's `models` would take that bare name away from a wildcard."""
        for group in {id(group): group for group in self._groups.values()}.values():
            for deployment in group:
                if deployment.model:
                    self._serves(deployment.id)

    def _write_tiers(self, name: str, group: list[Deployment]) -> dict[str, float]:
        """Gives the first tier. A later one is a target, or a pool with a name of its own."""
        self._members += len(group)
        if self._members > MAX_NODES:
            raise ConfigError(
                f"{self._file}: its names have over {MAX_NODES} deployments in all, too many for a config"
            )
        first, *later = (self._balance(tier) for tier in tiers(group))
        self._steps[name] = [name]
        for place, balance in enumerate(later, 2):
            if not (step := self._only_target(balance)):
                step = f"{name}.{place}"
                while step in self._groups or step in self.entries:
                    step += "+"
                self.entries[step] = {"balance": balance}
            self._steps[name].append(step)
        return first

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
        # Tiers that are cut off here are still reached, through that name's own list.
        return [step for name in names for step in self._steps[name][:LONGEST_CHAIN]]


def _exact(group: list[Deployment]) -> list[Deployment]:
    for deployment in group:
        if "*" in deployment.id:
            deployment.item.skip(f"the deployment {deployment.name!r} is left out, since only its model has a *")
    return [deployment for deployment in group if "*" not in deployment.id]
