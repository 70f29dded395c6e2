"""What the wording on either side of a cut says about a join. Each cue is evidence, not proof."""

from __future__ import annotations

import re

from spliceway.splice import script
from spliceway.splice.restart import starts_over
from spliceway.splice.sent_text import SentText, is_running

LOOK = 48
"""How many characters of new text the cues need."""

_WORD = re.compile(r"\w+")
_ASIDE = re.compile(
    r"\bhere(?:'s|’s| is| are) the (?:rest|remain|continu)"
    r"|\bthe rest of (?:my|the) (?:answer|response|reply)\b"
    r"|\b(?:answer|response|reply|message|I) (?:was|got) (?:cut off|interrupted|truncated)"
    r"|\bfrom where (?:I|we|it) (?:left off|stopped)"
    r"|\b(?:sorry|apologi[sz]e|apologies) (?:for|about) the (?:interruption|cut|confusion)"
    r"|[(\[]continu(?:ed|ing)[)\]]",
    re.IGNORECASE,
)
# A model can bend a short anchor to say this: "This" + " is a continuation of my last answer".
_ABOUT_ITSELF = re.compile(
    r"\bcontinu(?:ation|es|ing) (?:of |from )?(?:the|my) (?:previous|last|earlier) (?:answer|response|reply|message)"
)
_COURTESY = re.compile(
    r"\W*(?:(?:sure|certainly|of course|ok|okay|absolutely)(?: thing)?[,.!:]"
    r"|(?:I'm |I’m |I am )?sorry\b|(?:my |I )?apolog|continu(?:ing|ed|ation)\b)",
    re.IGNORECASE,
)
# What a model puts between a preface and the text: a rule, a fence, a quote mark, a tag, an ellipsis.
_DRESSING = re.compile(r"(?:\s|^---$|^(?:```|~~~)\w*$|\.\.\.|[…\"“«「]|\*\*|<\w+>)*+", re.MULTILINE)
_SENTENCE = re.compile(r"\w[^\WA-Z\d_]+(?:['’]\w+)?[,!]?(?: [^\W_]+,?){2}")
_FINAL_LETTERS = "ةךםןףץ"  # In Arabic and Hebrew, these end a word.
# How a reply opens in some scripts that have no capital to give it away.
_GREETING = re.compile(
    r"(?:好的|当然|當然)(?:可以)?(?:！|[，。](?:以下|下面|我来|我來))|抱歉，|はい、|もちろんです|申し訳(?:ありません|ございません)"
    r"|물론입니다|죄송합니다|(?:بالتأكيد|بالطبع|عذرًا|عذراً|בוודאי|ज़रूर)[!،,]"
)
_PLAIN_WORD = re.compile(r"[^\W\d_]{1,16}(?:[ ,:!'’]|$)")


def is_aside(text: str) -> bool:
    """Whether a model is talking about the interruption."""
    return bool(_ASIDE.search(text))


def interjects(rest: str) -> bool:
    """Whether `rest` opens with an aside. Within a sentence, most such words can belong to a story."""
    if _ABOUT_ITSELF.search(rest[: 2 * LOOK]):
        return True
    return not re.match(r"[.,]? \w", rest) and is_aside(rest.lstrip()[:LOOK])


def is_preface(lead: str) -> bool:
    """Whether `lead` can be dropped. If it were the answer going on to a refrain, dropping it would lose words."""
    if _DRESSING.fullmatch(lead):
        return True
    first, _, others = lead.strip().partition("\n")
    if is_aside(lead) or (_COURTESY.match(lead) and _DRESSING.fullmatch(others)):
        return bool(re.search(r"[.!:,\n)\]]", lead[-12:]))
    announces = first.rstrip().endswith(script.COLONS) and lead[0].isalpha() and not lead[0].islower()
    return announces and lead.startswith("\n\n", len(first)) and bool(_DRESSING.fullmatch(others))


def rewords(lead: str, repeated: int, cut: SentText) -> bool:
    """Whether `lead` is the start of the cut sentence in other words, before `repeated` characters of its end."""
    if repeated < 20 or not cut.in_sentence or not lead[0].isupper() or re.search(r"[.!?:]\s|\n", lead):
        return False
    old = set(_WORD.findall(cut.text[-repeated - 400 :].lower()))
    words = _WORD.findall(lead.lower())[:-1]
    return "\n" not in cut.text[-repeated:] and 2 * sum(word in old for word in words) >= len(words)


def wrapper(lead: str, cut: SentText) -> str:
    """The mark that will close a quote, tag or fence that `lead` opens, or "" if it opens none."""
    if cut.fence is None and len(fences := re.findall("```|~~~", lead)) % 2:
        return str(fences[-1])
    opener = re.search(r"(?:([\"“«「]|\*\*)|<(\w+)>\s*)(?:\.\.\.|…)? ?\Z", lead)
    if not opener:
        return ""
    return f"</{opener[2]}>" if opener[2] else opener[1].translate(str.maketrans("“«「", "”»」"))


def echoes_marker(rest: str, cut: SentText, before: str, after: str) -> bool:
    """Whether `rest` opens with the mark that closes the anchor in an instruction: `before`, anchor, `after`."""
    mark = re.match(r"\s*(</\w+>|\.\.\.|([^\w\s.,])\2*)", after)
    if not mark or not re.match(rf"{re.escape(mark[0])}(?:[\s.,\"]|$)", rest):
        return False
    closer = mark[1]
    if closer in ("...", "…"):
        return True
    opener = closer.replace("</", "<") if closer.startswith("</") else before.rstrip()[-len(closer) :]
    if opener == closer:
        return cut.text.count(opener) % 2 == 0
    return cut.text.count(opener) <= cut.text.count(closer)


