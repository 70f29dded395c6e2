"""Damage to JSON and to bytes."""

import json
from collections.abc import Iterator
from random import Random
from typing import Any

Place = tuple[Any, Any]
"""A list or an object, and an index or a key in it."""

# JSON that Python's encoder would not write. Each stands in a value as a marked string.
_LITERALS = ["1e999", "-1e999", "NaN", "9" * 30, "9" * 5000, "[" * 600 + "]" * 600, "[" * 1500 + "]" * 1500]
ODD: list[Any] = [
    *(
        None,
        True,
        False,
        0,
        1,
        -1,
        7,
        2**63,
        0.5,
        "",
        " ",
        "x",
        "\ud83c",
        "a\nb\r\n",
        "\x00",
        "{",
        "{}",
        "[]",
        "é" * 300,
    ),
    *([], {}, [None], [7], ["x"], [[]], [{}], {"a": 1}, {"type": None}, {"type": []}, [{"type": {}}], [{"text": 7}]),
    *(f"<literal {n}>" for n in range(len(_LITERALS))),
]
_BYTES = [b"\n", b"\r", b"\n\n", b"\xff", b"\xc3", b"\x00", b'"', b"\\", b"{", b"}", b"data: ", b"\xef\xbb\xbf", b":"]


def dumps(value: Any) -> bytes:
    text = json.dumps(value)
    for n, literal in enumerate(_LITERALS) if "<literal " in text else ():
        text = text.replace(f'"<literal {n}>"', literal)
    return text.encode()


def copy(value: Any) -> Any:
    return json.loads(json.dumps(value))


def places(value: Any) -> Iterator[Place]:
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


class Mutator:
    def __init__(self, samples: Any) -> None:
        """`samples` lend their keys and values, which reach branches that random ones would not."""
        self._pairs = [(key, holder[key]) for holder, key in places(samples) if isinstance(key, str)]

    def mutate(self, rng: Random, value: Any) -> None:
        """Make one change in place."""
        if not (found := list(places(value))):
            return
        holder, key = rng.choice(found)
        name, lent = rng.choice(self._pairs)
        match rng.choice(["odd", "odd", "odd", "drop", "wrap", "graft", "graft", "namesake", "move"]):
            case "drop":
                del holder[key]
            case "wrap":
                holder[key] = [holder[key]]
            case "graft" if isinstance(holder, dict):
                holder[name] = copy(rng.choice([lent, lent, rng.choice(ODD)]))
            case "namesake" if isinstance(holder, dict):
                holder[key] = copy(rng.choice([other for name, other in self._pairs if name == key] or ODD))
            case "graft" | "namesake" | "move" if isinstance(holder, list):
                moved = copy(holder[key]) if rng.random() < 0.5 else holder.pop(key)
                holder.insert(rng.randint(0, len(holder)), moved)
            case _:
                holder[key] = copy(rng.choice(ODD))


def confuse(rng: Random, value: Any) -> None:
    """Give one value another type. An empty value could be read as a field left out, so it is never that."""
    holder, key = rng.choice(list(places(value)))
    own = str if holder[key] is None else type(holder[key])
    holder[key] = rng.choice([odd for odd in (True, 7, "x", [7], {"a": 1}) if type(odd) is not own])


def amplify(rng: Random, value: Any, scale: int) -> None:
    """Repeat one string, or a run of a list's items. Copies may get ids and indexes of their own."""
    items = [(holder, key) for holder, key in places(value) if isinstance(holder, list)]
    strings = [(holder, key) for holder, key in places(value) if isinstance(holder[key], str)]
    holder, key = rng.choice(rng.choice([items, items, strings]) or strings)
    if isinstance(holder, dict):
        holder[key] = holder[key][: rng.choice([1, 5, 40])] * scale * 8
        return
    run, distinct = holder[key : key + rng.choice([1, 1, 2, 4])], rng.random() < 0.6
    copies = [copy(run) for _ in range(scale)]
    for number, each in enumerate(copies if distinct else (), 100):
        for inner, name in places(each):
            if isinstance(name, str) and name.endswith(("id", "index", "signature")):
                inner[name] = number if isinstance(inner[name], int) else f"{inner[name]}{number}"
    holder[key:key] = [item for each in copies for item in each]


def damage(rng: Random, data: bytes) -> bytes:
    at = rng.randint(0, len(data))
    return data[:at] + rng.choice([*_BYTES, b""]) + data[at + rng.choice([0, 0, 1, 9, len(data)]) :]


def chop(rng: Random, data: Any) -> Iterator[Any]:
    """Bytes or text in pieces of random length."""
    longest, at = rng.choice([1, 3, 8, 60, 10_000]), 0
    while at < len(data):
        yield data[at : (at := at + rng.randint(1, longest))]
