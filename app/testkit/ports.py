"""A loopback port for a program that is about to be started."""

import socket


def reserved_port() -> int:
    """A port that the system gives to nobody else for a minute, but that a server can listen on by its number.

    A port that is only free may go to a test in another process before the program is up. This one has a closed
    connection lingering on it, which does not hinder a server that sets SO_REUSEADDR, as servers do.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        # The end that closes first is the one that lingers.
        listener.accept()[0].close()
        return int(listener.getsockname()[1])
