"""Keeps held output small, and counts it: for each attempt, and for all of them together."""

from msgspec import structs

from spliceway.dialects.frames import Call, Fragment, Frame
from spliceway.dialects.reader import Reader
from spliceway.routing.failure import Failure, Fault, Kind

FREE_BYTES = 64 << 10
"""Any attempt may hold this much, so that others' large replies cannot fail an ordinary one."""
COPIES = 4
"""Held output is in memory as it came and decoded, and twice more while it is being sent."""


class HeldTotal:
    """What all attempts hold."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._holders: dict[object, int] = {}
        self._total = 0

    def set(self, holder: object, size: int) -> None:
        """Raises Fault if there is no room for `holder` to grow to `size`."""
        counted = COPIES * max(0, size - FREE_BYTES)
        growth = counted - self._holders.get(holder, 0)
        if growth > 0 and self._total + growth > self._limit:
            reason = f"the proxy is at its limit of {self._limit} bytes for the output that all requests hold"
            raise Fault(Failure(Kind.PROXY, reason, status=503))
        self._total += growth
        self._holders[holder] = counted
        if not counted:
            del self._holders[holder]


def packed(frames: list[Frame], reader: Reader) -> list[Frame]:
    """With each run of deltas as one. A delta of four characters takes a thousand bytes as a frame."""
    runs: list[tuple[Frame, list[str]]] = []
    open_runs: dict[object, list[str]] = {}
    for frame in frames:
        subject, piece = _delta(frame) if reader.is_delta(frame) else (None, "")
        if subject in open_runs:
            open_runs[subject].append(piece)
        elif frame.data or frame.text or frame.reasoning or frame.parts:
            runs.append((frame, [piece]))
            # Only the fragments of parallel calls may pass one another.
            parallel = isinstance(subject, Call) and all(isinstance(other, Call) for other in open_runs)
            open_runs = (open_runs if parallel else {}) | ({subject: runs[-1][1]} if subject else {})
    return [_joined(frame, "".join(pieces), reader) if len(pieces) > 1 else frame for frame, pieces in runs]


def _delta(frame: Frame) -> tuple[object, str]:
    """What a frame adds to, if that is only one thing, and what it adds."""
    text, reasoning, parts = frame.text, frame.reasoning, frame.parts
    if not parts:
        if bool(text) != bool(reasoning):
            return "text" if text else "reasoning", text or reasoning
    elif len(parts) == 1 and type(part := parts[0]) is Fragment and not (text or reasoning or part.first):
        return (None, "") if part.call.extra else (part.call, part.arguments)
    return None, ""


def _joined(first: Frame, delta: str, reader: Reader) -> Frame:
    if first.parts and isinstance(part := first.parts[0], Fragment):
        part.call.pack()
        frame = structs.replace(first, parts=[Fragment(part.call, delta)])
    else:
        frame = structs.replace(first, **{"text" if first.text else "reasoning": delta})
    return reader.with_delta(frame, delta) if frame.data else frame