def quotes_instruction(rest: str, wording: str, cut: SentText) -> bool:
    """Whether `rest` holds five words in a row of the instruction's `wording` that the answer had not used."""
    words = wording[-400:].split()
    runs = (" ".join(words[i : i + 5]) for i in range(len(words) - 4))
    return any(run in rest and run not in cut.text for run in runs)


def breaks_off(rest: str, cut: SentText) -> bool:
    """Whether `rest` leaves the cut sentence unfinished."""
    if not cut.in_sentence:
        return False
    dangling = re.search(r" (the|an|and)$", cut.line)
    if re.match(r"[ \t]*\n\s*\n|\n\d+\. ", rest):
        return bool(dangling) or cut.in_bold or (is_running(cut.line) and cut.text[-1] not in script.COMMAS)
    return bool(dangling and re.match(r"\.(?:\s|$)" if dangling[1] == "and" else r"[.,](?:\s|$)", rest))


def continues_plainly(new: str, cut: SentText) -> bool:
    """Whether text that ignores the anchor is beyond doubt the next words of the sentence."""
    opening = re.match(r"(,? ?)(\w)", new)
    if not cut.in_sentence or cut.half or not opening or not opening[2].islower():
        return False
    spaces = ("", " ") if cut.gap else (" ",) if cut.text[-1] == "," else (" ", ", ")
    if opening[1] not in spaces or is_aside(new) or _COURTESY.match(new) or new.strip()[:16] in cut.text:
        return False
    return not _repeats(_WORD.findall(new.lower()), _WORD.findall(cut.text[-400:].lower()))


def half_word(new: str, cut: SentText) -> str:
    """The half of a word in which `cut` ends, if `new` ignores the anchor and goes on from that word's start."""
    half = re.search(r"(?<= )[^\W\d_]+$", cut.line)
    if not half or cut.gap or cut.half or not (new.startswith(half[0]) and new[len(half[0]) :][:1].islower()):
        return ""
    before = SentText(cut.text[: -len(half[0])])
    may_be_whole = half[0] in [*"aeiouyàèé", *_WORD.findall(before.text[-4000:].lower())]
    return half[0] if before.text and not may_be_whole and continues_plainly(new, before) else ""


def _repeats(new: list[str], old: list[str]) -> bool:
    if not old or new[0] in old[-4:] or (len(old[-1]) > 3 and old[-1] in new[:8]):
        return True
    if new[0].startswith(old[-1]) or new[0] in old[-1]:
        return True
    recent, opening = f" {' '.join(old)} ", f" {' '.join(new)} "
    runs = [new[:3], *(new[i : i + 4] for i in range(len(new) - 3))]
    return f" {' '.join(old[-2:])} " in opening or any(f" {' '.join(run)} " in recent for run in runs)


def opens_a_turn(new: str, cut: SentText) -> bool:
    """Whether the reply to a prefill is a message of its own, as when a server ignores the prefill."""
    if interjects(new) or starts_over(new, cut) or breaks_off(new, cut):
        return True
    if new[0].isspace():
        return False
    last, opening = cut.text[-1], cut.text.lstrip()[: 10 if cut.text[:10].isascii() else 4]
    if (new.startswith(opening) and len(set(filter(str.isalpha, opening))) > 2) or re.match("```[^`]", new):
        return last not in "`/"
    *before, stem = _WORD.findall(cut.text[-4000:]) or [""]
    if last.isalpha() and new[0].isalpha() and stem + _WORD.findall(new)[0] in before:
        return False
    if cut.in_prose:
        return _glued(new, cut)
    return last not in "\"'`*>([" and new[0].isupper() and bool(_SENTENCE.match(new) or _COURTESY.match(new))


def _glued(new: str, cut: SentText) -> bool:
    """Whether `new` begins a sentence or a heading, or repeats a phrase, where a space would have to come first."""
    last, word = cut.text[-1], cut.line.split()[-1]
    if last in "“‘«(*/" or (last in "-–—" and len(word) > 1) or not word.strip("\"'(*"):
        return False
    if cut.in_sentence and _GREETING.match(new):
        return True
    if script.is_unspaced(last):
        return bool(re.match(r"#+ ", new))
    if re.match(r"#+ |\*\*\w|1\. \S", new):
        return word[-2:].islower() or any(map(script.is_caseless, word[-2:]))
    if script.is_caseless(new[0]) and not script.is_unspaced(new[0]):
        after_a_word = len(word) > 3 and script.is_caseless(word[-2])
        if last in _FINAL_LETTERS or (after_a_word and last in f"{script.STOPS}{script.COMMAS}:;؛"):
            return True
    if new[0].isupper() and last < "\u2e80" and _PLAIN_WORD.match(new):
        # A capital can follow a letter in a name such as JavaScript, but so can a new answer.
        return last.islower() or last in ",;:!?)" or bool(_SENTENCE.match(new) or _COURTESY.match(new))
    return script.is_letter(last) and new[0].isalpha() and len(new) >= 12 and f" {new[:12]}" in cut.text[-400:]
