"""What a text alone shows about whether an answer is whole. Between the two tests here lies "Paris"."""

import re

from spliceway.splice import script
from spliceway.splice.sent_text import SentText

_SENTENCE_WORDS = 7
"""A line of prose this long is a sentence, and needs a stop. A shorter one can be a name, a title or a label."""
_SENTENCE_IDEOGRAPHS = 12

_STOP = re.compile(rf"[{script.STOPS}…{script.EMOJI}][\"'”’»“)\]*_`」』）\ufe0f]*$")
# What can close a line in place of a stop: a reference mark, a link, a tag, a formula.
_OTHER_CLOSE = re.compile(r"(?:[\])>】$]|https?://\S+|\S@\S+\.\w+|[#@]\w+|[\ue200-\ue2ff])[*_]*$")
_EARLIER_STOP = re.compile(r"\w{3}[.!?؟।][\"”’)*]* +\S|[。！？].")
_LEADS_ON = re.compile(r"(?:[,;:，、；：،؛(\[“«「（]|\w[-–—]| [–—&=+]|\S (?:the|an|and|or|but|because|whose|than))$")
_NOT_A_SENTENCE = re.compile(r"\s*(?:[-*+•>] |\d+[.)] |#+ |(\*\*?)[^*]+\1:?$|\W*[\w ]{1,24}:\W* \S.{0,40}$)")
_BARE_MARKER = re.compile(r"\s*(?:[-*•]|\d+\.|#+)")
_IDEOGRAPH = re.compile("[\u2e80-\u9fff]")


def clearly_unfinished(sent: SentText) -> bool:
    """It stops inside a sentence of running prose, a code fence, a table row or a JSON document."""
    if sent.half or sent.fence is not None or sent.broken_json:
        return True
    if not sent.text or sent.finished:
        return False
    line, has_lines_above = sent.line, "\n" in sent.text
    if line.lstrip().startswith("|"):
        return has_lines_above and not line.endswith("|")
    if has_lines_above and _BARE_MARKER.fullmatch(line):
        return True
    if not sent.in_prose or _STOP.search(line):
        return False
    if _LEADS_ON.search(line) or sent.in_bold or line.count("(") > line.count(")"):
        return True
    if _OTHER_CLOSE.search(line) or _NOT_A_SENTENCE.match(line):
        return False
    long = len(line.split()) >= _SENTENCE_WORDS or len(_IDEOGRAPH.findall(line)) >= _SENTENCE_IDEOGRAPHS
    return long or bool(_EARLIER_STOP.search(line)) or _opens_a_paragraph(sent)


def looks_finished(sent: SentText) -> bool:
    """It ends in closing punctuation, a closed fence, or a whole JSON document."""
    return bool(sent.text) and sent.finished


def _opens_a_paragraph(sent: SentText) -> bool:
    """A few words after a paragraph of sentences are the start of another. A sign-off has no lower-case word."""
    above = sent.text[-2000:].removesuffix(sent.line).rstrip().rpartition("\n")[2]
    running = len(above.split()) >= _SENTENCE_WORDS and bool(_STOP.search(above))
    return running and any(word[0].islower() for word in sent.line.split()[1:])
