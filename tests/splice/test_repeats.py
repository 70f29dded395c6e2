"""Stutters, restarts, sentences said again and second table headers, and the repeats that are meant."""

import pytest

from spliceway.splice.resume import resume
from spliceway.splice.seam import Seam, SeamError

# Four sentences, and the space between them.
STORIES = {
    "english": (
        "Bees leave the hive as soon as the morning is warm enough to fly.",
        "Each one visits several hundred flowers before it turns for home.",
        "The nectar is then passed from mouth to mouth until it thickens.",
        "Wax seals the cell.",
        " ",
    ),
    "german": (
        "Die Bienen verlassen den Stock, sobald der Morgen warm genug zum Fliegen ist.",
        "Jede von ihnen besucht mehrere hundert Blüten, bevor sie heimkehrt.",
        "Danach wandert der Nektar von Mund zu Mund, bis er dick wird.",
        "Wachs verschließt die Zelle.",
        " ",
    ),
    "chinese": (
        "早晨的气温一升高，蜜蜂就会离开蜂巢外出寻找花朵。",
        "每只蜜蜂要拜访几百朵花之后才肯返回。",
        "花蜜随后在工蜂之间反复传递，直到变得浓稠。",
        "最后用蜡封口。",
        "",
    ),
    "japanese": (
        "朝の気温が上がると、ミツバチは巣を出て花を探しに行きます。",
        "一匹が数百の花を訪れてから巣に戻ります。",
        "集めた蜜は口移しで渡され、少しずつ濃くなります。",
        "最後に蓋をします。",
        "",
    ),
    "korean": (
        "아침 기온이 충분히 오르면 꿀벌은 벌집을 떠나 꽃을 찾아 나섭니다.",
        "한 마리가 수백 송이의 꽃을 찾은 뒤에야 집으로 돌아옵니다.",
        "모은 꿀은 입에서 입으로 전해지며 조금씩 진해집니다.",
        "밀랍으로 덮습니다.",
        " ",
    ),
    "arabic": (
        "يغادر النحل الخلية حين يصبح الصباح دافئا بما يكفي للطيران.",
        "تزور كل نحلة مئات الأزهار قبل أن تعود إلى بيتها.",
        "ينتقل الرحيق بعد ذلك من فم إلى فم حتى يصير كثيفا.",
        "ثم يغلق بالشمع.",
        " ",
    ),
    "hebrew": (
        "הדבורים יוצאות מהכוורת ברגע שהבוקר חם מספיק כדי לעוף.",
        "כל אחת מבקרת מאות פרחים לפני שהיא חוזרת הביתה.",
        "הצוף עובר אחר כך מפה לפה עד שהוא נעשה סמיך.",
        "שעווה סוגרת את התא.",
        " ",
    ),
    "hindi": (
        "सुबह गरम होते ही मधुमक्खियाँ छत्ते से बाहर निकल जाती हैं।",
        "हर मक्खी लौटने से पहले सैकड़ों फूलों पर जाती है।",
        "फिर रस एक मुँह से दूसरे मुँह तक पहुँचकर गाढ़ा होता है।",
        "मोम उसे ढक देता है।",
        " ",
    ),
    "thai": (
        "ผึ้งจะบินออกจากรังทันทีที่อากาศตอนเช้าอุ่นพอ",
        "แต่ละตัวแวะดอกไม้หลายร้อยดอกก่อนกลับบ้าน",
        "จากนั้นน้ำหวานถูกส่งต่อกันจนข้นเหนียวขึ้นทีละน้อย",
        "แล้วปิดด้วยไข",
        " ",
    ),
}
FIRST, SECOND, THIRD, LAST, _ = STORIES["english"]
HEADER = "| Bird | Wingspan |\n|---|---|\n"
TABLE = HEADER + "| Wren | 15 cm |\n| Heron | 18"
CHORUS = "Pull on the rope and sing it loud, for we are bound for home."
COUPLET = "The tide is turning in the bay,\nand gulls are on the mast.\n"
STANZA, SHOUT = f"{COUPLET}\n", "Haul away for the open sea, my boys, haul away,\n"
NOTE = "This setting is optional and is off unless you turn it on."


@pytest.fixture(params=[False, True], ids=["instruction", "prefill"])
def prefill(request):
    return request.param


@pytest.fixture(params=STORIES)
def story(request):
    return STORIES[request.param]


