"""What an outage costs."""

from functools import partial

from bench import report
from bench.outage import basics, fairness, mass, memory

MODULES = (basics, fairness, mass, memory)
PARTS = {name: part for module in MODULES for name, part in module.PARTS.items()}
TABLES = {title: labels for module in MODULES for title, labels in module.TABLES.items()}


def main() -> None:
    options = report.arguments(
        __doc__, rounds=1, seconds=5, per="that scales each open-ended load", only=", ".join(PARTS)
    )
    report.prepare()
    parts = {name: partial(PARTS[name], options.seconds) for name in report.chosen(PARTS, options.only)}
    results = report.measure(parts, options, fast=False)
    for title, labels in TABLES.items():
        report.columns(title, "Case", labels, results)


if __name__ == "__main__":
    main()
