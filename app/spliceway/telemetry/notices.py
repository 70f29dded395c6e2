"""`notify`: tells a webhook or a command of incidents. Each has a thread, so a slow one delays nothing."""

import html
import json
import logging
import queue
import subprocess
import threading
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from spliceway.config.schema import Notify
from spliceway.telemetry.incidents import Incident

PATIENCE_SECONDS = 10
CLOSE_SECONDS = 1
MAX_WAITING = 100


def wording(incident: Incident) -> str:
    why = f" ({incident.cause.describe()})" if incident.cause else ""
    if incident.state == "fallback":
        return f"{incident.chain} is failing{why}. {incident.stand_in} is answering in its place."
    if incident.state == "failing":
        return f"{incident.chain} is failing{why}, and no fallback is answering."
    seconds = round(((incident.ended or incident.began) - incident.began).total_seconds())
    length = f"{seconds} s" if seconds < 120 else f"{round(seconds / 60)} min"
    cost = f" Cost: {spent}." if (spent := incident.spending.describe()) else ""
    counts = f"Fallbacks answered {incident.covered:,}, and {incident.failed:,} failed."
    return f"{incident.chain} is back after {length}. {counts}{cost}"


class Notifier:
    def __init__(self) -> None:
        self._couriers: dict[str, _Courier] = {}

    def send(self, to: Notify, incident: Incident) -> None:
        text = f"Spliceway: {wording(incident)}"
        if to.webhook:
            # Slack reads <...> as a mention or a link, and a client can choose a model's name.
            fields = {
                "text": html.escape(text, quote=False),
                "chain": incident.chain,
                "state": incident.state,
                "stand_in": incident.stand_in,
            }
            self._post("webhook", partial(_call_webhook, to.webhook, json.dumps(fields).encode()))
        if to.command:
            self._post("command", partial(_run_command, [*to.command, text]))

    def close(self) -> None:
        for courier in self._couriers.values():
            courier.close()

    def _post(self, receiver: str, deliver: Callable[[], None]) -> None:
        if receiver not in self._couriers:
            self._couriers[receiver] = _Courier(receiver)
        self._couriers[receiver].put(deliver)


class _Courier(threading.Thread):
    def __init__(self, receiver: str) -> None:
        super().__init__(name=f"notify-{receiver}", daemon=True)
        self._receiver = receiver
        self._waiting: queue.Queue[Callable[[], None] | None] = queue.Queue(MAX_WAITING)
        self.start()

    def put(self, deliver: Callable[[], None] | None) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait(deliver)

    def close(self) -> None:
        self.put(None)
        self.join(CLOSE_SECONDS)

    def run(self) -> None:
        while deliver := self._waiting.get():
            try:
                deliver()
            except Exception as error:
                # Only its type is logged, since its message can quote the webhook's URL, which is a secret.
                logging.getLogger(__name__).warning(
                    f"the {self._receiver} did not take a notice: {type(error).__name__}"
                )


def _call_webhook(url: str, body: bytes) -> None:
    request = urllib.request.Request(url, body, {"content-type": "application/json", "user-agent": "spliceway"})
    urllib.request.urlopen(request, timeout=PATIENCE_SECONDS).close()


def _run_command(command: list[str]) -> None:
    quiet = subprocess.DEVNULL
    subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, timeout=PATIENCE_SECONDS, check=True)
