"""What a text alone shows about whether an answer is whole."""

import pytest

from spliceway.splice.sent_text import SentText
from spliceway.splice.wholeness import clearly_unfinished, looks_finished

UNFINISHED = [
    "The bakery opens at six. Loaves are sha",
    "Knead the dough until it stops sticking to your han",
    "Mix the flour, the yeast and",
    "First the flour,",
    "You will need these:",
    "The loaf is ready when it sounds hollow underneath.\n\nLet it cool",
    "Steps:\n\n1. Mix it.\n2.",
    "- flour\n- a pinch of salt and",
    "This is **very",
    "Bake it (about an",
    "```python\nprint(1)\n",
    "| a | b |\n|---|---|\n| 1 | 2",
    '{"flour": 500, "water"',
    "{",
    "面包要发酵两次。第一次大约",
    "把面粉和水混合在一起然后揉成光滑的",
    "اخلط الدقيق بالماء ثم اعجن الخليط حتى يصبح",
    "Der Teig muss mindestens zwei Stunden an einem war",
    "A cut emoji \ud83c",
]
UNDECIDED = [
    "Lyon",
    "42",
    "yes",
    "Sourdough for beginners",
    "Bring:\n\n- flour\n- some fresh yeast from the bakery on the corner",
    "1. Mix\n2. Knead",
    "| a | b |\n|---|---|\n| 1 | 2 |",
    "The recipe that you asked me about is at https://bread.example/rye",
    "Thank you for the order, which ships on Monday.\n\nBest wishes,\nAnna Berg",
    "Answer: 350 g",
    "x = knead(dough)",
    "里昂",
    "The oven is hot enough for the first loaf now.\n\n*wipes the flour off both hands*",
]
FINISHED = ["It is done.", "Ready?", 'She said "stop."', "```\nx\n```", "{}", '[{"a": 1}]', "做好了。", "یہ تیار ہے۔"]
FINISHED += ["Enjoy 🍞"] + [
    f"The loaf is ready to be sliced and shared. {emoji}" for emoji in ("🍞", "🇫🇷", "⭐", "⏰", "❤️", "1️⃣", "🆗")
]


@pytest.mark.parametrize("text", UNFINISHED + UNDECIDED + FINISHED, ids=ascii)
def test_wholeness(text):
    assert (clearly_unfinished(SentText(text)), looks_finished(SentText(text))) == (
        text in UNFINISHED,
        text in FINISHED,
    )
