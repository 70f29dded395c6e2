"""One answer from several attempts, as a chat client sees it."""

import asyncio
import json

import pytest

from testkit import grammar
from testkit.answer import CUT, PROMPT, TEXT, Answer, Tool
from testkit.formats import error
from testkit.scripts import cut, in_turn, model, rest, status
from tests.support.clients import TOOLS, ask, ask_in_vain, request

NOTE, OTHER = Tool.of("save", path="tides.md", text="Two a day."), Tool.of("save", path="moon.md", text="It pulls.")
PREFILL = {"b": {"quirks": {"prefill": True}}}
USAGE = {"stream_options": {"include_usage": True}}
CHINESE = "潮汐是海水在月球和太阳引力作用下产生的周期性涨落。面向月球的一侧海水隆起，背向月球的一侧也会隆起，所以每天有两次高潮🌊。"  # noqa: E501


@pytest.mark.parametrize("style", ["obeys", "continues", "backs-up", "restarts", "chats"])
async def test_duplicate_text_is_dropped(chain, style):
    assert (await ask(await chain(cut(), model(style=style)))).text == TEXT


@pytest.mark.parametrize("providers", [None, PREFILL], ids=["instruction", "prefill"])
@pytest.mark.parametrize(
    ("text", "at"),
    [(TEXT, TEXT.index("thers there")), (TEXT, CUT + 1), (TEXT, TEXT.index(" Water")), (TEXT, 2), (CHINESE, 31)],
    ids=["inside-a-word", "after-a-space", "after-a-sentence", "at-the-start", "chinese"],
)
async def test_duplicate_text_wherever_the_cut_falls(chain, text, at, providers):
    assert (await ask(await chain(cut(at, answer=text), model(text), providers=providers))).text == text


async def test_duplicate_text_from_an_echoed_prefill(chain):
    proxy = await chain(cut(), model(style="restarts"), providers=PREFILL)
    assert (await ask(proxy)).text == TEXT
    assert proxy.calls[1][0].turns == [("user", PROMPT), ("assistant", TEXT[:CUT])]


async def test_duplicate_text_after_a_second_cut(chain):
    proxy = await chain(cut(60), cut(CUT + 30), model())
    assert (await ask(proxy)).text == TEXT
    assert [role for role, _ in proxy.calls[2][0].turns] == ["user", "assistant", "user"]
    assert proxy.calls[2][0].turns[1][1] == TEXT[: CUT + 30]


@pytest.mark.parametrize(
    "text",
    [
        "Ocean tides are caused mainly by lunar gravity. The Moon raises two bulges, and coasts rotate through them.",
        "I'm sorry, but I can't see where my answer was cut off.",
        "a bulge, and a bulge, and a bulge is what it is.",
        TEXT[TEXT.index("Water") : CUT] + " is a continuation of my last answer: on the far side.",
        TEXT[CUT - 40 : CUT],
        "",
    ],
    ids=["rewrite", "apology", "stutter", "aside", "only-an-echo", "nothing"],
)
async def test_duplicate_text_that_does_not_join_never_reaches_the_client(chain, text):
    proxy = await chain(cut(), lambda call: call.answer(text), model(), retry={"max_retries": 0})
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 1, 1]


@pytest.mark.parametrize("text", [TEXT, TEXT.replace("gathers", "ga:\nthe sea")], ids=["half-a-word", "a-true-colon"])
@pytest.mark.parametrize("after", ["\n\n1. The Moon", " Water ga when the Moon"])
async def test_a_model_that_makes_a_heading_of_the_last_words_must_write_the_last_one_itself(chain, text, after):
    def heading(call):
        return call.answer(f"Water ga:{after} pulls on the oceans, and they rise towards it.")

    def by_itself(call):
        return call.answer(text[text.index("Water") :])

    proxy = await chain(cut(TEXT.index("thers there")), in_turn(heading, by_itself))
    assert (await ask(proxy)).text == text
    assert [call.turns[-1][1].rpartition(": ")[2] for call in proxy.calls[1]] == ["Water ga", "Water"]


