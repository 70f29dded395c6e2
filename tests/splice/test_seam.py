"""The seam's rules, one case each. test_seam_properties.py sweeps cuts and chunkings."""

import pytest

from spliceway.splice.resume import resume
from spliceway.splice.seam import Seam, SeamError
from spliceway.splice.sent_text import SentText

OPENING = "Glaciers form where more snow falls than melts, year after year, for many centuries. "
ANCHOR = "The weight of new layers presses the old snow into"
SENT = OPENING + ANCHOR
REST = " dense blue ice, which then creeps downhill and carves a valley as it goes."
CODE = "```python\nclass Tank:\n    def fill(self, litres"


def join(sent, new, *, prefill=False, template=None, tool_call=False, step=3):
    seam, out = Seam(sent, resume(sent, prefill=prefill, template=template)), ""
    for at in range(0, len(new), step):
        out += seam.feed(new[at : at + step])
    return out + seam.end(tool_call=tool_call)


@pytest.fixture(params=[1, 7, 10_000])
def step(request):
    return request.param


@pytest.mark.parametrize(
    ("sent", "new", "released"),
    [
        (SENT, ANCHOR + REST, REST),
        (SENT, REST, REST),
        (SENT + " ", REST[1:], REST[1:]),
        (SENT + " ", ANCHOR + REST, REST[1:]),
        (SENT, "presses the old snow into" + REST, REST),
        (SENT, "The weight of the layers presses the old snow into" + REST, REST),
        (SENT, "Certainly! " + ANCHOR + REST, REST),
        (SENT, "好的，以下是剩余部分：\n\n" + ANCHOR + REST, REST),
        (SENT, f'"{ANCHOR}{REST}"', REST),
        (SENT, f'"{ANCHOR}{REST}" It is slow.', REST + " It is slow."),
        ("We talked until", "We talked until I got interrupted.", " I got interrupted."),
        (OPENING + "Here is", f"Here is how:\n\n{OPENING}{ANCHOR} ice.", f" how:\n\n{ANCHOR} ice."),
        ("Needs Python 2\nNeeds Python 3", "Needs Python 3\nNeeds Python 3.11", "\nNeeds Python 3.11"),
        ("It has types and more. Mypy c", "types and more. Mypy can.\nMypy checks.", "an.\nMypy checks."),
        (OPENING + "See:\n\n", f"See:\n\n{OPENING}{ANCHOR} ice.", f"{ANCHOR} ice."),
        (SENT + " den", ANCHOR + REST, REST[4:]),
        (OPENING.strip() + "\n\n", OPENING + "Ice flows.", "Ice flows."),
        ("Sure", "Sure, here is the rest:\n\nSure thing.", " thing."),
        (CODE, CODE + "):\n        pass\n```", "):\n        pass\n```"),
        ("A wave \ud83c", "A wave 🌊 broke.", "\udf0a broke."),
        ("A wave \ud83c\udf0a br", "A wave 🌊 broke.", "oke."),
        ("\n\n", "\n\nHello", "Hello"),
        (" ", "Hello", "Hello"),
        ("", " Hello", " Hello"),
        ("\ud83c", "🌊!", "\udf0a!"),
    ],
)
def test_joins(sent, new, released, step):
    assert join(sent, new, step=step) == released


@pytest.mark.parametrize(
    ("sent", "new"),
    [
        pytest.param(SENT, REST[1:], id="doubt about the space"),
        pytest.param(SENT, " snow into" + REST, id="words doubled"),
        pytest.param(SENT, " presses the old layers down until they become ice.", id="stops short of the cut"),
        pytest.param(SENT, " Ice is made by pressure, over hundreds of winters.", id="new sentence"),
        pytest.param(SENT, "I'm sorry, I lost my place.", id="apology"),
        pytest.param(SENT, "", id="nothing"),
        pytest.param(SENT, f"{ANCHOR}\n\n{ANCHOR}{REST}", id="anchor twice"),
        pytest.param(SENT, f"{ANCHOR} {ANCHOR}{REST}", id="anchor twice in a line"),
        pytest.param(SENT, f"{ANCHOR}\n\n{SENT}{REST}", id="anchor, then a restart"),
        pytest.param(SENT, f"{ANCHOR}\n\nMost glaciers are now in retreat.", id="sentence dropped"),
        pytest.param(SENT + " the", f"{ANCHOR} the. It flows.", id="sentence closed too soon"),
        pytest.param(SENT, f"{ANCHOR} this:\n\n{SENT}{REST}", id="announces, then a restart"),
        pytest.param(SENT, f"{ANCHOR}:\n{SENT.replace('falls', 'lands')}", id="a restart with a word changed"),
        pytest.param(SENT, f"{ANCHOR} ice. Start your reply with exactly these words: Ice", id="instruction copied"),
        pytest.param(f"Big Old {OPENING}Old Glaciers", f"Old {OPENING}", id="first sentence retold"),
        pytest.param(SENT, f"```\n{ANCHOR}{REST}\n```", id="fence"),
        pytest.param(SENT + " ", ANCHOR + ", well, ice.", id="space before a comma"),
        pytest.param(
            "Rain fell\nAnd we sailed on and on", "\nWind rose\nAnd we sailed on and on\nHome", id="verse lost"
        ),
        pytest.param(CODE, "def fill(self, litres):\n    pass\n```", id="indent lost"),
        pytest.param(CODE, CODE + ")", id="code block left open"),
        pytest.param("if a:\n    b()\n    ", "if a:\n    b()\nc()", id="indent already sent"),
        pytest.param("A wave \ud83c", "A wave broke.", id="half a character"),
    ],
)
def test_refuses(sent, new, step):
    with pytest.raises(SeamError) as error:
        join(sent, new, step=step)
    assert "snow" not in str(error.value)


