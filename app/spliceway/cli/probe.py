"""For container health checks, in an image with no curl."""

import sys

from spliceway.cli.local import NoAnswer, get


def run(port: int | None = None, ready: bool = False) -> None:
    try:
        status, _ = get("/readyz" if ready else "/healthz", port)
    except NoAnswer as error:
        sys.exit(str(error))
    if status != 200:
        sys.exit(f"The proxy answered {status}.")