GERMAN = (
    "Die Flut kommt zweimal am Tag, weil der Mond das Wasser anzieht. Danach läuft es sechs Stunden lang wieder ab."
)
HALF, WHOLE = GERMAN.index("ieht."), GERMAN.index(". Danach")


def closes(call):
    """It takes the last word for a whole one."""
    return call.answer(call.turns[-2][1] + GERMAN[WHOLE:])


def strays(call):
    return call.answer("Die Flut kommt zweimal am Tag, weil der Mond das Wasser bewegt" + GERMAN[WHOLE:])


@pytest.mark.parametrize(
    ("at", "scripts", "last_words"),
    [
        (HALF, [closes, model(GERMAN, "restarts")], ["anz", "Wasser"]),
        (HALF, [lambda call: call.answer(GERMAN[:HALF]), model(GERMAN, "restarts")], ["anz", "Wasser"]),
        (WHOLE, [closes, closes], ["anzieht", "Wasser"]),
        (WHOLE, [closes, strays, closes], ["anzieht", "Wasser", "anzieht"]),
        (HALF, [model(GERMAN)], ["anz"]),
    ],
    ids=["half-a-word", "nothing-after-it", "confirmed", "no-second-opinion", "no-doubt"],
)
async def test_a_sentence_that_is_closed_on_the_cut_word_is_asked_for_without_it(chain, at, scripts, last_words):
    proxy = await chain(cut(at, answer=GERMAN), in_turn(*scripts))
    assert (await ask(proxy)).text == GERMAN
    assert [call.turns[-1][1].split()[-1] for call in proxy.calls[1]] == last_words


async def test_a_model_that_writes_the_cut_word_again_is_asked_without_it(chain):
    def again(call):
        return call.answer("Water ga " + TEXT[TEXT.index("gathers") :])

    proxy = await chain(cut(TEXT.index("thers there")), in_turn(again, model()))
    assert ((await ask(proxy)).text, proxy.counts) == (TEXT, [1, 2])


async def test_a_whole_word_that_the_next_one_starts_with_costs_only_a_call(chain):
    text = "Tides rise twice a day. Sailors add additional rope when they moor in a harbour that dries."
    proxy = await chain(cut(text.index(" additional"), answer=text), model(text))
    assert ((await ask(proxy)).text, proxy.counts) == (text, [1, 2])


async def test_an_english_sentence_may_be_closed_on_the_cut_word(chain):
    proxy = await chain(cut(TEXT.index(". Water")), model())
    assert ((await ask(proxy)).text, proxy.counts) == (TEXT, [1, 1])


async def test_a_model_that_only_ever_makes_a_heading_is_given_up(chain):
    def heading(call):
        return call.answer(f"{call.turns[-1][1].rpartition(':')[2].strip()}:\n\n1. The Moon pulls on the oceans.")

    proxy = await chain(cut(TEXT.index("thers there")), heading, status(503))
    await ask_in_vain(proxy)
    assert proxy.counts[1] == 3


async def test_a_finished_text_whose_ending_was_lost_is_not_added_to(chain):
    result = await ask(await chain(cut(len(TEXT)), model()))
    assert (result.text, result.finish) == (TEXT, "stop")


async def test_a_continuation_streams_live_once_it_has_joined(chain):
    seen = asyncio.Event()

    async def waits_for_the_client(call):
        await call.begin(rest(call, TEXT).removesuffix(TEXT[CUT + 50 :]))
        await seen.wait()
        await call.send(call.format.chunk({"content": TEXT[CUT + 50 :]}, "stop"), "[DONE]")

    proxy, text = await chain(cut(), waits_for_the_client), ""
    async for chunk in await proxy.openai.chat.completions.create(**request(stream=True)):
        text += chunk.choices[0].delta.content or ""
        if len(text) == CUT + 50:
            seen.set()
    assert text == TEXT


