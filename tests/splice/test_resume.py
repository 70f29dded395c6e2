import pytest

from spliceway.splice.resume import Resume, resume


@pytest.mark.parametrize("sent", ["", " \n", "\ud83c", " \ud83c"])
def test_a_blank_answer_needs_no_continuation(sent):
    assert resume(sent, prefill=False) is None
    assert resume(sent, prefill=True) is None


def test_a_prefill_ends_in_neither_white_space_nor_half_a_character():
    assert resume("A \ud83c\udf0a wave \n\ud83c", prefill=True) == Resume("A 🌊 wave", None, "")


def test_a_lone_surrogate_is_not_shown_to_the_model():
    asked = resume("Bad \udcaf byte \ud83c", prefill=False)
    assert asked.partial == "Bad \ufffd byte "
    assert asked.instruction.encode()


@pytest.mark.parametrize("sent", ["#", "``", "\n---", "la la", "I"])
def test_no_prefill_where_its_echo_could_pass_for_the_answer_going_on(sent):
    assert resume(sent, prefill=True).anchor == sent.strip()


@pytest.mark.parametrize(
    ("sent", "anchor"),
    [
        ("One is odd. Two is ev", "Two is ev"),
        ("Steps:\n1. Boil the water \n", "1. Boil the water"),
        ("水是液体。冰是固体，它", "冰是固体，它"),
        ("Intro\nRow on\nRest\nRow on", "Rest\nRow on"),
        ("Try:\n```py\nif a:\n    b(", "```py\nif a:\n    b("),
        ("x = 1\ndef f():\n    a = 1\n    b = ", "def f():\n    a = 1\n    b ="),
        ("Go. " + "la " * 500, "Go. " + "la " * 499 + "la"),
        ("Birds:\n\n| Name |\n|---|\n| Wren |\n| Her", "| Name |\n|---|\n| Wren |\n| Her"),
        ("هل هو سائل؟ نعم هو سا", "نعم هو سا"),
    ],
    ids=range(9),
)
def test_the_anchor_starts_a_sentence_line_or_block_and_occurs_once(sent, anchor):
    asked = resume(sent, prefill=False)
    assert (asked.partial, asked.anchor) == (sent, anchor)
    assert asked.instruction.endswith(anchor)


def test_a_second_request_has_other_words_and_a_longer_anchor():
    short = "One is odd. Two is ev"
    assert resume(short, prefill=False, reworded=True).anchor == short

    long = " ".join(f"Number {n} comes next." for n in range(100)) + " And th"
    first, second = (resume(long, prefill=False, reworded=reworded) for reworded in (False, True))
    assert first.anchor == "And th"
    assert second.anchor == long[long.index("Number 90") :]
    assert second.instruction.endswith("\n" + second.anchor)
    assert second.instruction[:20] != first.instruction[:20]


def test_the_anchor_stays_short_in_a_text_with_no_breaks():
    assert len(resume("".join(map(str, range(5000))), prefill=False).anchor) < 80


def test_a_template_keeps_its_other_braces():
    asked = resume("Un {mot}", prefill=False, template="Reprends {ici} : {anchor}")
    assert asked.instruction == "Reprends {ici} : Un {mot}"


@pytest.mark.parametrize("template", [None, "Go on: {anchor}"])
def test_the_instruction_carries_the_lifted_format(template):
    def instruction(schema):
        return resume('{"a": ', prefill=False, schema=schema, template=template).instruction

    assert "JSON" not in instruction(None)
    assert "JSON" in instruction({})
    assert '{"required": ["a"]}' in instruction({"required": ["a"]})


@pytest.mark.parametrize(
    ("sent", "fence"),
    [
        ("Like this:\n\n```python\ndef area(r):\n    return", "```python"),
        ("1. Run it:\n   ~~~sh\n   make all &&", "~~~sh"),
        ("```{anchor}\nx <- c(1,", "```"),
        ("```python\n" + "".join(f"x{n} = {n}\n" for n in range(200)) + "y =", None),
        ("```python\nx = 1\n```\n\nThat sets", None),
    ],
    ids=["block", "in-a-list", "braces", "long-block", "closed"],
)
def test_a_block_that_is_to_be_written_again_has_its_fence_named(sent, fence):
    asked = resume(sent, prefill=False)
    assert (f"opening line {fence}," in asked.instruction) if fence else ("opening line" not in asked.instruction)
    assert asked.instruction.endswith(asked.anchor) and asked.instruction.count(asked.anchor) == 1
