"""The processes of a run: llama.cpp servers, the proxy, and a tap that records what the fallback wrote."""

import json
import re
import select
import socket
import socketserver
import subprocess
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress

HOST = "127.0.0.1"


@contextmanager
def running(command: list[str], health: str) -> Iterator[subprocess.Popen]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 120
        while not _answers(health):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"This did not start: {' '.join(command)}")
            time.sleep(0.1)
        yield process
    finally:
        process.kill()
        process.wait()


def _answers(url: str) -> bool:
    with suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False


class Tap(socketserver.ThreadingTCPServer):
    """Passes bytes to and from a port unchanged, and keeps a copy of each reply."""

    daemon_threads = True

    def __init__(self, port: int) -> None:
        super().__init__((HOST, 0), socketserver.BaseRequestHandler)
        self.port = self.server_address[1]
        self.replies: list[bytearray] = []
        self._upstream = (HOST, port)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: socket.socket, client_address: object) -> None:
        with suppress(OSError), socket.create_connection(self._upstream) as upstream:
            reply = bytearray()
            while True:
                source = select.select([request, upstream], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if source is upstream:
                    reply += data
                elif data.startswith(b"POST "):
                    self.replies.append(reply := bytearray())
                (request if source is upstream else upstream).sendall(data)


def answer_text(reply: bytearray) -> str:
    """The text in a recorded reply's events, whichever of the three APIs they belong to."""
    pieces = []
    for line in re.findall(rb"^data: (\{.*\})$", reply, re.MULTILINE):
        event = json.loads(line)
        if event.get("choices"):
            pieces.append(event["choices"][0]["delta"].get("content") or "")
        elif event.get("type") == "response.output_text.delta":
            pieces.append(event["delta"])
        elif event.get("type") == "content_block_delta":
            pieces.append(event["delta"].get("text", ""))
    return "".join(pieces)
