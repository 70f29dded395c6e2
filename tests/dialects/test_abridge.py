"""A conversation that goes on is fitted from its new turns, and gets the same call as if it were fitted whole."""

import json
from functools import partial

import pytest

from spliceway.config.target import Chain
from spliceway.dialects.fit import fit
from spliceway.dialects.registry import DIALECTS
from spliceway.dialects.response_store import ResponseStore
from spliceway.relay import known_histories
from spliceway.relay.known_histories import KnownHistories
from spliceway.routing.failure import ApiError
from testkit.answer import APIS
from tests.vendors.fitting import CLAUDE, GEMINI, GPT, MISTRAL, OLD_CLAUDE, target

NOVA, NATIVE_GEMINI = "converse/us.amazon.nova-pro-v1:0", "google-native/gemini-3.8-flash"
ROOMY = 1 << 30
SCHEMA = {"type": "object", "properties": {}}
TOOLS = {
    "chat": [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}],
    "responses": [{"type": "function", "name": "read", "parameters": SCHEMA}],
    "anthropic": [{"name": "read", "input_schema": SCHEMA}],
}
MARK = {"cache_control": {"type": "ephemeral"}}


def user(content):
    return {"role": "user", "content": content}


def step(api, number, *, id=None, name="read", **more):
    id, output = id or f"call_{number}", f"Line {number} → π\n" * 60
    if api == "chat":
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}}
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": output}]
    if api == "responses":
        call = {"type": "function_call", "call_id": id, "name": name, "arguments": "{}", **more}
        return [call, {"type": "function_call_output", "call_id": id, "output": output}]
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": name, "input": {}}]},
        user([{"type": "tool_result", "tool_use_id": id, "content": output, **more}]),
    ]


class Agent:
    """Each of its requests is checked against one that is fitted whole."""

    def __init__(self, api, to, *, asked=None, known=None, task="Fix it.", **fields):
        self.api, self.known, self.turns, self.steps = api, known or KnownHistories(ROOMY, 0, 4000), [user(task)], 0
        limit = "max_output_tokens" if api == "responses" else "max_tokens"
        self.fields = {"model": "m", limit: 9000, "tools": TOOLS[api]} | fields
        self._target, self._chain = target(to), Chain.of(target(asked or "deepseek/deepseek-chat"))
        self._whole = partial(fit, target=self._target, chain=self._chain, store=ResponseStore())
        self.largest_fitted = 0

    def send(self, *turns):
        self.turns += turns
        dialect = DIALECTS[self.api]
        body = json.dumps(self.fields | {dialect.turns_field: self.turns}, separators=(",", ":")).encode()
        self.largest_fitted = 0
        call = self.known.fit(dialect.read("id", body, {}), self._target, self._chain, frozenset(), self._watched)
        whole = self._whole(dialect.read("id", body, {}))
        assert (call.body, call.url, call.tools, {*call.notes}) == (whole.body, whole.url, whole.tools, {*whole.notes})

    def work(self, steps):
        for _ in range(steps):
            self.steps += 1
            self.send(*step(self.api, self.steps))
        return self

    def take_back(self, steps):
        del self.turns[len(self.turns) - 2 * steps :]
        return self

    def _watched(self, request):
        self.largest_fitted = max(self.largest_fitted, len(request.turns))
        return self._whole(request)


@pytest.mark.parametrize("to", [CLAUDE, GPT, MISTRAL, "chat/x", "responses/x", NATIVE_GEMINI, NOVA])
@pytest.mark.parametrize("api", APIS)
def test_only_the_opening_and_the_recent_turns_are_fitted(api, to):
    agent = Agent(api, to).work(40)
    assert agent.known.abridged >= 34
    assert agent.largest_fitted < len(json.dumps(agent.turns)) / 4


def test_a_cache_mark_that_moves_along_is_no_obstacle():
    agent = Agent("anthropic", CLAUDE, asked=CLAUDE)
    for number in range(20):
        agent.send(*step("anthropic", number, **MARK))
        agent.turns[-2:] = step("anthropic", number)
    assert agent.known.abridged >= 14


