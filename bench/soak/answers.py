"""What the models mean to say. Every answer is different, so one that reaches the wrong client shows."""

import json
from random import Random

from testkit.answer import Answer, Tool

_WORDS = """tide moon harbour water pulls rises slowly under the a of and between northern gravity basin twice
    daily sailors chart depth channel estuary current spring neap naïve café Größe море прилив 3.5 12% well-known"""
WORDS = _WORDS.split()
SCHEMA = {
    "type": "object",
    "properties": {"title": {"type": "string"}, "rows": {"type": "array", "items": {"type": "array"}}},
    "required": ["title", "rows"],
    "additionalProperties": False,
}
TOOLS = ("lookup", "notify")


def words(rng: Random, most: int) -> str:
    """The last is a noun: the seam takes a sentence that ends in "the" for one that was broken off."""
    return " ".join([*rng.choices(WORDS, k=rng.randint(1, most)), rng.choice(WORDS[:4])])


def sentence(rng: Random) -> str:
    return words(rng, 9).capitalize() + rng.choice(["", "", f", {words(rng, 4)}", ' "at sea" 🌊 again']) + "."


def _code(rng: Random) -> str:
    lines = [f"{'    ' * rng.randint(1, 2)}{rng.choice(WORDS[:4])} += step({rng.randint(0, 3)})" for _ in range(3)]
    return "```python\ndef move():\n" + "\n".join(lines) + "\n```"


def _table(rng: Random) -> str:
    return "| a | b |\n|---|---|\n" + "\n".join(f"| {rng.choice(['yes', 'no'])} | yes |" for _ in range(3))


def _list(rng: Random) -> str:
    return "\n".join(f"{n}. {sentence(rng)}" for n in (1, 2))


def _refrain(rng: Random) -> str:
    line = words(rng, 4).capitalize()
    return f"{line}\n{line}\n{line}"


def _chinese(rng: Random) -> str:
    return "".join(rng.choices("潮汐月球海水引力每天两次𠮷", k=rng.randint(5, 25))) + "。"


def text(rng: Random, blocks: int) -> str:
    """It ends in a full stop: where a cut text may already be all there is, only that can show it."""
    kinds = rng.choices([sentence, _code, _table, _list, _refrain, _chinese], [6, 1, 1, 1, 1, 1], k=blocks)
    return "\n\n".join([*(kind(rng) for kind in kinds), sentence(rng)])


def document(rng: Random) -> str:
    rows = [[rng.randint(0, 99), rng.choice([*WORDS, 'a"b\\', None, True])] for _ in range(rng.randint(0, 4))]
    value = {"title": words(rng, 5), "rows": rows}
    return json.dumps(value, indent=rng.choice([None, None, 2]), ensure_ascii=rng.random() < 0.3)


def answer(rng: Random, shape: str) -> Answer:
    reasoning = sentence(rng) if rng.random() < 0.25 else ""
    if shape == "json":
        return Answer(document(rng), reasoning)
    if shape == "tools":
        names = rng.choices(TOOLS, k=rng.randint(1, 3))
        calls = tuple(Tool.of(name, query=words(rng, 4), n=rng.randrange(10**6)) for name in names)
        return Answer(rng.choice(["", sentence(rng)]), reasoning, tools=calls)
    blocks = 200 if shape == "long" else rng.randint(0, 2)
    receipt = f"receipt-{rng.randrange(10**9)}" if shape == "hosted" else ""
    return Answer(text(rng, blocks), reasoning, finish="length" if rng.random() < 0.03 else "", receipt=receipt)