@pytest.mark.parametrize("marks", [('"', '"'), ("«", "»"), ("<a>", "</a>"), ("[[", "]]"), ("", "...")])
def test_the_marks_around_a_templates_anchor_are_not_let_through(marks):
    template = "Go on from {anchor}".replace("{anchor}", "{anchor}".join(marks))
    assert join(SENT, ANCHOR + REST, template=template) == REST
    with pytest.raises(SeamError):
        join(SENT, ANCHOR + marks[1] + REST, template=template)


def test_a_quote_that_the_answer_opened_may_close_at_the_cut():
    assert join('She said "go', 'She said "go" and left.', template='Go on from "{anchor}"') == '" and left.'


@pytest.mark.parametrize(
    ("sent", "new", "released"),
    [
        (SENT, REST, REST),
        (SENT + " ", REST, REST[1:]),
        (SENT, SENT + REST, REST),
        (SENT, ANCHOR + REST, REST),
        ("def f():\n    ", "\n    return 1", "return 1"),
        ("Use JavaScript. In Java", "Script this is easy.", "Script this is easy."),
    ],
)
def test_a_prefill_joins(sent, new, released, step):
    assert join(sent, new, prefill=True, step=step) == released


@pytest.mark.parametrize(
    ("sent", "new"),
    [
        (SENT, "Glaciers form when snow piles up."),
        (SENT, "A glacier is a river of ice."),
        (SENT, " " + SENT + REST),
        (SENT, "## Glaciers\n\nThey are slow."),
        (SENT + " the", "\n\nA glacier is a river of ice."),
        (SENT, "the old snow, the old snow"),
        (SENT + " ", REST[1:]),
        (CODE, "Here is a class for a tank."),
        (CODE, "```python\nclass Vat:"),
        ("冰川是由积雪压实而成的，它会", "冰川是由多年的降雪形成的。"),
    ],
)
def test_an_ignored_prefill_is_refused(sent, new, step):
    with pytest.raises(SeamError):
        join(sent, new, prefill=True, step=step)


@pytest.mark.parametrize(
    ("sent", "finished"),
    [
        ("It is done.", True),
        ('He said "done."', True),
        ("完成了。", True),
        ('{"a": [1, 2]}', True),
        ("```\nx = 1\n```", True),
        ("It is", False),
        ("| Ohio | Yes.", False),
        ("Ask Dr.", False),
        ("It works (it does.", False),
        ("Steps:\n1.", False),
        ('{"a": "Done.', False),
        ("```\n# Done.", False),
    ],
)
def test_a_text_is_finished_if_it_ends_as_an_answer_could(sent, finished):
    assert SentText(sent).finished is finished


@pytest.mark.parametrize("prefill", [False, True])
@pytest.mark.parametrize("tool_call", [False, True])
@pytest.mark.parametrize("sent", [SENT, SENT + REST])
def test_a_continuation_that_adds_nothing_is_left_for_the_caller_to_judge(sent, tool_call, prefill):
    assert join(sent, resume(sent, prefill=prefill).anchor, prefill=prefill, tool_call=tool_call) == ""


def test_only_a_tool_call_excuses_a_missing_anchor():
    assert join("I will look.", "", tool_call=True) == ""
    with pytest.raises(SeamError):
        join("I will look.", "")


def test_a_reply_may_quote_the_briefing_but_not_the_instruction():
    asked = resume(SENT, prefill=False, briefing="Your search found: dense blue ice, which then creeps downhill.\n\n")
    assert Seam(SENT, asked).feed(f"{ANCHOR}{REST} Rocks") == f"{REST} Rocks"
    with pytest.raises(SeamError):
        Seam(SENT, asked).feed(f"{ANCHOR} ice. Start your reply with exactly these words: Ice")


@pytest.mark.parametrize("prefill", [False, True])
def test_the_head_is_held_only_until_the_next_sentence_proves_new(prefill):
    asked = resume(SENT, prefill=prefill)
    seam = Seam(SENT, asked)
    assert seam.feed(asked.anchor + REST) == ""
    assert seam.feed(" Rocks") == REST + " Rocks"
    assert seam.joined


