"""A model that repeats the end of a cut text gives exactly the whole, or a SeamError. Noise raises nothing else."""

import json
import re
from random import Random

from bench.fuzz.mutate import chop
from bench.soak import answers
from spliceway.splice import document
from spliceway.splice.resume import Resume, resume
from spliceway.splice.seam import Seam, SeamError

_NOISE = [*" \n\t\"'`*#.,:!{}[]\\<>|-…“”。a1A", "  ", "\n\n", "```", "\r\n", "\ud83c", "\udf0a", "🌊", "\x1c", "\xa0"]
_NOISE += ["Sure, ", "Here is the rest:", "the ", "1. ", "</a>", "...", "ha", "İ", "{anchor}"]


def join(
    rng: Random, sent: str, asked: Resume | None, new: str, schema: object | None, *, at_limit: bool = False
) -> str | None:
    """What the client has in the end, or None if the attempt fails."""
    seam, out = Seam(sent, asked, structured=schema is not None), list[str]()
    try:
        for piece in chop(rng, new):
            out.append(seam.feed(piece))
        rest = "".join(out) + seam.end(tool_call=False, at_limit=at_limit)
        return sent + (rest if schema is None else document.complete(sent, rest, schema))
    except SeamError as error:
        assert schema is not None or not any(out), "text was released before the seam was refused"
        if not error.refused:
            return None
        # Asked again without the last word, the model writes the same.
        again = resume(sent, prefill=False, schema=schema, without_last_word=True)
        return join(rng, sent, again, new, schema, at_limit=at_limit)


def trial(rng: Random, scale: int) -> None:
    (_noise if scale > 1 or rng.random() < 0.5 else _honest)(rng, scale)


def _honest(rng: Random, scale: int) -> None:
    schema = answers.SCHEMA if rng.random() < 0.2 else None
    whole = answers.document(rng) if schema else answers.text(rng, rng.randint(0, 3))
    sent = whole[: rng.randint(1, len(whole))]
    asked = resume(sent, prefill=rng.random() < 0.3, schema=schema)
    assert asked
    end, prefill = len(sent.rstrip()), asked.instruction is None
    obedient = whole[end - len(asked.anchor) :]
    styles = [obedient, obedient, whole]
    if not prefill:
        styles += ["Sure, here is the rest:\n\n" + obedient, whole[rng.randint(0, end - len(asked.anchor)) :]]
    elif starts := [word.end() for word in re.finditer(r"\s(?=\S)", sent[: max(0, end - 40)])]:
        styles.append(whole[rng.choice(starts[-5:]) :])
    new = rng.choice(styles)
    got = join(rng, sent, asked, new, schema)
    # A rest that begins with the prefill's last words cannot be told from a step back, so it may be refused.
    in_doubt = prefill and any(new.startswith(sent[start:end]) for start in range(end - 20))
    assert got == whole or (got is None and (new is not obedient or in_doubt)), f"{sent!r} and {new!r} gave {got!r}"


def _noise(rng: Random, scale: int) -> None:
    def noise(most: int) -> str:
        return "".join(rng.choices(_NOISE, k=rng.randint(0, most)))

    sent = noise(6) + noise(3) * (scale * 8 if scale > 1 else rng.choice([1, 30])) + noise(6)
    schema = rng.choice([None, None, None, {}])
    asked = resume(sent, prefill=rng.random() < 0.3, schema=schema)
    repeated = rng.choice(["", sent, sent[len(sent) // 2 :], asked.anchor if asked else ""])
    new = noise(2) + repeated + noise(2) * rng.choice([1, scale]) + noise(30)
    if (got := join(rng, sent, asked, new, schema, at_limit=rng.random() < 0.3)) and schema is not None:
        json.loads(got)