@pytest.mark.parametrize(
    "refusal",
    [
        error("This model does not support assistant message prefill.", type="invalid_request_error"),
        error("Expected last role User or Tool but got assistant.", 3230, "invalid_request_message_order"),
        error("Assistant response prefill is incompatible with enable_thinking.", 400, "invalid_request_error"),
        error("Requests ending with a model turn are not supported.", 400, "INVALID_ARGUMENT"),
    ],
    ids=["claude", "mistral", "llama.cpp", "gemini"],
)
async def test_prefill_rejected_goes_to_the_instruction(chain, refusal):
    proxy = await chain(cut(), in_turn(status(400, refusal), model()), providers=PREFILL)
    assert (await ask(proxy)).text == TEXT
    assert [call.turns[-1][0] for call in proxy.calls[1]] == ["assistant", "user"]


async def test_prefill_rejected_is_avoided_by_default_and_the_wording_is_a_setting(chain):
    proxy = await chain(cut(), model(), continuation_prompt="Weiter ab: {anchor}")
    assert (await ask(proxy)).text == TEXT
    first, partial, (role, words) = proxy.calls[1][0].turns
    assert (first, partial, role) == (("user", PROMPT), ("assistant", TEXT[:CUT]), "user")
    assert words.startswith("Weiter ab: ") and TEXT[:CUT].endswith(words.removeprefix("Weiter ab: "))


async def test_prefill_rejected_for_trailing_whitespace_is_avoided(chain):
    proxy = await chain(cut(CUT + 1), model(), providers=PREFILL)
    assert (await ask(proxy)).text == TEXT
    assert proxy.calls[1][0].turns[-1] == ("assistant", TEXT[:CUT])


async def test_prefill_rejected_by_the_primary_itself_does_not_end_the_chain(chain):
    proxy = await chain(in_turn(cut(), status(400)), model(), retry={"max_retries": 1})
    assert (await ask(proxy)).text == TEXT


async def test_no_empty_assistant_turn_is_added(chain):
    answer = Answer(TEXT, "The user asks about tides.")
    proxy = await chain(cut(10, answer=answer, part="reasoning"), model(answer), providers=PREFILL)
    assert (await ask(proxy)).text == TEXT
    assert proxy.calls[1][0].turns == [("user", PROMPT)]


async def test_stream_identity_survives_a_splice(chain):
    result = await ask(await chain(cut(), model()))
    writers = {"x": "", "y": ""}
    for chunk in result.events:
        writers[chunk["model"]] += chunk["choices"][0]["delta"].get("content") or ""
    assert writers == {"x": TEXT[:CUT], "y": TEXT[CUT:]}
    assert result.final.choices[0].message.role == "assistant"
    assert len({chunk["id"] for chunk in result.events}) == 1


@pytest.mark.parametrize("role", [{"role": "assistant"}, {}], ids=["on-every-chunk", "never"])
async def test_stream_identity_has_the_role_once(chain, role):
    async def healthy(call):
        call.open()
        chunks = [call.format.chunk({**role, "content": text}) for text in (TEXT[:9], TEXT[9:CUT], TEXT[CUT:])]
        await call.send(*chunks, call.format.chunk(role, "stop"), "[DONE]")

    result = await ask(await chain(healthy))
    assert (result.final.choices[0].message.role, result.text) == ("assistant", TEXT)


async def test_a_splice_is_marked_by_a_comment(chain):
    before, comment, after = (await ask(await chain(cut(), model()))).body.partition(b"\n\n:")
    assert comment and b"b/y" in after.split(b"\n")[0]
    assert {chunk["model"] for chunk in grammar.events(before)} == {"x"}
    assert {chunk["model"] for chunk in grammar.events(after)} == {"y"}


