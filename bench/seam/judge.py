"""Signs of a garbled join. Nothing here is shared with the seam, so the two cannot share a mistake."""

import re

_TALK = re.compile(r"cut off|the rest of|exactly th|your reply|as requested|apolog|sorry|\bsure[,!]", re.IGNORECASE)


def faults(sent: str, rest: str, written: str, *, prefill: bool) -> list[str]:
    """`sent` and `rest` are what the client got from each model; `written` is all that the fallback wrote."""
    old, new = re.findall(r"\w+", sent.lower()), re.findall(r"\w+", rest.lower())
    split_word = sent[-1].isalnum() and rest[:1].isalnum()
    around = sent[-1] + rest[:1]
    signs = {
        "not what the fallback wrote": not _faithful(sent, rest, written, prefill),
        "words doubled": not split_word and any(old[-n:] == new[:n] for n in range(1, min(len(old), 40) + 1)),
        "space doubled": around == "  " and bool(sent.rpartition("\n")[2].strip()),
        "space before a stop": bool(re.fullmatch(r" [.,;!?]", around)),
        "space missing": bool(re.fullmatch(r"[a-z.,!?][A-Z]|[,!?][a-z]", around)),
        "preface": bool(_TALK.search(rest[:120])),
        "restart": len(sent) >= 30 and sent[:30] in rest,
        "stray quote": '"' not in sent and rest.count('"') % 2 == 1 and bool(re.search(r'^[^"]*\S"(\s|$)', rest)),
    }
    return [name for name, seen in signs.items() if seen]


def _faithful(sent: str, rest: str, written: str, prefill: bool) -> bool:
    """Whether the fallback itself wrote the text on both sides of the join, so that none was lost or added there."""
    if prefill:
        written = sent.rstrip() + written.removeprefix(sent.rstrip())
    last_word = sent[len(sent.rstrip()) - len(sent.split()[-1]) :]
    if last_word[0] >= "\u2e80":  # Chinese and Japanese have no spaces, so that was a whole paragraph.
        last_word = last_word[-4:]
    ending = _squeeze(last_word + rest)
    return _squeeze(written).endswith(ending) or _less_a_repeat(_squeeze(written), ending, _squeeze(sent + rest))


def _less_a_repeat(written: str, ending: str, answer: str) -> bool:
    """Whether `written` ends with `ending` but for one passage, which the answer has elsewhere."""
    for kept in range(1, len(ending)):
        head, tail = ending[:kept], ending[kept:]
        _, found, dropped = written.removesuffix(tail).rpartition(head)
        if written.endswith(tail) and found and dropped.strip() in answer:
            return True
    return False


def _squeeze(text: str) -> str:
    return " ".join(text.replace('"', "").split())
