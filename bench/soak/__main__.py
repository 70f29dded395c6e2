"""Soak the proxy in faults, on loopback. Exits with 1 if an answer is wrong or lost, or if anything leaks."""

import argparse
import gc
import shutil
import sys
import tempfile
from pathlib import Path

import uvloop

from bench.soak.run import Options, Report, Soak


def show(report: Report) -> None:
    outcomes, calls = report.outcomes, report.calls.total()
    print(f"{outcomes.total():,} requests in {report.seconds:.0f} s; {report.owed:,} were owed an answer")
    for name in ("whole", "error", "empty", "left", "lost", "wrong"):
        print(f"  {name:9}{outcomes[name]:8,}")
    faulty = calls - report.calls[""]
    print(f"{calls:,} upstream calls, {faulty / calls:.1%} with a fault; {report.editions} editions of the config used")
    for name, count in sorted(report.logged.items()):
        print(f"  {count:8,} {name}")
    for name, census in report.censuses.items():
        print(f"{name:6}", ", ".join(f"{field} {value:,.0f}" for field, value in census._asdict().items()))
    print(*report.problems[:30], f"{len(report.problems)} problems", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--requests", type=int, default=Options.requests)
    parser.add_argument("--seed", type=int, default=Options.seed)
    parser.add_argument("--concurrency", type=int, default=Options.concurrency)
    parser.add_argument("--patience", type=float, default=Options.patience, help="the proxy's time limits, in seconds")
    parser.add_argument("--hurry", action="store_true", help="do not wait for idle upstream connections to expire")
    options, folder = Options(**vars(parser.parse_args())), Path(tempfile.mkdtemp(prefix="spliceway-soak-"))
    gc.freeze()
    gc.set_threshold(50_000)
    report = uvloop.run(Soak(options, folder).run())
    show(report)
    if report.problems:
        sys.exit(f"The proxy's log, and each bad reply with its plan, are in {folder}")
    shutil.rmtree(folder)


main()
