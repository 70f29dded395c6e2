"""Any text, cut, chunking and way of resuming: the client gets exactly the whole answer, or an error."""

import json
import random

import pytest

from spliceway.splice.resume import resume
from spliceway.splice.seam import Seam, SeamError

TEXTS = {
    "prose": (
        "Sourdough rises because wild yeast eats the sugars in flour and gives off gas. The gluten traps that gas, "
        "so the loaf swells; bacteria add the sour taste.\n\n"
        'Bakers call a lively starter "ripe". It should double in about 4.5 hours, and it smells of yoghurt... '
        "If it doesn't, feed it again (twice a day is plenty) and wait.\n\n"
        "## Steps\n\n1. **Mix** the flour and the water.\n2. **Rest** the dough for an hour.\n3. Bake at 230 °C."
    ),
    "code": (
        "Here is a parser:\n\n```python\ndef parse(lines):\n    rows = []\n    for line in lines:\n"
        '        if not line:\n            continue\n        if line.startswith("#"):\n            continue\n'
        '        rows.append(line.split(","))\n\n    return rows\n\n\nclass Table:\n\tname = "a \\"b\\""\n'
        "\tdef getRows(self):\n\t\treturn parse(self.lines)\n```\n\nCall `parse` with any iterable."
    ),
    "bare code": "int main(void) {\n  for (;;) {\n    if (a) {\n      x++;\n      x++;\n      x++;\n    }\n  }\n}\n",
    "table": (
        "| Tool | Linux | macOS | Windows |\n|------|-------|-------|---------|\n| make | yes   | yes   | no      |\n"
        "| just | yes   | yes   | yes     |\n| task | yes   | yes   | yes     |\n| mage | yes   | yes   | yes     |\n"
    ),
    "refrain": (
        "Haul away, the tide is turning\nHaul away, the tide is turning\n\nWe left the quay at break of day\n"
        "Haul away, the tide is turning\nThe gulls were loud across the bay\nHaul away, the tide is turning\n\n"
        "La la la la la la la la la la la la\nAnd home we come.\nAnd home we come.\nAnd home we come."
    ),
    "chinese": (
        "茶叶原产于中国西南部，已有数千年的历史。绿茶不经发酵，红茶完全发酵，乌龙茶介于两者之间🍵。\n\n"
        "泡茶时水温很重要：绿茶宜用八十度的水，红茶宜用沸水。好茶要慢慢喝，好茶要慢慢品。𠮷祥如意！"
    ),
    "japanese": "桜は春に咲きます。花見では、友人と「きれいですね」と言いながら食べます🌸🌸🌸。楽しみです。",
    "russian": "Байкал — самое глубокое озеро на Земле. Зимой оно замерзает, и по льду ездят машины.",
    "runs": "\n\n" + "=" * 70 + "\n" + "0, " * 40 + "\n" + " " * 30 + "ha" * 30 + "\n" + "=" * 70,
}
COUNT = 25
OTHER = "Let me put that differently. Several things matter in this case, and each deserves a look of its own."


def units(text):
    """The text as a UTF-16 client holds it, so that a cut or a delta can split a surrogate pair."""
    return "".join(map(chr, memoryview(text.encode("utf-16", "surrogatepass")).cast("H")[1:]))


def splice(sent, asked, new, rng, structured=False):
    """What the client ends up with, or None for an error, which must come before any of the new text."""
    seam, left, out = Seam(sent, asked, structured=structured), units(new), ""
    longest = rng.choice([1, 3, 8, 40, 10_000])
    try:
        while left and not seam.joined:
            size = rng.randint(1, longest)
            out, left = out + seam.feed(left[:size]), left[size:]
        out += left if seam.joined else seam.end(tool_call=False)
    except SeamError as error:
        assert not out
        # Asked again without the last word, the model writes the same.
        return error.refused and splice(sent, resume(sent, prefill=False, without_last_word=True), new, rng)
    return units(sent + out)


def cuts(answer, rng, *, prefill=False, count=None, **options):
    """Each cut that leaves words to come: what was sent, the request, and the answer before and after the cut."""
    whole = units(answer)
    places = range(1, len(units(answer.rstrip())))
    for at in rng.sample(places, min(count or len(places), len(places))):
        if asked := resume(whole[:at], prefill=prefill, **options):
            done = asked.partial.rstrip()
            yield whole[:at], asked, done, answer[len(done) :]


def word_start(text, back):
    return max(text.rfind(" ", 0, max(0, len(text) - back)) + 1, 0)


