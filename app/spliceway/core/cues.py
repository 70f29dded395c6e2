"""What the wording on either side of a cut says about a join. Each cue is evidence, not proof."""

from __future__ import annotations

import re
from os.path import commonprefix

from spliceway.core.cut import Cut

_WORD = re.compile(r"\w+")
# A model talking about the interruption.
_ASIDE = re.compile(
    r"\bhere(?:'s|’s| is| are) the (?:rest|remain|continu)|\bthe rest of (?:it|(?:my|the) (?:answer|response|reply))\b"
    r"|\b(?:answer|response|reply|message|I) (?:was|got) (?:cut|interrupted|truncated)|\bwhere (?:I|we|it) (?:left off|stopped)"
    r"|\b(?:sorry|apologi[sz]e|apologies) (?:for|about) (?:that|the (?:interruption|cut|confusion))|[(\[]continu\w+[)\]]",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"\W*(?:sure|certainly|of course|ok(?:ay)?|absolutely|(?:I'm |I am )?sorry|(?:my |I )?apolog\w+|continu(?:ing|ed|ation))\b",
    re.IGNORECASE,
)
# What a model puts between a preface and the text: a rule, a fence, a quote mark, an ellipsis.
_DRESSING = re.compile(r"(?:\s|^---$|^(?:```|~~~)\w*$|\.\.\.|[…\"“«「'‘`*>]|<\w+>)*", re.MULTILINE)
_SENTENCE = re.compile(r"[^\W\d_](?:[^\W_]|['’])*[,!]?(?: (?:[^\W_]|['’])+,?){2}")


def is_aside(text: str) -> bool:
    return bool(_ASIDE.search(text))


def is_preface(lead: str) -> bool:
    """Whether `lead` can be dropped. If it were the answer going on to a refrain, dropping it would lose words."""
    if _DRESSING.fullmatch(lead):
        return True
    first, _, others = lead.strip().partition("\n")
    if _ASIDE.search(lead) or _COURTESY.match(lead):
        return bool(re.search(r"[.!:,\n)\]]", lead[-12:]))
    announces = first.rstrip().endswith((":", "：")) and lead[0].isalpha() and not lead[0].islower()
    return announces and lead.startswith("\n\n", len(first)) and bool(_DRESSING.fullmatch(others))


def wraps(lead: str, cut: Cut) -> bool:
    """Whether `lead` opens a quote, tag or fence, whose other end would reach the client."""
    fences = len(re.findall("```|~~~", lead))
    if fences % 2 and not cut.in_fence:
        return True
    return bool(re.search(r"(?:[\"“«「'‘`*]|<\w+>\s*)(?:\.\.\.|…)? ?\Z", lead))


def echoes_marker(rest: str, cut: Cut, before: str, after: str) -> bool:
    """Whether `rest` opens with the mark that closes the anchor in an instruction: `before`, anchor, `after`."""
    closer = re.match(r"\s*(</\w+>|([^\w\s.,])\2*)", after)
    if not closer or not re.match(rf"\s*{re.escape(closer[1])}(?:[\s.,]|$)", rest):
        return False
    opener = closer[1].replace("</", "<") if closer[1].startswith("</") else before.rstrip()[-len(closer[1]) :]
    if opener == closer[1]:
        return cut.text.count(opener) % 2 == 0
    return cut.text.count(opener) <= cut.text.count(closer[1])


def breaks_off(rest: str, cut: Cut) -> bool:
    """Whether a model copied the anchor as a thing apart, and then left the sentence unfinished."""
    if not cut.in_prose or "\n" in cut.gap or not (cut.text[-1].isalnum() or cut.text[-1] == ","):
        return False
    running = len(cut.line.split()) > 14 and not re.match(r"\s*(?:[-*•]|\d+[.)]) ", cut.line)
    dangling = re.search(r" (?:the|an?|and|of)$", cut.line)
    return bool((running or dangling) and re.match(r"[ \t]*\n\s*\n", rest))


def stutters(rest: str, anchor: str) -> bool:
    """Whether `rest` says the anchor again, where no refrain would."""
    words = rest.lstrip()
    if not words.startswith(anchor) or len(set(anchor.split())) < 3 or not anchor[-1].isalnum():
        return False
    breaks = rest[: len(rest) - len(words)].count("\n")
    if breaks:
        return not re.match(r"[^\w\n]*(?:\n|$)", words[len(anchor) :])
    return not re.search(r"[^\w '’,-]", anchor)


def continues_plainly(new: str, cut: Cut) -> bool:
    """Whether text that ignores the anchor is beyond doubt the next words of the sentence."""
    last = cut.text[-1]
    if not cut.in_prose or "\n" in cut.gap or not (last.isalpha() or last == ","):
        return False
    opening = re.match(r"(,? ?)(\w)", new)
    if not opening or not opening[2].islower() or opening[1] not in ((" ", "") if cut.gap else (" ", ", ")):
        return False
    if (last == "," and new[0] == ",") or is_aside(new) or _COURTESY.match(new):
        return False
    return not _repeats(_WORD.findall(new.lower()), _WORD.findall(cut.text[-400:].lower()))


def _repeats(new: list[str], old: list[str]) -> bool:
    if not old or new[0] in old[-4:] or (len(old[-1]) > 3 and old[-1] in new[:8]) or new[0].startswith(old[-1]):
        return True
    recent, opening = f" {' '.join(old)} ", f" {' '.join(new)} "
    runs = [new[:3], *(new[i : i + 4] for i in range(len(new) - 3))]
    return f" {' '.join(old[-2:])} " in opening or any(f" {' '.join(run)} " in recent for run in runs)


def opens_a_turn(new: str, cut: Cut) -> bool:
    """Whether the reply to a prefill is a message of its own, as when a server ignores the prefill."""
    if is_aside(new):
        return True
    if new[0].isspace():
        return False
    shared = commonprefix([new, cut.text.lstrip()])
    if len(shared.encode()) >= 10 and len(set(filter(str.isalpha, shared))) > 2:
        return True
    last = cut.text[-1]
    if new.startswith("```") and last != "`":
        return True
    if cut.in_prose and new[0] == "#":
        return new.lstrip("#").startswith(" ") and len(cut.line.split()[-1]) > 1
    if not new[0].isupper():
        return False
    if _COURTESY.match(new) and last not in "\"“'‘":
        return True
    if cut.in_prose:
        # A capital can follow a letter in a name such as JavaScript, but so can a new answer.
        known = cut.line.split()[-1] + re.split(r"\W", new)[0] in cut.text
        return not known and (
            last.islower()
            or last in ",;:!?)"
            or bool(_SENTENCE.match(new) and new[1].islower() and (last.isalnum() or last == "."))
        )
    return last not in "\"'`#*>([" and bool(_SENTENCE.match(new)) and new[1].islower()