def answer(sent, rest, prefill, delta_sizes=(1, 5, 10_000), **asking):
    """What the client has after a model repeats the anchor and writes `rest`. None if it is refused."""
    asked, results = resume(sent, prefill=prefill, **asking), set()
    new = asked.anchor + sent[len(sent.rstrip()) :] + rest
    for step in delta_sizes:
        seam, out = Seam(sent, asked), ""
        try:
            for at in range(0, len(new), step):
                out += seam.feed(new[at : at + step])
            results.add(sent + out + seam.end(tool_call=False))
        except SeamError as error:
            assert not out
            results.add(error.refused and answer(sent, rest, prefill, delta_sizes, without_last_word=True))
    assert len(results) == 1, "the size of the deltas changed the outcome"
    return results.pop()


def cut_story(story):
    """The first two sentences, the first part of the third, and all the rest."""
    first, second, third, last, space = story
    begun = third[: len(third) * 2 // 3].rstrip()
    return first + space + second + space, begun, third[len(begun) :] + space + last


def test_a_story_joins_at_every_cut(story, prefill):
    whole = story[-1].join(story[:-1])
    for at in range(1, len(whole)):
        assert answer(whole[:at], whole[at:], prefill, [1 + at % 7]) == whole


@pytest.mark.parametrize("space", ["", " ", "\n\n"])
def test_the_cut_sentence_begun_twice_is_never_shown_twice(story, space, prefill):
    told, begun, rest = cut_story(story)
    assert answer(told + begun, space + begun + rest, prefill) in (None, told + begun + rest)


@pytest.mark.parametrize("space", ["", " ", "\n\n"])
def test_a_restart_after_the_cut_is_never_shown(story, space, prefill):
    told, begun, rest = cut_story(story)
    assert answer(told + begun, space + told + begun + rest, prefill) in (None, told + begun + rest)


@pytest.mark.parametrize("again", [[0], [1], [2], [0, 1], [1, 0], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("unsent", [0, 9])
def test_earlier_sentences_after_the_cut_one_are_dropped(story, again, unsent, prefill):
    *sentences, last, space = story
    told = space.join(sentences)
    at = len(told) - unsent
    rest = told[at:] + "".join(space + sentences[number] for number in again) + space + last
    assert answer(told[:at], rest, prefill) in (told + space + last, *([None] if not unsent else []))


def test_an_earlier_sentence_in_place_of_the_cut_ones_end_is_refused(story, prefill):
    told, begun, _ = cut_story(story)
    assert answer(told + begun, story[-1] + story[1] + story[-1] + story[3], prefill) is None


@pytest.mark.parametrize(
    ("sent", "rest", "whole"),
    [
        (f"{FIRST} {SECOND}", f" {FIRST} {LAST}", f"{FIRST} {SECOND} {LAST}"),
        (f"{FIRST} {SECOND}\n\n", f"{FIRST} {LAST}", f"{FIRST} {SECOND}\n\n{LAST}"),
        (f"{FIRST} {SECOND} ", f"{FIRST}\n\n- Wax", f"{FIRST} {SECOND} \n\n- Wax"),
        (f"{FIRST} {SECOND}", f" {THIRD} {FIRST} {LAST}", f"{FIRST} {SECOND} {THIRD} {LAST}"),
        (f"{FIRST} Off they go. {SECOND}", f" {FIRST} Off they go. {LAST}", f"{FIRST} Off they go. {SECOND} {LAST}"),
    ],
)
def test_the_text_closes_up_round_a_dropped_sentence(sent, rest, whole, prefill):
    assert answer(sent, rest, prefill) == whole


@pytest.mark.parametrize(
    ("sent", "rest"),
    [
        pytest.param(f"{FIRST} {SECOND} {THIRD}", f" {SECOND}", id="nothing new follows"),
        pytest.param(f"{FIRST} {SECOND} {THIRD} Each", f"{SECOND[4:]} {LAST}", id="its first word was sent"),
        pytest.param(f"{FIRST} {SECOND} {THIRD[:29]}", f". {SECOND} {LAST}", id="the cut sentence is closed for it"),
        pytest.param(f"{FIRST} {SECOND} {THIRD}", f" {FIRST} {SECOND[:40]} a day.", id="the replay strays"),
        pytest.param(f"1. {FIRST}\n2. {SECOND[:20]}", f"{SECOND[20:]}\n3. {FIRST}\n4. {LAST}", id="a list item"),
        pytest.param(f"{FIRST} {SECOND} {THIRD}", f" {SECOND}" * 40 + f" {LAST}", id="a loop"),
        pytest.param(TABLE, "0 cm |\n|---|---|\n| Wren | 15 cm |\n", id="a rule, then old rows"),
        pytest.param(f"{FIRST} Swar", " Swarms leave in May.", id="half a word twice"),
        pytest.param(TABLE, "0 cm |\n|---|---|", id="a rule, then nothing"),
        pytest.param(TABLE + "0 cm |\n|", "---|---|\n| Swan | 220 cm |", id="a rule whose first bar was sent"),
    ],
)
def test_a_repeat_that_cannot_be_dropped_is_refused(sent, rest, prefill):
    assert answer(sent, rest, prefill) is None


@pytest.mark.parametrize("again", ["|---|---|\n", "| :--- | ---: |\n", HEADER])
@pytest.mark.parametrize("unsent", ["", "\n", "0 cm |\n"])
def test_a_second_header_is_dropped(again, unsent, prefill):
    rows, last = TABLE + "0 cm |\n", "| Swan | 220 cm |\n"
    assert answer(rows.removesuffix(unsent), unsent + again + last, prefill) == rows + last


def test_the_header_may_come_again_before_the_cut_row_of_a_long_table():
    sent = HEADER + "| Wren | 15 cm |\n" * 40 + "| Grey heron | 18"
    seam = Seam(sent, resume(sent, prefill=False))
    assert seam.feed(HEADER + "| Grey heron | 180 cm |\n| Swan") + seam.end(tool_call=False) == "0 cm |\n| Swan"


@pytest.mark.parametrize(
    "whole",
    [
        pytest.param(f"{CHORUS}\n\nThe wind is cold,\nThe night is long.\n\n{CHORUS}\n\nGood night.", id="chorus"),
        pytest.param(f"The wind is cold. {CHORUS}\nThe night is long. {CHORUS}\nGood night.", id="burden"),
        pytest.param(
            "春风吹过山岗，我们一起回到故乡。\n小河静静流淌。\n\n春风吹过山岗，我们一起回到故乡。\n再见。", id="song"
        ),
        pytest.param(f'He sang. "Now. {CHORUS} Go." We slept. He sang. "Up. {CHORUS} Go." We woke.', id="quotation"),
        pytest.param(f"## Colour\n\nIt tints. {NOTE}\n\n## Sound\n\nIt beeps. {NOTE} Try it.", id="sections"),
        pytest.param(f"- Colour tints. {NOTE}\n- Sound beeps. {NOTE}\n- Done.", id="items"),
        pytest.param(f"1. Colour\n   - {NOTE}\n2. Sound\n   - {NOTE}\n3. Done", id="nested items"),
        pytest.param(f"Yours:\n\n{FIRST} It are so.\n\nCorrected:\n\n{FIRST} It is so.", id="a corrected copy"),
        pytest.param(
            "Bora Bora is far. The Theory holds. धीरे धीरे चलो। 研究研究再说。두근두근 뛴다.", id="doubled words"
        ),
        pytest.param("It rained all day. We read. It rained all day. We slept.", id="a short sentence"),
        pytest.param(f"{NOTE} {NOTE.replace('off', 'idle')} {LAST}", id="one word differs"),
        pytest.param(f"{HEADER}| {NOTE} | - |\n| {NOTE} | - |\n| - | - |\n", id="rows"),
        pytest.param(f"{HEADER}| Wren | 15 cm |\n\n{HEADER}| Tern | 80 cm |", id="two tables"),
        pytest.param(f'```py\ndef a():\n    """\n{NOTE}\n\nb = 1\n\n{NOTE}\n"""\n```', id="code"),
        pytest.param(f"Cast off.\n{COUPLET * 2}We are home by dawn.", id="a couplet twice"),
        pytest.param(f"Cast off.\n{SHOUT * 4}We are home by dawn.", id="one line four times"),
        pytest.param(f"Cast off.\n\n{STANZA * 3}We are home by dawn.", id="a stanza three times"),
        pytest.param("DELETE FROM birds WHERE span IS NULL;\n\nCOMMIT;\n\n" * 2, id="bare code"),
    ],
)
def test_a_repeat_that_is_meant_joins_at_every_cut(whole, prefill):
    for at in range(1, len(whole.rstrip())):
        assert answer(whole[:at], whole[at:], prefill, [1 + at % 7]) == whole, whole[:at]


@pytest.mark.parametrize(
    ("sent", "new"),
    [
        ("蜜蜂每天都会离开蜂巢，然后", "好的，以下是关于采蜜的介绍。"),
        ("蜜蜂每天都会离开蜂巢，然后", "## 采蜜\n\n过程如下。"),
        ("يغادر النحل الخلية", "النحل حشرة نافعة."),
        ("يغادر النحل بيته صباحا،", "النحل حشرة نافعة."),
        ("הדבורים אוספות צוף", "דבורה היא חרק."),
    ],
)
def test_a_new_message_after_a_prefill_is_refused_with_no_capital_to_show_it(sent, new):
    assert answer(sent, new, prefill=True) is None


@pytest.mark.parametrize("lead_in", [' sigue:\n\n"', " sigue: ", " sigue:\n", " sigue. «"])
def test_a_short_answer_that_quotes_all_of_itself_is_refused(lead_in, prefill):
    sent = "Muy bien. El pan es antiguo. Aquí"
    assert answer(sent, f"{lead_in}{sent} sigue la receta, con harina, agua y sal.", prefill) is None


def test_a_first_line_may_come_again_as_the_second(prefill):
    whole = f"{SHOUT * 2}We are home by dawn."
    for at in range(1, len(SHOUT)):
        assert answer(whole[:at], whole[at:], prefill, [1 + at % 7]) == whole, whole[:at]


def test_a_loop_is_refused_wherever_the_cut_falls_in_the_last_line_before_it(prefill):
    whole = f"Cast off.\n{COUPLET * 4}"
    for at in range(whole.index("gulls"), whole.index("mast.") + len("mast.\n") + 1):
        assert answer(whole[:at], whole[at:], prefill) is None, whole[:at]


CLAUSE = "because the tide had turned against the boats, and "


@pytest.mark.parametrize("at", range(20, 75, 9))
@pytest.mark.parametrize(("times", "joins"), [(1, True), (3, False)])
def test_a_clause_three_times_in_the_cut_sentence_is_a_loop(prefill, at, times, joins):
    whole = f"We stayed in port {CLAUSE * times}nobody minded. Then it rained."
    assert answer(whole[:at], whole[at:], prefill) == (whole if joins else None)


@pytest.mark.parametrize("space", [" ", "\u00a0", "\u202f"])
def test_a_question_with_a_space_before_its_mark_is_dropped_when_it_comes_again(prefill, space):
    question, told = f"Pourquoi les abeilles dansent-elles devant la ruche{space}?", "Elles montrent le chemin."
    rest = f"{told[9:]} {question} La danse donne aussi la distance."
    assert answer(f"{question} {told[:9]}", rest, prefill) == f"{question} {told} La danse donne aussi la distance."


def test_one_line_six_times_is_a_loop(prefill):
    assert answer(f"Cast off.\n{SHOUT[:15]}", SHOUT[15:] + SHOUT * 5 + "Home.", prefill) is None


@pytest.mark.parametrize("fence", ["", "```markdown\n"])
def test_rows_that_a_blank_line_parts_from_their_header_are_refused(fence):
    sent, end = fence + HEADER.rstrip(), "\n```" * bool(fence)
    assert answer(sent, f"\n\nWren | 15 cm |\nHeron | 180 cm |{end}", prefill=False) is None
    assert answer(sent, f"{end}\n\nFill it in.", prefill=False) == f"{sent}{end}\n\nFill it in."


def test_a_loop_that_the_first_model_began_may_go_on(prefill):
    whole = COUPLET * 6
    assert answer(COUPLET * 2 + COUPLET[:10], COUPLET[10:] + COUPLET * 3, prefill) == whole


def test_a_loop_that_the_token_limit_breaks_off_is_refused():
    seam = Seam(COUPLET, asked := resume(COUPLET, prefill=False))
    assert seam.feed(f"{asked.anchor}\n{COUPLET}{COUPLET[:20]}") == ""
    with pytest.raises(SeamError, match="loop"):
        seam.end(tool_call=False, at_limit=True)


@pytest.mark.parametrize("sent", [f"{FIRST} {SECOND[:20]}", TABLE])
def test_a_sentence_or_row_that_never_ends_is_not_held_for_ever(sent, prefill):
    asked = resume(sent, prefill=prefill)
    seam = Seam(sent, asked)
    released = [seam.feed(text) for text in [asked.anchor, *(f" n{number:03}" for number in range(240))]]
    assert seam.joined
    assert "".join(released).startswith(" n000 n001")


@pytest.mark.parametrize("language", STORIES)
@pytest.mark.parametrize("at_limit", [True, False])
def test_a_repeat_that_the_token_limit_breaks_off_is_dropped(language, at_limit):
    first, second, _, _, space = STORIES[language]
    sent, whole, again = first + space + second[:12], first + space + second, space + first[:-4]
    seam = Seam(sent, asked := resume(sent, prefill=False))
    rest = seam.feed(whole[len(sent.rstrip()) - len(asked.anchor) :] + again)
    assert sent + rest + seam.end(tool_call=False, at_limit=at_limit) == whole + again * (not at_limit)


def test_a_refrain_that_the_token_limit_breaks_off_stays():
    sent, rest = (
        "Row, boys, row for the harbour light,\nThe wind is cold,\nThe night",
        " is long,\nRow, boys, row for the",
    )
    seam = Seam(sent, resume(sent, prefill=False))
    assert seam.feed("The night" + rest) + seam.end(tool_call=False, at_limit=True) == rest