FOLLOWS = {
    "obeys": lambda anchor, done, rest: anchor + rest,
    "pads": lambda anchor, done, rest: "\n\n" + anchor + rest,
    "chats": lambda anchor, done, rest: "Sure, here is the rest:\n\n" + anchor + rest,
    "apologises first": lambda anchor, done, rest: "Sorry for the interruption. Continuing:\n" + anchor + rest,
    "restarts": lambda anchor, done, rest: done + rest,
    "backs up": lambda anchor, done, rest: done[word_start(done, len(anchor) + 20) :] + rest,
}
STRAYS = {
    "continues": lambda anchor, done, rest: rest,
    "continues without the space": lambda anchor, done, rest: rest.removeprefix(" "),
    "repeats a word": lambda anchor, done, rest: done[word_start(done, 1) :] + rest,
    "repeats a few words": lambda anchor, done, rest: done[word_start(done, 15) :] + rest,
    "quotes it all": lambda anchor, done, rest: f'"{anchor}{rest}"',
    "quotes the anchor": lambda anchor, done, rest: f'"{anchor}"{rest}',
    "tags the anchor": lambda anchor, done, rest: f"<text>{anchor}</text>{rest}",
    "opens with dots": lambda anchor, done, rest: "..." + anchor + rest,
    "chats in French": lambda anchor, done, rest: "Voici la suite :\n\n" + anchor + rest,
    "rewrites": lambda anchor, done, rest: OTHER,
    "refuses": lambda anchor, done, rest: "I'm sorry, but I can't see the earlier part of the answer.",
    "copies, then chats": lambda anchor, done, rest: anchor + "\n\nHere is the rest:" + rest,
    "restarts and drifts": lambda anchor, done, rest: done[: len(done) // 2] + " " + OTHER,
}


@pytest.mark.parametrize("reworded", [False, True])
@pytest.mark.parametrize("kind", TEXTS)
def test_a_model_that_follows_the_instruction_joins_at_every_cut(kind, reworded):
    rng = random.Random(kind)
    for sent, asked, _, rest in cuts(TEXTS[kind], rng, reworded=reworded):
        assert splice(sent, asked, asked.anchor + rest, rng) == units(TEXTS[kind]), sent


@pytest.mark.parametrize("style", FOLLOWS)
def test_a_preface_a_step_back_or_a_restart_is_dropped(style):
    rng = random.Random(style)
    for answer in TEXTS.values():
        for sent, asked, done, rest in cuts(answer, rng, count=COUNT):
            assert splice(sent, asked, FOLLOWS[style](asked.anchor, done, rest), rng) == units(answer), sent


@pytest.mark.parametrize("style", STRAYS)
def test_a_model_that_strays_gives_the_whole_answer_or_an_error(style):
    rng = random.Random(style)
    for answer in TEXTS.values():
        for sent, asked, done, rest in cuts(answer, rng, count=COUNT):
            new = STRAYS[style](asked.anchor, done, rest)
            # A text that opens with the anchor has obeyed, whatever the model meant: nothing can tell the two apart.
            if style == "copies, then chats" or not new.lstrip().startswith(asked.anchor.lstrip()):
                assert splice(sent, asked, new, rng) in (units(answer), None), sent


@pytest.mark.parametrize("echo", [False, True])
@pytest.mark.parametrize("kind", TEXTS)
def test_a_prefill_joins_at_every_cut_whether_or_not_it_is_echoed(kind, echo):
    rng = random.Random(kind)
    for sent, asked, done, rest in cuts(TEXTS[kind], rng, prefill=True):
        new = (done if echo else asked.anchor) + rest
        assert splice(sent, asked, new, rng) == units(TEXTS[kind]), sent


@pytest.mark.parametrize(
    "sent",
    [
        "```python\ndef move():\n        tide += step(0)\n        moon += step(3)\n        moon += step(2)",
        "```python\ndef parse(lines):\n    rows = []\n    for line in li",
        "1. **Mix** the flour and the water, and leave them in a warm place.\n2. **Rest** the dough fo",
        "茶叶原产于中国西南部，已有数千年的历史。\n\n泡茶时水温很重要：绿茶宜用八十度的水",
    ],
)
def test_a_step_back_after_a_prefill_is_not_doubled_though_it_starts_in_an_indent_or_a_word(sent):
    rng, rest = random.Random(sent), "r a while, and then all is done.\n"
    line = sent.rpartition("\n")[2]
    # From the last line break on, it reads as a next line that begins like the cut one.
    for start in set(range(len(sent) - len(line.lstrip()) + 1)) - {sent.rfind("\n")}:
        assert splice(sent, resume(sent, prefill=True), sent[start:] + rest, rng) in (sent + rest, None), sent[start:]


@pytest.mark.parametrize("kind", ["prose", "refrain", "russian"])
def test_a_new_answer_after_an_ignored_prefill_is_refused(kind):
    rng = random.Random(kind)
    for sent, asked, done, _ in cuts(TEXTS[kind], rng, prefill=True):
        # After an opening quote or bracket, any sentence could be the true continuation.
        if done[-1] not in '"(*' and not OTHER.startswith(done):
            assert splice(sent, asked, OTHER, rng) is None, sent


@pytest.mark.parametrize("prefill", [False, True])
@pytest.mark.parametrize("indent", [None, 2])
def test_json_joins_at_every_cut(indent, prefill):
    rng = random.Random(1)
    rows = [{"id": 0, "tags": ["a", "a", ""], "note": 'Say "hi".  Twice 🌊'}] * 3
    answer = json.dumps({"rows": rows, "total": 1000.0}, indent=indent, ensure_ascii=False)
    for sent, asked, _, rest in cuts(answer, rng, prefill=prefill, schema={}):
        assert splice(sent, asked, asked.anchor + rest, rng, structured=True) == units(answer), sent


def test_random_repetitive_texts_join_when_the_model_obeys():
    rng = random.Random(2)
    pieces = [
        "a",
        "b",
        "ab ",
        "Ab",
        " ",
        "  ",
        "\n",
        "\n\n",
        "\n    ",
        "\r\n",
        "| x ",
        '"q" ',
        ". ",
        ", ",
        "潮",
        "🌊",
        "-",
    ]
    for _ in range(COUNT * 10):
        phrases = ["".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(3)]
        answer = "".join(rng.choices(phrases, k=rng.randint(2, 40))) + "end"
        for sent, asked, _, rest in cuts(answer, rng, count=4):
            joined = splice(sent, asked, asked.anchor + rest, rng)
            # Text that goes on with the anchor itself cannot be told from a stutter, and may be refused.
            assert joined == units(answer) or (joined is None and rest.lstrip().startswith(asked.anchor)), (sent, rest)
