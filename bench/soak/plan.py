"""One request with its faults, drawn from the seed alone, and whether the documented policy owes it an answer."""

from dataclasses import dataclass, field
from random import Random

from bench.soak import answers
from bench.soak.chains import CHAINS, DOWN, MAX_RETRIES, Chain
from testkit.answer import APIS, Answer
from testkit.formats import OFFERS_MAIL

FAULT_RATE = 0.3

BREAKS = ("eof", "close", "reset", "error_event", "garbage")
"""The body stops, or is damaged, at a random place."""
STALLS = ("stall", "heartbeats")
STYLES = ("restarts", "backs-up", "chats", "rewrites")
"""A continuation that does not do as it was asked. As a first answer, each is an empty one."""
TRANSIENT = (
    *BREAKS,
    "cut_call",
    "408",
    "409",
    "429",
    "short_hint",
    "500",
    "html",
    "503",
    "529",
    "hang_up",
    "not_http",
    "in_200",
)
REFUSALS = ("invalid", "auth", "context_overflow", "content_filter")
FLAWS = ("empty", "bad_arguments", "forgets_call", "careless")
"""The reply ends in good order, but is no answer. Where a flaw cannot apply, the reply is empty."""
FINAL = (*STALLS, *STYLES, *FLAWS, "silence", "long_hint", "quota", "404")
FAULTS = (*TRANSIENT, *REFUSALS, *FINAL)
_WEIGHTS = [
    5 if name in (*BREAKS, "cut_call") else 0.5 if name in (*STALLS, *REFUSALS, "silence") else 1 for name in FAULTS
]


@dataclass
class Case:
    seed: str
    number: int
    api: str
    stream: bool
    shape: str
    """`text`, `long`, `tools`, `json`, or `hosted` for a text that follows a tool call which the provider runs."""
    habit: str
    """The client's: `reads`, `slow` or `leaves`."""
    chain: Chain
    answer: Answer
    faults: dict[str, list[str]]
    """What each target does on its first calls. On all later ones it is healthy."""
    calls: list[tuple[str, str]] = field(default_factory=list)
    """The target and the fault, if any, of each call that the proxy has made. No part of what is owed."""
    call_was_cut: bool = False
    """The first reply broke inside a tool call, after all of its text."""
    mails: int = 0
    """How often a provider has run the hosted tool, and sent enough to show it."""
    stranded: bool = False
    """A reply broke while that tool was running, or was lost whole. An error is then the right outcome."""

    @property
    def live_calls(self) -> bool:
        return self.stream and self.shape == "tools" and "live_calls" in self.chain.traits

    @property
    def waits(self) -> bool:
        """It may spend seconds doing nothing."""
        return self.habit == "slow" or any({*STALLS, "silence"} & set(faults) for faults in self.faults.values())

    @property
    def owed(self) -> bool:
        """Some target answers within its retries, and nothing in the plan lets the proxy stop before that."""
        return any(map(_answers, self.faults.values())) and not self._may_stop() and not self.stranded

    @property
    def may_be_empty(self) -> bool:
        return all({*FLAWS, *STYLES} & set(faults) for faults in self.faults.values())

    def _may_stop(self) -> bool:
        stops = ("invalid",) if "lenient" in self.chain.traits else REFUSALS
        if any(fault in stops for fault in self.faults[self.chain.targets[0]]):
            return True
        spoilers = (*BREAKS, *STALLS, "cut_call", "bad_arguments")
        return self.live_calls and any(fault in spoilers for faults in self.faults.values() for fault in faults)


def _answers(faults: list[str]) -> bool:
    return len(faults) <= MAX_RETRIES and all(fault in TRANSIENT for fault in faults)


def draw(seed: int, number: int) -> Case:
    rng = Random(name := f"{seed}/{number}")
    chain = rng.choice(CHAINS)
    [shape] = rng.choices(["text", "tools", "json", "hosted", "long"], [47, 28, 15, 10, 0.2])
    [habit] = rng.choices(["reads", "slow", "leaves"], [1, 2, 1] if shape == "long" else [93, 2, 5])
    faults: dict[str, list[str]] = {target: [] for target in chain.targets if target != DOWN}
    for planned in faults.values():
        while rng.random() < FAULT_RATE:
            planned += rng.choices(FAULTS, _WEIGHTS)
    stream = rng.random() < 0.7
    api = rng.choice(list(OFFERS_MAIL) if shape == "hosted" else APIS)
    return Case(name, number, api, stream, shape, habit, chain, answers.answer(rng, shape), faults)