PDF = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,aGk="}}
MARKED = {"type": "text", "text": "So.", **MARK}
SAID = {"role": "assistant", "content": "Done."}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "sw:anthropic:signature::aGk="}
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sw:other:encrypted::aGk="}
SEARCHED = {"type": "additional_tools", "tools": [{"type": "function", "name": "a__b"}]}
GONE = step("responses", 0, name="a__b"), step("responses", 99, name="b", namespace="a")
FAR_APART = {
    "an id that comes again": ("chat", CLAUDE, {}, [], step("chat", 3)),
    "a late result": ("chat", CLAUDE, {}, [step("chat", 0)[0], user("Well?")], [SAID, step("chat", 0)[1]]),
    "too many cache marks": (
        "chat",
        CLAUDE,
        {"task": [MARKED]},
        [SAID, user([MARKED] * 3)],
        [SAID, user([MARKED] * 2)],
    ),
    "a blank turn": ("chat", CLAUDE, {}, [], [{"role": "assistant", "content": " "}, user("Well?")]),
    "one name for two files": (
        "chat",
        NOVA,
        {},
        [SAID, user([PDF, {"type": "text", "text": "A"}])],
        [SAID, user([PDF])],
    ),
    "the end of a loop that was signed": ("chat", GEMINI, {}, [], [SAID, user("Now the tests.")]),
    "calls, and no tools": ("chat", CLAUDE, {"tools": []}, [], step("chat", 99, name="new")),
    "two tools that are gone, with one flat name": ("responses", CLAUDE, {}, *GONE),
    "a tool that a turn adds": ("responses", CLAUDE, {}, [SAID, SEARCHED, user("So.")], [SAID, SEARCHED, user("So.")]),
}


@pytest.mark.parametrize("taken_back", [0, 2])
@pytest.mark.parametrize("case", FAR_APART)
def test_turns_that_affect_each_other_from_afar(case, taken_back):
    api, to, fields, early, late = FAR_APART[case]
    agent = Agent(api, to, known=KnownHistories(ROOMY, 0, 0), **fields)
    agent.send(*early)
    agent.work(12).take_back(taken_back).send(*late)
    agent.work(6)


def test_a_call_before_the_users_first_words_counts_too():
    agent = Agent("chat", CLAUDE)
    agent.turns = step("chat", 0)
    agent.work(12).send(*step("chat", 0))


def test_thinking_on_a_budget_depends_on_the_first_step_of_the_loop():
    agent = Agent("anthropic", OLD_CLAUDE, known=KnownHistories(ROOMY, 0, 0), **BUDGET)
    for number in range(100, 112):
        call, result = step("anthropic", number)
        agent.send(call | {"content": [THOUGHT, *call["content"]]}, result)
    agent.take_back(2).work(6)


def test_reasoning_that_is_left_out_takes_the_ids_off_older_items():
    agent = Agent("responses", GPT, asked=GPT)
    for number in range(12):
        call, result = step("responses", number)
        agent.send(call | {"id": f"fc_{number}"}, result)
    assert agent.known.abridged
    agent.send(REASONING, *step("responses", 99))


@pytest.mark.parametrize("change", ["an old turn", "the tools", "a shorter history"])
def test_reuse_returns_after_a_change(change):
    agent = Agent("chat", CLAUDE).work(12)
    if change == "an old turn":
        agent.turns[4]["content"] = agent.turns[4]["content"].replace("Line", "Lane")
    elif change == "the tools":
        agent.fields["tools"] = [*TOOLS["chat"], {"type": "function", "function": {"name": "write"}}]
    else:
        del agent.turns[7:]
    before = agent.work(4).known.abridged
    assert agent.work(5).known.abridged == before + 5


def test_a_faulty_turn_is_named_by_its_true_number():
    agent = Agent("chat", CLAUDE).work(12)
    with pytest.raises(ApiError, match=r"messages\[25\]"):
        agent.send({"role": "nobody"})


def test_conversations_that_open_alike_are_kept_apart():
    known = KnownHistories(ROOMY, 0, 4000)
    agents = [Agent("chat", CLAUDE, known=known, task="Rules. " * 9000) for _ in range(3)]
    for number, agent in enumerate(agents):
        agent.steps = 100 * number
    for _ in range(20):
        before = known.abridged
        for agent in agents:
            agent.work(1)
    assert known.abridged == before + 3


def test_a_full_memory_keeps_those_that_it_has_until_they_are_idle(monkeypatch):
    known = KnownHistories(100_000, 0, 4000)
    first, second = Agent("chat", CLAUDE, known=known).work(25), Agent("chat", GPT, known=known)
    before = known.abridged
    second.send(*(turn for number in range(100, 125) for turn in step("chat", number)))
    assert second.work(5).known.abridged == before
    assert first.work(1).known.abridged == before + 1
    later = known_histories.monotonic() + known_histories.IDLE_SECONDS + 1
    monkeypatch.setattr(known_histories, "monotonic", lambda: later)
    known.forget_idle()
    assert second.work(12).known.abridged > before + 1
