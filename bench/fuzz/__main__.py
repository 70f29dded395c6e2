"""Fuzz the proxy's parsers and translators. Exits with 1 on any find."""

import argparse
import asyncio
import gc
import sys
import traceback
from collections import defaultdict

from bench.fuzz.answers import Crash
from bench.fuzz.run import NAMES, fuzzer


def place_of(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return str(error) if isinstance(error, Crash) else f"{frame.filename}:{frame.lineno} {type(error).__name__}"


async def fuzz(name: str, options: argparse.Namespace) -> int:
    """Prints the finds, grouped by the line that raised, and returns how many there were."""
    finds: dict[str, list[tuple[int, Exception]]] = defaultdict(list)
    numbers = range(options.trials or (100 if options.growth else 20_000)) if options.only is None else [options.only]
    async with fuzzer(name) as each:
        for number in numbers:
            try:
                await (each.grow if options.growth else each.run)(options.seed, number)
            except Exception as error:
                if options.only is not None:
                    raise
                finds[place_of(error)].append((number, error))
    print(f"{name}: {len(numbers):,} trials, {sum(map(len, finds.values()))} finds")
    for place, found in finds.items():
        print(f"  {place}: {str(found[0][1])[:200]!r}\n    {len(found)} trials: {[number for number, _ in found[:12]]}")
    return len(finds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(NAMES)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trials", type=int, help="for each fuzzer; default: 20,000, or 100 with --growth")
    parser.add_argument("--only", type=int, metavar="TRIAL", help="run one trial again, and show its traceback")
    parser.add_argument("--growth", action="store_true", help="repeat a part of each input, and check the time")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such fuzzer: {', '.join(unknown)}")
    if options.growth:
        # The collector's passes would pass for growth.
        gc.disable()
    sys.exit(any([asyncio.run(fuzz(name, options)) for name in options.names or NAMES]))  # noqa: C419


main()
