"""The command line. Each command imports what it needs, so that `probe` and `--help` start at once."""

import argparse
import importlib
import io
import sys
from typing import Any

from spliceway.errors import ConfigError


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="spliceway", description="Fall back between models, even in mid-answer.")
    root.add_argument("--version", action="store_true", help="print the version")
    commands = root.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, help: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=help, description=help, argument_default=argparse.SUPPRESS)

    serve = command("serve", "run the proxy")
    check = command("check", "validate a config and print its chains")
    demo = command("demo", "watch a splice between two scripted upstreams; needs no key")
    probe = command("probe", "exit with 0 if the proxy on this machine is alive")
    command("schema", "print the config's JSON Schema")
    for each in (serve, check):
        source = each.add_mutually_exclusive_group()
        source.add_argument("--config", metavar="FILE", help="a YAML or JSON config")
        source.add_argument("--chain", metavar="A/X,B/Y", help="one chain of presets, with no file")
    for each in (serve, demo, probe):
        each.add_argument("--port", type=int, help="default: 4100")
    serve.add_argument("--host", help="default: 127.0.0.1")
    serve.add_argument("--allow-unauthenticated", action="store_true", help="listen beyond loopback without keys")
    check.add_argument("--live", action="store_true", help="also send every target three tiny requests")
    demo.add_argument("--serve", action="store_true", help="stay up, for an SDK and the status page")
    probe.add_argument("--ready", action="store_true", help="ask whether it is ready, not whether it is alive")
    return root


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A model's name need not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    root = parser()
    options: dict[str, Any] = vars(root.parse_args())
    if options.pop("version"):
        print(importlib.import_module("importlib.metadata").version("spliceway"))
    elif not (name := options.pop("command")):
        root.print_help()
    else:
        try:
            importlib.import_module(f"spliceway.cli.{name}").run(**options)
        except ConfigError as error:
            sys.exit(str(error))
        except KeyboardInterrupt:
            sys.exit(130)
