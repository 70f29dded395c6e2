"""The status page for a terminal, or as one line for a prompt."""

import json
import os
import sys
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from spliceway.cli.local import NoAnswer, get

Json = dict[str, Any]


def run(line: bool = False, port: int | None = None, url: str | None = None) -> None:
    try:
        status, body = get("/status.json", port, url or (None if port else os.environ.get("SPLICEWAY_URL")), _key())
    except NoAnswer as error:
        # A prompt shows what is printed, and nothing of a command that fails.
        return print("spliceway: not running") if line else sys.exit(str(error))
    if status != 200:
        sys.exit(
            "The proxy wants a client key. Put one in SPLICEWAY_API_KEYS."
            if status == 401
            else f"The proxy answered {status}."
        )
    data = json.loads(body)
    print(_line(data) if line else "\n".join(_page(data)))


def _key() -> str:
    keys = os.environ.get("SPLICEWAY_API_KEYS", "")
    if not keys and os.path.isfile(path := os.environ.get("SPLICEWAY_API_KEYS_FILE", "")):
        with open(path, encoding="utf-8-sig") as file:
            keys = file.read()
    return next(iter(keys.replace(",", " ").split()), "")


def _when(text: str) -> str:
    moment = datetime.fromisoformat(text).astimezone()
    return f"{moment:%H:%M}" if moment.date() == datetime.now().date() else f"{moment:%Y-%m-%d %H:%M}"


def _line(data: Json) -> str:
    incident = next((each for each in data["incidents"] if each["state"] in ("fallback", "failing")), None)
    if incident:
        who = (
            f"{incident['stand_in']} for {incident['chain']}"
            if incident["stand_in"]
            else f"{incident['chain']} FAILING"
        )
        parts = [f"{who} since {_when(incident['began'])} ({incident['why'].partition(':')[0] or 'cooling down'})"]
    else:
        parts = [data["answering"] or "no answers yet"]
    if data["spending"]["dollars"] is not None:
        parts.append(data["spent"].partition(", ")[0] + " + unknown" * bool(data["spending"]["unpriced_requests"]))
    elif data["spending"]["unpriced_requests"]:
        parts.append("cost unknown")
    return " | ".join([*parts, *map(_held, data["held_calls"][:1])])


def _held(call: Json) -> str:
    return f"writing a tool call: {call['characters'] / 1000:.1f} KB"


def _page(data: Json) -> Iterator[str]:
    totals = data["totals"]
    yield data["headline"]
    yield "Last 5 min: " + ", ".join(f"{count:,} {share.replace('_', ' ')}" for share, count in totals.items())
    yield f"Cost since the start: {data['spent'] or 'nothing yet'}"
    yield from (f"{call['target']} is {_held(call)}" for call in data["held_calls"])
    if data["reload_problem"]:
        yield f"\nThe new config was rejected:\n{data['reload_problem']}"
    for each in data["incidents"][:10]:
        until = f"until {_when(each['ended'])}" if each["ended"] else "and still going"
        yield f"\nIncident on {each['chain']}, from {_when(each['began'])} {until}: {each['why']}"
        yield f"  {each['covered']:,} answered by fallbacks, {each['failed']:,} failed. {each['spent']}".rstrip()
    for chain in data["chains"]:
        yield f"\n{chain['name']}"
        width = max((len(target["name"]) for target in chain["targets"]), default=0)
        for target in chain["targets"]:
            since = f" since {_when(target['since'])}" if target["since"] else ""
            mark = ", standing in" * target["standing_in"]
            yield f"  {target['name']:{width}}  {target['answered']:6,} answered  {target['condition']}{since}{mark}"
