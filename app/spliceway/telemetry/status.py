"""The data of /status.json, which the page and `spliceway status` both show."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from spliceway.config.target import Chain, Target
from spliceway.routing.health import HealthRegistry
from spliceway.telemetry.board import Board
from spliceway.telemetry.conditions import TargetCondition
from spliceway.telemetry.history import Key, shares
from spliceway.telemetry.incidents import Incident
from spliceway.telemetry.record import HeldCall
from spliceway.telemetry.report import plain

LATELY_BARS = 12
"""One minute of the shortest window."""
FRESH_SECONDS = 300
"""How long the headline takes a failure for the present state. A card shows it until its target answers."""
_NAMED = 3
_NOBODY = TargetCondition()

Json = dict[str, Any]


class Present(NamedTuple):
    """What only the running proxy knows."""

    chains: Mapping[str, Chain]
    running: int = 0
    held_calls: tuple[HeldCall, ...] = ()
    draining: bool = False
    reload_problem: str | None = None
    needs_key: bool = False


def snapshot(board: Board, health: HealthRegistry, present: Present, window: int, now: float) -> Json:
    bars, incidents, last = board.tallies.bars(window, now), board.incidents.current, board.last_answer
    total, lately = _sum(bars), _sum(board.tallies.bars(300, now)[-LATELY_BARS:])
    chains = _chains(board, health, present.chains, total, now)
    met_lately = [each for each in incidents if board.incidents.quiet_for(each, now) <= FRESH_SECONDS]
    tone, headline = _headline(present, incidents, met_lately, chains, lately, used=last is not None)
    return {
        "time": datetime.now(UTC),
        "uptime_seconds": round(now - board.started),
        "headline": headline,
        "tone": tone,
        **{name: value for name, value in present._asdict().items() if name != "chains"},
        "answering": last and last.served_by,
        "window_seconds": window,
        "totals": shares(total),
        "turned_away": _codes(total),
        "spending": board.spending,
        "spent": board.spending.describe(),
        "history": [shares(bar) for bar in bars],
        "incidents": [_incident(each) for each in (*incidents, *board.incidents.past)],
        "chains": chains,
        "failovers": list(board.failovers),
    }


def _sum(bars: list[Counter[Key]]) -> Counter[Key]:
    total: Counter[Key] = Counter()
    for bar in bars:
        total.update(bar)
    return total


def _codes(tally: Counter[Key]) -> dict[str, int]:
    return {code: count for (_, share, code), count in tally.most_common() if share == "turned_away"}


def _incident(incident: Incident) -> Json:
    fields = {name: getattr(incident, name) for name in incident.__struct_fields__ if name != "label"}
    return fields | {"why": incident.cause.describe() if incident.cause else "", "spent": incident.spending.describe()}


def _headline(
    present: Present,
    incidents: list[Incident],
    met_lately: list[Incident],
    chains: list[Json],
    lately: Counter[Key],
    *,
    used: bool,
) -> tuple[str, str]:
    """Its tone, and its words. An incident that no request has met lately may well be over."""
    if failing := [each.chain for each in met_lately if each.state == "failing"]:
        return "failed", f"{_subject(failing)} failing, and no fallback is answering"
    if covered := [each for each in met_lately if each.state == "fallback"]:
        stand_ins = _subject([each.stand_in or "" for each in covered])
        return "fallback", f"{_subject([each.chain for each in covered])} down, and {stand_ins} standing in"
    if present.draining:
        return "fallback", "Shutting down: running requests are being finished"
    if codes := _codes(lately):
        return "failed", f"Requests are being turned away: {', '.join([*codes][:_NAMED])}"
    if present.reload_problem:
        return "fallback", "The new config was rejected, and the old one is still in use"
    cards = {card["name"]: card for chain in chains for card in chain["targets"]}.values()
    fresh = datetime.now(UTC) - timedelta(seconds=FRESH_SECONDS)
    recent = [card for card in cards if card["last_failure"] and card["last_failure"].time > fresh]
    if refusing := [card["name"] for card in recent if card["refusing"]]:
        return "fallback", f"{_subject(refusing)} refusing to stand in"
    if down := [card["name"] for card in recent if card["condition"] in ("failing", "silent")]:
        return "fallback", f"{_subject(down)} failing"
    if failed := [each.chain for each in incidents if each.state != "recovering"]:
        return "fallback", f"{_subject(failed)} untried since the last failure"
    if incidents:
        return "primary", f"{_subject([each.chain for each in incidents])} answering again"
    if shares(lately)["failed"]:
        return "failed", "Some requests have failed"
    return ("primary", "The primaries are answering") if used else ("idle", "Waiting for requests")


def _subject(names: list[str]) -> str:
    *first, last = names = [*dict.fromkeys(names)]
    if len(names) > _NAMED:
        first, last = names[:_NAMED], f"{len(names) - _NAMED} more"
    return f"{', '.join(first)} and {last} are" if first else f"{last} is"


def _chains(
    board: Board, health: HealthRegistry, chains: Mapping[str, Chain], total: Counter[Key], now: float
) -> list[Json]:
    """An alias shares its model's chain and figures, so the two are shown as one. Those in trouble come first."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for name, chain in chains.items():
        groups[chain.pool or board.name_of(chain.requested)].append(name)
    requests: Counter[str] = Counter()
    for (name, _, _), count in total.items():
        requests[name] += count
    incidents = {each.chain: (place, each) for place, each in enumerate(board.incidents.current)}
    shown = []
    for title in sorted(groups, key=lambda title: incidents.get(title, (len(incidents),))[0]):
        chain, incident = chains[groups[title][0]], incidents.get(title, (0, None))[1]
        cards = []
        for target in chain.targets:
            role = "primary" if chain.is_asked_for(target) else "fallback"
            standing_in = (
                incident is not None and incident.state == "fallback" and incident.stand_in == plain(target.name)
            )
            own = {"role": role, "standing_in": standing_in, "answered": total[title, role, board.name_of(target)]}
            cards.append(_card(target, board.conditions.get(board.name_of(target), _NOBODY), health, now) | own)
        aliases = [plain(name) for name in groups[title] if plain(name) != title]
        shown.append(
            {
                "name": plain(title),
                "aliases": aliases,
                "requests": requests[title],
                "failed": total[title, "failed", ""],
                "targets": cards,
            }
        )
    return shown


def _card(target: Target, seen: TargetCondition, health: HealthRegistry, now: float) -> Json:
    breaker = health.of(target).breaker
    return {
        "name": plain(target.name),
        "state": breaker.state,
        "cooldown_seconds": round(max(0.0, breaker.until - now), 1),
        "condition": seen.condition,
        "since": seen.since,
        "back_in_seconds": round(max(0.0, seen.back_at - now)),
        "refusing": seen.condition == "refusing",
        "last_failure": seen.last_failure,
    }
