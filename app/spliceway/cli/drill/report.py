"""Run the drill, and say what to fix."""

import asyncio
import sys

from spliceway.cli.drill import abilities, trials
from spliceway.cli.drill.trials import Result
from spliceway.config.catalog import Catalog
from spliceway.config.names import is_pattern
from spliceway.config.settings import Settings
from spliceway.config.target import Chain, Target
from spliceway.dialects.embeddings import is_embedding_model
from spliceway.relay.services import Services
from spliceway.routing.classify import WRONG_URL
from spliceway.routing.failure import Failure, Kind
from spliceway.routing.verdict import describe, redact

AT_ONCE = 8
_COLUMNS = ("target", "reachable", "key accepted", "model exists", "first token", "tool history", "joins a seam")
_FIXES = {
    Kind.AUTH: "check this provider's api_key, or its key variable",
    Kind.CREDENTIAL: "sign in to that cloud, or give this process its workload identity; or mend the key's command",
    Kind.QUOTA: "add credit, or raise the account's spending limit",
    Kind.RATE_LIMIT: "it is rate limited; try again, or give api_key a pool of keys",
    Kind.TIMEOUT: "check that the server is up, or raise that timeout",
    Kind.SERVER: "the provider is failing; try again later",
    Kind.SEAM: "it cannot be relied on to finish a cut answer; try the other value of quirks.prefill, "
    "your own continuation_prompt, or a stronger model",
    Kind.UNFIT: "such requests will skip this target; use another model, or correct its quirks",
}
_REFUSED = "it refuses what it was sent; check `api` and `preset`, or adjust the request with `params`"


def drill(settings: Settings, catalog: Catalog, named: dict[str, Chain]) -> bool:
    """True if every chain would hold."""
    chains = {chain.pool or chain.requested.name: chain for chain in named.values()}
    targets = list({target.name: target for chain in chains.values() for target in chain.targets}.values())
    for target in list(targets):
        if is_pattern(target.model) or (target.takes_login and not target.has_key):
            targets.remove(target)
            why = (
                "name a model, as in `check MODEL --live`" if is_pattern(target.model) else "it needs a caller's login"
            )
            print(f"Not trying {target.name}: {why}.")
    print(f"\nTrying {len(targets)} targets, with three tiny requests each.", flush=True)
    results = {result.target.name: result for result in asyncio.run(_run(settings, targets))}
    rows = [_COLUMNS, *map(_row, results.values())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print("", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), "", sep="\n")
    for result in results.values():
        fetched = [secret for credential in result.target.credentials for secret in credential.secrets]
        for fix in _fixes(result):
            print("".join(c if c.isprintable() else " " for c in redact(fix, (*catalog.secrets, *fetched)))[:600])
    fallbacks = {t.name: t for chain in chains.values() for t in chain.targets if not chain.is_asked_for(t)}
    for name, target in fallbacks.items():
        if not is_embedding_model(target) and (lines := abilities.describe(target)):
            print(f"\nAs a fallback, {name}:", *lines, sep="\n  ")
    broken = [
        name
        for name, chain in chains.items()
        if any(t.name in results and not results[t.name].holds for t in chain.targets)
    ]
    print(f"\nThese chains would not hold: {', '.join(broken)}." if broken else "\nEvery chain holds.")
    return not broken


async def _run(settings: Settings, targets: list[Target]) -> list[Result]:
    services, slots = Services(settings), asyncio.Semaphore(AT_ONCE)

    async def one(target: Target) -> Result:
        def progress(trial: str, failure: Failure | None) -> None:
            print(f"  {target.name}: {trial} {_said(failure) if failure else 'ok'}", file=sys.stderr, flush=True)

        async with slots:
            return await trials.run(services, target, progress)

    try:
        return await asyncio.gather(*map(one, targets))
    finally:
        await services.close()


def _said(failure: Failure) -> str:
    return f"failed: {failure.reason}" if failure.kind is Kind.SEAM else describe(failure)


def _wrong_address(failure: Failure) -> bool:
    return failure.kind in (Kind.NETWORK, Kind.CUT) or WRONG_URL in failure.reason or "HTML" in failure.reason


def _row(result: Result) -> tuple[str, ...]:
    failure = result.trials["stream"]
    if failure is None:
        basics = ["yes", "NO" if result.bad_keys else "yes", "yes"]
    elif _wrong_address(failure) or failure.kind is Kind.TIMEOUT:
        basics = ["NO", "-", "-"]
    else:
        known = {Kind.AUTH: ["NO", "-"], Kind.NOT_FOUND: ["-", "NO"], Kind.QUOTA: ["yes", "-"]}
        basics = ["yes", *known.get(failure.kind, ["-", "-"])]
    later = ["-" if name not in result.trials else "NO" if result.trials[name] else "yes" for name in ("tools", "seam")]
    return result.target.name, *basics, "-" if result.seconds is None else f"{result.seconds:.2f} s", *later


def _fixes(result: Result) -> list[str]:
    target = result.target
    fixes = [f"{target.name}: key {number} of the pool was refused. Fix: replace it." for number in result.bad_keys]
    for trial, failure in result.trials.items():
        if failure is None:
            continue
        if trial == "stream" and _wrong_address(failure):
            fix = f"check base_url ({target.base_url}; most end in /v1) and api ({target.api}), and that it is up"
        elif failure.kind is Kind.NOT_FOUND:
            fix = f"the provider has no model {target.model!r}; check its spelling, and that the key may use it"
        else:
            fix = _FIXES.get(failure.kind, _REFUSED)
        said = f" It said: {failure.message}" if failure.message else ""
        fixes.append(f"{target.name}: {trial}: {_said(failure)}. Fix: {fix}.{said}")
    return fixes