@pytest.mark.parametrize("prefill", [False, True])
@pytest.mark.parametrize(("head", "piece"), [("", "Something else. "), ("", "\n"), (SENT, " "), ('"' + ANCHOR, " on")])
def test_an_endless_stream_that_does_not_join_fails_early(head, piece, prefill):
    seam = Seam(SENT, resume(SENT, prefill=prefill and not head.startswith('"')))
    with pytest.raises(SeamError):
        for text in [head, *[piece] * 2100]:
            assert seam.feed(text) == ""


@pytest.mark.parametrize("prefill", [False, True])
@pytest.mark.parametrize("sent", [" ".join(map(str, range(100_000))), "Zeros: " + "0, " * 200_000 + "0"], ids=len)
def test_a_long_word_for_word_restart_is_dropped(sent, prefill):
    assert join(sent, sent + " and so on.", prefill=prefill, step=16) == " and so on."


@pytest.mark.parametrize(
    ("sent", "new", "rest"),
    [
        ("Le phare se dresse sur une f", "falaise que la mer ronge un peu plus chaque hiver.", "alaise que la mer"),
        ("The keeper climbs the nar", "narrow stairs each evening to light the great lamp.", "row stairs"),
        # Each of these may be a whole word, with another after it.
        ("The keeper lives in a", "amber light for most of the long northern winter.", None),
        ("It stands in mist and in", "industrial smoke for most of the northern winter.", None),
        # A capital may open a new answer.
        ("Am Abend steigt er auf den T", "Tagsüber schläft der Wärter in seiner kleinen Kammer.", None),
        ("```markdown\n# Capes\n\n| Cape Name", "| Cape Name | Sea |\n|---|---|\n| Horn | Drake |\n```", " | Sea |"),
        ("```text\n| Cape A | 1 |\n| Cape A", "| Cape A | 1 |\n| Cape B | 2 |\n| Cape C | 3 |\n```", None),
    ],
)
def test_a_reply_that_steps_back_only_to_the_cut_word_or_line(sent, new, rest):
    seam = Seam(sent, resume(sent, prefill=False))
    if rest is None:
        with pytest.raises(SeamError):
            "".join(map(seam.feed, new)) + seam.end(tool_call=False)
    else:
        assert ("".join(map(seam.feed, new)) + seam.end(tool_call=False)).startswith(rest)


TABLE = "| Lake | Depth | Country |\n| --- | --- | --- |\n| Baikal | 1642 | Russia |\n"
NEXT_ROW, NEXT_CODE = "\n| Malawi | 706 | Malawi |", "\n\nprint(total)\n```"


@pytest.mark.parametrize(
    ("sent", "rest"),
    [
        (TABLE + "| Crater | 59", NEXT_ROW),
        (TABLE + "| Crater | 594 |", NEXT_ROW),
        (TABLE + "| Crater | 594 | United Sta", NEXT_ROW),
        ("```python\ntotal =", NEXT_CODE),
        ("```python\ntotal = price +", NEXT_CODE),
        ("```python\ntotal = basket.", NEXT_CODE),
        ("```sh\nls -l | sort |", "\n```"),
        ("Follow these steps:\n\n1. **", "\n\nHere is what to do:\n\n1. **Blot** the stain with a dry cloth."),
        ("Tides are strong here. **", "\n\nThey are strongest in spring, when the Moon is full."),
        ("1. Blot the stain.\n2.", "\n\nHere is what to do next, once the cloth has dried."),
    ],
)
def test_a_row_an_item_or_a_statement_may_not_be_left_at_the_cut(sent, rest, step):
    with pytest.raises(SeamError, match="leaves the cut line unfinished"):
        join(sent, sent + rest, step=step)


@pytest.mark.parametrize(
    ("sent", "rest"),
    [
        (TABLE + "| Crater | 594 | United States |", NEXT_ROW),
        (TABLE + "| Deep ones |\n| Very deep ones |", NEXT_ROW),
        ("Lake | Depth\n--- | ---\nBaikal | 1642", "\nMalawi | 706"),
        ("```js\nconst total =", "\n  price + tax;\n```"),
        ("```python\ntotal = 0  # The basket is empty.", NEXT_CODE),
        ('```python\n"""\nHere x = 1 means yes.', '\n\nAnd no is 0.\n"""\n```'),
        ("```\n+---+\n| a |", "\n```"),
        ("** Spring tides **", "\n\nThey are strongest when the Moon is full."),
        ("How many tides are there in a day?\n\n2.", "\n\nThey follow the Moon, about twelve hours apart."),
        ("1. Blot the stain.\n2.", "\n   Rinse the cloth in cold water, and hang it up."),
    ],
)
def test_a_whole_row_or_statement_may_end_at_the_cut(sent, rest, step):
    assert join(sent, sent + rest, step=step) == rest
