"""What every benchmark shares: its options, interleaved rounds, Markdown tables and JSON."""

import argparse
import asyncio
import json
import os
import platform
import resource
import signal
import statistics
import sys
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from pathlib import Path

import uvloop

from bench.gateways import CORES, LOAD_CORE, Json

Figures = dict[str, float]
Results = dict[str, Figures]
Part = Callable[[], Coroutine[None, None, Figures]]


def arguments(
    doc: str | None, *, rounds: int, seconds: float, per: str, only: str, gateways: Iterable[str] = ()
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawDescriptionHelpFormatter)
    if gateways:
        parser.add_argument("gateways", nargs="+", choices=list(gateways))
    parser.add_argument("--rounds", type=int, default=rounds, help="figures are medians over these (%(default)s)")
    parser.add_argument("--seconds", type=float, default=seconds, help=f"{per} (%(default)s)")
    parser.add_argument("--only", default="", metavar="TEXT", help=f"run what has TEXT in its name: {only}")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here too, with every round's")
    return parser.parse_args()


def chosen(names: Iterable[str], only: str) -> list[str]:
    return [name for name in names if only in name] or sys.exit(f"Nothing has {only!r} in its name.")


def prepare(*, pinned: bool = True) -> None:
    """Call it first, since the upstream's process inherits all this."""
    if pinned:
        os.sched_setaffinity(0, {LOAD_CORE})
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    # So that a gateway is stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def measure(
    parts: Mapping[str, Part], options: argparse.Namespace, *, fast: bool = True, more: Json | None = None
) -> Results:
    """Run every part once a round, so that a busy spell hits all alike, and return each figure's median.

    `fast` uses uvloop, where a scripted upstream cannot write to a gateway that has hung up.
    """
    began, rounds = time.monotonic(), list[Results]()
    for number in range(1, options.rounds + 1):
        rounds.append({})
        for name, part in parts.items():
            print(f"[{time.monotonic() - began:4.0f} s] round {number}: {name}", file=sys.stderr)
            rounds[-1][name] = uvloop.run(part()) if fast else asyncio.run(part())
    results = {
        name: {key: statistics.median(each[name][key] for each in rounds) for key in rounds[0][name]} for name in parts
    }
    print(f"{machine()}. Medians of {options.rounds} round(s), taken in {time.monotonic() - began:.0f} s.")
    if options.json:
        record = {"machine": machine(), "seconds": options.seconds, "results": results, "rounds": rounds}
        options.json.write_text(json.dumps(record | (more or {}), indent=1) + "\n")
    return results


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> None:
    """Print a table, unless it has no rows. None stands for a figure that was not taken."""
    if not (rows := list(rows)):
        return
    rule = ["---" if isinstance(cell, str) else "---:" for cell in rows[0]]
    lines = [head, rule, *([_cell(cell) for cell in row] for row in rows)]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")


def columns(title: str, corner: str, labels: Mapping[str, str], rows: Mapping[str, Figures]) -> None:
    """A table with a column for each labelled figure, and a row for each entry that has any of them."""
    keys = [key for key in labels if any(key in figures for figures in rows.values())]
    cells = ([name, *map(figures.get, keys)] for name, figures in rows.items() if figures.keys() & keys)
    table(title, [corner, *(labels[key] for key in keys)], cells)


def number(value: float) -> str:
    """A count in full, and a measurement to about three digits."""
    decimals = 0 if value == int(value) or abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{decimals}f}"


def _cell(cell: str | float | None) -> str:
    return "" if cell is None else cell.replace("|", "\\|") if isinstance(cell, str) else number(cell)


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    return f"{cpu}, {len(CORES)} cores, Python {platform.python_version()}"