async def test_a_continuations_reasoning_is_dropped_once_text_has_begun(chain):
    proxy = await chain(cut(answer=Answer(TEXT, "First thoughts.")), model(Answer(TEXT, "Second thoughts.")))
    result = await ask(proxy)
    assert (result.reasoning, result.text) == ("First thoughts.", TEXT)
    assert b"First thoughts" not in proxy.calls[1][0].content


@pytest.mark.parametrize("at", [0, 1, 25, 1000], ids=["no-arguments", "a-brace", "half", "all-but-the-finish"])
@pytest.mark.parametrize("text", ["", "I will save that note for you now."], ids=["alone", "after-text"])
async def test_cut_tool_call_is_dropped(chain, text, at):
    proxy = await chain(cut(at, "eof", Answer(text, tools=(OTHER, OTHER)), "tool"), model(Answer(text, tools=(NOTE,))))
    result = await ask(proxy, tools=TOOLS["chat"])
    assert (result.text, result.tools, result.finish) == (text, [NOTE], "tool_calls")
    assert b"moon" not in result.body


async def test_cut_tool_call_that_was_streamed_live_ends_in_an_error(chain):
    proxy = await chain(cut(25, "eof", Answer(tools=(OTHER,)), "tool"), model(), stream_tool_calls=True)
    assert b"moon" in (await ask_in_vain(proxy, tools=TOOLS["chat"])).body
    assert proxy.counts == [1, 0]


async def test_live_tool_calls_still_allow_a_splice_in_text(chain):
    answer = Answer(TEXT, tools=(NOTE,))
    result = await ask(await chain(cut(answer=answer), model(answer), stream_tool_calls=True), tools=TOOLS["chat"])
    assert (result.text, result.tools) == (TEXT, [NOTE])


@pytest.mark.parametrize("where", ["after-finish", "with-a-choice", "every-chunk"])
async def test_usage_chunks_give_one_figure(chain, where):
    async def healthy(call):
        call.open()
        for tokens, piece in enumerate([TEXT[:9], TEXT[9:]], 1):
            running = {"usage": call.format.usage(Answer(usage=(12, tokens)))} if where == "every-chunk" else {}
            await call.send(call.format.chunk({"content": piece}, **running))
        await call.send(call.format.chunk({}, "stop"), pause=0.05)
        last = call.format.chunk(None if where == "after-finish" else {}, usage=call.format.usage(Answer()))
        await call.send(last, "[DONE]")

    result = await ask(await chain(healthy), **USAGE)
    assert (result.text, result.usage) == (TEXT, (12, 80))


async def test_usage_chunks_are_not_sent_unasked_after_a_splice(chain):
    proxy = await chain(cut(), model())
    assert (await ask(proxy)).usage is None
    assert "stream_options" not in proxy.calls[1][0].body


async def test_usage_after_a_splice_describes_the_clients_one_conversation(chain):
    # About 35 tokens were delivered before the cut. The fallback reads them and the instruction as prompt.
    proxy = await chain(cut(answer=Answer(TEXT, usage=(1000, 0))), model(Answer(TEXT, usage=(1085, 30))))
    prompt, completion = (await ask(proxy, **USAGE)).usage
    assert 950 <= prompt <= 1050
    assert 45 <= completion <= 80
    assert (await proxy.logged())[0]["attempts"][1]["tokens"] == {"input": 1085, "output": 30}


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens"])
async def test_the_token_limit_is_lowered_by_what_was_sent(chain, name):
    proxy = await chain(cut(), model())
    await ask(proxy, **{name: 500})
    assert proxy.calls[0][0].body[name] == 500
    assert 450 <= proxy.calls[1][0].body[name] <= 490


async def test_a_spent_token_limit_finishes_with_length(chain):
    proxy = await chain(cut(), model())
    result = await ask(proxy, max_tokens=10)
    assert (result.text, result.finish) == (TEXT[:CUT], "length")
    assert proxy.counts == [1, 0]


