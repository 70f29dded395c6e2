"""Spliceway: an OpenAI-compatible proxy that falls back between models, even in mid-answer.

These two functions are its whole public Python interface. `config` is a file's path, or a dict of what one would hold.
Both raise an exception that names the mistake if the config has one.
"""

TYPE_CHECKING = False
# The command line starts here too, so nothing is imported until it is needed, not even `typing`.
if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from starlette.types import ASGIApp

    from spliceway.server.embedded import Config

__all__ = ["create_app", "serve"]


def serve(config: "Config") -> "AbstractContextManager[str]":
    """`with spliceway.serve(config) as url:` runs a proxy on a free loopback port, in a thread. `url` ends in /v1."""
    from spliceway.server import embedded

    return embedded.serve(config)


def create_app(config: "Config") -> "ASGIApp":
    """The proxy as an app for any ASGI server that runs on asyncio. The SPLICEWAY_* variables apply."""
    from spliceway.server import embedded

    return embedded.EmbeddedApp(config)
