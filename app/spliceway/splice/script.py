"""Words and sentences in any script, whether or not it has capitals, spaces or full stops."""

from __future__ import annotations

import re
import unicodedata

COMMAS = ",，、،"
COLONS = (":", "：")
STOPS = ".!?؟۔।։።。！？"
EMOJI = "\u203c\u2049\u20e3\u231a\u231b\u23e9-\u23fa\u2600-\u27bf\u2b50\u2b55\U0001f000-\U0001faff\U000e007f"
"""For a character class. It has what can end one, flags and keycaps included."""

_IDEOGRAPHS = "\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # With the Japanese syllables.
_RUN_ON = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer put no space between words.
_UNSPACED = re.compile(f"[{_IDEOGRAPHS}{_RUN_ON}\uff00-\uffef]")
_WORD = re.compile(rf"[{_IDEOGRAPHS}]{{1,2}}|[{_RUN_ON}]{{1,4}}|[^\s{_IDEOGRAPHS}{_RUN_ON}]+")
_DENSE = re.compile(f"[{_IDEOGRAPHS}\uac00-\ud7af]")
_SENTENCE_BREAK = re.compile(
    r"(?:(?<![ \t\r])[ \t\r]++)?\n\s*+"
    rf"|(?<=[{STOPS}])(?<!\b[A-Z]\.)(?<!\b[DMS][rst]\.)(?<!^\d\.)(?<!^\d\d\.) ++(?=[^a-zß-öø-ÿ])"
    rf"|(?<=[{STOPS}][\"”»)]) ++(?=[^a-zß-öø-ÿ])"
    r"|(?<=[。！？])(?=[^\s。！？”’」』）])"
    rf"|(?<=[{_RUN_ON}]) ++(?=[{_RUN_ON}])",
    re.MULTILINE,
)


def words(text: str) -> list[str]:
    """Where a script has no spaces, pieces of about a word's length stand in for its words."""
    return _WORD.findall(text)


def is_letter(char: str) -> bool:
    """A letter, or a vowel sign such as ends many Hindi and Thai words."""
    return char.isalpha() or (unicodedata.category(char)[0] == "M" and not "\u20d0" <= char <= "\ufe0f")


def is_caseless(char: str) -> bool:
    return is_letter(char) and not char.isupper() and not char.islower()


def is_unspaced(char: str) -> bool:
    return bool(_UNSPACED.match(char))


def may_open_sentence(char: str) -> bool:
    """A capital, or any letter of a script that has none."""
    return char.isupper() or is_caseless(char)


def variety(text: str) -> int:
    """How many different characters `text` has. One that writes a whole syllable counts twice."""
    different = "".join(set(text))
    return len(different) + len(_DENSE.findall(different))


def head(text: str, letters: int) -> str:
    """As much of the start of `text` as says what that many Latin letters would."""
    start = text[:letters]
    return start[: letters // 2] if 2 * len(_DENSE.findall(start)) > len(start) else start


def sentence_break(text: str, start: int) -> re.Match[str] | None:
    """The white space, if any, that ends the sentence or line in which `start` lies."""
    return _SENTENCE_BREAK.search(text, start + 1)


def sentence_starts(text: str) -> list[int]:
    return [0, *(found.end() for found in _SENTENCE_BREAK.finditer(text))]