DOCUMENT = json.dumps({"harbour": "Whitby", "highs": ["04:12", "16:40"], "lows": ["10:26", "22:55"], "range": 4})
SCHEMA = {"type": "object", "properties": {"range": {"type": "integer"}}, "required": ["harbour", "range"]}
FORMATS = {
    "json-object": {"type": "json_object"},
    "json-schema": {"type": "json_schema", "json_schema": {"name": "tides", "schema": SCHEMA}},
}


@pytest.mark.parametrize("name", FORMATS)
async def test_structured_output_is_continued_without_its_constraint(chain, name):
    proxy = await chain(cut(45, answer=DOCUMENT), model(DOCUMENT))
    assert (await ask(proxy, response_format=FORMATS[name])).text == DOCUMENT
    assert proxy.calls[0][0].body["response_format"] == FORMATS[name]
    assert "response_format" not in proxy.calls[1][0].body


@pytest.mark.parametrize(
    "wrong",
    [DOCUMENT[:-1], DOCUMENT.replace('"range": 4', '"range": "four"'), DOCUMENT.replace('"range"', '"span"')],
    ids=["unclosed", "wrong-type", "missing-key"],
)
async def test_structured_output_that_does_not_fit_is_never_released(chain, wrong):
    proxy = await chain(cut(45, answer=DOCUMENT), model(wrong), model(DOCUMENT))
    assert (await ask(proxy, response_format=FORMATS["json-schema"])).text == DOCUMENT
    assert proxy.counts == [1, 1, 1]


async def test_structured_output_keeps_its_constraint_before_output(chain):
    proxy = await chain(status(503), model(DOCUMENT))
    await ask(proxy, response_format=FORMATS["json-schema"])
    assert proxy.calls[1][0].body["response_format"] == FORMATS["json-schema"]


def two_choices(finished: int):
    async def script(call):
        call.open()
        for delta, finish, count in [({"role": "assistant", "content": "Yes."}, None, 2), ({}, "stop", finished)]:
            for index in range(count):
                choice = {"index": index, "delta": delta, "finish_reason": finish}
                await call.send(call.format.chunk(None, choices=[choice]))
        await call.send(*["[DONE]"] * (finished == 2))
        call.end()

    return script


async def test_several_choices_fall_back_before_output(chain):
    result = await ask(await chain(status(503), two_choices(2)), n=2)
    assert [choice.message.content for choice in result.final.choices] == ["Yes.", "Yes."]


@pytest.mark.parametrize("finished", [0, 1])
async def test_several_choices_cannot_be_continued(chain, finished):
    proxy = await chain(two_choices(finished), model())
    await ask_in_vain(proxy, n=2)
    assert proxy.counts == [1, 0]


async def test_audio_cannot_be_continued(chain):
    async def speaks(call):
        await call.send(call.format.chunk({"audio": {"id": "audio_1", "data": "AAAA", "transcript": "Tides"}}))
        call.end()

    proxy = await chain(cut(0, speaks), model())
    await ask_in_vain(proxy, modalities=["text", "audio"], audio={"voice": "alloy", "format": "pcm16"})
    assert proxy.counts == [1, 0]


async def test_a_prefill_that_does_not_join_is_followed_by_the_instruction(chain):
    fallback = in_turn(lambda call: call.answer("Certainly! Tides are caused by the Moon."), model())
    proxy = await chain(cut(), fallback, providers={"b": {"quirks": {"prefill": True}}})
    assert (await ask(proxy)).text == TEXT
    assert [call.turns[-1][0] for call in proxy.calls[1]] == ["assistant", "user"]


async def test_a_step_back_over_a_line_break_after_a_prefill_is_not_doubled(chain):
    text = "The tide turned at noon, as the chart had said.\n\nWe left the harbour at once and sailed north all day."
    scripts = cut(text.index(" at once"), answer=text), model(text, "backs-up"), model(text)
    proxy = await chain(*scripts, providers={"b": {"quirks": {"prefill": True}}})
    assert (await ask(proxy)).text == text
