"""The command line. Each command imports what it needs, so that `probe` and `--help` start at once."""

import argparse
import gc
import importlib
import io
import sys
from types import ModuleType
from typing import Any

from spliceway.errors import ConfigError

_SETTINGS = {
    "log-level": "info, warning or error",
    "log-format": "auto, json or text",
    "log-file": "write the log here",
    "grace": "seconds that running requests get after SIGTERM",
    **dict.fromkeys(
        ["api-keys-file", "allowed-hosts", "request-timeout", "max-requests", "max-body", "max-total-body"], ""
    ),
    **dict.fromkeys(["max-event", "max-error-body", "max-held", "max-total-held", "max-kept-history"], ""),
}
"""Process settings that have a flag too. Secrets have none, since anyone on the machine can read a command line."""


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="spliceway", description="Fall back between models, even in mid-answer.")
    root.add_argument("--version", action="store_true", help="print the version")
    commands = root.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, help: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=help, description=help, argument_default=argparse.SUPPRESS)

    serve = command("serve", "run the proxy")
    run = command("run", "run a coding agent, or any command, behind a proxy of its own")
    check = command("check", "validate a config and print its chains")
    demo = command("demo", "watch a splice between two scripted upstreams; needs no key")
    probe = command("probe", "exit with 0 if the proxy on this machine is alive")
    status = command("status", "show who is answering, since when, and the cost so far")
    status.add_argument("--line", action="store_true", help="as one line, for a prompt or an agent's status line")
    status.add_argument("--url", help="default: SPLICEWAY_URL, which `run` sets, or else the proxy on this machine")
    convert = command("import", "print a config for a LiteLLM proxy config")
    command("schema", "print the config's JSON Schema")
    for each in (serve, run, check):
        source = each.add_mutually_exclusive_group()
        source.add_argument("--config", metavar="FILE", help="default: ~/.config/spliceway/spliceway.yaml")
        if each is not run:
            source.add_argument("--chain", metavar="A/X,B/Y", help="one chain of presets, with no file")
    for each in (serve, demo, probe, status):
        each.add_argument("--port", type=int, help="default: 4100")
    serve.add_argument("--host", help="default: 127.0.0.1")
    serve.add_argument("--allow-unauthenticated", action="store_true", help="listen beyond loopback without keys")
    for name, meaning in _SETTINGS.items():
        for each in (serve, run) if name.startswith("log-") else (serve,):
            each.add_argument(f"--{name}", help=meaning or argparse.SUPPRESS)
    run.add_argument("--fallback", metavar="A/X,B/Y", help="where to go when the model that it asks for fails")
    run.add_argument(
        "program", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="such as claude, codex or opencode"
    )
    check.add_argument("model", nargs="?", default=None, help="print only the chain that this name would get")
    check.add_argument("--no-keys", action="store_true", help="let keys and variables be missing, as in CI")
    check.add_argument("--live", action="store_true", help="also send every target three tiny requests")
    convert.add_argument("file", metavar="FILE", help="LiteLLM's config.yaml")
    demo.add_argument("--serve", action="store_true", help="stay up, for an SDK and the status page")
    probe.add_argument("--ready", action="store_true", help="ask whether it is ready, not whether it is alive")
    return root


def _load(command: str) -> ModuleType:
    # Imports leave almost no garbage, and looking for it would take a tenth of their time.
    gc.disable()
    try:
        return importlib.import_module(f"spliceway.cli.{'importer' if command == 'import' else command}")
    finally:
        gc.enable()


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
            _load(name).run(**options)
        except ConfigError as error:
            sys.exit(str(error))
        except KeyboardInterrupt:
            sys.exit(130)
